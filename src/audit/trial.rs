//! One trial: a method spends its budget, and its copy is scored and saved.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use super::folder::{CHECKPOINT_FILE, COPY_FILE, Folder, LEDGER_FILE, TrialRecord};
use super::setup::Setup;
use super::{Plan, traffic};
use crate::data::Inputs;
use crate::explain::Yardstick;
use crate::method::{Job, Observer, Use};
use crate::model::{Arch, Model};
use crate::oracle::{self, Api, Entries, Oracle, Sent};
use crate::report::{self, Point, Told};
use crate::score::{Score, Scorer};
use crate::support::checkpoint::Checkpoint;
use crate::support::rng;
use crate::{Error, Result};

pub struct Trial {
    pub setup: Arc<Setup>,
    pub seed: u64,
}

impl Trial {
    pub fn name(&self) -> String {
        format!("{}-seed{}", self.setup.name(), self.seed)
    }

    pub fn blank_report(&self) -> report::Trial {
        let (method, variant) = (self.setup.entry.name.into(), self.setup.variant.clone());
        report::Trial { method, defence: "none".into(), variant, seed: self.seed, ..report::Trial::default() }
    }

    /// Runs from its checkpoint or its seed, taking from the ledger whatever that already holds.
    pub fn run(&self, plan: &Plan, scorer: &Scorer, run: &Folder, progress: &dyn Fn(f64)) -> Result<()> {
        let (setup, folder) = (&self.setup, &run.of(self));
        let told = Told {
            class_count: setup.entry.uses.contains(&Use::ClassCount).then(|| scorer.class_count()),
            proxy_images: setup.task.proxy.as_ref().map(|proxy| proxy.images.len()),
        };
        let class_count = told.class_count;
        let record = TrialRecord::begin(
            setup.settings.clone(),
            report::Trial { told, copy: setup.task.copy.to_string(), ..self.blank_report() },
            folder,
        )?;
        if let Some(log) = &setup.log {
            let exchanges = log.exchanges(&setup.task.milestones(), &scorer.classes())?;
            oracle::replace_ledger(&folder.join(LEDGER_FILE), &exchanges)?;
        }
        let books = traffic::books(&plan.subject.target, run.path(), folder)?;
        let (target, journal) =
            (plan.subject.target.with_books(books.clone()), books.as_ref().map(|books| &books.journal));
        let explainer = setup.explainer.as_ref().map(|explains| explains.on(&target, &scorer.classes()));
        let api = Api { target: &target, explainer: explainer.as_deref(), reveal: setup.task.answers };
        let mut oracle = Oracle::open(api, setup.task.budget, self.seed, &folder.join(LEDGER_FILE))?
            .keeping_inputs(setup.keeps_inputs)
            .with_journal(journal);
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
        let seen = review_ledger(&folder.join(LEDGER_FILE), scorer, setup.yardstick.as_ref(), result)?;
        match copy.and_then(|copy| Ok((scorer.score(&copy, |position| seen.contains(&position))?, copy))) {
            Ok((score, copy)) => {
                copy.save(&folder.join(COPY_FILE))?;
                (result.fidelity, result.fidelity_unseen, result.accuracy) =
                    (Some(score.fidelity), score.fidelity_unseen, score.accuracy);
                add_point(result, result.queries, &score);
            }
            Err(diverged @ Error::Diverged) => result.error = Some(diverged.to_string()),
            Err(other) => return Err(other),
        }
        record.ended = true;
        record.save(folder)?;
        checkpoint.discard();
        journal.inspect(|journal| journal.discard());
        Ok(())
    }
}

/// The points of an earlier run stay until this one comes to them.
fn add_point(result: &mut report::Trial, queries: usize, score: &Score) {
    result.curve.retain(|point| point.queries < queries);
    result.curve.push(Point { queries, fidelity: score.fidelity, accuracy: score.accuracy });
}

/// Counts the refusals and measures the explanations into `result`, and returns the scoring inputs that the method saw.
fn review_ledger(
    ledger: &Path,
    scorer: &Scorer,
    yardstick: Option<&Yardstick>,
    result: &mut report::Trial,
) -> Result<HashSet<usize>> {
    let (mut seen, mut tally) = (HashSet::new(), yardstick.map(Yardstick::tally));
    for exchange in Entries::open(ledger)? {
        let exchange = exchange?;
        result.refused += exchange.answers.refused.len();
        let exchange = exchange.answered();
        seen.extend(scorer.matches(exchange.inputs.hashes()));
        if let Some((tally, found)) = tally.as_mut().zip(exchange.counterfactuals) {
            let queries =
                if let Sent::Inputs(Inputs::Table(rows)) = &exchange.inputs { Some(rows) } else { None };
            seen.extend(scorer.matches((0..found.rows.len()).map(|row| found.rows.row_hash(row))));
            tally.add(queries, &exchange.answers, &found)?;
        }
    }
    result.explanations = tally.and_then(|tally| tally.total());
    Ok(seen)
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
