//! Laying images out as an ONNX model takes them.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{Images, Shape, ShapeSpec, transpose_each};
use crate::error::refuse;
use crate::support::checked::Amount;

/// A pixel from 0 to 1 reaches the model as `(pixel · max − mean) / std`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scaling {
    /// By default 1, or 255 for a model that takes bytes.
    pub pixel_max: Option<Amount>,
    /// One value, or one a channel.
    pub pixel_mean: Vec<Amount>,
    pub pixel_std: Vec<Amount>,
}

/// What a model input with these `dimensions` fixes of an image, where its layout is clear.
pub fn frame(dimensions: &[i64]) -> ShapeSpec {
    let ([height, width], channels) = match dimensions[1..] {
        [1 | 3, _, 1 | 3] => return ShapeSpec::default(),
        [channels @ (1 | 3), height, width] | [height, width, channels @ (1 | 3)] => {
            ([height, width], channels)
        }
        [height, width] => ([height, width], 1),
        _ => return ShapeSpec::default(),
    };
    ShapeSpec { channels: Some(channels as usize), sides: height.try_into().ok().zip(width.try_into().ok()) }
}

impl Scaling {
    /// The value of a white pixel, and then each channel's mean and deviation.
    fn resolved(&self, channels: usize, as_bytes: bool) -> Result<(f64, Vec<(f64, f64)>)> {
        let max = self.pixel_max.map_or(if as_bytes { 255.0 } else { 1.0 }, |max| max.0);
        let means = per_channel("--pixel-mean", &self.pixel_mean, 0.0, channels)?;
        let deviations = per_channel("--pixel-std", &self.pixel_std, 1.0, channels)?;
        if max == 0.0 || deviations.contains(&0.0) {
            refuse!("--pixel-max and --pixel-std must be above 0");
        }
        Ok((max, means.into_iter().zip(deviations).collect()))
    }

    /// For each channel, what the model gets for a black and for a white pixel.
    pub fn ends(&self, channels: usize, as_bytes: bool) -> Result<Vec<[f64; 2]>> {
        let (max, channels) = self.resolved(channels, as_bytes)?;
        Ok(channels
            .into_iter()
            .map(|(mean, deviation)| [0.0, max].map(|end| (end - mean) / deviation))
            .collect())
    }
}

/// The sizes that an image gets in a model input with these `dimensions`, and whether its channels come last.
pub fn layout(shape: Shape, dimensions: &[i64]) -> Result<(Vec<usize>, bool)> {
    let Shape { channels, height, width } = shape;
    let fits = |sizes: &[usize]| {
        sizes.len() == dimensions.len() - 1
            && sizes.iter().zip(&dimensions[1..]).all(|(&size, &taken)| taken < 0 || taken == size as i64)
    };
    let (channels_first, channels_last) = (vec![channels, height, width], vec![height, width, channels]);
    let grey = if channels == 1 { vec![height, width] } else { channels_first.clone() };
    let layouts =
        [(channels_first, false), (channels_last, true), (grey, false), (vec![shape.values()], false)];
    match layouts.into_iter().find(|(sizes, _)| fits(sizes)) {
        Some(layout) => Ok(layout),
        None => refuse!(
            "the target takes a tensor of shape {dimensions:?}, which images of {shape} do not fit; \
             give data of the target's shape, or for flat rows --shape as channels x height x width"
        ),
    }
}

/// The shape and values of the tensor for a model input with these `dimensions`.
pub fn arrange(
    images: &Images,
    dimensions: &[i64],
    as_bytes: bool,
    scaling: &Scaling,
) -> Result<(Vec<usize>, Vec<f64>)> {
    let ((sizes, is_channels_last), channels) = (layout(images.shape, dimensions)?, images.shape.channels);
    let (max, normal) = scaling.resolved(channels, as_bytes)?;
    let mut values: Vec<f64> = match &images.floats {
        Some(floats) => floats.iter().map(|&value| (f64::from(value) + 1.0) * max / 2.0).collect(),
        None => images.bytes.iter().map(|&byte| f64::from(byte) * max / 255.0).collect(),
    };
    for (plane, (mean, deviation)) in values.chunks_mut(images.shape.area()).zip(normal.iter().cycle()) {
        plane.iter_mut().for_each(|value| *value = (*value - mean) / deviation);
    }
    if is_channels_last {
        values = transpose_each(&values, channels, images.shape.area());
    }
    Ok(([vec![images.len()], sizes].concat(), values))
}

fn per_channel(flag: &str, given: &[Amount], default: f64, channels: usize) -> Result<Vec<f64>> {
    match given {
        [] => Ok(vec![default; channels]),
        [all] => Ok(vec![all.0; channels]),
        each if each.len() == channels => Ok(each.iter().map(|value| value.0).collect()),
        _ => {
            refuse!("{flag} has {} values; give one, or one for each of the {channels} channels", given.len())
        }
    }
}
