//! Copies in training. They see the same batches and differ only in how they started.

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::batch::Lesson;
use crate::data::Images;
use crate::method::{Job, Task};
use crate::model::nn::{loss, tensor};
use crate::model::{Arch, Mode, Network, Optimiser};
use crate::oracle::Reveal;
use crate::support::checked::{Amount, Share};
use crate::{Error, Result};

/// What each drop multiplies the learning rates by.
const DROP: f64 = 0.3;

#[derive(Serialize, Deserialize)]
pub struct Options {
    /// The clones' learning rate. Left open, it is the CaBaGE paper's for the architecture.
    pub rate: Option<Amount>,
    /// The largest norm of a clone's gradient. Zero means no limit.
    pub clip: Amount,
    pub score_loss: ScoreLoss,
    /// The shares of the budget at which the rates of clones and generators drop.
    pub drops: Vec<Share>,
}

/// The error of the logits, by which scores are learned. Labels are learned by cross-entropy.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ScoreLoss {
    Squared,
    Absolute,
}

impl Options {
    /// Every method gets the same guard against divergence.
    pub fn new(rate: Option<f64>, score_loss: ScoreLoss, drops: &[f64]) -> Self {
        Self {
            rate: rate.map(Amount),
            clip: Amount(1.0),
            score_loss,
            drops: drops.iter().copied().map(Share).collect(),
        }
    }

    pub fn rate_factor(&self, job: &Job) -> f64 {
        DROP.powi(self.drops.iter().filter(|drop| drop.0 <= job.share_spent()).count() as i32)
    }

    fn rate_for(&self, task: &Task) -> f64 {
        let mut usual: f64 = match task.copy {
            Arch::Alexnet => 0.004,
            Arch::Mlp(_) | Arch::Vgg16 => 0.01,
            Arch::Resnet18 => 0.03,
            _ => 0.1,
        };
        // The absolute error has small slopes, and barely moves a clone at less than DisGUIDE's own rate.
        if task.answers == Reveal::Scores && matches!(self.score_loss, ScoreLoss::Absolute) {
            usual = usual.max(0.03);
        }
        self.rate.map_or(usual, |rate| rate.0)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Clones {
    members: Vec<(Network, Optimiser)>,
    classes: usize,
    score_loss: ScoreLoss,
}

impl Clones {
    /// Unless the job tells the class count, each starts with one output, for the first class to come.
    pub fn new(count: usize, options: &Options, job: &mut Job) -> Self {
        let Task { copy, device, .. } = job.task;
        let (shape, classes) =
            (job.task.image_shape(), job.class_count.unwrap_or(1).max(job.oracle.classes().len()));
        let member = |_| {
            let network =
                Network::new(shape, &copy.layers(shape, classes), copy.init(), &mut job.rng).on(device);
            (network, Optimiser::sgd(options.rate_for(job.task)).with_clip(options.clip.0))
        };
        Self { members: (0..count).map(member).collect(), classes, score_loss: options.score_loss }
    }

    /// Roughly the bytes that their training takes.
    pub fn memory(count: usize, task: &Task, batch: usize) -> usize {
        let shape = task.image_shape();
        count * Network::training_memory(shape, &task.copy.layers(shape, 10), batch)
    }

    pub fn networks(&self) -> Vec<Network> {
        self.members.iter().map(|(network, _)| network.clone()).collect()
    }

    pub fn classes(&self) -> usize {
        self.classes
    }

    pub fn set_rate_factor(&mut self, factor: f64) {
        self.members.iter_mut().for_each(|(_, optimiser)| optimiser.rate_factor = factor);
    }

    /// Asks the target. A class that the clones have no output for widens their heads.
    pub fn ask(&mut self, images: Images, job: &mut Job) -> Result<Lesson> {
        let lesson = Lesson::ask(images, job.oracle)?;
        self.classes = self.classes.max(job.oracle.classes().len());
        for (network, _) in &mut self.members {
            network.grow_head(self.classes, job.task.copy.init(), &mut job.rng);
        }
        Ok(lesson)
    }

    /// Updates every clone on each lesson in turn, and returns every image's loss, averaged over
    /// the clones. The losses are read once, at the end, so that a GPU need not wait between steps.
    pub fn learn(&mut self, lessons: &[Lesson]) -> Result<Vec<f32>> {
        let (classes, score_loss) = (self.classes, self.score_loss);
        let learn = |(network, optimiser): &mut (Network, Optimiser)| {
            let step = |lesson: &Lesson| {
                network.track();
                let logits = network.forward(encoded(&lesson.images), Mode::TRAIN);
                let targets = lesson.logits.clone().map(|targets| tensor::matrix(targets, classes));
                let losses = match (targets, score_loss) {
                    (Some(targets), ScoreLoss::Squared) => loss::squared_error(logits, targets),
                    (Some(targets), ScoreLoss::Absolute) => loss::absolute_error(logits, targets),
                    (None, _) => loss::cross_entropy(
                        logits,
                        tensor::matrix(loss::one_hot(&lesson.labels, classes), classes),
                    ),
                };
                optimiser.step(network, losses.clone().mean());
                losses.without_autodiff()
            };
            Tensor::cat(lessons.iter().map(step).collect(), 0)
        };
        let each: Vec<Tensor<2>> = self.members.par_iter_mut().map(learn).collect();
        let means = tensor::values(Tensor::cat(each, 1).mean_dim(1));
        if means.iter().all(|loss| loss.is_finite()) { Ok(means) } else { Err(Error::Diverged) }
    }

    /// The first clone's logits for encoded images. Gradients reach the images.
    pub fn logits(&self, images: Tensor<2>) -> Tensor<2> {
        self.members[0].0.eval(images)
    }

    /// For each clone, its probabilities for each image and class.
    pub fn opinions(&self, images: &Images) -> Vec<Vec<f32>> {
        const AT_A_TIME: usize = 250;
        let opinion = |(network, _): &(Network, Optimiser)| {
            let probabilities = |start: usize| {
                softmax(network.eval(encoded(&images.pick(start..images.len().min(start + AT_A_TIME)))), 1)
            };
            tensor::values(Tensor::cat((0..images.len()).step_by(AT_A_TIME).map(probabilities).collect(), 0))
        };
        self.members.par_iter().map(opinion).collect()
    }

    pub fn check_finite(&self) -> Result<()> {
        self.members.iter().try_for_each(|(network, _)| network.check_finite())
    }
}

pub fn encoded(images: &Images) -> Tensor<2> {
    tensor::matrix(images.encode(), images.shape.values())
}
