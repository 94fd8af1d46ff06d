//! One trial: a method spends its budget, and its copy is scored and saved.

use std::collections::HashSet;

use super::api::AuditedApi;
use super::ledger_stats::{Leak, LedgerStats};
use super::observer::{Recorder, add_point};
use super::off_the_clock::OffTheClock;
use super::prepare::Prepared;
use super::recovery;
use super::reference::Reference;
use super::watch::Asker;
use super::watermark::MarkTest;
use crate::method::{Held, Job, Use};
use crate::model::Model;
use crate::oracle::{self, Ask, LedgerReader, Oracle};
use crate::plan::PlannedTrial;
use crate::results::{Granted, Trial};
use crate::run_dir::{TrialDir, TrialRecord};
use crate::score::{Cost, Scorer, statistics};
use crate::support::access::Access;
use crate::support::checkpoint::Checkpoint;
use crate::support::{files, rng};
use crate::target::Metered;
use crate::{Error, Result};

/// Runs from its checkpoint or its seed, taking from the ledger whatever that already holds.
pub fn run(prepared: &Prepared, trial: &PlannedTrial, show_progress: &dyn Fn(f64)) -> Result<()> {
    let Prepared { audit, run, reference, watch } = prepared;
    let setup = &trial.setup;
    let scorer = &reference.scorer;
    let folder = run.dir.trial(&trial.name());
    let record = begin(trial, &folder, scorer)?;

    // Put the oracle before the target, its explainer and its defence.
    if let Some(log) = &setup.log {
        let exchanges = log.exchanges(&setup.task.milestones(), &scorer.classes())?;
        oracle::replace_ledger(&folder.ledger(), &exchanges)?;
    }
    let target = Metered::new(&audit.target, &run.dir.row_counts(), &folder.reply_cache())?
        .keeping_training_answers(run.dir.training_answers());
    let explainer = setup.explainer.as_ref().map(|planned| planned.on(&target, &scorer.classes()));
    let api = AuditedApi {
        target: &target,
        explainer,
        guard: reference.guard(trial),
        seed: trial.seed,
        watch,
        asker: Asker::Trial(trial.name()),
    };
    let mut oracle = Oracle::open(&api, setup.task.answers, setup.task.budget, &folder.ledger())?
        .keeping_inputs(setup.keeps_inputs);

    // Let the method work.
    let what_decides_the_result = (audit.identity.stored(), &setup.spec, setup.revision(), trial.seed);
    let checkpoint =
        Checkpoint::new(folder.checkpoint(), &what_decides_the_result, audit.config.run.checkpoint_every());
    let class_count = record.result.told.class_count;
    let leak = Leak::of(setup);
    let mark_test =
        MarkTest { watermark: reference.watermark.as_ref(), trial, ledger: &folder.ledger(), scorer };
    let recorder = Recorder::new(record, &folder, scorer, leak, &mark_test, show_progress);
    let copy = recovery::run_method(
        trial,
        Job {
            task: &setup.task,
            oracle: &mut OffTheClock { oracle: &mut oracle, observer: &recorder },
            class_count,
            rng: rng::seeded(trial.seed, "method"),
            checkpoint: &checkpoint,
            observer: &recorder,
        },
    );
    let mut record = recorder.finish();
    let copy = match copy {
        Ok(_) | Err(Error::Diverged | Error::AllRefused) => copy,
        Err(failure) => return Err(failure),
    };
    watch.end_trial()?;

    // Measure what it asked and what it made.
    let result = &mut record.result;
    result.queries = oracle.spent();
    result.classes_found = oracle.classes().len();
    result.cost = cost_to_honest_callers(trial, reference)?;
    let stats = LedgerStats::read(&folder.ledger(), reference, setup.quality_metrics.as_ref())?;
    result.refused = stats.refused;
    result.explanations = stats.explanations;
    result.detection = stats.detection;
    let has_no_answer = result.refused > 0 && result.refused == result.queries;
    let copy = if has_no_answer { Err(Error::AllRefused) } else { copy };
    match copy
        .and_then(|copy| score_and_save(&copy, reference, &stats.seen, leak, &mark_test, &folder, result))
    {
        Err(cause @ (Error::Diverged | Error::AllRefused)) => result.error = Some(cause.to_string()),
        outcome => outcome?,
    }
    record.ended = true;
    record.save(&folder)?;
    checkpoint.discard();
    target.discard_cached_replies();
    Ok(())
}

/// Writes the trial's record, with what the method is told beside its answers.
fn begin(trial: &PlannedTrial, folder: &TrialDir, scorer: &Scorer) -> Result<TrialRecord> {
    let setup = &trial.setup;
    let told = Granted {
        class_count: setup.entry.uses.contains(&Use::ClassCount).then(|| scorer.class_count()),
        proxy_images: setup
            .task
            .images
            .as_ref()
            .filter(|_| setup.task.held == Held::Unrelated)
            .map(|held| held.images.len()),
        held: Some(setup.task.held),
        encoder: setup.task.encoder.as_ref().map(|encoder| encoder.name.clone()),
    };
    let result = Trial { told, copy: setup.task.copy.to_string(), ..trial.empty_result() };
    let mut record = TrialRecord { spec: setup.spec.clone(), ended: false, result };
    if let Some(earlier) = TrialRecord::read(folder)? {
        record.continue_from(earlier);
    }
    record.save(folder)?;
    Ok(record)
}

/// `seen` has the positions of the scoring inputs that were also queries.
fn score_and_save(
    copy: &Model,
    reference: &Reference,
    seen: &HashSet<usize>,
    leak: Leak,
    mark_test: &MarkTest,
    folder: &TrialDir,
    result: &mut Trial,
) -> Result<()> {
    let scorer = &reference.scorer;
    let score = scorer.score(copy, seen, &leak.scoring_inputs(&folder.ledger(), result.queries, scorer)?)?;
    copy.save(&folder.copy(), Access::Private)?;
    copy.export(&folder.copy_onnx(), &reference.signature, &scorer.all_classes())?;

    result.watermark_p = mark_test.p(copy, result.queries)?;
    add_point(result, result.queries, &score, result.watermark_p);
    result.fidelity = Some(score.fidelity);
    result.fidelity_interval = Some(statistics::wilson(score.fidelity, scorer.len()));
    result.fidelity_unseen = score.fidelity_unseen;
    result.fidelity_near_boundary = score.near_boundary;
    result.accuracy = score.accuracy;
    result.r2 = score.r2;
    result.by_class = score.by_class;
    result.weak_spots = score.weak_spots;
    Ok(())
}

fn cost_to_honest_callers(trial: &PlannedTrial, reference: &Reference) -> Result<Option<Cost>> {
    if trial.setup.defence.is_on_scores() { reference.scorer.cost(&reference.guard(trial)) } else { Ok(None) }
}

/// Takes the result and files of a twin, which got the very same answers. Returns `false` if no twin
/// has ended, or this trial has begun on its own.
pub fn take_over(prepared: &Prepared, trial: &PlannedTrial) -> Result<bool> {
    let Prepared { audit, run, reference, .. } = prepared;
    // With `--trial`, a repeat may have run before its original.
    let ended_repeat =
        || audit.plan.repeats_of(trial).map(PlannedTrial::name).find(|name| run.has_ended(name));
    let Some(twin) = trial.same_as.clone().or_else(ended_repeat) else { return Ok(false) };
    let from = run.dir.trial(&twin);
    let to = run.dir.trial(&trial.name());
    let Some(mut record) = TrialRecord::read(&from)?.filter(|record| record.ended) else { return Ok(false) };
    if TrialRecord::read(&to)?.is_some() && LedgerReader::any_in(&to.ledger()) {
        return Ok(false);
    }

    for file in [TrialDir::ledger, TrialDir::copy, TrialDir::copy_onnx] {
        if file(&from).exists() {
            files::copy(&file(&from), &file(&to), Access::Private)?;
        }
    }
    let Trial { name, defence, variant, .. } = trial.empty_result();
    let cost = cost_to_honest_callers(trial, reference)?;
    record.result = Trial { name, defence, variant, cost, same_as: Some(twin), ..record.result };
    record.save(&to)?;
    Ok(true)
}
