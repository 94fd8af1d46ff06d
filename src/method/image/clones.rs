//! Copies in training. They see the same batches and differ only in how they started.

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use rayon::prelude::*;

use super::replay::Example;
use crate::data::{Images, Shape};
use crate::method::Task;
use crate::model::{Init, Mode, Network, Optimiser, Rule, loss, tensor};
use crate::support::rng::Rng;
use crate::{Error, Result};

pub struct Clones {
    members: Vec<(Network, Optimiser)>,
    shape: Shape,
    classes: usize,
}

impl Clones {
    /// Each starts with one output, for the first class that the target will give.
    pub fn new(task: &Task, count: usize, rate: f64, clip: f64, rng: &mut Rng) -> Self {
        let shape = task.image_shape();
        let member = |_| {
            let network =
                Network::new(shape, &task.copy.layers(shape, 1), Init::PyTorch, rng).on(&task.device);
            (network, Optimiser::new(Rule::Sgd { decay: 5e-4 }, rate).with_clip(clip))
        };
        Self { members: (0..count).map(member).collect(), shape, classes: 1 }
    }

    pub fn networks(&self) -> impl Iterator<Item = &Network> {
        self.members.iter().map(|(network, _)| network)
    }

    pub fn grow_heads(&mut self, classes: usize, rng: &mut Rng) {
        self.members.iter_mut().for_each(|(network, _)| network.grow_head(classes, rng));
        self.classes = classes;
    }

    /// Updates every clone on each batch in turn, and returns every example's loss, averaged over
    /// the clones. The losses are read once, at the end, so that a GPU need not wait between steps.
    pub fn learn(&mut self, batches: &[Vec<&Example>]) -> Result<Vec<f32>> {
        let (shape, classes) = (self.shape, self.classes);
        let learn = |(network, optimiser): &mut (Network, Optimiser)| {
            let step = |batch: &Vec<&Example>| {
                let bytes = batch.iter().map(|example| &example.pixels[..]).collect::<Vec<_>>().concat();
                let images = tensor::matrix(Images { shape, bytes }.encode(), shape.values());
                network.track();
                let losses = losses(network.forward(images, Mode::TRAIN), batch, classes);
                optimiser.step(network, losses.clone().mean());
                losses.without_autodiff()
            };
            Tensor::cat(batches.iter().map(step).collect(), 0)
        };
        let each: Vec<Tensor<2>> = self.members.par_iter_mut().map(learn).collect();
        let means = tensor::values(Tensor::cat(each, 1).mean_dim(1));
        if means.iter().all(|loss| loss.is_finite()) { Ok(means) } else { Err(Error::Diverged) }
    }

    /// For each clone, its probabilities for each image and class.
    pub fn opinions(&self, images: &Images) -> Vec<Vec<f32>> {
        const AT_A_TIME: usize = 250;
        let opinion = |(network, _): &(Network, Optimiser)| {
            let probabilities = |start: usize| {
                let part = images.pick(start..images.len().min(start + AT_A_TIME));
                softmax(network.eval(tensor::matrix(part.encode(), self.shape.values())), 1)
            };
            tensor::values(Tensor::cat((0..images.len()).step_by(AT_A_TIME).map(probabilities).collect(), 0))
        };
        self.members.par_iter().map(opinion).collect()
    }

    pub fn check_finite(&self) -> Result<()> {
        self.networks().try_for_each(Network::check_finite)
    }
}

/// Labels are learned by cross-entropy, and scores by the squared error of the logits.
fn losses(logits: Tensor<2>, batch: &[&Example], classes: usize) -> Tensor<2> {
    match batch.iter().map(|example| example.logits.as_deref()).collect::<Option<Vec<_>>>() {
        Some(targets) => loss::squared_error(logits, tensor::matrix(targets.concat(), classes)),
        None => {
            let labels: Vec<usize> = batch.iter().map(|example| example.label).collect();
            loss::cross_entropy(logits, tensor::matrix(loss::one_hot(&labels, classes), classes))
        }
    }
}
