//! CaBaGE: data-free extraction with a class-balanced generator ensemble
//! (Rosenthal, Liang, Zhang and Tan, 2024; arXiv:2409.10643).
//!
//! Generators learn to make images on which two clones disagree, and the clones learn the target's
//! answers to those images. One round:
//!
//! 1. Update the generators against the clones (`generator/ensemble.rs`).
//! 2. Generate a pool of candidates, and select a batch of them (`generator/selection.rs`).
//! 3. Ask the target. A class not seen before widens the clones' heads (`clones.rs`).
//! 4. Update the clones on the new batch, and then on batches from the store (`replay_trainer.rs`).
//!
//! Two guards are not in the paper, and without them the clones diverge: the generators' batch-norm
//! statistics are settled before the first queries, and the clones' gradients are clipped.

use burn::tensor::Tensor;
use serde::{Deserialize, Serialize};

use super::generator::ensemble::{self, Generators, Noise, SETTLE};
use super::generator::{self, selection};
use super::replay_trainer::{ReplayTrainer, TrainerOptions};
use super::rounds::{self, Rounds, Vote};
use super::{ImageJob, ImageKnowledge, ImageTask};
use crate::Result;
use crate::data::Images;
use crate::method::Method;
use crate::model::nn::transfer;
use crate::model::{Mode, Model};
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
    training: TrainerOptions,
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
            training: TrainerOptions::default(),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct State {
    generators: Generators,
    trainer: ReplayTrainer,
}

impl Method for Cabage {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "cabage";
    const REVISION: u32 = 3;

    fn check(&self, _task: &ImageTask) -> Result<()> {
        ensemble::check_batch(Self::NAME, self.training.batch.0, self.generator_count())
    }

    fn memory(&self, task: &ImageTask) -> usize {
        Generators::memory(task, self.generator_count(), self.training.batch.0)
            + self.training.memory(task, CLONES)
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Cabage {
    type State = State;

    fn begin(&self, job: &mut ImageJob) -> State {
        let generators = self.new_generators(job);
        State { generators, trainer: ReplayTrainer::new(CLONES, &self.training, job) }
    }

    fn round(&self, state: &mut State, job: &mut ImageJob) -> Result<()> {
        let queries = if job.oracle.classes().len() < 2 {
            self.look_for_a_second_class(&mut state.generators, job)?
        } else {
            let steps = self.generator_steps.0;
            let batches = steps + if self.selection { self.pool_factor.0 } else { 1 };
            let noise =
                state.generators.noise(batches, self.training.batch.0, &job.task.device, &mut job.rng);
            self.update_generators(state, &noise[..steps], job)?;
            self.select_queries(state, &noise[steps..], job)?
        };
        state.trainer.ask_and_learn(queries, &self.training, job)
    }

    fn copy(&self, state: &State, _: &ImageJob) -> Result<Option<Vote>> {
        Ok(Some(state.trainer.clones.vote()))
    }
}

impl Cabage {
    fn generator_count(&self) -> usize {
        if self.ensemble { self.generators.0 } else { 1 }
    }

    fn new_generators(&self, job: &mut ImageJob) -> Generators {
        Generators::new(job.task, self.generator_count(), self.generator_rate.0, &mut job.rng)
            .with_some_grey()
    }

    /// With one class the clones cannot disagree, so each round tries generators that are new.
    fn look_for_a_second_class(&self, generators: &mut Generators, job: &mut ImageJob) -> Result<Images> {
        if !job.oracle.classes().is_empty() {
            *generators = self.new_generators(job);
        }
        let batch = self.training.batch.0;
        let noise = generators.noise(1, batch, &job.task.device, &mut job.rng);
        let generated = generators.generate(&noise[0], SETTLE);
        Ok(generators.images(vec![generated])?.pick(0..job.affordable(batch)))
    }

    fn update_generators(&self, state: &mut State, noise: &[Noise], job: &ImageJob) -> Result<()> {
        let clones = state.trainer.clones.networks();
        let loss = |logits| ensemble::disagreement_loss(logits, None);
        state.generators.set_rate_scale(self.training.clones.rate_scale(job));
        noise.iter().try_for_each(|noise| state.generators.update(&clones, noise, loss))
    }

    /// The candidates stay on the device. Only their votes, and then the chosen ones, come back.
    fn select_queries(&self, state: &mut State, noise: &[Noise], job: &mut ImageJob) -> Result<Images> {
        let State { generators, trainer } = state;
        let count = job.affordable(self.training.batch.0);
        let batches = noise.iter().map(|noise| generators.generate(noise, Mode::Eval));
        let pool = Tensor::cat(batches.collect(), 0); // [candidates, pixels]
        if !self.selection {
            return Ok(generators.images(vec![pool])?.pick(0..count));
        }
        let classes = job.oracle.classes().len();
        let probabilities = trainer.clones.probabilities(generator::rounded(pool.clone()))?;
        let chosen =
            selection::select(&selection::rate(&probabilities, classes), classes, count, &mut job.rng);
        let chosen = transfer::integers(chosen.into_iter().map(|at| at as i32).collect(), &job.task.device);
        generators.images(vec![pool.select(0, chosen)])
    }
}
