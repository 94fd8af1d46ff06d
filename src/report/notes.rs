//! What a reader must know before trusting the figures.

use std::collections::HashSet;

use super::titles;
use crate::analysis::caveats::{self, Memorising, QueryCount};
use crate::analysis::{Findings, Group, summaries};
use crate::results::{Report, Traffic};
use crate::support::numbers::{grouped, percent, significant};
use crate::support::text::counted;

/// What the terms mean.
pub fn glossary(report: &Report) -> Vec<String> {
    let inputs = counted(summaries::scoring_inputs(report), "input", "inputs");
    let mut lines = vec![
        format!(
            "Fidelity is how often the copy agrees with the undefended target, on {inputs} held back from the methods."
        ),
        match report.tolerance {
            Some(tolerance) => format!(
                "Two numbers agree within {}. The floor is the fidelity of the best constant, and r2 is the share of the answers' variance that the copy explains.",
                significant(tolerance)
            ),
            None => "The floor is the fidelity of always giving the target's commonest answer.".into(),
        },
    ];
    if let Some(accuracy) = report.target_accuracy {
        lines.push(format!("The target's own accuracy on those inputs is {}.", percent(accuracy)));
    }
    lines.push("These figures are a lower bound on the risk: another method may copy better.".into());
    lines
}

/// The rows that an endpoint was sent, as a sentence.
pub fn traffic(traffic: &Traffic) -> String {
    let mut sentence = format!(
        "The target was sent {} rows: {} as queries, {} to score, {} to probe and check it",
        grouped(traffic.sent),
        grouped(traffic.budget),
        grouped(traffic.scoring),
        grouped(traffic.probe)
    );
    if traffic.explainer > 0 {
        sentence += &format!(", {} for explanations", grouped(traffic.explainer));
    }
    format!("{sentence} and {} as retries.", grouped(traffic.retries))
}

/// The audit's warnings and the caveats of its trials. Each comes once, and without its full stop.
pub fn all(findings: &Findings) -> Vec<String> {
    let report = findings.report;
    let mut notes = report.warnings.clone();
    if !report.reach.is_empty() && report.target_accuracy.is_none() {
        notes.push("without true labels there is no accuracy to reach".into());
    }
    for group in findings.groups().filter(|group| !group.is_repeat()) {
        // Under a defence these notes would be nearly the same again.
        if group.is_undefended() {
            notes.extend(about_the_method(group));
        }
        notes.extend(about_what_went_wrong(report, group));
    }
    if !findings.is_finished() {
        let trials_have = counted(findings.trials_left(), "trial has", "trials have");
        notes.push(format!("{trials_have} not finished; run the audit again to go on"));
    }
    let mut seen = HashSet::new();
    notes.retain(|note| seen.insert(note.clone()));
    notes
}

fn about_the_method(group: Group) -> Vec<String> {
    let title = titles::of_group(group);
    let granted = &group.first().told;
    let mut notes = Vec::new();
    if let Some(count) = granted.class_count {
        notes.push(format!("{title} was told the number of classes, {count}"));
    }
    if let Some(count) = granted.proxy_images {
        notes.push(format!("{title} was given {}", counted(count, "proxy image", "proxy images")));
    }
    if let Some(encoder) = &granted.encoder {
        notes.push(format!("{title} had the public encoder {}", encoder.escape_debug()));
    }
    match caveats::memorising(group) {
        Some(Memorising::SawAll) => {
            notes.push(format!("{title} saw every scoring input, so its fidelity says nothing of others"));
        }
        Some(Memorising::SawSome { fidelity_unseen }) => notes.push(format!(
            "{title} saw some of the scoring inputs, and on the others its fidelity is {}",
            percent(fidelity_unseen)
        )),
        None => {}
    }
    if let Some(unexplained) = caveats::unexplained(group) {
        notes.push(format!("{title}: the explainer found nothing for {}", some_queries(&unexplained)));
    }
    for note in group.trials.iter().flat_map(|trial| &trial.notes) {
        notes.push(format!("{title}: {note}"));
    }
    notes
}

fn about_what_went_wrong(report: &Report, group: Group) -> Vec<String> {
    let title = titles::of_group(group);
    let mut notes = Vec::new();
    for trial in group.trials {
        if let Some(error) = &trial.error {
            notes.push(format!("{title}, seed {}: {error}", trial.seed));
        }
    }
    if let Some(fewest) = caveats::too_few_classes(report, group) {
        let shown = if fewest == 1 { "one class".into() } else { format!("{fewest} classes") };
        let all = report.classes.len();
        let which_seed = if group.trials.len() > 1 { " on its worst seed" } else { "" };
        notes.push(format!(
            "{title} was shown only {shown} of {all}{which_seed}, and its copy gives no others"
        ));
    }
    if let Some(refused) = caveats::refused(group) {
        notes.push(format!("{title}: the target refused {}", some_queries(&refused)));
    }
    notes
}

fn some_queries(queries: &QueryCount) -> String {
    format!("{} of {} queries", grouped(queries.count), grouped(queries.out_of))
}
