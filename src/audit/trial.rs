//! One trial: a method spends its budget, and its copy is scored and saved.

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::ledger_stats::review;
use super::reference::Baseline;
use crate::defence::prada::Watcher;
use crate::method::{Job, Observer, Use};
use crate::model::{Arch, Model};
use crate::oracle::{self, Api, Ask, LedgerReader, Oracle};
use crate::plan::Plan;
use crate::plan::setup::Setup;
use crate::results::{Granted, Point};
use crate::run_dir::records::TrialRecord;
use crate::run_dir::{CHECKPOINT_FILE, COPY_FILE, Folder, LEDGER_FILE, ONNX_FILE, traffic};
use crate::score::{Cost, Score, Scorer, statistics};
use crate::support::access::Access;
use crate::support::checkpoint::Checkpoint;
use crate::support::{files, rng};
use crate::target::metered::Purpose;
use crate::{Error, Result, run_dir};

pub struct Trial {
    pub setup: Arc<Setup>,
    pub seed: u64,
    /// The name of an earlier trial that gets the very same answers.
    pub same_as: Option<String>,
}

impl Trial {
    pub fn name(&self) -> String {
        format!("{}-seed{}", self.setup.name(), self.seed)
    }

    pub fn blank_report(&self) -> crate::results::Trial {
        let (method, variant) = (self.setup.entry.name.into(), self.setup.variant.clone());
        let (name, defence) = (self.name(), self.setup.defence.to_string());
        crate::results::Trial {
            name,
            method,
            defence,
            variant,
            seed: self.seed,
            ..crate::results::Trial::default()
        }
    }

    fn cost(&self, scorer: &Scorer) -> Result<Option<Cost>> {
        if self.setup.defence.is_on_scores() { scorer.cost(&self.setup.guard(self.seed)) } else { Ok(None) }
    }

    /// Takes the result and files of a trial with the very same answers, if that has ended and this has not begun.
    pub fn take_over(&self, plan: &Plan, baseline: &Baseline, run: &Folder) -> Result<bool> {
        // With `--trial`, a repeat may have run before its original.
        let repeat = || plan.repeats_of(self).find(|repeat| run.has_ended(repeat)).map(Trial::name);
        let (Some(twin), own) = (self.same_as.clone().or_else(repeat), run.of(self)) else {
            return Ok(false);
        };
        let theirs = run_dir::of_trial(run.path(), &twin);
        let Some(mut record) = TrialRecord::read(&theirs)?.filter(|record| record.ended) else {
            return Ok(false);
        };
        if TrialRecord::read(&own)?.is_some() && LedgerReader::any_in(&own.join(LEDGER_FILE)) {
            return Ok(false);
        }
        for file in [LEDGER_FILE, COPY_FILE, ONNX_FILE].into_iter().filter(|file| theirs.join(file).exists())
        {
            files::copy(&theirs.join(file), &own.join(file), Access::Private)?;
        }
        let crate::results::Trial { name, defence, variant, .. } = self.blank_report();
        let (same_as, cost) = (Some(twin), self.cost(&baseline.scorer)?);
        record.result = crate::results::Trial { name, defence, variant, same_as, cost, ..record.result };
        record.save(&own).map(|()| true)
    }

    /// Runs from its checkpoint or its seed, taking from the ledger whatever that already holds.
    pub fn run(&self, plan: &Plan, baseline: &Baseline, run: &Folder, progress: &dyn Fn(f64)) -> Result<()> {
        let (setup, folder, scorer) = (&self.setup, &run.of(self), &baseline.scorer);
        let told = Granted {
            class_count: setup.entry.uses.contains(&Use::ClassCount).then(|| scorer.class_count()),
            proxy_images: setup.task.proxy.as_ref().map(|proxy| proxy.images.len()),
        };
        let class_count = told.class_count;
        let record = TrialRecord::begin(
            setup.settings.clone(),
            crate::results::Trial { told, copy: setup.task.copy.to_string(), ..self.blank_report() },
            folder,
        )?;
        if let Some(log) = &setup.log {
            let exchanges = log.exchanges(&setup.task.milestones(), &scorer.classes())?;
            oracle::replace_ledger(&folder.join(LEDGER_FILE), &exchanges)?;
        }
        let target = traffic::metered(&plan.subject.target, run.path(), folder)?;
        let explainer = setup.explainer.as_ref().map(|explains| explains.on(&target, &scorer.classes()));
        let unmetered = target.counted_as(Purpose::Explainer);
        let api = Api { target: &target, explainer: explainer.as_deref(), reveal: setup.task.answers };
        let mut oracle = Oracle::open(api, setup.task.budget, self.seed, &folder.join(LEDGER_FILE))?
            .keeping_inputs(setup.keeps_inputs)
            .guarded(setup.guard(self.seed), &unmetered)
            .with_journal(Some(&target));
        let work = (&plan.subject.identity, &setup.settings, self.seed);
        let checkpoint =
            Checkpoint::new(folder.join(CHECKPOINT_FILE), &work, plan.options.checkpoint_every());

        let watch = Watch {
            record: RefCell::new(record),
            start: Instant::now(),
            added: Cell::default(),
            scorer,
            folder,
            progress,
        };
        let copy = setup.method.run(Job {
            task: &setup.task,
            oracle: &mut oracle,
            class_count,
            rng: rng::seeded(self.seed, "method"),
            checkpoint: &checkpoint,
            observer: &watch,
        });
        let seconds = watch.seconds();

        let mut record = watch.record.into_inner();
        let result = &mut record.result;
        (result.queries, result.classes_found, result.seconds) =
            (oracle.spent(), oracle.classes().len(), seconds);
        result.cost = self.cost(scorer)?;
        let watcher = baseline.prada.as_ref().map(|prada| Watcher::new(prada, &baseline.input));
        let seen =
            review(&folder.join(LEDGER_FILE), scorer, setup.quality_metrics.as_ref(), watcher, result)?;
        match copy.and_then(|copy| Ok((scorer.score(&copy, |position| seen.contains(&position))?, copy))) {
            Ok((score, copy)) => {
                copy.save(&folder.join(COPY_FILE), Access::Private)?;
                copy.export(&folder.join(ONNX_FILE), &baseline.signature, &scorer.all_classes())?;
                add_point(result, result.queries, &score);
                (result.fidelity, result.fidelity_unseen, result.accuracy) =
                    (Some(score.fidelity), score.fidelity_unseen, score.accuracy);
                result.fidelity_interval = Some(statistics::wilson(score.fidelity, scorer.len()));
                (result.fidelity_near_boundary, result.by_class, result.weak_spots) =
                    (score.near_boundary, score.by_class, score.weak_spots);
            }
            Err(diverged @ Error::Diverged) => result.error = Some(diverged.to_string()),
            Err(other) => return Err(other),
        }
        record.ended = true;
        record.save(folder)?;
        checkpoint.discard();
        target.discard_cached_replies();
        Ok(())
    }
}

/// The points of an earlier run stay until this one comes to them.
fn add_point(result: &mut crate::results::Trial, queries: usize, score: &Score) {
    result.curve.retain(|point| point.queries < queries);
    result.curve.push(Point { queries, fidelity: score.fidelity, accuracy: score.accuracy });
}

struct Watch<'a> {
    record: RefCell<TrialRecord>,
    start: Instant,
    /// The seconds of earlier runs, less those spent on scoring.
    added: Cell<f64>,
    scorer: &'a Scorer,
    folder: &'a Path,
    progress: &'a dyn Fn(f64),
}

impl Observer for Watch<'_> {
    fn progress(&self, share_done: f64) {
        (self.progress)(share_done);
    }

    fn point(&self, queries: usize, copy: &Model) -> Result<()> {
        let start = Instant::now();
        let score = self.scorer.score(copy, |_| false)?;
        let mut record = self.record.borrow_mut();
        (record.result.queries, record.result.classes_found) = (queries, copy.classes.len());
        add_point(&mut record.result, queries, &score);
        record.save(self.folder)?;
        self.add_seconds(-start.elapsed().as_secs_f64());
        Ok(())
    }

    fn chose(&self, copy: &Arch) {
        self.record.borrow_mut().result.copy = copy.to_string();
    }

    fn note(&self, note: &str) {
        self.record.borrow_mut().result.notes.push(note.into());
    }

    fn seconds(&self) -> f64 {
        self.start.elapsed().as_secs_f64() + self.added.get()
    }

    fn add_seconds(&self, seconds: f64) {
        self.added.update(|added| added + seconds);
    }
}
