//! A copy in training. Every image method builds and steps its copies through [`Student`].

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use serde::{Deserialize, Serialize};

use super::ImageTask;
use super::batch::Labelled;
use crate::Result;
use crate::data::Images;
use crate::model::features::pixels;
use crate::model::nn::{loss, tensor};
use crate::model::{Arch, Mode, Network, Optimiser};
use crate::support::numbers::{self, argmax};
use crate::support::rng::Rng;

/// Memory is estimated before the target has said how many classes it has.
const ASSUMED_CLASSES: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Student {
    network: Network,
    optimiser: Optimiser,
    objective: Objective,
}

/// How a student learns the target's answers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Objective {
    /// Cross-entropy against the scores, or against the labels where there are none.
    CrossEntropy,
    /// The same, with labels smoothed toward an even spread and scores softened by a temperature.
    Softened { smoothing: f32, temperature: f32 },
    /// The error against the logits behind the scores. Labels alone are learned by cross-entropy.
    Logits(LogitError),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LogitError {
    Squared,
    Absolute,
}

impl Student {
    /// A new network of the task's architecture, on the task's device.
    pub fn new(
        task: &ImageTask,
        classes: usize,
        optimiser: Optimiser,
        objective: Objective,
        rng: &mut Rng,
    ) -> Self {
        Self::of(&task.arch(), task, classes, optimiser, objective, rng)
    }

    /// As [`Self::new`], of another architecture.
    pub fn of(
        arch: &Arch,
        task: &ImageTask,
        classes: usize,
        optimiser: Optimiser,
        objective: Objective,
        rng: &mut Rng,
    ) -> Self {
        let layers = arch.layers(task.shape(), classes);
        let network = Network::new(task.shape(), &layers, arch.init(), rng).on(&task.device);
        Self { network, optimiser, objective }
    }

    /// Roughly the bytes that training one takes, at `batch` images a step.
    pub fn memory(task: &ImageTask, batch: usize) -> usize {
        Self::memory_of(&task.arch(), task, batch)
    }

    /// As [`Self::memory`], of another architecture.
    pub fn memory_of(arch: &Arch, task: &ImageTask, batch: usize) -> usize {
        Network::training_memory(task.shape(), &arch.layers(task.shape(), ASSUMED_CLASSES), batch)
    }

    pub fn network(&self) -> &Network {
        &self.network
    }

    pub fn classes(&self) -> usize {
        self.network.outputs()
    }

    pub fn steps_taken(&self) -> usize {
        self.optimiser.steps()
    }

    /// Adds an output for each class that it has none for, up to `classes`.
    pub fn grow_head(&mut self, classes: usize, task: &ImageTask, rng: &mut Rng) {
        self.network.grow_head(classes, task.arch().init(), rng);
    }

    /// Sets what the learning rate is multiplied by from now on.
    pub fn set_rate_scale(&mut self, scale: f64) {
        self.optimiser.rate_scale = scale;
    }

    /// Takes one step, and returns each image's loss before it, as `[batch, 1]`.
    /// That stays on the device, so that a GPU need not wait between steps.
    pub fn learn(&mut self, batch: &Labelled) -> Result<Tensor<2>> {
        self.learn_augmented(pixels::to_tensor(&batch.images), batch)
    }

    /// As [`Self::learn`], but it sees `augmented`, of `[batch, pixels]`, in place of the batch's images.
    pub fn learn_augmented(&mut self, augmented: Tensor<2>, batch: &Labelled) -> Result<Tensor<2>> {
        self.network.track();
        let logits = self.network.forward(augmented, Mode::TRAIN); // [batch, classes]
        let losses = self.objective.losses(logits, batch); // [batch, 1]
        self.optimiser.step(&mut self.network, losses.clone().mean())?;
        Ok(losses.without_autodiff())
    }
}

/// The vote of `networks`, as `[images, classes]`. The images pass through them `chunk` at a time.
pub fn mean_probabilities(networks: &[Network], images: &Images, chunk: usize) -> Vec<f32> {
    let mut pieces = Vec::new();
    for start in (0..images.len()).step_by(chunk) {
        let some = pixels::to_tensor(&images.pick(start..images.len().min(start + chunk)));
        let each = networks.iter().map(|network| softmax(network.eval(some.clone()), 1));
        pieces.push(each.reduce(Tensor::add).expect("there is a network") / networks.len() as f32);
    }
    tensor::values(Tensor::cat(pieces, 0))
}

impl Objective {
    /// From `[batch, classes]` to `[batch, 1]`.
    pub fn losses(self, logits: Tensor<2>, batch: &Labelled) -> Tensor<2> {
        let classes = logits.dims()[1];
        let targets = tensor::matrix(self.targets(batch, classes), classes);
        match (self, &batch.scores) {
            (Self::Logits(LogitError::Squared), Some(_)) => loss::squared_error(logits, targets),
            (Self::Logits(LogitError::Absolute), Some(_)) => loss::absolute_error(logits, targets),
            _ => loss::cross_entropy(logits, targets),
        }
    }

    /// What the student should give, as `[batch, classes]`.
    fn targets(self, batch: &Labelled, classes: usize) -> Vec<f32> {
        let Some(scores) = &batch.scores else {
            let mut targets = loss::one_hot(&batch.labels, classes);
            if let Self::Softened { smoothing, .. } = self {
                loss::smooth(&mut targets, classes, smoothing);
            }
            return targets;
        };
        let mut targets = scores.clone();
        for row in targets.chunks_mut(classes) {
            match self {
                Self::CrossEntropy => {}
                Self::Softened { temperature, .. } => soften(row, temperature),
                Self::Logits(_) => loss::to_pseudo_logits(row),
            }
        }
        targets
    }
}

/// Divides the logits behind one row of probabilities by `temperature`.
fn soften(row: &mut [f32], temperature: f32) {
    loss::to_pseudo_logits(row);
    let top = row[argmax(row)];
    let logits: Vec<f32> = row.iter().map(|logit| (logit - top) / temperature).collect();
    row.copy_from_slice(&numbers::softmax(&logits));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;
    use crate::testing::assert_close;

    /// For one image of the first of two classes.
    fn targets(objective: Objective, scores: Option<[f32; 2]>) -> Vec<f32> {
        let images = Images::new(Shape::flat(1), vec![0]);
        objective.targets(&Labelled { images, labels: vec![0], scores: scores.map(Vec::from) }, 2)
    }

    #[test]
    fn each_objective_has_the_targets_worked_out_by_hand() {
        let eight_to_one = [8.0 / 9.0, 1.0 / 9.0];
        assert_close(&targets(Objective::CrossEntropy, None), &[1.0, 0.0]);
        assert_close(&targets(Objective::CrossEntropy, Some(eight_to_one)), &eight_to_one);

        let softened = Objective::Softened { smoothing: 0.05, temperature: 3.0 };
        assert_close(&targets(softened, None), &[0.975, 0.025]);
        assert_close(&targets(softened, Some(eight_to_one)), &[2.0 / 3.0, 1.0 / 3.0]);

        let logits = Objective::Logits(LogitError::Squared);
        assert_close(&targets(logits, None), &[1.0, 0.0]);
        // Half of ln 8 on each side of zero.
        assert_close(&targets(logits, Some(eight_to_one)), &[1.039_721, -1.039_721]);
    }
}
