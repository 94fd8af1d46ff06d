use serde_json::json;

use super::verdict::{Level, Verdict};
use super::*;
use crate::defence::NONE;
use crate::explain::ExplanationQuality;
use crate::results::Revision;

fn trial(method: &str, fidelity: f64) -> Trial {
    Trial {
        name: method.into(),
        method: method.into(),
        defence: NONE.into(),
        queries: 100,
        fidelity: Some(fidelity),
        ..Trial::default()
    }
}

fn explained_trial(method: &str, fidelity: f64) -> Trial {
    Trial { explanations: Some(ExplanationQuality::default()), ..trial(method, fidelity) }
}

fn revised(trial: Trial) -> Trial {
    Trial { revision: Revision(2), ..trial }
}

/// `specs` maps the trials' names to their settings.
fn analysed(trials: Vec<Trial>, specs: serde_json::Value) -> Report {
    let mut report = Report { floor: 0.5, scoring_queries: 1000, trials, ..Report::empty() };
    analyse(&mut report, &serde_json::from_value(specs).unwrap());
    report
}

/// The method that the gain from explanations is measured against.
fn compared_with(report: &Report) -> Option<&str> {
    Some(&report.summaries[report.explanations_add.as_ref()?.without].method)
}

/// `active` is the best without explanations, but it alone was given scores.
fn report_with_unlike_trials() -> Report {
    let trials =
        vec![explained_trial("counterfactual", 0.875), trial("active", 0.9375), trial("random", 0.75)];
    let specs = json!({
        "counterfactual": { "answers": "label", "budget": 100, "k": 1 },
        "active": { "answers": "scores", "budget": 100 },
        "random": { "answers": "label", "budget": 50 },
    });
    analysed(trials, specs)
}

#[test]
fn the_gain_from_explanations_compares_only_groups_on_the_same_terms() {
    let mut report = report_with_unlike_trials();
    assert_eq!(compared_with(&report), Some("random"));
    assert_eq!(report.explanations_add.as_ref().unwrap().fidelity, 0.125);

    report.trials.retain(|trial| trial.method != "random");
    refresh(&mut report);
    assert_eq!(compared_with(&report), None);
}

#[test]
fn the_gain_keeps_the_budgets_of_a_sweep_apart() {
    let swept = |mut trial: Trial, budget: usize| {
        trial.variant.insert("budget".into(), budget.into());
        trial
    };
    let trials = vec![swept(explained_trial("counterfactual", 0.9), 200), swept(trial("random", 0.8), 100)];
    let specs = json!({ "counterfactual": { "budget": 200 }, "random": { "budget": 100 } });
    assert_eq!(compared_with(&analysed(trials, specs)), None);
}

#[test]
fn a_report_read_from_json_equals_the_saved_one_and_is_compared_by_variants() {
    let saved = report_with_unlike_trials();
    let mut read: Report = serde_json::from_value(json!(saved)).unwrap();
    assert_eq!(read, saved);

    refresh(&mut read);
    assert_eq!(compared_with(&read), Some("active"));
}

#[test]
fn two_revisions_of_a_method_are_never_averaged() {
    let trials = vec![trial("active", 0.75), revised(trial("active", 0.875)), trial("random", 0.625)];
    let report = analysed(trials, json!({}));
    let summaries = json!(report.summaries);
    let of_each = |path: &str| json!([0, 1, 2].map(|at| summaries[at].pointer(path)));
    assert_eq!(of_each("/fidelity/mean"), json!([0.75, 0.875, 0.625]));
    assert_eq!(of_each("/revision"), json!([1, 2, null]));
    assert!(summaries[2].get("revision").is_none());
}

#[test]
fn a_defence_is_measured_against_the_same_revision() {
    let defended = Trial { defence: "round:1".into(), ..trial("active", 0.625) };
    let report = analysed(vec![trial("active", 0.75), revised(trial("active", 0.875)), defended], json!({}));
    assert_eq!((report.defences[0].against, report.defences[0].benefit), (0, 0.125));
}

#[test]
fn the_level_follows_the_share_of_the_gap_that_is_closed() {
    let level = |fidelity: f64| {
        let report = analysed(vec![trial("random", fidelity)], json!({}));
        match verdict::verdict(&Findings::of(&report)) {
            Verdict::Measured(best) => Some(best.level),
            _ => None,
        }
    };
    assert_eq!(level(0.96), Some(Level::Exact));
    assert_eq!(level(0.81), Some(Level::Well));
    assert_eq!(level(0.56), Some(Level::Partly));
    assert_eq!(level(0.54), Some(Level::NotCopied));
}
