use serde_json::json;

use super::*;
use crate::analysis::analyse;
use crate::defence::NONE;
use crate::explain::ExplanationQuality;
use crate::results::{Point, Revision, Trial};

fn trial(method: &str, revision: u32, fidelity: f64) -> Trial {
    Trial {
        name: method.into(),
        method: method.into(),
        revision: Revision(revision),
        defence: NONE.into(),
        queries: 100,
        fidelity: Some(fidelity),
        curve: vec![Point { queries: 100, fidelity, ..Point::default() }],
        ..Trial::default()
    }
}

/// `specs` maps the trials' names to their settings.
fn analysed(trials: Vec<Trial>, specs: serde_json::Value) -> Report {
    let mut report = Report { floor: 0.5, scoring_queries: 1000, trials, ..Report::empty() };
    analyse(&mut report, &serde_json::from_value(specs).unwrap());
    report.advice = advice::all(&Findings::of(&report));
    report
}

/// The terminal's text, and that of each file.
fn all_texts(report: &Report) -> [String; 4] {
    let extras = PageExtras {
        target: None,
        settings: String::new(),
        made_with: Vec::new(),
        shows_rows: false,
        queries: None,
        disputes: None,
    };
    let Rendered { curves_csv, markdown, html, .. } = render(report, &extras);
    [report.to_string(), curves_csv, markdown, html]
}

#[test]
fn a_title_has_the_variant_and_the_defence() {
    let mut defended = Trial { defence: "round:1".into(), ..trial("active", 2, 0.9) };
    defended.variant.insert("k".into(), 3.into());
    assert_eq!(title(&defended), "active (k=3) under round:1");
}

#[test]
fn a_revision_is_shown_only_beside_another_of_its_method() {
    let other_method = analysed(vec![trial("active", 1, 0.8), trial("random", 2, 0.7)], json!({}));
    for text in all_texts(&other_method) {
        assert!(!text.contains("revision="), "{text}");
    }
    let same_method = analysed(vec![trial("active", 1, 0.8), trial("active", 2, 0.9)], json!({}));
    for text in all_texts(&same_method) {
        assert!(text.contains("revision=1") && text.contains("revision=2"), "{text}");
    }
}

#[test]
fn no_text_has_a_gain_between_unlike_trials() {
    let has_gain = |answers: &str| {
        let explanations = Some(ExplanationQuality::default());
        let trials = vec![Trial { explanations, ..trial("counterfactual", 1, 0.9) }, trial("random", 1, 0.8)];
        let specs = json!({ "counterfactual": { "answers": "label" }, "random": { "answers": answers } });
        let [terminal, _, markdown, html] = all_texts(&analysed(trials, specs));
        [terminal, markdown, html].map(|text| text.contains("Explanations added 10.0 points"))
    };
    assert_eq!(has_gain("label"), [true; 3]);
    assert_eq!(has_gain("scores"), [false; 3]);
}

#[test]
fn explanations_that_do_harm_give_no_clear_gain() {
    let explanations = Some(ExplanationQuality::default());
    let trials = vec![Trial { explanations, ..trial("counterfactual", 1, 0.7) }, trial("random", 1, 0.8)];
    let [terminal, _, markdown, html] = all_texts(&analysed(trials, json!({})));
    for text in [terminal, markdown, html] {
        assert!(text.contains("Explanations gave no clear gain") && !text.contains("-10.0"), "{text}");
    }
}

#[test]
fn a_stored_report_displays_the_trials_that_a_caller_leaves_in_it() {
    let stored = include_str!("../../tests/fixtures/formats/1/table/report.json");
    let mut report: Report = serde_json::from_str(stored).unwrap();
    assert!(report.to_string().contains("modelguard-s"));

    report.trials.push(trial("random", 1, 0.8));
    report.trials.reverse();
    assert!(report.to_string().contains("by random, from 100 queries, agrees with the model 80.0%"));

    report.trials.clear();
    assert!(report.to_string().starts_with("Not assessed"));
}
