//! The clones of the generator methods: students that see the same batches, and differ only in how they started.

use burn::tensor::{Device, Tensor};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::batch::{Answers, Labelled};
use super::lesson::{Lesson, LogitError, Objective};
use super::rounds::Vote;
use super::student::{self, Student};
use super::{ImageJob, ImageTask};
use crate::data::Images;
use crate::model::features::pixels;
use crate::model::{Arch, Network, Optimiser};
use crate::oracle::Reveal;
use crate::support::checked::{Amount, Share};
use crate::{Error, Result};

/// What each drop multiplies the learning rates by.
const DROP: f64 = 0.3;
/// The CaBaGE paper has other rates for its two smallest networks at this budget than at 25,000.
const LONG_BUDGET: usize = 100_000;
/// Images pass through a clone this many at a time, when it is not learning.
const CHUNK: usize = 250;

#[derive(Serialize, Deserialize)]
pub struct CloneOptions {
    /// The clones' learning rate. Left open, it is the CaBaGE paper's for the architecture and the budget.
    pub rate: Option<Amount>,
    /// The largest norm of a clone's gradient. Zero means no limit. Left open, it follows the rate.
    pub clip: Option<Amount>,
    /// How scores are learned. Labels are learned by cross-entropy.
    pub score_loss: LogitError,
    /// The shares of the budget at which the rates of clones and generators drop.
    pub drops: Vec<Share>,
}

impl CloneOptions {
    pub fn new(rate: Option<f64>, score_loss: LogitError, drops: &[f64]) -> Self {
        Self {
            rate: rate.map(Amount),
            clip: None,
            score_loss,
            drops: drops.iter().copied().map(Share).collect(),
        }
    }

    /// What the learning rates are multiplied by at this point of the job.
    pub fn rate_scale(&self, job: &ImageJob) -> f64 {
        let drops_passed = self.drops.iter().filter(|drop| drop.0 <= job.share_spent()).count();
        DROP.powi(drops_passed as i32)
    }

    fn optimiser(&self, task: &ImageTask) -> Optimiser {
        let optimiser = Optimiser::sgd(self.rate_for(task));
        match self.clip {
            Some(clip) => optimiser.with_clip(clip.0),
            None => optimiser.with_guard(),
        }
    }

    fn rate_for(&self, task: &ImageTask) -> f64 {
        if let Some(rate) = self.rate {
            return rate.0;
        }
        let is_long = task.budget >= LONG_BUDGET;
        let papers_rate: f64 = match task.arch() {
            Arch::Lenet if is_long => 0.01,
            Arch::Mlp(_) if is_long => 0.0125,
            Arch::Alexnet => 0.004,
            Arch::Mlp(_) | Arch::Vgg16 => 0.01,
            Arch::Resnet18 => 0.03,
            _ => 0.1,
        };
        match (task.answers, self.score_loss) {
            // The absolute error has small gradients, and barely moves a clone at less than DisGUIDE's own rate.
            (Reveal::Scores, LogitError::Absolute) => papers_rate.max(0.03),
            _ => papers_rate,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Clones {
    /// There is at least one.
    students: Vec<Student>,
    score_loss: LogitError,
}

impl Clones {
    /// Unless the job tells the class count, each starts with one output, for the first class to come.
    pub fn new(count: usize, options: &CloneOptions, job: &mut ImageJob) -> Self {
        let classes = job.class_count.unwrap_or(1).max(job.oracle.classes().len());
        let optimiser = options.optimiser(job.task);
        let student = |_| Student::new(&job.task.arch(), job.task, classes, optimiser.clone(), &mut job.rng);
        Self { students: (0..count).map(student).collect(), score_loss: options.score_loss }
    }

    pub fn first(&self) -> &Network {
        self.students[0].network()
    }

    pub fn networks(&self) -> Vec<Network> {
        self.students.iter().map(|student| student.network().clone()).collect()
    }

    pub fn classes(&self) -> usize {
        self.students[0].classes()
    }

    pub fn set_rate_scale(&mut self, scale: f64) {
        for student in &mut self.students {
            student.set_rate_scale(scale);
        }
    }

    /// Asks the target. A class that the clones have no output for widens their heads.
    pub fn ask(&mut self, images: Images, job: &mut ImageJob) -> Result<Labelled> {
        let batch = Labelled::ask(images, job)?;
        for student in &mut self.students {
            student.grow_head(job.oracle.classes().len(), job.task, &mut job.rng);
        }
        Ok(batch)
    }

    /// Asks about `images` a `batch` at a time, as far as the budget goes, and then learns from each batch in turn.
    pub fn ask_and_learn(&mut self, images: &Images, batch: usize, job: &mut ImageJob) -> Result<()> {
        let mut batches = Vec::new();
        for start in (0..images.len()).step_by(batch) {
            if job.oracle.left() == 0 {
                break;
            }
            let end = images.len().min(start + job.affordable(batch));
            match self.ask(images.pick(start..end), job) {
                Err(Error::AllRefused) => {}
                answered => batches.push(answered?),
            }
        }
        self.learn(batches, &job.task.device)
    }

    /// Updates every clone on each batch in turn, and then waits once to see that none has diverged.
    pub fn learn(&mut self, batches: impl IntoIterator<Item = Labelled>, device: &Device) -> Result<()> {
        let (objective, classes) = (Objective::Logits(self.score_loss), self.classes());
        let lesson =
            |batch: Labelled| objective.lesson(pixels::to_tensor(&batch.images), &batch.answers, classes);
        let mut losses = Vec::new();
        for lesson in Lesson::stream(batches.into_iter().map(lesson), device) {
            losses.push(self.take_steps(&[lesson])?);
        }
        self.finite_values(losses).map(drop)
    }

    /// `images` are `[batch, pixels]`.
    pub fn lesson(&self, images: Tensor<2>, answers: &Answers) -> Lesson {
        Objective::Logits(self.score_loss).lesson(images, answers, self.classes())
    }

    /// Updates every clone on each lesson in turn, and returns every image's loss, averaged over the clones.
    pub fn take_steps(&mut self, lessons: &[Lesson]) -> Result<Tensor<1>> {
        let learn_all = |student: &mut Student| {
            let losses = lessons.iter().map(|lesson| student.learn(lesson)).collect::<Result<_>>()?;
            Ok(Tensor::cat(losses, 0)) // [images, 1]
        };
        let by_clone: Vec<Tensor<2>> = self.students.par_iter_mut().map(learn_all).collect::<Result<_>>()?;
        Ok(Tensor::cat(by_clone, 1).mean_dim(1).flatten(0, 1))
    }

    pub fn vote(&self) -> Vote {
        Vote::of_equals(self.networks())
    }

    /// From `[images, pixels]` to `[clones, images, classes]`.
    pub fn probabilities(&self, images: Tensor<2>) -> Result<Vec<f32>> {
        let of_clone = |clone| student::probabilities(clone, images.clone(), CHUNK);
        self.finite_values(self.networks().par_iter().map(of_clone).collect())
    }

    /// The values of `tensors` one after another, if they and the clones are finite.
    pub fn finite_values<const D: usize>(&self, tensors: Vec<Tensor<D>>) -> Result<Vec<f32>> {
        Network::finite_values(self.students.iter().map(Student::network), tensors)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;
    use crate::model::nn::tensor;
    use crate::model::{Layer, Mode};
    use crate::testing::assert_close;

    #[test]
    fn a_low_rate_does_not_shorten_the_longest_step() {
        // One weight and one bias at zero, whose gradients are `slope` times 0 and 1.
        let first_step = |rate: f64, slope: f32| {
            let mut network =
                Network::with_values(Shape::flat(1), &[Layer::Linear { outputs: 1 }], &[0.0, 0.0]);
            let zero = tensor::matrix(vec![0.0], 1);
            network.track();
            let loss = network.forward(zero.clone(), Mode::TRAIN).sum() * slope;
            let options = CloneOptions::new(Some(rate), LogitError::Squared, &[]);
            options.optimiser(&ImageTask::for_test(1, 1, 1)).step(&mut network, loss).unwrap();
            -tensor::values(network.eval(zero))[0]
        };
        let steps = [(0.004, 10.0), (0.004, 1000.0), (0.1, 10.0), (0.3, 10.0)]
            .map(|(rate, slope)| first_step(rate, slope));
        assert_close(&steps, &[0.04, 0.1, 0.1, 0.3]);
    }
}
