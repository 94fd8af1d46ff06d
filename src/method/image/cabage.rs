//! CaBaGE: data-free extraction with a class-balanced generator ensemble
//! (Rosenthal, Liang, Zhang and Tan, 2024; arXiv:2409.10643).
//!
//! Generators learn to make images on which two clones disagree, and the clones learn the target's
//! answers to those images. One round:
//!
//! 1. Update the generators against the clones (`generators.rs`).
//! 2. Generate a pool of candidates, and select a batch of them (`selection.rs`).
//! 3. Ask the target. A class not seen before widens the clones' heads (`clones.rs`).
//! 4. Update the clones on the new batch, and then on batches from the store (`replay.rs`).
//!
//! Two guards are not in the paper, and without them the clones diverge: the generators' batch-norm
//! statistics are settled before the first queries, and the clones' gradients are clipped.

use serde::{Deserialize, Serialize};

use super::generators::Generators;
use super::learner::{self, Learner};
use super::selection;
use crate::Result;
use crate::data::Kind;
use crate::error::refuse;
use crate::method::{Job, Method, Task};
use crate::model::{Mode, Model};
use crate::support::numbers::{Amount, Count};

const CLONES: usize = 2;
/// Batch norm takes its running statistics from one batch alone.
const SETTLE: Mode = Mode::Train { momentum: 1.0 };

/// The defaults are the paper's.
#[derive(Serialize, Deserialize)]
#[serde(default)]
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
    learning: learner::Options,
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
            learning: learner::Options::default(),
        }
    }
}

impl Cabage {
    fn members(&self) -> usize {
        if self.ensemble { self.generators.0 } else { 1 }
    }
}

impl Method for Cabage {
    const NAME: &str = "cabage";
    const KIND: Kind = Kind::Image;

    fn plan(&self, task: &Task) -> Result<usize> {
        let batch = self.learning.batch.0;
        if batch < self.members() {
            refuse!("cabage.batch is {batch}, too few for {} generators to share; raise it", self.members());
        }
        Ok(Generators::memory(task.image_shape(), self.members(), batch) + self.learning.memory(task, CLONES))
    }

    fn run(&self, job: Job) -> Result<Model> {
        let Job { task, oracle, mut rng, observer } = job;
        let new_generators = |rng: &mut _| Generators::new(task, self.members(), self.generator_rate.0, rng);
        let mut generators = new_generators(&mut rng);
        let mut learner = Learner::new(task, &self.learning, CLONES, &mut rng);
        let batch = self.learning.batch.0;

        while oracle.left() > 0 {
            let count = batch.min(oracle.left());
            let classes = oracle.classes().len();
            let queries = if classes < 2 {
                // With one class the clones cannot disagree, so new generators look for a second.
                if classes == 1 {
                    generators = new_generators(&mut rng);
                }
                generators.generate(1, batch, SETTLE, &mut rng)?.pick(0..count)
            } else {
                for _ in 0..self.generator_steps.0 {
                    generators.update(&learner.clones, batch, &mut rng);
                }
                generators.check_finite()?;
                if self.selection {
                    let pool = generators.generate(self.pool_factor.0, batch, Mode::Eval, &mut rng)?;
                    let candidates = selection::rate(&learner.clones.opinions(&pool), classes);
                    pool.pick(selection::select(&candidates, classes, count, &mut rng))
                } else {
                    generators.generate(1, batch, Mode::Eval, &mut rng)?.pick(0..count)
                }
            };
            learner.ask_and_learn(queries, oracle, observer, &mut rng)?;
        }
        Ok(learner.copy(oracle))
    }
}
