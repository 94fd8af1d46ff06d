//! Sharing the threads among the trials.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::prepare::Prepared;
use super::trial;
use crate::Result;
use crate::model::features::encoder::Items;
use crate::plan::PlannedTrial;
use crate::support::progress::Progress;
use crate::support::threads;

/// Runs the trials that have not ended, at most `trials_that_fit` at a time. After a failure no new one is begun.
pub fn run_all(prepared: &Prepared, mut trials: Vec<&PlannedTrial>, trials_that_fit: usize) -> Result<()> {
    trials.retain(|trial| !prepared.run.has_ended(&trial.name()));
    embed_once(prepared, &trials)?;
    // A repeat takes over its original's result, so the originals go first.
    let (originals, repeats): (Vec<_>, Vec<_>) =
        trials.into_iter().partition(|trial| trial.same_as.is_none());
    for stage in [originals, repeats] {
        let mut to_run = Vec::new();
        for trial in stage {
            if !trial::take_over(prepared, trial)? {
                to_run.push(trial);
            }
        }
        let outcome =
            run_in_waves(prepared, &to_run, trials_that_fit).and_then(|()| prepared.watch.check_all());
        prepared.watch.roll_back()?;
        outcome?;
    }
    Ok(())
}

/// Embeds all that the trials will need, with every thread, and keeps it in the run folder.
fn embed_once(prepared: &Prepared, trials: &[&PlannedTrial]) -> Result<()> {
    let (audit, folder) = (prepared.audit, prepared.run.dir.embeddings());
    for of_one_setup in trials.chunk_by(|a, b| Arc::ptr_eq(&a.setup, &b.setup)) {
        let setup = &of_one_setup[0].setup;
        let Some(encoder) = &setup.task.encoder else { continue };
        let all_items = setup.items_to_embed(&audit.data.scoring.inputs);
        let progress = Progress::new(format!("embedding {}", encoder.modality().plural()), 1);
        let total: usize = all_items.iter().map(Items::len).sum();
        let mut before = 0;
        for items in &all_items {
            let show_progress = |done: usize| progress.set(0, (before + done) as f64 / total as f64);
            threads::with(audit.config.run.threads(), || encoder.remember(items, &folder, show_progress))?;
            before += items.len();
        }
    }
    Ok(())
}

fn run_in_waves(prepared: &Prepared, trials: &[&PlannedTrial], trials_that_fit: usize) -> Result<()> {
    let audit = prepared.audit;
    let most_at_once = audit.config.run.threads().min(trials_that_fit);
    // A small network keeps one thread busy, so all such trials share one queue. A large one can use
    // several, so those run in waves of one method, and a short last wave gets more threads each.
    let waves: Vec<&[&PlannedTrial]> = if audit.data.scoring.inputs.kind().defaults().has_large_networks {
        let by_method = trials.chunk_by(|a, b| a.setup.entry.name == b.setup.entry.name);
        by_method.flat_map(|of_one_method| of_one_method.chunks(most_at_once)).collect()
    } else {
        trials.chunks(usize::MAX).collect()
    };
    let mut done = 0;
    for wave in waves {
        let title = match wave {
            [only] => format!("trial {} of {}, {}", done + 1, trials.len(), only.setup.entry.name),
            _ => format!("trials {} to {} of {}", done + 1, done + wave.len(), trials.len()),
        };
        run_wave(prepared, wave, most_at_once.min(wave.len()), &Progress::new(title, wave.len()))?;
        done += wave.len();
    }
    Ok(())
}

/// Each of the `workers` takes the next trial of the wave until none is left, or one has failed.
fn run_wave(prepared: &Prepared, wave: &[&PlannedTrial], workers: usize, progress: &Progress) -> Result<()> {
    let threads_each = prepared.audit.config.run.threads() / workers;
    let next = AtomicUsize::new(0);
    let first_failure = OnceLock::new();
    threads::side_by_side(workers, || {
        while first_failure.get().is_none() {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(trial) = wave.get(position) else { break };
            let show_progress = |share| progress.set(position, share);
            if let Err(error) = threads::with(threads_each, || trial::run(prepared, trial, &show_progress)) {
                first_failure.get_or_init(|| error);
            }
            show_progress(1.0);
        }
    });
    first_failure.into_inner().map_or(Ok(()), Err)
}
