//! Converting images to the size and channels that a target takes.

use image::GrayImage;
use image::imageops::{self, FilterType};

use crate::data::read_error::ReadError;
use crate::data::{Images, Shape};
use crate::support::{cancel, memory};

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
    /// Room for `count` images, if the memory holds them.
    pub(super) fn with_capacity(shape: Shape, count: usize) -> Result<Self, String> {
        let length = count.saturating_mul(shape.values());
        memory::how_many_fit(length, "give fewer images, or a smaller --shape")
            .map_err(|cause| cause.to_string())?;
        Ok(Self::new(shape, Vec::with_capacity(length)))
    }

    pub(in crate::data) fn resized(&self, shape: Shape) -> Result<Self, ReadError> {
        let mut resized = Self::with_capacity(shape, self.len())?;
        for image in self.bytes.chunks(self.shape.values()) {
            cancel::check()?;
            resized.push_resized(image, self.shape)?;
        }
        Ok(resized)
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
        for plane in planes {
            let mut plane = GrayImage::from_raw(own.width as u32, own.height as u32, plane.to_vec())
                .expect("a plane has a byte for each pixel");
            if plane.dimensions() != (width, height) {
                plane = imageops::resize(&plane, width, height, FilterType::Triangle);
            }
            self.bytes.extend(plane.into_raw());
        }
        Ok(())
    }
}
