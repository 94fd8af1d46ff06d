//! The clones of the generator methods: students that see the same batches, and differ only in how they started.

use burn::tensor::Tensor;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::batch::Labelled;
use super::student::{self, LogitError, Objective, Student};
use super::{ImageJob, ImageTask};
use crate::data::Images;
use crate::model::nn::tensor;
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
    /// The largest norm of a clone's gradient. Zero means no limit.
    pub clip: Amount,
    /// How scores are learned. Labels are learned by cross-entropy.
    pub score_loss: LogitError,
    /// The shares of the budget at which the rates of clones and generators drop.
    pub drops: Vec<Share>,
}

impl CloneOptions {
    /// Every method clips its gradients alike, as a guard against divergence.
    pub fn new(rate: Option<f64>, score_loss: LogitError, drops: &[f64]) -> Self {
        Self {
            rate: rate.map(Amount),
            clip: Amount(1.0),
            score_loss,
            drops: drops.iter().copied().map(Share).collect(),
        }
    }

    /// What the learning rates are multiplied by at this point of the job.
    pub fn rate_scale(&self, job: &ImageJob) -> f64 {
        let drops_passed = self.drops.iter().filter(|drop| drop.0 <= job.share_spent()).count();
        DROP.powi(drops_passed as i32)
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

/// There is at least one.
#[derive(Serialize, Deserialize)]
pub struct Clones(Vec<Student>);

impl Clones {
    /// Unless the job tells the class count, each starts with one output, for the first class to come.
    pub fn new(count: usize, options: &CloneOptions, job: &mut ImageJob) -> Self {
        let classes = job.class_count.unwrap_or(1).max(job.oracle.classes().len());
        let optimiser = Optimiser::sgd(options.rate_for(job.task)).with_clip(options.clip.0);
        let objective = Objective::Logits(options.score_loss);
        let student = |_| Student::new(job.task, classes, optimiser.clone(), objective, &mut job.rng);
        Self((0..count).map(student).collect())
    }

    pub fn first(&self) -> &Network {
        self.0[0].network()
    }

    pub fn networks(&self) -> Vec<Network> {
        self.0.iter().map(|student| student.network().clone()).collect()
    }

    pub fn classes(&self) -> usize {
        self.0[0].classes()
    }

    pub fn set_rate_scale(&mut self, scale: f64) {
        for student in &mut self.0 {
            student.set_rate_scale(scale);
        }
    }

    /// Asks the target. A class that the clones have no output for widens their heads.
    pub fn ask(&mut self, images: Images, job: &mut ImageJob) -> Result<Labelled> {
        let batch = Labelled::ask(images, job)?;
        for student in &mut self.0 {
            student.grow_head(job.oracle.classes().len(), job.task, &mut job.rng);
        }
        Ok(batch)
    }

    /// Updates every clone on each batch in turn, and returns every image's loss, averaged over the clones.
    pub fn learn(&mut self, batches: &[Labelled]) -> Result<Vec<f32>> {
        let learn_all = |student: &mut Student| {
            let losses = batches.iter().map(|batch| student.learn(batch)).collect::<Result<_>>()?;
            Ok(Tensor::cat(losses, 0)) // [images, 1]
        };
        let by_clone: Vec<Tensor<2>> = self.0.par_iter_mut().map(learn_all).collect::<Result<_>>()?;
        let losses = Tensor::cat(by_clone, 1); // [images, clones]
        let means = tensor::values(losses.mean_dim(1));
        if means.iter().all(|loss| loss.is_finite()) { Ok(means) } else { Err(Error::Diverged) }
    }

    /// For each clone, `[images, classes]`.
    pub fn probabilities(&self, images: &Images) -> Vec<Vec<f32>> {
        self.networks().par_chunks(1).map(|clone| student::mean_probabilities(clone, images, CHUNK)).collect()
    }

    pub fn check_finite(&self) -> Result<()> {
        self.0.iter().try_for_each(|student| student.network().check_finite())
    }
}
