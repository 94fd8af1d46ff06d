//! Features: the numbers that a model's members see in place of a raw input.

mod calendar;
mod curve;
mod distribution;
pub mod encoder;
pub mod pixels;
mod source;
mod view;
mod views;
mod vocabulary;

pub use curve::Curve;
use serde::{Deserialize, Serialize};
pub use source::Source;
pub use view::{ColumnFeatures, View, ViewName};
pub use views::Views;
pub use vocabulary::Vocabulary;

use crate::Result;
use crate::data::{Inputs, Schema, Shape};
use crate::error::refuse;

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

    /// The shape of what [`Self::encode`] makes of one input.
    pub fn shape(&self) -> Shape {
        match self {
            Self::Table(schema) => Shape::flat(schema.encoded_width()),
            Self::Image(shape) => *shape,
        }
    }

    /// Pixels, or rows with their numbers scaled by their range: `[inputs, features]`.
    pub fn encode(&self, inputs: &Inputs) -> Result<Vec<f32>> {
        match (self, inputs) {
            (Self::Table(schema), Inputs::Table(table)) => schema.encode(table),
            (Self::Image(shape), Inputs::Images(images)) => pixels::encode(*shape, images),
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
