//! Classifiers of our own: build, fit, save, load, export.

mod arch;
pub mod device;
pub mod export;
mod file;
pub mod fit;
pub mod nn;
mod trees;

pub use arch::{Arch, CopyChoice};
use burn::tensor::activation::softmax;
pub use export::Signature;
pub use fit::recipe::{Options as FitOptions, Recipe};
pub use fit::train::{Training, train};
pub use mimetry_kernels::Rule;
pub use nn::dense::Dense;
pub use nn::forward::Mode;
pub use nn::layer::{Filter, Init, Layer};
pub use nn::network::Network;
pub use nn::optimiser::Optimiser;
use serde::{Deserialize, Serialize};
pub use trees::Trees;

use self::nn::{loss, tensor};
use crate::data::{Inputs, Schema, Shape};
use crate::error::refuse;
use crate::{Error, Result};

/// Inputs pass through a network this many at a time. The size is fixed, so that sums are too.
const CHUNK: usize = 250;

/// A classifier that takes raw inputs: a trained target, or a copy.
#[derive(Clone)]
pub struct Model {
    pub input: Input,
    pub classes: Vec<String>,
    /// The probabilities of these and of the trees are averaged.
    pub networks: Vec<Network>,
    pub trees: Option<Trees>,
}

/// What a model takes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Input {
    Table(Schema),
    Image(Shape),
}

impl Input {
    pub fn of(inputs: &Inputs) -> Self {
        match inputs {
            Inputs::Table(table) => Self::Table(table.model_schema()),
            Inputs::Images(images) => Self::Image(images.shape),
        }
    }

    /// The shape of one encoded input.
    pub fn shape(&self) -> Shape {
        match self {
            Self::Table(schema) => Shape::flat(schema.encoded_width()),
            Self::Image(shape) => *shape,
        }
    }

    pub fn encode(&self, inputs: &Inputs) -> Result<Vec<f32>> {
        match (self, inputs) {
            (Self::Table(schema), Inputs::Table(table)) => schema.encode(table),
            (Self::Image(shape), Inputs::Images(images)) if *shape == images.shape => Ok(images.encode()),
            (Self::Image(shape), Inputs::Images(images)) => {
                refuse!(
                    "the model takes images of {shape}, but these are {}; for flat rows pass --shape {shape}, and else no other shape",
                    images.shape
                )
            }
            (Self::Image(shape), Inputs::Table(_)) => {
                refuse!(
                    "the model takes images, but the data is a table; if it holds pixels, pass --shape {shape}"
                )
            }
            (Self::Table(_), Inputs::Images(_)) => {
                refuse!("the model takes a table, but the data holds images")
            }
        }
    }
}

impl Model {
    pub fn of(input: Input, classes: Vec<String>, networks: Vec<Network>) -> Self {
        Self { input, classes, networks, trees: None }
    }

    /// A vote of this model and another of the same architecture, input and classes.
    pub fn averaged_with(mut self, other: Self) -> Self {
        self.networks.extend(other.networks);
        Self { trees: self.trees.zip(other.trees).map(|(own, other)| own.averaged_with(other)), ..self }
    }

    /// One probability for each input and class.
    pub fn probabilities(&self, inputs: &Inputs) -> Result<Vec<f32>> {
        let of_chunk = |chunk: Inputs| self.of_encoded(&self.input.encode(&chunk)?);
        // Matching levels by name takes time, so a table is encoded in larger pieces.
        let size = if matches!(inputs, Inputs::Table(_)) { 8 * CHUNK } else { CHUNK };
        Ok(inputs.chunks(size).map(of_chunk).collect::<Result<Vec<_>>>()?.concat())
    }

    /// The same for inputs as [`Input::encode`] gives them.
    pub fn of_encoded(&self, encoded: &[f32]) -> Result<Vec<f32>> {
        let (width, classes) = (self.input.shape().values(), self.classes.len());
        let of_chunk = |chunk: &[f32]| {
            let rows = tensor::matrix(chunk.to_vec(), width);
            let of_trees =
                self.trees.iter().map(|trees| tensor::matrix(trees.logits(chunk, width), trees.outputs));
            let outputs = self.networks.iter().map(|network| network.eval(rows.clone())).chain(of_trees);
            let votes: Vec<_> =
                outputs.map(|outputs| softmax(loss::one_logit_a_class(outputs, classes), 1)).collect();
            let voters = votes.len() as f32;
            let total = votes.into_iter().reduce(|total, vote| tensor::beside(vote, &total) + total);
            tensor::values(total.expect("a model has a network or trees") / voters)
        };
        let probabilities: Vec<f32> = encoded.chunks(CHUNK * width).flat_map(of_chunk).collect();
        probabilities.iter().all(|value| value.is_finite()).then_some(probabilities).ok_or(Error::Diverged)
    }
}
