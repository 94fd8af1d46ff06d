//! The features that a head may be fitted on.

use serde::{Deserialize, Serialize};

use super::encoder::{Encoder, Items, Modality};
use super::{Input, View, Vocabulary};
use crate::Result;
use crate::data::{Inputs, Shape};
use crate::error::refuse;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "source", rename_all = "snake_case")]
pub enum Source {
    /// The embedding of a picture that is stretched to this side.
    Picture {
        side: usize,
    },
    /// The pixels of a picture that is stretched to this shape, from −1 to 1.
    Thumbnail {
        shape: Shape,
    },
    /// The embedding of a column's text.
    Text {
        column: String,
    },
    Words {
        column: String,
        vocabulary: Vocabulary,
    },
    /// The columns that are no text.
    Cells {
        view: View,
    },
}

impl Source {
    /// What a report calls it, and an exported head its input.
    pub fn name(&self) -> String {
        match self {
            Self::Picture { .. } => "embedding".into(),
            Self::Thumbnail { .. } => "thumbnail".into(),
            Self::Text { column } => format!("{column}.embedding"),
            Self::Words { column, vocabulary: Vocabulary { length: 1, .. } } => format!("{column}.words"),
            Self::Words { column, .. } => format!("{column}.pairs"),
            Self::Cells { .. } => "cells".into(),
        }
    }

    /// How many features an input has. `None` if it has none, or the source does not suit the input or the encoder.
    pub fn width(&self, input: &Input, encoder: Option<&Encoder>) -> Option<usize> {
        let width = match (self, input) {
            (&Self::Picture { side }, Input::Image(_)) => {
                let encoder = encoder.filter(|_| Shape::checked(3, side, side).is_ok())?;
                side.is_multiple_of(encoder.patch()?).then(|| encoder.width())?
            }
            (Self::Thumbnail { shape }, Input::Image(_)) => shape.values(),
            (Self::Text { .. }, Input::Table(_)) => {
                encoder.filter(|encoder| encoder.modality() == Modality::Texts)?.width()
            }
            (Self::Words { vocabulary, .. }, Input::Table(_)) if vocabulary.length > 0 => {
                vocabulary.terms.len()
            }
            (Self::Cells { view }, Input::Table(schema)) if view.fits(schema) => view.width(),
            _ => 0,
        };
        (width > 0).then_some(width)
    }

    /// `[inputs, width]`, for a source that has a width.
    pub fn features(&self, inputs: &Inputs, input: &Input, encoder: Option<&Encoder>) -> Result<Vec<f32>> {
        match (self, inputs, input, encoder) {
            (&Self::Picture { side }, Inputs::Images(images), _, Some(encoder)) => {
                encoder.embed(&Items::Pictures(images.clone(), side))
            }
            (&Self::Thumbnail { shape }, Inputs::Images(images), ..) => Ok(images.converted(shape)?.encode()),
            (Self::Text { column }, Inputs::Table(table), _, Some(encoder)) => {
                encoder.embed(&Items::Texts(table.texts(table.schema().position(column)?)))
            }
            (Self::Words { column, vocabulary }, Inputs::Table(table), ..) => {
                Ok(vocabulary.count(&table.texts(table.schema().position(column)?)))
            }
            (Self::Cells { view }, Inputs::Table(table), Input::Table(schema), _) => {
                Ok(view.encode(&schema.cells_of(table)?))
            }
            _ => refuse!("the model does not take {}", inputs.kind().defaults().plural),
        }
    }
}
