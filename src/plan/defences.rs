//! Planning the trials under a defence, so that none flatters it and none is paid for twice.

use std::collections::HashMap;

use serde_json::json;

use super::planner::Planner;
use super::{PlannedTrial, Setup};
use crate::Result;
use crate::defence::Defence;
use crate::method::{MethodEntry, Use};
use crate::oracle::Reveal;
use crate::settings::Variant;

/// What one method and variant runs under `defence`.
///
/// A copier may ignore scores that mislead. So under a defence on scores each method runs a second
/// time, ignoring them. If it needs them, `random` takes its place in that second run.
pub fn setups(
    planner: &mut Planner,
    entry: &'static MethodEntry,
    variant: &Variant,
    defence: &Defence,
) -> Result<Vec<Setup>> {
    // What a log holds has already been given away.
    if entry.uses.contains(&Use::Log) && !defence.is_none() {
        return Ok(Vec::new());
    }
    let as_given = planner.setup(entry, variant, defence)?;
    if !defence.is_on_scores() || as_given.task.answers == Reveal::Label || as_given.task.is_regression {
        return Ok(vec![as_given]);
    }

    let mut on_labels = variant.clone();
    on_labels.options.api.answers = Reveal::Label;
    if !defence.hides_scores() {
        on_labels.swept.insert("answers".into(), json!(Reveal::Label));
    }
    if as_given.method.needs_scores() {
        let baseline = MethodEntry::baseline(entry.kind);
        return Ok(vec![as_given, planner.setup(baseline, &on_labels, defence)?]);
    }
    let on_labels = planner.setup(entry, &on_labels, defence)?;
    // Where the scores say no more than the labels, one run is enough.
    Ok(if defence.hides_scores() { vec![on_labels] } else { vec![as_given, on_labels] })
}

/// Refuses a defence that none of the undefended `trials` would meet.
pub fn check(defence: &Defence, trials: &[PlannedTrial]) -> Result<()> {
    let setups = trials.iter().map(|trial| &*trial.setup);
    let querying: Vec<&Setup> =
        setups.filter(|setup| setup.defence.is_none() && setup.log.is_none()).collect();
    let explainers: Vec<_> = querying.iter().filter_map(|setup| setup.explainer.as_ref()).collect();
    let cause = if querying.is_empty() {
        "a log holds answers that were already given"
    } else if defence.is_on_scores() && querying.iter().all(|setup| setup.task.answers == Reveal::Label) {
        "it works on scores; add --answers scores, if the API gives them"
    } else if defence.is_on_explanations() && explainers.is_empty() {
        "it works on explanations, and no method of this audit gets any"
    } else if defence.withholds_training_rows() && !explainers.iter().any(|each| each.has_training_rows()) {
        "the explainer has no training rows from --train-data to begin with"
    } else {
        return defence.check_count(explainers.iter().filter_map(|each| each.k()).max());
    };
    Err(defence.meaningless(cause))
}

/// Points each defended trial to the first one that gets the very same answers, if that is another.
pub fn link_repeats(trials: &mut [PlannedTrial]) {
    let mut first_names = HashMap::new();
    for trial in trials {
        let setup = &trial.setup;
        let sees_scores = setup.task.answers == Reveal::Scores;
        let defence_as_seen = setup.defence.as_seen(sees_scores, setup.explainer.is_some());
        let what_decides_answers = json!([setup.entry.name, setup.spec, defence_as_seen, trial.seed]);
        let first = first_names.entry(what_decides_answers.to_string()).or_insert_with(|| trial.name());
        if !setup.defence.is_none() && *first != trial.name() {
            trial.same_as = Some(first.clone());
        }
    }
}
