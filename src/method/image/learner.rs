//! The half of a round that image methods share: ask, store, and train the clones.

use serde::{Deserialize, Serialize};

use super::clones::Clones;
use super::replay::{Example, Replay};
use crate::Result;
use crate::data::{Images, Inputs};
use crate::method::{Observer, Task};
use crate::model::{Arch, Input, Model, Network, loss};
use crate::oracle::Oracle;
use crate::support::numbers::{Amount, Count};
use crate::support::rng::Rng;

/// The defaults are the CaBaGE paper's, but for `clip`.
#[derive(Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    /// Queries a round, and images a training step.
    pub batch: Count<10_000>,
    /// Off, the store is one first-in-first-out ring that is sampled uniformly.
    balanced_replay: bool,
    replay_steps: Count<1000, 0>,
    /// The most images in the store.
    capacity: Count<100_000_000>,
    /// The clones' learning rate: by default 0.01 for an MLP and otherwise 0.1.
    rate: Option<Amount>,
    /// The largest norm of a clone's gradient. Zero means no limit.
    clip: Amount,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            batch: Count(250),
            balanced_replay: true,
            replay_steps: Count(12),
            capacity: Count(1_000_000),
            rate: None,
            clip: Amount(1.0),
        }
    }
}

impl Options {
    /// Roughly the bytes that the clones and the store take.
    pub fn memory(&self, task: &Task, clones: usize) -> usize {
        let shape = task.image_shape();
        clones * Network::training_memory(shape, &task.copy.layers(shape, 10), self.batch.0)
            + task.budget.min(self.capacity.0) * (shape.values() + size_of::<Example>())
    }
}

pub struct Learner<'a> {
    pub clones: Clones,
    replay: Replay,
    task: &'a Task,
    options: &'a Options,
}

impl<'a> Learner<'a> {
    pub fn new(task: &'a Task, options: &'a Options, clones: usize, rng: &mut Rng) -> Self {
        let usual_rate = if matches!(task.copy, Arch::Mlp(_)) { 0.01 } else { 0.1 };
        let rate = options.rate.map_or(usual_rate, |rate| rate.0);
        let clones = Clones::new(task, clones, rate, options.clip.0, rng);
        Self { clones, replay: Replay::new(options.capacity.0, options.balanced_replay), task, options }
    }

    pub fn ask_and_learn(
        &mut self,
        queries: Images,
        oracle: &mut Oracle,
        observer: &dyn Observer,
        rng: &mut Rng,
    ) -> Result<()> {
        let spent_before = oracle.spent();
        let reply = oracle.ask(Inputs::Images(queries))?;
        let Inputs::Images(images) = &reply.inputs else { unreachable!("images were asked about") };
        let classes = oracle.classes().len();
        self.clones.grow_heads(classes, rng);

        let example = |(index, &label): (usize, &usize)| {
            let logits = reply
                .scores
                .as_ref()
                .map(|scores| loss::pseudo_logits(&scores[index * classes..][..classes]));
            Example::new(images.image(index), label, logits)
        };
        let mut fresh: Vec<Example> = reply.labels.iter().enumerate().map(example).collect();
        // With one class every loss and gradient is zero.
        if classes < 2 {
            self.replay.admit(fresh, rng);
        } else {
            let losses = self.clones.learn(&[fresh.iter().collect()])?;
            Example::record_losses(&mut fresh, &losses);
            self.replay.admit(fresh, rng);
            self.rehearse(rng)?;
            self.clones.check_finite()?;
        }

        observer.progress(oracle.spent() as f64 / self.task.budget as f64);
        let passed = |milestone: &usize| (spent_before + 1..=oracle.spent()).contains(milestone);
        if oracle.left() > 0 && self.task.milestones().iter().any(passed) {
            observer.checkpoint(oracle.spent(), &self.copy(oracle))?;
        }
        Ok(())
    }

    /// Sampling does not depend on the losses, so all the round's batches are drawn at once.
    fn rehearse(&mut self, rng: &mut Rng) -> Result<()> {
        let (steps, batch) = (self.options.replay_steps.0, self.options.batch.0);
        if steps == 0 {
            return Ok(());
        }
        let drawn: Vec<_> = (0..steps).map(|_| self.replay.sample(batch, rng)).collect();
        let losses =
            self.clones.learn(&drawn.iter().map(|places| self.replay.get(places)).collect::<Vec<_>>())?;
        drawn
            .iter()
            .zip(losses.chunks(batch))
            .for_each(|(places, losses)| self.replay.record_losses(places, losses));
        Ok(())
    }

    /// The clones, voting together.
    pub fn copy(&self, oracle: &Oracle) -> Model {
        let networks = self.clones.networks().cloned().collect();
        Model { input: Input::Image(self.task.image_shape()), classes: oracle.classes().to_vec(), networks }
    }
}
