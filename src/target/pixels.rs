//! Laying images out as the tensor that an ONNX model or a service takes.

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
    /// The means and deviations are in this order too.
    pub channel_order: ChannelOrder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChannelOrder {
    #[default]
    Rgb,
    /// As OpenCV and Caffe have it.
    Bgr,
}

/// A [`Scaling`] with its defaults filled in.
struct ResolvedScaling {
    /// The value of a white pixel, before the mean and the deviation apply.
    max: f64,
    /// One for each channel.
    means: Vec<f64>,
    deviations: Vec<f64>,
}

impl Scaling {
    fn resolve(&self, channels: usize, as_bytes: bool) -> Result<ResolvedScaling> {
        let usual_max = if as_bytes { 255.0 } else { 1.0 };
        let max = self.pixel_max.map_or(usual_max, |max| max.0);
        let means = per_channel("--pixel-mean", &self.pixel_mean, 0.0, channels)?;
        let deviations = per_channel("--pixel-std", &self.pixel_std, 1.0, channels)?;
        if max == 0.0 || deviations.contains(&0.0) {
            refuse!("--pixel-max and --pixel-std must be above 0");
        }
        if self.channel_order == ChannelOrder::Bgr && channels != 3 {
            refuse!("--channel-order bgr is for images of 3 channels, and these have {channels}");
        }
        Ok(ResolvedScaling { max, means, deviations })
    }

    /// For each channel, what the model gets for a black and for a white pixel.
    pub fn ends(&self, channels: usize, as_bytes: bool) -> Result<Vec<[f64; 2]>> {
        let ResolvedScaling { max, means, deviations } = self.resolve(channels, as_bytes)?;
        let ends_of_channel = |(mean, deviation): (f64, f64)| [0.0, max].map(|end| (end - mean) / deviation);
        Ok(means.into_iter().zip(deviations).map(ends_of_channel).collect())
    }
}

/// What a model input with these `dimensions` fixes of an image, where its layout is clear.
/// Here and below, the first dimension is the batch, and a free one is negative.
pub fn shape_spec(dimensions: &[i64]) -> ShapeSpec {
    let (channels, height, width) = match dimensions[1..] {
        // Either end could be the channels.
        [1 | 3, _, 1 | 3] => return ShapeSpec::default(),
        [channels @ (1 | 3), height, width] | [height, width, channels @ (1 | 3)] => {
            (channels, height, width)
        }
        [height, width] => (1, height, width),
        _ => return ShapeSpec::default(),
    };
    let fixed = |size: i64| usize::try_from(size).ok();
    ShapeSpec { channels: fixed(channels), sides: fixed(height).zip(fixed(width)) }
}

/// The sizes that an image gets in a model input with these `dimensions`, and whether its channels come last.
pub fn layout(shape: Shape, dimensions: &[i64]) -> Result<(Vec<usize>, bool)> {
    let Shape { channels, height, width } = shape;
    let fits = |sizes: &[usize]| {
        sizes.len() == dimensions.len() - 1
            && sizes.iter().zip(&dimensions[1..]).all(|(&size, &taken)| taken < 0 || taken == size as i64)
    };
    if fits(&[channels, height, width]) {
        Ok((vec![channels, height, width], false))
    } else if fits(&[height, width, channels]) {
        Ok((vec![height, width, channels], true))
    } else if channels == 1 && fits(&[height, width]) {
        Ok((vec![height, width], false))
    } else if fits(&[shape.values()]) {
        Ok((vec![shape.values()], false))
    } else {
        refuse!(
            "the target takes a tensor of shape {dimensions:?}, which images of {shape} do not fit; \
             give data of the target's shape, or for flat rows --shape as channels x height x width"
        )
    }
}

/// The shape and values of the tensor for a model input with these `dimensions`.
pub fn arrange(
    images: &Images,
    dimensions: &[i64],
    as_bytes: bool,
    scaling: &Scaling,
) -> Result<(Vec<usize>, Vec<f64>)> {
    let (sizes, is_channels_last) = layout(images.shape, dimensions)?;
    let channels = images.shape.channels;
    let ResolvedScaling { max, means, deviations } = scaling.resolve(channels, as_bytes)?;
    // [images, channels, height, width]. Unrounded pixels are held from -1 to 1.
    let mut values: Vec<f64> = match &images.floats {
        Some(floats) => floats.iter().map(|&value| (f64::from(value) + 1.0) * max / 2.0).collect(),
        None => images.bytes().iter().map(|&byte| f64::from(byte) * max / 255.0).collect(),
    };
    if scaling.channel_order == ChannelOrder::Bgr {
        for image in values.chunks_mut(images.shape.values()) {
            let (red, green_and_blue) = image.split_at_mut(images.shape.area());
            red.swap_with_slice(&mut green_and_blue[red.len()..]);
        }
    }
    for (index, plane) in values.chunks_mut(images.shape.area()).enumerate() {
        let mean = means[index % channels];
        let deviation = deviations[index % channels];
        for value in plane {
            *value = (*value - mean) / deviation;
        }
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
