//! One trial: a method spends its budget, and its copy is scored and saved.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use super::folder::{COPY_FILE, LEDGER_FILE, TrialRecord};
use super::keys::Flat;
use crate::explain::Explainer;
use crate::method::{Configured, Entry, Job, Observer, Task};
use crate::model::{Input, Model, Network};
use crate::oracle::{Api, Entries, Oracle, Reveal};
use crate::report::{self, Explanations, Point};
use crate::score::Scorer;
use crate::support::rng;
use crate::target::Target;
use crate::{Error, Result};

/// What the seeds of one method and variant share.
pub struct Setup {
    pub entry: &'static Entry,
    pub method: Box<dyn Configured>,
    pub variant: Map<String, Value>,
    pub task: Task,
    pub reveal: Reveal,
    pub explainer: Option<Arc<dyn Explainer>>,
    /// Every setting that bears on the result, resolved.
    pub settings: Flat,
    pub memory: usize,
}

pub struct Trial {
    pub setup: Arc<Setup>,
    pub seed: u64,
}

impl Setup {
    /// The variant is hashed, since its values are the user's text and this names a folder.
    pub fn name(&self) -> String {
        if self.variant.is_empty() {
            return self.entry.name.to_owned();
        }
        let hash = blake3::hash(Value::from(self.variant.clone()).to_string().as_bytes());
        format!("{}-{}", self.entry.name, &hash.to_hex()[..12])
    }

    /// Roughly the bytes of a trial's ledger and copy, for a target with ten classes.
    pub fn disk(&self) -> usize {
        let input = self.task.knowledge.input();
        let input_bytes = match &input {
            Input::Table(schema) => size_of::<f64>() * schema.columns.len(),
            Input::Image(shape) => shape.values(),
        };
        let counterfactuals = self.settings.get("k").and_then(Value::as_u64).unwrap_or(0) as usize;
        let answer_bytes = if self.reveal == Reveal::Scores { 41 } else { 1 };
        let weights = Network::parameter_count(input.shape(), &self.task.copy.layers(input.shape(), 10));
        self.task.budget * (1 + counterfactuals) * (input_bytes + answer_bytes) + size_of::<f32>() * weights
    }
}

impl Trial {
    pub fn name(&self) -> String {
        format!("{}-seed{}", self.setup.name(), self.seed)
    }

    pub fn blank_report(&self) -> report::Trial {
        let (method, variant) = (self.setup.entry.name.into(), self.setup.variant.clone());
        report::Trial { method, defence: "none".into(), variant, seed: self.seed, ..report::Trial::default() }
    }

    /// Runs in `folder` from the seed, taking from the ledger whatever it already holds.
    pub fn run(
        &self,
        target: &dyn Target,
        scorer: &Scorer,
        folder: &Path,
        progress: &dyn Fn(f64),
    ) -> Result<()> {
        let setup = &self.setup;
        let record = TrialRecord::begin(setup.settings.clone(), self.blank_report());
        record.save(folder)?;
        let api = Api { target, explainer: setup.explainer.as_deref(), reveal: setup.reveal };
        let mut oracle = Oracle::open(api, setup.task.budget, self.seed, &folder.join(LEDGER_FILE))?;

        let watch =
            Watch { record: RefCell::new(record), scoring_time: Cell::default(), scorer, folder, progress };
        let start = Instant::now();
        let job = Job {
            task: &setup.task,
            oracle: &mut oracle,
            rng: rng::seeded(self.seed, "method"),
            observer: &watch,
        };
        let copy = setup.method.run(job);
        let seconds = start.elapsed().saturating_sub(watch.scoring_time.get()).as_secs_f64();

        let mut record = watch.record.into_inner();
        let result = &mut record.result;
        (result.queries, result.classes_found, result.seconds) =
            (oracle.spent(), oracle.classes().len(), seconds);
        let seen = review_ledger(&folder.join(LEDGER_FILE), scorer, result)?;
        match copy.and_then(|copy| Ok((scorer.score(&copy, |position| seen.contains(&position))?, copy))) {
            Ok((score, copy)) => {
                copy.save(&folder.join(COPY_FILE))?;
                (result.fidelity, result.fidelity_unseen, result.accuracy) =
                    (Some(score.fidelity), score.fidelity_unseen, score.accuracy);
                result.curve.push(Point {
                    queries: result.queries,
                    fidelity: score.fidelity,
                    accuracy: score.accuracy,
                });
            }
            Err(diverged @ Error::Diverged) => result.error = Some(diverged.to_string()),
            Err(other) => return Err(other),
        }
        record.ended = true;
        record.save(folder)
    }
}

/// Counts the explanations into `result`, and returns the scoring inputs that were also queries.
fn review_ledger(ledger: &Path, scorer: &Scorer, result: &mut report::Trial) -> Result<HashSet<usize>> {
    let mut seen = HashSet::new();
    for exchange in Entries::open(ledger)? {
        let exchange = exchange?;
        seen.extend(scorer.matches(&exchange.inputs));
        if let Some(found) = exchange.counterfactuals {
            let total = result.explanations.get_or_insert_with(Explanations::default);
            total.counterfactuals += found.rows.len();
            total.unexplained +=
                exchange.inputs.len().saturating_sub(found.explained.iter().collect::<HashSet<_>>().len());
            total.evaluations += found.evaluations;
        }
    }
    Ok(seen)
}

struct Watch<'a> {
    record: RefCell<TrialRecord>,
    scoring_time: Cell<Duration>,
    scorer: &'a Scorer,
    folder: &'a Path,
    progress: &'a dyn Fn(f64),
}

impl Observer for Watch<'_> {
    fn progress(&self, share_done: f64) {
        (self.progress)(share_done);
    }

    fn checkpoint(&self, queries: usize, copy: &Model) -> Result<()> {
        let start = Instant::now();
        let score = self.scorer.score(copy, |_| false)?;
        let mut record = self.record.borrow_mut();
        (record.result.queries, record.result.classes_found) = (queries, copy.classes.len());
        record.result.curve.push(Point { queries, fidelity: score.fidelity, accuracy: score.accuracy });
        record.save(self.folder)?;
        self.scoring_time.update(|time| time + start.elapsed());
        Ok(())
    }
}
