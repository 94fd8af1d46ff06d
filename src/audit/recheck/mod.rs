//! On a resume, asking a service, a Python model or a Python explainer again about stored queries. Each can change
//! while its fingerprint stays the same, and it must not then inherit the old results.

mod explainer;
mod target;

use std::sync::Arc;

pub use target::{SCORE_NOISE, nearest_to_boundary};

use self::explainer::ExplainedTrial;
use self::target::Sampling;
use super::probe::Probe;
use super::watch::Asker;
use super::{Audit, examples};
use crate::Result;
use crate::data::{Inputs, Table};
use crate::defence::NONE;
use crate::explain::HostedExplainer;
use crate::oracle::LedgerReader;
use crate::plan::CopierData;
use crate::run_dir::{LockedRun, TrialDir, TrialRecord};
use crate::settings::CustomExplainer;
use crate::target::{Location, Metered};

/// A Python model costs little to ask, and must give the same scores too.
const OF_PYTHON: Sampling = Sampling { nearest: 50, spread: 50, is_of_a_service: false };
/// With the checks that follow in the run, these stay within what a service may be asked on top of its queries.
const OF_A_SERVICE: Sampling = Sampling { nearest: 12, spread: 3, is_of_a_service: true };

/// A run may stop before it can check its last answers, as when a service first changes and then goes down.
pub fn check_left_over_scoring(audit: &Audit, probe: &Probe) -> Result<()> {
    probe.watch.check_left_over(&[Asker::Scoring], |inputs| shaped_like(inputs, &audit.data.scoring.inputs))
}

/// Only of this run's own trials, since others may be running.
pub fn check_left_over_trials(audit: &Audit, run: &mut LockedRun, probe: &Probe) -> Result<()> {
    let askers: Vec<Asker> = audit.plan.chosen().iter().map(|trial| Asker::Trial(trial.name())).collect();
    let like_queries = like_queries(audit);
    probe.watch.check_left_over(&askers, |inputs| shaped_like(inputs, &like_queries))?;
    run.begun = TrialRecord::read_begun(&run.dir)?;
    Ok(())
}

pub fn refuse_a_change(audit: &Audit, run: &LockedRun, probe: &mut Probe) -> Result<()> {
    if audit.config.http.noisy {
        return Ok(());
    }
    match audit.target.info().location {
        Location::Python => probe.queries += check_target(audit, run, &probe.target, OF_PYTHON)?,
        Location::Url(_) => probe.watch.charge(check_target(audit, run, &probe.target, OF_A_SERVICE)?),
        Location::File | Location::Rust => {}
    }
    check_explainer(audit, run, &probe.target)
}

/// The trials whose ledgers hold the target's own answers.
fn undefended_trials(run: &LockedRun) -> Vec<(TrialDir, &TrialRecord)> {
    let mut trials = Vec::new();
    for (name, record) in &run.begun {
        let folder = run.dir.trial(name);
        if record.result.defence == NONE
            && !record.spec.is_of_a_log()
            && LedgerReader::any_in(&folder.ledger())
        {
            trials.push((folder, record));
        }
    }
    trials
}

/// Returns how many queries the check took.
fn check_target(audit: &Audit, run: &LockedRun, target: &Metered, sampling: Sampling) -> Result<usize> {
    if !LedgerReader::any_in(&run.dir.scoring()) {
        return Ok(0);
    }
    let trials = undefended_trials(run);
    let fidelity = |record: &TrialRecord| record.result.fidelity.unwrap_or(0.0);
    let best_trial = trials.iter().max_by(|(_, a), (_, b)| fidelity(a).total_cmp(&fidelity(b)));
    // A copy on an encoder would have to embed every stored query again.
    let best_trial = best_trial.filter(|(_, record)| record.result.told.encoder.is_none());
    let best_copy = best_trial.and_then(|(folder, _)| examples::read_copy(folder));

    // Scoring inputs and queries reached the target under different schemas, so each is asked under its own.
    let like_scoring = &audit.data.scoring.inputs;
    let like_queries = like_queries(audit);
    let trial_ledgers = trials.iter().map(|(folder, _)| folder.ledger()).collect();
    let mut asked = 0;
    for (ledgers, like) in [(vec![run.dir.scoring()], like_scoring), (trial_ledgers, &like_queries)] {
        let outcome = target::ask_again(&target.for_checks(), &ledgers, like, best_copy.as_ref(), sampling)?;
        asked += outcome.asked;
        if outcome.changed > 0 {
            let remedy = if sampling.is_of_a_service { "--set noisy=true" } else { "pass noisy=True" };
            return Err(run.cannot_resume(&format!(
                "the target has changed its answers to {} of {asked} stored queries (if they vary by design, {remedy})",
                outcome.changed
            )));
        }
    }
    Ok(asked)
}

fn check_explainer(audit: &Audit, run: &LockedRun, target: &Metered) -> Result<()> {
    let (Some(CustomExplainer::Python(proposer)), CopierData::Table { pool }) =
        (&audit.config.live.explainer, &audit.data.for_copier)
    else {
        return Ok(());
    };
    let changed = || run.cannot_resume("the explainer has changed its counterfactuals");
    let mut trials = Vec::new();
    for (folder, record) in undefended_trials(run) {
        let Some(fingerprint) = record.spec.custom_explainer() else { continue };
        if fingerprint != proposer.fingerprint() {
            return Err(changed());
        }
        let mut settings = serde_json::Map::new();
        for key in proposer.reads() {
            let value = record.spec.0.get(key).ok_or_else(changed)?;
            settings.insert(key.clone(), value.clone());
        }
        let explainer = Arc::new(HostedExplainer::new(proposer, settings, target));
        trials.push(ExplainedTrial { ledger: folder.ledger(), seed: record.result.seed, explainer });
    }
    if explainer::has_changed(&trials, pool)? { Err(changed()) } else { Ok(()) }
}

fn like_queries(audit: &Audit) -> Inputs {
    match &audit.data.for_copier {
        CopierData::Table { pool } => Inputs::Table(pool.pick([])),
        CopierData::Images { .. } => audit.data.scoring.inputs.pick([]),
    }
}

/// A ledger keeps values and no schema, and Python derives a column's dtype from the schema.
fn with_schema_of(rows: &Table, like: &Table) -> Result<Table> {
    let mut conformed = like.pick([]);
    conformed.append(rows)?;
    Ok(conformed)
}

/// As [`with_schema_of`], for inputs of any kind.
fn shaped_like(inputs: Inputs, like: &Inputs) -> Result<Inputs> {
    match (&inputs, like) {
        (Inputs::Table(rows), Inputs::Table(like)) => Ok(Inputs::Table(with_schema_of(rows, like)?)),
        _ => Ok(inputs),
    }
}
