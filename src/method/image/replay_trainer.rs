//! The half of a round that methods with a replay store share: ask, store, and train the clones.

use serde::{Deserialize, Serialize};

use super::batch::Labelled;
use super::clones::{CloneOptions, Clones};
use super::replay::{self, Replay};
use super::student::{LogitError, Student};
use super::{ImageJob, ImageTask};
use crate::Result;
use crate::data::Images;
use crate::support::checked::Count;

#[derive(Serialize, Deserialize)]
pub struct TrainerOptions {
    /// Queries a round, and images a training step.
    pub batch: Count<10_000>,
    /// Off, the store is one first-in-first-out ring that is sampled uniformly.
    pub balanced_replay: bool,
    /// Training steps a round on images from the store.
    pub replay_steps: Count<1000, 0>,
    /// The most images in the store.
    pub capacity: Count<100_000_000>,
    #[serde(flatten)]
    pub clones: CloneOptions,
}

/// The CaBaGE paper's.
impl Default for TrainerOptions {
    fn default() -> Self {
        Self {
            batch: Count(250),
            balanced_replay: true,
            replay_steps: Count(12),
            capacity: Count(1_000_000),
            clones: CloneOptions::new(None, LogitError::Squared, &[]),
        }
    }
}

impl TrainerOptions {
    /// Roughly the bytes that the clones and the store take.
    pub fn memory(&self, task: &ImageTask, clones: usize) -> usize {
        let stored_images = task.budget.min(self.capacity.0);
        clones * Student::memory(task, self.batch.0) + stored_images * replay::bytes_per_image(task)
    }
}

#[derive(Serialize, Deserialize)]
pub struct ReplayTrainer {
    pub clones: Clones,
    replay: Replay,
}

impl ReplayTrainer {
    pub fn new(clones: usize, options: &TrainerOptions, job: &mut ImageJob) -> Self {
        let replay = Replay::new(options.capacity.0, options.balanced_replay);
        Self { clones: Clones::new(clones, &options.clones, job), replay }
    }

    pub fn ask_and_learn(
        &mut self,
        queries: Images,
        options: &TrainerOptions,
        job: &mut ImageJob,
    ) -> Result<()> {
        self.clones.set_rate_scale(options.clones.rate_scale(job));
        let batch = self.clones.ask(queries, job)?;
        let new_images = batch.split();
        // With one class every loss and gradient is zero.
        if self.clones.classes() < 2 {
            self.replay.add(new_images, None, &mut job.rng);
            return Ok(());
        }
        let losses = self.clones.learn(&[batch])?;
        self.replay.add(new_images, Some(&losses), &mut job.rng);
        self.learn_from_store(options, job)?;
        self.clones.check_finite()
    }

    /// Sampling does not depend on the losses, so all the round's batches are drawn at once.
    fn learn_from_store(&mut self, options: &TrainerOptions, job: &mut ImageJob) -> Result<()> {
        let batch_size = options.batch.0;
        let mut drawn = Vec::new();
        let mut batches = Vec::new();
        for _ in 0..options.replay_steps.0 {
            let places = self.replay.sample(batch_size, &mut job.rng);
            batches.push(Labelled::join(job.task.shape(), self.replay.get(&places)));
            drawn.push(places);
        }
        if batches.is_empty() {
            return Ok(());
        }
        let losses = self.clones.learn(&batches)?;
        for (places, losses) in drawn.iter().zip(losses.chunks(batch_size)) {
            self.replay.record_losses(places, losses);
        }
        Ok(())
    }
}
