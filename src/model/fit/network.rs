//! Fitting a network, batch by batch, to examples that are all at hand.

use burn::tensor::{Device, Tensor};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::recipe::Recipe;
use super::table::Samples;
use crate::Result;
use crate::data::Images;
use crate::model::nn::{loss, tensor};
use crate::model::{Arch, Init, Input, Mode, Model, Network, Optimiser};
use crate::support::rng::Rng;

/// What a model should learn.
pub struct Examples<'a> {
    pub input: &'a Input,
    pub classes: &'a [String],
    pub rows: Rows<'a>,
    /// One probability for each row and class.
    pub targets: &'a [f32],
}

pub enum Rows<'a> {
    Table(&'a Samples),
    /// These are encoded a batch at a time, since floats take four times the memory.
    Images(&'a Images),
}

/// A classifier between two epochs.
#[derive(Serialize, Deserialize)]
pub struct Fitting {
    pub network: Network,
    optimiser: Optimiser,
    order: Vec<usize>,
    pub epochs_left: usize,
}

impl Fitting {
    /// Starts a resolved `arch` from scratch.
    pub fn new(arch: &Arch, examples: &Examples, recipe: &Recipe, device: &Device, rng: &mut Rng) -> Self {
        let (shape, classes) = (examples.input.shape(), examples.classes.len());
        let optimiser = Optimiser::new(recipe.rule, recipe.rate).with_l1(recipe.l1);
        let (init, optimiser, outputs) = match examples.input {
            Input::Table(_) => (Init::Glorot, optimiser, loss::outputs_for(classes)),
            Input::Image(_) => (arch.init(), optimiser.with_clip(1.0), classes),
        };
        Self {
            network: Network::new(shape, &arch.layers(shape, outputs), init, rng).on(device),
            optimiser,
            order: (0..examples.targets.len() / classes).collect(),
            // With one class there is nothing to learn.
            epochs_left: if classes > 1 { recipe.epochs } else { 0 },
        }
    }

    /// `progress` hears the share of all the epochs that is done.
    pub fn epoch(
        &mut self,
        examples: &Examples,
        recipe: &Recipe,
        rng: &mut Rng,
        progress: &dyn Fn(f64),
    ) -> Result<()> {
        let (classes, batches) = (examples.classes.len(), self.order.len().div_ceil(recipe.batch));
        let (width, before) = (examples.input.shape().values(), (recipe.epochs - self.epochs_left) * batches);
        self.order.shuffle(rng);
        for (batch, rows) in self.order.chunks(recipe.batch).enumerate() {
            let done = ((before + batch) as f64 + 0.5) / (recipe.epochs * batches) as f64;
            self.optimiser.rate_factor = recipe.schedule.factor(done);
            self.network.track();
            let loss = match examples.rows {
                Rows::Table(samples) => {
                    let outputs = self.network.forward(gather(&samples.encoded, width, rows), Mode::TRAIN);
                    let (mut slopes, count) = (tensor::values(outputs.clone()), outputs.dims()[1]);
                    for (&row, slopes) in rows.iter().zip(slopes.chunks_mut(count)) {
                        samples.loss_and_slopes(row, slopes);
                        slopes.iter_mut().for_each(|slope| *slope /= rows.len() as f32);
                    }
                    (tensor::beside(tensor::matrix(slopes, count), &outputs) * outputs).sum()
                }
                Rows::Images(images) => {
                    let images = recipe.augment.apply(images.pick(rows.iter().copied()), rng);
                    let logits = self.network.forward(tensor::matrix(images.encode(), width), Mode::TRAIN);
                    loss::cross_entropy(logits, gather(examples.targets, classes, rows)).mean()
                }
            };
            self.optimiser.step(&mut self.network, loss);
            if batch % 32 == 0 || matches!(examples.rows, Rows::Images(_)) {
                progress(done);
            }
        }
        self.epochs_left -= 1;
        self.network.check_finite()
    }

    pub fn into_model(self, examples: &Examples) -> Model {
        Model::of(examples.input.clone(), examples.classes.to_vec(), vec![self.network])
    }
}

fn gather(values: &[f32], width: usize, rows: &[usize]) -> Tensor<2> {
    let rows: Vec<&[f32]> = rows.iter().map(|&row| &values[row * width..][..width]).collect();
    tensor::matrix(rows.concat(), width)
}
