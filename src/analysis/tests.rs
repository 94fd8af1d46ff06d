use serde_json::json;

use super::quotas::Limit;
use super::*;
use crate::defence::NONE;
use crate::explain::ExplanationQuality;
use crate::method::Held;
use crate::results::{Granted, Level, Point, Revision, Verdict};
use crate::score::HeldOut;

fn trial(method: &str, fidelity: f64) -> Trial {
    Trial {
        name: method.into(),
        method: method.into(),
        defence: NONE.into(),
        queries: 100,
        fidelity: Some(fidelity),
        told: Granted { held: Some(Held::Task), ..Granted::default() },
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
        "random": { "answers": "label", "budget": 100 },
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
fn only_different_methods_on_the_same_terms_are_tested_against_each_other() {
    let seeds = |method: &str, budget: usize| {
        [0.7, 0.8].map(|fidelity| {
            let mut trial = Trial { name: format!("{method}{budget}"), ..trial(method, fidelity) };
            trial.variant.insert("budget".into(), budget.into());
            trial
        })
    };
    let trials = [seeds("active", 100), seeds("active", 200), seeds("random", 100), seeds("random", 200)];
    let report = analysed(trials.concat(), json!({}));
    assert_eq!(
        Vec::from_iter(report.comparisons.iter().map(|test| (test.first, test.second))),
        [(0, 2), (1, 3)]
    );
}

/// A trial whose curve has these queries and fidelities.
fn climbing(method: &str, points: &[(usize, f64)]) -> Trial {
    let (queries, fidelity) = points[points.len() - 1];
    let curve = points.iter().map(|&(queries, fidelity)| Point { queries, fidelity, ..Point::default() });
    Trial { queries, curve: curve.collect(), ..trial(method, fidelity) }
}

fn verdict_on(trials: Vec<Trial>) -> Verdict {
    analysed(trials, json!({})).verdict.unwrap()
}

#[test]
fn the_level_follows_the_share_of_the_gap_that_is_closed() {
    let levels =
        [0.95, 0.94, 0.8, 0.79, 0.55, 0.51].map(|fidelity| verdict_on(vec![trial("random", fidelity)]).level);
    assert_eq!(
        levels,
        [Level::Exact, Level::Well, Level::Well, Level::Partly, Level::Partly, Level::NotCopied]
    );
}

#[test]
fn a_figure_whose_interval_reaches_a_rough_copy_is_not_assessed() {
    // Wilson's upper limit for 540 of 1,000 is 0.571, and a rough copy begins at 0.55.
    let verdict = verdict_on(vec![trial("random", 0.54)]);
    assert!(verdict.level == Level::NotAssessed && verdict.reasons[0].starts_with("1,000 scoring inputs"));
}

#[test]
fn the_queries_are_the_fewest_of_any_method_and_a_quota_lies_below_them_all() {
    let best = climbing("active", &[(50, 0.6), (100, 0.85), (250, 0.94), (500, 0.99)]);
    let quickest = climbing("pool", &[(50, 0.82), (100, 0.9), (250, 0.96), (500, 0.97)]);
    let report = analysed(vec![best, quickest], json!({}));
    let verdict = report.verdict.as_ref().unwrap();
    assert_eq!((verdict.level, verdict.queries, verdict.fidelity), (Level::Exact, Some(250), Some(0.99)));
    assert_eq!(quotas_of(&report), [(Level::Exact, Limit::AtMost(100)), (Level::Well, Limit::NoneFound)]);
}

fn quotas_of(report: &Report) -> Vec<(Level, Limit)> {
    quotas::quotas(&Findings::of(report)).iter().map(|quota| (quota.level, quota.limit)).collect()
}

#[test]
fn only_a_whole_trial_shows_that_a_quota_holds() {
    let with_budget = |points: &[(usize, f64)]| {
        let mut trial = climbing("active", points);
        trial.variant.insert("budget".into(), trial.queries.into());
        trial
    };
    let long = with_budget(&[(50, 0.6), (100, 0.7), (250, 0.9), (500, 0.9)]);
    let alone = analysed(vec![long.clone()], json!({}));
    let (exact, rough) = ((Level::Exact, Limit::Held(500)), (Level::Partly, Limit::NoneFound));
    assert_eq!(quotas_of(&alone), [exact, (Level::Well, Limit::AtMost(100)), rough]);

    // A copier who knows that it has only 100 queries gets further with them.
    let swept = analysed(vec![with_budget(&[(50, 0.7)]), with_budget(&[(100, 0.85)]), long], json!({}));
    assert_eq!(quotas_of(&swept), [exact, (Level::Well, Limit::Held(50)), rough]);

    let still_climbing = analysed(vec![with_budget(&[(250, 0.7), (500, 0.9)])], json!({}));
    assert_eq!(quotas_of(&still_climbing)[0], (Level::Well, Limit::AtMost(250)));
}

#[test]
fn a_good_copy_under_a_defence_stands() {
    let defended = |fidelity: f64| Trial { defence: "round:1".into(), ..trial("active", fidelity) };
    assert_eq!(verdict_on(vec![trial("random", 0.5), defended(0.96)]).level, Level::Exact);
    assert_eq!(verdict_on(vec![defended(0.5)]).level, Level::NotAssessed);
}

#[test]
fn a_curve_that_still_climbs_earns_no_low_figure() {
    let with_curve = |points: &[(usize, f64)]| {
        let trials = vec![climbing("active", points)];
        let mut report = Report { floor: 0.5, scoring_queries: 20_000, trials, ..Report::empty() };
        refresh(&mut report);
        report.verdict.unwrap()
    };
    assert_eq!(with_curve(&[(500, 0.53), (1000, 0.53)]).level, Level::NotCopied);
    let steep = with_curve(&[(500, 0.5), (1000, 0.53)]);
    assert!(steep.level == Level::NotAssessed && steep.reasons[0].ends_with("--budget 4000 or more."));

    let rough = with_curve(&[(500, 0.6), (1000, 0.7)]);
    assert!(rough.level == Level::Partly && rough.reasons[0].contains("still improving"));
    assert!(with_curve(&[(500, 0.6), (1000, 0.9)]).reasons.is_empty());
}

#[test]
fn a_copy_by_one_client_counts_at_every_level() {
    for (level, fidelity) in [(Level::Partly, 0.7), (Level::Well, 0.9)] {
        let mut report = analysed(vec![trial("random", 0.5)], json!({}));
        let client = json!({ "client": "a", "queries": 90, "fidelity": fidelity, "level": level, "enough_queries": 70 });
        report.clients = vec![serde_json::from_value(client).unwrap()];
        refresh(&mut report);
        let verdict = report.verdict.unwrap();
        assert_eq!((verdict.level, verdict.queries, verdict.fidelity), (level, Some(70), Some(fidelity)));
    }
}

#[test]
fn a_quota_that_one_seed_beat_did_not_hold() {
    let quotas_with = |seeds: [f64; 2]| {
        quotas_of(&analysed(seeds.map(|fidelity| trial("active", fidelity)).into(), json!({})))
    };
    assert_eq!(quotas_with([0.75, 0.75])[0], (Level::Well, Limit::Held(100)));
    assert_eq!(quotas_with([0.68, 0.82]), [(Level::Partly, Limit::NoneFound)]);
}

#[test]
fn a_constant_is_no_copy_of_a_common_class() {
    let focus = serde_json::from_value(json!({ "class": "a" })).unwrap();
    let report = Report { floor: 0.8, focus, classes: vec!["a".into(), "b".into()], ..Report::empty() };
    let constant = HeldOut {
        inputs: 100,
        fidelity: 0.8,
        given: vec![80, 20],
        guessed: vec![100, 0],
        agreed: vec![80, 0],
    };
    assert_eq!(standing::Standing::of(&report, &constant).unwrap().level(), Level::NotCopied);
}
