//! A copy in training. Every image method builds and steps its copies through [`Student`].

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use serde::{Deserialize, Serialize};

use super::ImageTask;
use super::lesson::Lesson;
use crate::Result;
use crate::model::{Arch, Mode, Network, Optimiser};
use crate::support::rng::Rng;

/// Memory is estimated before the target has said how many classes it has.
const ASSUMED_CLASSES: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
pub struct Student {
    network: Network,
    optimiser: Optimiser,
}

impl Student {
    /// A new network on the task's device.
    pub fn new(arch: &Arch, task: &ImageTask, classes: usize, optimiser: Optimiser, rng: &mut Rng) -> Self {
        let layers = arch.layers(task.shape(), classes);
        Self { network: Network::new(task.shape(), &layers, arch.init(), rng).on(&task.device), optimiser }
    }

    /// Roughly the bytes that training one takes, at `batch` images a step.
    pub fn memory(arch: &Arch, task: &ImageTask, batch: usize) -> usize {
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
    pub fn learn(&mut self, lesson: &Lesson) -> Result<Tensor<2>> {
        self.network.track();
        let logits = self.network.forward(lesson.images.clone(), Mode::TRAIN); // [batch, classes]
        let losses = lesson.losses(logits); // [batch, 1]
        self.optimiser.step(&mut self.network, losses.clone().mean())?;
        Ok(losses.without_autodiff())
    }
}

/// From `[images, pixels]` to `[images, classes]`. The network sees `chunk` images at a time.
pub fn probabilities(network: &Network, images: Tensor<2>, chunk: usize) -> Tensor<2> {
    Tensor::cat(images.split(chunk, 0).into_iter().map(|some| softmax(network.eval(some), 1)).collect(), 0)
}
