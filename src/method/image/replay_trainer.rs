//! The half of a round that methods with a replay store share: ask, store, and train the clones.

use serde::{Deserialize, Serialize};

use super::batch::Answers;
use super::clones::{CloneOptions, Clones};
use super::lesson::{Lesson, LogitError};
use super::replay::{self, Place, Replay};
use super::student::Student;
use super::{ImageJob, ImageTask};
use crate::Result;
use crate::data::Images;
use crate::model::features::pixels;
use crate::model::nn::stored::Tensors;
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
        let lessons = size_of::<f32>() * self.replay_steps.0 * self.batch.0 * task.shape().values();
        lessons
            + clones * Student::memory(&task.arch(), task, self.batch.0)
            + stored_images * replay::bytes_per_image(task)
    }
}

#[derive(Serialize, Deserialize)]
pub struct ReplayTrainer {
    pub clones: Clones,
    replay: Replay,
    /// The batches that the last round drew from the store.
    drawn: Vec<Vec<Place>>,
    /// Their losses. Only an eviction needs them, so they stay on the device until the next round's are read.
    unread_losses: Tensors,
}

impl ReplayTrainer {
    pub fn new(clones: usize, options: &TrainerOptions, job: &mut ImageJob) -> Self {
        Self {
            clones: Clones::new(clones, &options.clones, job),
            replay: Replay::new(options.capacity.0, options.balanced_replay),
            drawn: Vec::new(),
            unread_losses: Tensors::default(),
        }
    }

    pub fn ask_and_learn(
        &mut self,
        queries: Images,
        options: &TrainerOptions,
        job: &mut ImageJob,
    ) -> Result<()> {
        self.clones.set_rate_scale(options.clones.rate_scale(job));
        let batch = self.clones.ask(queries, job)?;
        // With one class every loss and gradient is zero.
        if self.clones.classes() < 2 {
            self.replay.add(batch.split(), None, &mut job.rng);
            return Ok(());
        }
        let mut lesson = self.clones.lesson(pixels::to_tensor(&batch.images), &batch.answers);
        Lesson::upload([&mut lesson], &job.task.device);
        self.unread_losses.0.push(self.clones.take_steps(&[lesson])?);

        let losses = self.clones.finite_values(std::mem::take(&mut self.unread_losses.0))?;
        let (of_drawn, of_new) = losses.split_at(losses.len() - batch.images.len());
        for (places, losses) in self.drawn.drain(..).zip(of_drawn.chunks(options.batch.0)) {
            self.replay.record_losses(&places, losses);
        }
        self.replay.add(batch.split(), Some(of_new), &mut job.rng);
        self.learn_from_store(options, job)
    }

    /// Sampling does not depend on the losses, so all the round's batches are drawn at once.
    fn learn_from_store(&mut self, options: &TrainerOptions, job: &mut ImageJob) -> Result<()> {
        let batch = options.batch.0;
        self.drawn = (0..options.replay_steps.0).map(|_| self.replay.sample(batch, &mut job.rng)).collect();
        if self.drawn.is_empty() {
            return Ok(());
        }
        let mut lessons = Vec::new();
        for (images, places) in
            self.replay.pixels(&self.drawn.concat(), job.task).split(batch, 0).into_iter().zip(&self.drawn)
        {
            lessons.push(self.clones.lesson(images, &Answers::of(&self.replay.get(places))));
        }
        Lesson::upload(&mut lessons, &job.task.device);
        self.unread_losses.0.push(self.clones.take_steps(&lessons)?);
        Ok(())
    }
}
