//! DisGUIDE: disagreement-guided data-free model extraction (Rosenthal, Enouen, Pham and Tan, 2023).
//!
//! One round updates a generator toward images on which two clones disagree, asks about a batch of
//! its images, and trains the clones on that batch and on three from a first-in-first-out store.
//! With twelve from the store, it is the CaBaGE paper's DisGUIDE*.
//!
//! It gets the same two guards against divergence as `cabage`, which its source does not have.

use serde::{Deserialize, Serialize};

use super::clones::CloneOptions;
use super::generator::ensemble::{self, Generators, SETTLE};
use super::lesson::LogitError;
use super::replay_trainer::{ReplayTrainer, TrainerOptions};
use super::rounds::{self, Rounds, Vote};
use super::{ImageJob, ImageKnowledge, ImageTask};
use crate::Result;
use crate::method::{Method, Use};
use crate::model::{Mode, Model};
use crate::support::checked::{Amount, Count};

const CLONES: usize = 2;

#[derive(Serialize, Deserialize)]
pub struct Disguide {
    /// More than one make the CaBaGE paper's ensemble, for its ablations.
    generators: Count<64>,
    generator_steps: Count<1000, 0>,
    generator_rate: Amount,
    /// The weight of an even spread of classes in the generator's loss. Left open, it is CaBaGE's.
    diversity: Option<Amount>,
    #[serde(flatten)]
    training: TrainerOptions,
}

impl Default for Disguide {
    fn default() -> Self {
        let training = TrainerOptions {
            balanced_replay: false,
            replay_steps: Count(3),
            clones: CloneOptions::new(None, LogitError::Absolute, &[]),
            ..TrainerOptions::default()
        };
        Self {
            generators: Count(1),
            generator_steps: Count(1),
            generator_rate: Amount(1e-4),
            diversity: None,
            training,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct State {
    generator: Generators,
    trainer: ReplayTrainer,
}

impl Method for Disguide {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "disguide";
    const REVISION: u32 = 3;
    const USES: &[Use] = &[Use::ClassCount];

    fn check(&self, _task: &ImageTask) -> Result<()> {
        ensemble::check_batch(Self::NAME, self.training.batch.0, self.generators.0)
    }

    fn memory(&self, task: &ImageTask) -> usize {
        Generators::memory(task, self.generators.0, self.training.batch.0)
            + self.training.memory(task, CLONES)
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Disguide {
    type State = State;

    fn begin(&self, job: &mut ImageJob) -> State {
        let generator = Generators::new(job.task, self.generators.0, self.generator_rate.0, &mut job.rng)
            .with_some_grey();
        State { generator, trainer: ReplayTrainer::new(CLONES, &self.training, job) }
    }

    fn round(&self, State { generator, trainer }: &mut State, job: &mut ImageJob) -> Result<()> {
        let batch = self.training.batch.0;
        let loss = |logits| ensemble::disagreement_loss(logits, self.diversity.map(|weight| weight.0));
        generator.set_rate_scale(self.training.clones.rate_scale(job));
        let steps = self.generator_steps.0;
        let noise = generator.noise(steps + 1, batch, &job.task.device, &mut job.rng);
        for noise in &noise[..steps] {
            generator.update(&trainer.clones.networks(), noise, loss)?;
        }

        let mode = if job.oracle.spent() == 0 { SETTLE } else { Mode::Eval };
        let generated = generator.generate(&noise[steps], mode);
        let images = generator.images(vec![generated])?;
        trainer.ask_and_learn(images.pick(0..job.affordable(batch)), &self.training, job)
    }

    fn copy(&self, state: &State, _: &ImageJob) -> Result<Option<Vote>> {
        Ok(Some(state.trainer.clones.vote()))
    }
}
