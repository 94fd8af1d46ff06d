//! Sharing the threads among the trials.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::reference::Baseline;
use super::trial::Trial;
use crate::Result;
use crate::data::InputKind;
use crate::plan::Plan;
use crate::run_dir::Folder;
use crate::support::progress::Progress;
use crate::support::threads;

/// Runs the trials that have not ended, at most `room` at a time. After a failure no new one is begun.
pub fn run_all(
    plan: &Plan,
    trials: Vec<&Trial>,
    room: usize,
    baseline: &Baseline,
    folder: &Folder,
) -> Result<()> {
    let waiting = trials.into_iter().filter(|trial| !folder.has_ended(trial));
    let (repeats, originals): (Vec<&Trial>, _) = waiting.partition(|trial| trial.same_as.is_some());
    for trials in [originals, repeats] {
        let mut left = Vec::new();
        for trial in trials {
            left.extend((!trial.take_over(plan, baseline, folder)?).then_some(trial));
        }
        run_these(&left, plan, room, baseline, folder)?;
    }
    Ok(())
}

fn run_these(
    waiting: &[&Trial],
    plan: &Plan,
    room: usize,
    baseline: &Baseline,
    folder: &Folder,
) -> Result<()> {
    let threads = plan.options.threads();
    let abreast = threads.min(room);
    // A table trial keeps one thread busy, so all of them share one queue. An image trial can use
    // several, so those run in waves of equally long ones, and a short last wave gets more each.
    let waves: Vec<&[&Trial]> = match plan.subject.scoring.inputs.kind() {
        InputKind::Table => waiting.chunks(usize::MAX).collect(),
        InputKind::Image => waiting
            .chunk_by(|a, b| a.setup.entry.name == b.setup.entry.name)
            .flat_map(|same| same.chunks(abreast))
            .collect(),
    };
    let mut done = 0;
    for wave in waves {
        let title = match wave {
            [only] => format!("trial {} of {}, {}", done + 1, waiting.len(), only.setup.entry.name),
            _ => format!("trials {} to {} of {}", done + 1, done + wave.len(), waiting.len()),
        };
        run_wave(
            wave,
            abreast.min(wave.len()),
            threads,
            &Progress::new(title, wave.len()),
            |trial, progress| trial.run(plan, baseline, folder, progress),
        )?;
        done += wave.len();
    }
    Ok(())
}

fn run_wave(
    trials: &[&Trial],
    workers: usize,
    threads: usize,
    progress: &Progress,
    run: impl Fn(&Trial, &dyn Fn(f64)) -> Result<()> + Sync,
) -> Result<()> {
    let (next, failure) = (AtomicUsize::new(0), OnceLock::new());
    let work = || {
        while failure.get().is_none() {
            let index = next.fetch_add(1, Ordering::Relaxed);
            let Some(trial) = trials.get(index) else { break };
            if let Err(error) =
                threads::with(threads / workers, || run(trial, &|share| progress.set(index, share)))
            {
                failure.get_or_init(|| error);
            }
            progress.set(index, 1.0);
        }
    };
    threads::side_by_side(workers, work);
    failure.into_inner().map_or(Ok(()), Err)
}
