//! Which defences help, as sentences.

use super::figures::{distance, percentage_points};
use super::watermark;
use crate::analysis::{Findings, defences};
use crate::results::Protection;
use crate::support::numbers::percent;

/// More useless defences than this are counted, not named.
const MOST_NAMED: usize = 4;

/// The best defence, and then those that bought nothing or leave a mark. There is nothing to say if none was tried.
pub fn sentences(findings: &Findings) -> Vec<String> {
    if findings.report.defences.is_empty() {
        return Vec::new();
    }
    if !findings.is_finished() {
        return vec!["The defences cannot be judged until every trial has finished.".into()];
    }
    let mut sentences = Vec::new();
    if let Some(best) = defences::best(findings) {
        sentences.push(best_defence(findings, best));
    }
    if let Some(sentence) = useless_defences(findings) {
        sentences.push(sentence);
    }
    sentences.extend(watermark::sentences(findings));
    sentences
}

pub fn best_defence(findings: &Findings, best: &Protection) -> String {
    let opening = if findings.report.defences.len() > 1 { "The best defence" } else { "The defence" };
    format!("{opening}, {}, {}", best.defence.escape_debug(), benefit_and_cost(findings, best))
}

/// What a defence takes and costs, to follow its name.
pub fn benefit_and_cost(findings: &Findings, protection: &Protection) -> String {
    let taken = percentage_points(protection.benefit);
    let left = findings.group(protection.strongest).mean_fidelity().map(percent).unwrap_or_default();
    let doubt = if protection.is_clear { "" } else { ", though that may be chance" };
    let benefit = format!("takes {taken} points and leaves a copy of {left}{doubt}.");
    let costs = costs(findings, protection);
    if costs.is_empty() { benefit } else { format!("{benefit} It {}.", costs.join(", and ")) }
}

/// What a defence does to honest callers, each to follow "It".
fn costs(findings: &Findings, protection: &Protection) -> Vec<String> {
    let mut costs = Vec::new();
    if let Some(cost) = &protection.cost {
        let labels = if cost.labels_changed > 0.0 { percent(cost.labels_changed) } else { "none".into() };
        let distortion = distance(cost.distortion);
        costs.push(match findings.report.tolerance {
            Some(_) => format!("moves {labels} of honest callers' numbers beyond the tolerance"),
            None => format!(
                "changes {labels} of honest callers' labels, and their scores by {distortion} on a scale to 2"
            ),
        });
    }
    if let Some([without, with]) = protection.validity {
        costs.push(format!(
            "takes the explanations' validity from {} to {}",
            percent(without),
            percent(with)
        ));
    }
    costs
}

fn useless_defences(findings: &Findings) -> Option<String> {
    let tried = findings.report.defences.len();
    let useless = defences::useless(findings);
    let names: Vec<String> = useless.iter().map(|each| each.defence.escape_debug().to_string()).collect();
    match names.len() {
        0 => None,
        1 => Some(format!("The defence {} bought nothing.", names[0])),
        count if count == tried => Some(format!("None of the {tried} defences bought anything.")),
        count if count > MOST_NAMED => Some(format!("Of the {tried} defences, {count} bought nothing.")),
        _ => Some(format!("These bought nothing: {}.", names.join(", "))),
    }
}
