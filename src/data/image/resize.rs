//! Converting images to the size and channels that a target takes.

use std::path::Path;

use image::imageops::{self, FilterType};
use image::{GrayImage, ImageBuffer, Luma};

use super::store::Store;
use crate::data::read_error::ReadError;
use crate::data::{Images, Shape};
use crate::support::cancel;

/// As much of an image's shape as a target fixes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ShapeSpec {
    /// The number of channels.
    pub channels: Option<usize>,
    /// Height and width.
    pub sides: Option<(usize, usize)>,
}

impl From<Shape> for ShapeSpec {
    fn from(shape: Shape) -> Self {
        Self { channels: Some(shape.channels), sides: Some((shape.height, shape.width)) }
    }
}

impl ShapeSpec {
    /// The shape that images of shape `own` get.
    pub fn shape_for(self, own: Shape) -> Result<Shape, String> {
        let (height, width) = self.sides.unwrap_or((own.height, own.width));
        Shape::checked(self.channels.unwrap_or(own.channels), height, width)
    }
}

/// The brightness of a colour, by ITU-R 601 as in Pillow and torchvision.
pub fn luma([red, green, blue]: [u8; 3]) -> f32 {
    0.299 * f32::from(red) + 0.587 * f32::from(green) + 0.114 * f32::from(blue)
}

impl Images {
    /// Room for `count` images.
    pub(super) fn with_capacity(shape: Shape, count: usize) -> Result<Self, String> {
        Ok(Self { shape, store: Store::for_size(count.saturating_mul(shape.values()))?, floats: None })
    }

    pub(in crate::data) fn resized(&self, shape: Shape) -> Result<Self, ReadError> {
        let mut resized = Self::with_capacity(shape, self.len())?;
        for index in 0..self.len() {
            cancel::check()?;
            resized.push_resized(&self.image(index), self.shape)?;
        }
        Ok(resized)
    }

    /// The images stretched to `shape`, and rounded to bytes.
    pub(crate) fn converted(&self, shape: Shape) -> crate::Result<Self> {
        self.resized(shape).map_err(|error| error.in_file(Path::new("the data")))
    }

    /// The images stretched to other sides. Pixels that are finer than bytes stay so.
    pub(crate) fn stretched(&self, shape: Shape) -> crate::Result<Self> {
        if self.floats.is_none() {
            return self.converted(shape);
        }
        let mut floats = Vec::with_capacity(self.len() * shape.values());
        for plane in self.pixels().chunks(self.shape.area()) {
            let plane = ImageBuffer::<Luma<f32>, _>::from_raw(
                self.shape.width as u32,
                self.shape.height as u32,
                plane,
            )
            .expect("a plane has a value for each pixel");
            let plane =
                imageops::resize(&plane, shape.width as u32, shape.height as u32, FilterType::Triangle);
            floats.extend(plane.iter().map(|pixel| 2.0 * pixel - 1.0));
        }
        Ok(Self::unrounded(shape, floats))
    }

    /// Adds an `image` of shape `own`. It is stretched, not cropped, and loses any alpha channel.
    pub(super) fn push_resized(&mut self, image: &[u8], own: Shape) -> Result<(), String> {
        let planes: Vec<&[u8]> = image.chunks(own.area()).collect();
        let grey: Vec<u8>;
        let planes = match (&planes[..], self.shape.channels) {
            (all, channels) if all.len() == channels => all.to_vec(),
            (&[only] | &[only, _], channels @ (1 | 3)) => vec![only; channels],
            (&[red, green, blue, _], 3) => vec![red, green, blue],
            (&[red, green, blue] | &[red, green, blue, _], 1) => {
                grey = (0..own.area()).map(|at| luma([red[at], green[at], blue[at]]).round() as u8).collect();
                vec![&grey[..]]
            }
            _ => {
                return Err(format!("images of {own} cannot be converted to the channels of {}", self.shape));
            }
        };
        let width = self.shape.width as u32;
        let height = self.shape.height as u32;
        let mut resized = Vec::with_capacity(self.shape.values());
        for plane in planes {
            let mut plane = GrayImage::from_raw(own.width as u32, own.height as u32, plane.to_vec())
                .expect("a plane has a byte for each pixel");
            if plane.dimensions() != (width, height) {
                plane = imageops::resize(&plane, width, height, FilterType::Triangle);
            }
            resized.extend(plane.into_raw());
        }
        self.store.push(&resized)
    }
}
