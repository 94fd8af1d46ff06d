//! Classifiers of our own: build, fit, save, load.

mod arch;
mod blueprints;
pub mod device;
mod file;
pub mod fit;
mod forward;
mod layer;
pub mod loss;
mod network;
mod optimiser;
pub mod recipe;
pub mod stored;
pub mod tensor;
mod train;

#[cfg(test)]
mod against_pytorch;

pub use arch::Arch;
pub use forward::Mode;
pub use layer::{Filter, Init, Layer};
pub use mimetry_kernels::Rule;
pub use network::Network;
pub use optimiser::Optimiser;
pub use train::{Training, train};

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;

use serde::{Deserialize, Serialize};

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
    /// Their probabilities are averaged. A model of tables has one.
    pub networks: Vec<Network>,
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
            Inputs::Table(table) => Self::Table(table.schema().clone()),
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
    /// One probability for each input and class.
    pub fn probabilities(&self, inputs: &Inputs) -> Result<Vec<f32>> {
        let of_chunk = |start: usize| {
            let chunk = inputs.pick(start..inputs.len().min(start + CHUNK));
            let encoded = tensor::matrix(self.input.encode(&chunk)?, self.input.shape().values());
            let votes = self.networks.iter().map(|network| softmax(self.logits(network, encoded.clone()), 1));
            let total = votes.reduce(Tensor::add).expect("a model has a network");
            Ok(tensor::values(total / self.networks.len() as f32))
        };
        let probabilities =
            (0..inputs.len()).step_by(CHUNK).map(of_chunk).collect::<Result<Vec<_>>>()?.concat();
        if probabilities.iter().all(|value| value.is_finite()) {
            Ok(probabilities)
        } else {
            Err(Error::Diverged)
        }
    }

    /// The logits that a model of tables gives to encoded rows. Gradients reach the rows.
    pub fn table_logits(&self, encoded: Tensor<2>) -> Tensor<2> {
        self.logits(&self.networks[0], encoded)
    }

    fn logits(&self, network: &Network, encoded: Tensor<2>) -> Tensor<2> {
        loss::one_logit_a_class(network.eval(encoded), self.classes.len())
    }
}
