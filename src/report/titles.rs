//! What trials and their groups are called, as in `cabage (cabage.generators=4) under round:1`.

use serde_json::Value;

use crate::analysis::{Findings, Group};
use crate::defence::NONE;
use crate::results::{Revision, Trial};

/// The title of a trial that stands alone.
pub fn title(trial: &Trial) -> String {
    with_defence(trial, None)
}

/// The title of one of a report's trials, which may not have ended.
pub fn of_trial(findings: &Findings, trial: &Trial) -> String {
    with_defence(trial, findings.revision_to_show(trial))
}

pub fn of_group(group: Group) -> String {
    with_defence(group.first(), group.summary.revision)
}

/// The group's title without its defence.
pub fn of_method_and_variant(group: Group) -> String {
    without_defence(group.first(), group.summary.revision)
}

/// The group's title without its defence and its variant.
pub fn of_method(group: Group) -> String {
    let method = &group.summary.method;
    match group.summary.revision {
        Some(revision) => format!("{method} ({})", revision_text(revision)),
        None => method.clone(),
    }
}

fn with_defence(trial: &Trial, revision: Option<Revision>) -> String {
    let method = without_defence(trial, revision);
    if trial.defence == NONE { method } else { format!("{method} under {}", trial.defence.escape_debug()) }
}

fn without_defence(trial: &Trial, revision: Option<Revision>) -> String {
    let variant = variant_text(trial, revision);
    if variant.is_empty() { trial.method.clone() } else { format!("{} ({variant})", trial.method) }
}

/// What tells a trial from the others of its method, as in `copy=linear k=3 revision=2`.
pub fn variant_text(trial: &Trial, revision: Option<Revision>) -> String {
    let mut pairs = Vec::new();
    for (key, value) in &trial.variant {
        pairs.push(match value {
            Value::String(text) => format!("{key}={}", text.escape_debug()),
            other => format!("{key}={other}"),
        });
    }
    if let Some(revision) = revision {
        pairs.push(revision_text(revision));
    }
    pairs.join(" ")
}

fn revision_text(Revision(number): Revision) -> String {
    format!("revision={number}")
}
