//! The features of an image are its pixels, from −1 to 1, ordered by channel, row and column.

use burn::tensor::Tensor;

use crate::Result;
use crate::data::{Images, Shape};
use crate::error::refuse;
use crate::model::nn::tensor;

/// `[images, pixels]`, for a model that takes images of `shape`.
pub(super) fn encode(shape: Shape, images: &Images) -> Result<Vec<f32>> {
    if images.shape != shape {
        refuse!(
            "the model takes images of {shape}, but these are {}; for flat rows pass --shape {shape}, and else no other shape",
            images.shape
        );
    }
    Ok(images.encode())
}

/// `[images, pixels]`.
pub fn to_tensor(images: &Images) -> Tensor<2> {
    tensor::matrix(images.encode(), images.shape.values())
}
