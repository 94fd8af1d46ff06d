//! Copies in training. They see the same batches and differ only in how they started.

use burn::tensor::activation::softmax;
use rayon::prelude::*;

use super::replay::Example;
use crate::data::{Images, Shape};
use crate::model::{Arch, Init, Mode, Network, Optimiser, Rule, loss, tensor};
use crate::support::rng::Rng;
use crate::{Error, Result};

pub struct Clones {
    members: Vec<(Network, Optimiser)>,
    shape: Shape,
    classes: usize,
}

impl Clones {
    /// Each starts with one output, for the first class that the target will give.
    pub fn new(shape: Shape, arch: &Arch, count: usize, rate: f64, clip: f64, rng: &mut Rng) -> Self {
        let member = |_| {
            let network = Network::new(shape, &arch.layers(shape, 1), Init::PyTorch, rng);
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

    /// Updates every clone once, and returns each example's loss, averaged over the clones.
    /// Labels are learned by cross-entropy, and scores by the squared error of the logits.
    pub fn step(&mut self, batch: &[&Example]) -> Result<Vec<f32>> {
        let bytes = batch.iter().map(|example| &example.pixels[..]).collect::<Vec<_>>().concat();
        let images = tensor::matrix(Images { shape: self.shape, bytes }.encode(), self.shape.values());
        let logits: Option<Vec<&[f32]>> = batch.iter().map(|example| example.logits.as_deref()).collect();
        let labels: Vec<usize> = batch.iter().map(|example| example.label).collect();
        let (targets, loss_of): (_, fn(_, _) -> _) = match logits {
            Some(logits) => (logits.concat(), loss::squared_error),
            None => (loss::one_hot(&labels, self.classes), loss::cross_entropy),
        };
        let targets = tensor::matrix(targets, self.classes);

        let step = |(network, optimiser): &mut (Network, Optimiser)| {
            network.track();
            let losses = loss_of(network.forward(images.clone(), Mode::TRAIN), targets.clone());
            optimiser.step(network, losses.clone().mean());
            tensor::values(losses)
        };
        let losses: Vec<Vec<f32>> = self.members.par_iter_mut().map(step).collect();
        let mean =
            |index: usize| losses.iter().map(|losses| losses[index]).sum::<f32>() / losses.len() as f32;
        let means: Vec<f32> = (0..batch.len()).map(mean).collect();
        if means.iter().all(|loss| loss.is_finite()) { Ok(means) } else { Err(Error::Diverged) }
    }

    /// For each clone, its probabilities for each image and class.
    pub fn opinions(&self, images: &Images) -> Vec<Vec<f32>> {
        let opinion = |(network, _): &(Network, Optimiser)| {
            let probabilities = |start: usize| {
                let chunk = images.pick(start..images.len().min(start + 250));
                tensor::values(softmax(network.eval(tensor::matrix(chunk.encode(), self.shape.values())), 1))
            };
            (0..images.len()).step_by(250).flat_map(probabilities).collect()
        };
        self.members.par_iter().map(opinion).collect()
    }

    pub fn check_finite(&self) -> Result<()> {
        self.networks().try_for_each(Network::check_finite)
    }
}
