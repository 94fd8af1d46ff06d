//! CaBaGE: data-free extraction with a class-balanced generator ensemble
//! (Rosenthal, Liang, Zhang and Tan, 2024; arXiv:2409.10643).
//!
//! Generators learn to make images on which two clones disagree, and the clones learn the target's
//! answers to those images. One round:
//!
//! 1. Update the generators against the clones (`parts/generators.rs`).
//! 2. Generate a pool of candidates, and select a batch of them (`parts/selection.rs`).
//! 3. Ask the target. A class not seen before widens the clones' heads (`parts/clones.rs`).
//! 4. Update the clones on the new batch, and then on batches from the store (`parts/replay.rs`).
//!
//! Two guards are not in the paper, and without them the clones diverge: the generators' batch-norm
//! statistics are settled before the first queries, and the clones' gradients are clipped.

use serde::{Deserialize, Serialize};

use super::generator::ensemble::{Generators, SETTLE};
use super::generator::{ensemble, selection};
use super::replay_trainer::Learner;
use super::rounds::Rounds;
use super::{replay_trainer, rounds};
use crate::Result;
use crate::data::InputKind;
use crate::error::refuse;
use crate::method::{Job, Method, Task};
use crate::model::{Mode, Model, Network};
use crate::support::checked::{Amount, Count};

const CLONES: usize = 2;

/// The defaults are the paper's.
#[derive(Serialize, Deserialize)]
pub struct Cabage {
    /// Off, there is one generator.
    ensemble: bool,
    /// Off, every generated image is asked about.
    selection: bool,
    generators: Count<64>,
    generator_steps: Count<1000, 0>,
    generator_rate: Amount,
    /// Candidates for each query.
    pool_factor: Count<100>,
    #[serde(flatten)]
    learning: replay_trainer::Options,
}

impl Default for Cabage {
    fn default() -> Self {
        Self {
            ensemble: true,
            selection: true,
            generators: Count(8),
            generator_steps: Count(3),
            generator_rate: Amount(1e-4),
            pool_factor: Count(4),
            learning: replay_trainer::Options::default(),
        }
    }
}

impl Cabage {
    fn members(&self) -> usize {
        if self.ensemble { self.generators.0 } else { 1 }
    }

    fn new_generators(&self, job: &mut Job) -> Generators {
        Generators::new(job.task, self.members(), self.generator_rate.0, &mut job.rng).with_some_grey()
    }
}

impl Method for Cabage {
    const NAME: &str = "cabage";
    const KIND: InputKind = InputKind::Image;
    fn plan(&self, task: &Task) -> Result<usize> {
        let batch = self.learning.batch.0;
        if batch < self.members() {
            refuse!("cabage.batch is {batch}, too few for {} generators to share; raise it", self.members());
        }
        Ok(Generators::memory(task, self.members(), batch) + self.learning.memory(task, CLONES))
    }

    fn run(&self, job: Job) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Cabage {
    type State = (Generators, Learner);

    fn begin(&self, job: &mut Job) -> Self::State {
        (self.new_generators(job), Learner::new(CLONES, &self.learning, job))
    }

    fn round(&self, (generators, learner): &mut Self::State, job: &mut Job) -> Result<()> {
        let (batch, classes) = (self.learning.batch.0, job.oracle.classes().len());
        let count = batch.min(job.oracle.left());
        let queries = if classes < 2 {
            // With one class the clones cannot disagree, so new generators look for a second.
            if classes == 1 {
                *generators = self.new_generators(job);
            }
            generators.generate(1, batch, SETTLE, &mut job.rng)?.pick(0..count)
        } else {
            generators.set_rate_factor(self.learning.clones.rate_factor(job));
            for _ in 0..self.generator_steps.0 {
                let loss = |logits| ensemble::dispute(logits, None);
                generators.update(&learner.clones.networks(), batch, loss, &mut job.rng);
            }
            if self.selection {
                let pool = generators.generate(self.pool_factor.0, batch, Mode::Eval, &mut job.rng)?;
                let candidates = selection::rate(&learner.clones.opinions(&pool), classes);
                pool.pick(selection::select(&candidates, classes, count, &mut job.rng))
            } else {
                generators.generate(1, batch, Mode::Eval, &mut job.rng)?.pick(0..count)
            }
        };
        learner.ask_and_learn(queries, &self.learning, job)
    }

    fn copy(&self, (_, learner): &Self::State, _: &Job) -> Option<Vec<Network>> {
        Some(learner.clones.networks())
    }
}
