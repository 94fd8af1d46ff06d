//! Planning the trials under a defence, so that none flatters it and none is paid for twice.

use std::collections::HashMap;
use std::sync::Arc;

use super::planner::Planner;
use super::setup::Setup;
use crate::Result;
use crate::audit::trial::Trial;
use crate::defence::Defence;
use crate::method::{MethodEntry, Use};
use crate::oracle::Reveal;
use crate::settings::Settings;
use crate::settings::keys::Flat;

/// What one method and variant runs under `defence`. A copier may ignore scores that mislead,
/// so the method also runs on the labels alone, or `random` does for one that cannot.
pub fn setups(
    planner: &mut Planner,
    entry: &'static MethodEntry,
    variant: &Flat,
    given: &Settings,
    defence: &Defence,
) -> Result<Vec<Setup>> {
    // What a log holds has already been given away.
    if entry.uses.contains(&Use::Log) && !defence.is_none() {
        return Ok(Vec::new());
    }
    let own = planner.setup(entry, variant, given, defence)?;
    if !defence.is_on_scores() || own.task.answers == Reveal::Label {
        return Ok(vec![own]);
    }
    let mut variant = variant.clone();
    variant.extend((!defence.hides_scores()).then(|| ("answers".into(), "label".into())));
    let given = given.clone().set("answers", "label")?;
    Ok(match planner.setup(entry, &variant, &given, defence) {
        Ok(on_labels) if defence.hides_scores() => vec![on_labels],
        Ok(on_labels) => vec![own, on_labels],
        Err(_needs_scores) => {
            vec![own, planner.setup(MethodEntry::baseline(entry.kind), &variant, &given, defence)?]
        }
    })
}

/// Refuses a defence that no trial of the audit would meet.
pub fn check(defence: &Defence, trials: &[Trial]) -> Result<()> {
    let asking = || {
        trials.iter().map(|trial| &trial.setup).filter(|setup| setup.defence.is_none() && setup.log.is_none())
    };
    let explained = || asking().filter(|setup| setup.explainer.is_some());
    let has_training_rows =
        |setup: &Arc<Setup>| setup.settings.get("train_data").is_some_and(|rows| rows != "none");
    let cause = if asking().next().is_none() {
        "a log holds answers that were already given"
    } else if defence.is_on_scores() && asking().all(|setup| setup.task.answers == Reveal::Label) {
        "it works on scores; add --answers scores, if the API gives them"
    } else if defence.is_on_explanations() && explained().next().is_none() {
        "it works on explanations, and no method of this audit gets any"
    } else if defence.withholds_training_rows() && !explained().any(has_training_rows) {
        "the explainer has no training rows from --train-data to begin with"
    } else {
        return defence.check_count(explained().filter_map(|setup| setup.k()).max());
    };
    Err(defence.meaningless(cause))
}

/// Points each defended trial to the first one that gets the very same answers, if that is another.
pub fn link_repeats(trials: &mut [Trial]) {
    let mut firsts = HashMap::new();
    for trial in trials {
        let setup = &trial.setup;
        let seen = setup.defence.as_seen(setup.task.answers == Reveal::Scores, setup.explainer.is_some());
        let key = (setup.entry.name, serde_json::json!([setup.settings, seen]).to_string(), trial.seed);
        let first = firsts.entry(key).or_insert_with(|| trial.name());
        trial.same_as = (!setup.defence.is_none() && *first != trial.name()).then(|| first.clone());
    }
}
