//! The half of a round that methods with a replay store share: ask, store, and train the clones.

use serde::{Deserialize, Serialize};

use super::batch::Lesson;
use super::replay::{Example, Replay};
use super::student;
use super::student::{Clones, ScoreLoss};
use crate::Result;
use crate::data::Images;
use crate::method::{Job, Task};
use crate::support::checked::Count;

#[derive(Serialize, Deserialize)]
pub struct Options {
    /// Queries a round, and images a training step.
    pub batch: Count<10_000>,
    /// Off, the store is one first-in-first-out ring that is sampled uniformly.
    pub balanced_replay: bool,
    pub replay_steps: Count<1000, 0>,
    /// The most images in the store.
    pub capacity: Count<100_000_000>,
    #[serde(flatten)]
    pub clones: student::Options,
}

/// The CaBaGE paper's.
impl Default for Options {
    fn default() -> Self {
        Self {
            batch: Count(250),
            balanced_replay: true,
            replay_steps: Count(12),
            capacity: Count(1_000_000),
            clones: student::Options::new(None, ScoreLoss::Squared, &[]),
        }
    }
}

impl Options {
    /// Roughly the bytes that the clones and the store take.
    pub fn memory(&self, task: &Task, clones: usize) -> usize {
        Clones::memory(clones, task, self.batch.0) + task.budget.min(self.capacity.0) * Example::memory(task)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Learner {
    pub clones: Clones,
    replay: Replay,
}

impl Learner {
    pub fn new(clones: usize, options: &Options, job: &mut Job) -> Self {
        let replay = Replay::new(options.capacity.0, options.balanced_replay);
        Self { clones: Clones::new(clones, &options.clones, job), replay }
    }

    pub fn ask_and_learn(&mut self, queries: Images, options: &Options, job: &mut Job) -> Result<()> {
        self.clones.set_rate_factor(options.clones.rate_factor(job));
        let lesson = self.clones.ask(queries, job)?;
        let mut fresh = lesson.examples();
        // With one class every loss and gradient is zero.
        if self.clones.classes() < 2 {
            self.replay.admit(fresh, &mut job.rng);
            return Ok(());
        }
        Example::record_losses(&mut fresh, &self.clones.learn(&[lesson])?);
        self.replay.admit(fresh, &mut job.rng);
        self.rehearse(options, job)?;
        self.clones.check_finite()
    }

    /// Sampling does not depend on the losses, so all the round's batches are drawn at once.
    fn rehearse(&mut self, options: &Options, job: &mut Job) -> Result<()> {
        let (steps, batch, shape) = (options.replay_steps.0, options.batch.0, job.task.image_shape());
        if steps == 0 {
            return Ok(());
        }
        let drawn: Vec<_> = (0..steps).map(|_| self.replay.sample(batch, &mut job.rng)).collect();
        let lessons: Vec<Lesson> =
            drawn.iter().map(|places| Lesson::of(shape, self.replay.get(places))).collect();
        for (places, losses) in drawn.iter().zip(self.clones.learn(&lessons)?.chunks(batch)) {
            self.replay.record_losses(places, losses);
        }
        Ok(())
    }
}
