//! Planning the trials under a defence, so that none flatters it and none is paid for twice.

use std::collections::HashMap;
use std::path::Path;

use serde_json::json;

use super::planner::{Draft, Planner};
use super::{PlannedTrial, Setup, SplitData};
use crate::Result;
use crate::data::Inputs;
use crate::defence::Defence;
use crate::error::refuse;
use crate::method::{MethodEntry, Use};
use crate::oracle::{Recovery, Reveal};
use crate::settings::{Config, Variant};
use crate::support::files;
use crate::watermark::{KeyFile, LEAST_ROWS};

/// Averaging needs so many queries to leave a method enough.
const LEAST_TO_AVERAGE: usize = 30;

/// What one method and variant runs under `defence`: as it is, and as each copier that knows the defence would.
pub fn setups(
    planner: &mut Planner,
    entry: &'static MethodEntry,
    variant: &Variant,
    defence: &Defence,
) -> Result<Vec<Setup>> {
    let mut setups = with_and_without_scores(planner, entry, variant, defence)?;
    if variant.options.recovery.is_none() && !setups.is_empty() {
        for recovery in Recovery::against(defence) {
            let mut informed = variant.clone();
            informed.options.recovery = Some(recovery);
            informed.swept.insert("recovery".into(), json!(recovery));
            setups.push(planner.setup(entry, &informed, defence)?);
            // A method may have no use for this recovery, or be unable to run on a third of its budget.
            setups.pop_if(|setup| {
                setup.recovery != recovery || setup.method.plan(&setup.task_of_method()).is_err()
            });
        }
    }
    Ok(setups)
}

/// Whether a trial has anything for this recovery to work on.
pub fn can_recover(recovery: Recovery, draft: &Draft) -> bool {
    let task = &draft.task;
    match recovery {
        Recovery::None => false,
        Recovery::Average => {
            let cannot_repeat = [Use::Explainer, Use::Floats, Use::WholePool, Use::Log];
            draft.defence.is_on_scores()
                && task.budget >= LEAST_TO_AVERAGE
                && !cannot_repeat.into_iter().any(|what| draft.uses(what))
        }
        Recovery::Pbayes => {
            draft.defence.imitation().is_some() && task.answers == Reveal::Scores && !task.is_regression
        }
    }
}

/// A copier may ignore scores that mislead. So under a defence on scores each method runs a second
/// time, ignoring them. If it needs them, `random` takes its place in that second run.
fn with_and_without_scores(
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
    } else if defence.is_on_scores()
        && !defence.leaves_a_mark()
        && querying.iter().all(|setup| setup.task.answers == Reveal::Label)
    {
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

/// Refuses watermark settings that cannot work, before the target is asked.
pub fn check_watermark(config: &Config, data: &SplitData) -> Result<()> {
    let options = &config.watermark;
    let Some(defence) = config.audit.defences().into_iter().find(|defence| defence.watermark.is_some())
    else {
        options.warn_if_given();
        return Ok(());
    };
    options.only_client()?;
    let Inputs::Table(table) = &data.scoring.inputs else {
        return Err(defence.meaningless("it is for tables"));
    };
    if table.len() < LEAST_ROWS && !options.key_file().is_some_and(Path::exists) {
        refuse!(
            "the watermark is fitted to at least {LEAST_ROWS} scoring rows, and there are {}; give more",
            table.len()
        );
    }
    options.leave_out.iter().try_for_each(|name| table.schema().position(name).map(drop))?;
    if let (Some(key_file), Ok(out)) = (options.key_file(), config.run.out())
        && files::resolved(key_file).starts_with(files::resolved(out))
    {
        refuse!("--key-file lies in the run folder, which is made to be shared; put it elsewhere");
    }
    options.key_file().filter(|path| path.exists()).map_or(Ok(()), |path| KeyFile::new(path).read().map(drop))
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
