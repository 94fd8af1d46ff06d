//! DisGUIDE: disagreement-guided data-free model extraction (Rosenthal, Enouen, Pham and Tan, 2023).
//!
//! One round updates a generator toward images on which two clones disagree, asks about a batch of
//! its images, and trains the clones on that batch and on three from a first-in-first-out store.
//! With twelve from the store, it is the CaBaGE paper's DisGUIDE*.
//!
//! It gets the same two guards against divergence as `cabage`, which its source does not have.

use serde::{Deserialize, Serialize};

use super::generator::ensemble;
use super::generator::ensemble::{Generators, SETTLE};
use super::replay_trainer::Learner;
use super::rounds::Rounds;
use super::student::ScoreLoss;
use super::{replay_trainer, rounds, student};
use crate::Result;
use crate::data::InputKind;
use crate::method::{Job, Method, Task, Use};
use crate::model::{Mode, Model, Network};
use crate::support::checked::{Amount, Count};

const CLONES: usize = 2;

#[derive(Serialize, Deserialize)]
pub struct Disguide {
    generator_steps: Count<1000, 0>,
    generator_rate: Amount,
    diversity: Option<Amount>,
    #[serde(flatten)]
    learning: replay_trainer::Options,
}

impl Default for Disguide {
    fn default() -> Self {
        let learning = replay_trainer::Options {
            balanced_replay: false,
            replay_steps: Count(3),
            clones: student::Options::new(None, ScoreLoss::Absolute, &[]),
            ..replay_trainer::Options::default()
        };
        Self { generator_steps: Count(1), generator_rate: Amount(1e-4), diversity: None, learning }
    }
}

impl Method for Disguide {
    const NAME: &str = "disguide";
    const KIND: InputKind = InputKind::Image;
    const USES: &[Use] = &[Use::ClassCount];

    fn plan(&self, task: &Task) -> Result<usize> {
        Ok(Generators::memory(task, 1, self.learning.batch.0) + self.learning.memory(task, CLONES))
    }

    fn run(&self, job: Job) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Disguide {
    type State = (Generators, Learner);

    fn begin(&self, job: &mut Job) -> Self::State {
        let generator = Generators::new(job.task, 1, self.generator_rate.0, &mut job.rng).with_some_grey();
        (generator, Learner::new(CLONES, &self.learning, job))
    }

    fn round(&self, (generator, learner): &mut Self::State, job: &mut Job) -> Result<()> {
        let batch = self.learning.batch.0;
        generator.set_rate_factor(self.learning.clones.rate_factor(job));
        for _ in 0..self.generator_steps.0 {
            let loss = |logits| ensemble::dispute(logits, self.diversity.map(|weight| weight.0));
            generator.update(&learner.clones.networks(), batch, loss, &mut job.rng);
        }
        let mode = if job.oracle.spent() == 0 { SETTLE } else { Mode::Eval };
        let queries = generator.generate(1, batch, mode, &mut job.rng)?.pick(0..batch.min(job.oracle.left()));
        learner.ask_and_learn(queries, &self.learning, job)
    }

    fn copy(&self, (_, learner): &Self::State, _: &Job) -> Option<Vec<Network>> {
        Some(learner.clones.networks())
    }
}
