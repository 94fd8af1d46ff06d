//! Images of one shape.

pub mod augment;
pub mod read;
pub mod resize;
mod store;

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

use self::store::Store;
use crate::error::refuse;

/// The most values in one image: room for 3×512×512.
const MAX_VALUES: usize = 1 << 20;

/// The size of an image, or of a layer's output. Written as `1x28x28`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shape {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
}

impl Shape {
    /// A shape from a file or a flag, if it is within the limits.
    pub fn checked(channels: usize, height: usize, width: usize) -> Result<Self, String> {
        let shape = Self { channels, height, width };
        match channels.saturating_mul(height).saturating_mul(width) {
            1..=MAX_VALUES => Ok(shape),
            _ => Err(format!("an image of {shape} is outside the limit of 1 to {MAX_VALUES} values")),
        }
    }

    pub fn flat(values: usize) -> Self {
        Self { channels: values, height: 1, width: 1 }
    }

    /// How many images of this shape have about so many values, within 1 to `most`.
    pub fn how_many_in(self, values: usize, most: usize) -> usize {
        (values / self.values()).clamp(1, most)
    }

    pub fn area(self) -> usize {
        self.height * self.width
    }

    pub fn values(self) -> usize {
        self.channels * self.area()
    }
}

impl TryFrom<String> for Shape {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let sides: Result<Vec<usize>, _> =
            typed.split(['x', 'X', '×']).map(|side| side.trim().parse()).collect();
        match sides.as_deref() {
            Ok(&[channels, height, width]) => Self::checked(channels, height, width),
            _ => Err("expected channels x height x width, such as 1x28x28".into()),
        }
    }
}

impl From<Shape> for String {
    fn from(shape: Shape) -> Self {
        shape.to_string()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}x{}x{}", self.channels, self.height, self.width)
    }
}

/// A batch of images of one shape.
#[derive(Clone, Debug)]
pub struct Images {
    pub(crate) shape: Shape,
    /// `[images, channels, height, width]`
    store: Store,
    /// The pixels from −1 to 1, if they are finer than bytes. The store then holds them rounded.
    pub(crate) floats: Option<Vec<f32>>,
}

impl Images {
    pub(crate) fn new(shape: Shape, bytes: Vec<u8>) -> Self {
        Self { shape, store: Store::Memory(bytes), floats: None }
    }

    /// Images with these channels, height and width, from pixels indexed by image, channel, row, column.
    ///
    /// # Errors
    /// If the pixels do not fill whole images.
    pub fn from_bytes([channels, height, width]: [usize; 3], pixels: Vec<u8>) -> crate::Result<Self> {
        let shape = Shape::checked(channels, height, width).map_err(crate::Error::Input)?;
        if !pixels.len().is_multiple_of(shape.values()) {
            refuse!("{} pixels do not fill whole images of {shape}", pixels.len());
        }
        Ok(Self::new(shape, pixels))
    }

    /// The number of images.
    pub fn len(&self) -> usize {
        self.store.len(self.shape.values())
    }

    /// Whether there are no images.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The channels, height and width of each image.
    pub fn dimensions(&self) -> [usize; 3] {
        [self.shape.channels, self.shape.height, self.shape.width]
    }

    /// All pixels, from 0 to 1, indexed by image, channel, row, column.
    pub fn pixels(&self) -> Vec<f32> {
        match &self.floats {
            Some(floats) => floats.iter().map(|value| (value + 1.0) / 2.0).collect(),
            None => self.bytes().iter().map(|&byte| f32::from(byte) / 255.0).collect(),
        }
    }

    /// All pixels from −1 to 1, as our networks take them.
    pub(crate) fn encode(&self) -> Vec<f32> {
        match &self.floats {
            Some(floats) => floats.clone(),
            None => self.bytes().iter().map(|&byte| f32::from(byte) / 127.5 - 1.0).collect(),
        }
    }

    /// The nearest 8-bit images to values from −1 to 1.
    pub(crate) fn quantised(shape: Shape, encoded: &[f32]) -> Self {
        Self::new(shape, encoded.iter().map(|value| ((value + 1.0) * 127.5 + 0.5) as u8).collect())
    }

    /// Images with exactly these values from −1 to 1.
    pub(crate) fn unrounded(shape: Shape, encoded: Vec<f32>) -> Self {
        let rounded = Self::quantised(shape, &encoded);
        Self { floats: Some(encoded), ..rounded }
    }

    /// `[images, channels, height, width]`. A large set is read from its file, so take a few at a time.
    pub(crate) fn bytes(&self) -> Cow<'_, [u8]> {
        self.store.read(0, self.len(), self.shape.values())
    }

    pub(crate) fn image(&self, index: usize) -> Cow<'_, [u8]> {
        self.store.read(index, index + 1, self.shape.values())
    }

    /// The bytes of memory that it holds.
    pub(crate) fn memory(&self) -> usize {
        let floats = self.floats.as_ref().map_or(0, |floats| size_of_val(&floats[..]));
        floats + if let Store::Memory(bytes) = &self.store { bytes.len() } else { 0 }
    }

    /// The same values as images of another shape, which has as many.
    pub(super) fn reshaped(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub(crate) fn hash(&self, index: usize) -> blake3::Hash {
        let Some(floats) = &self.floats else { return blake3::hash(&self.image(index)) };
        let bytes: Vec<u8> = self.slice(floats, index).iter().flat_map(|value| value.to_le_bytes()).collect();
        blake3::hash(&bytes)
    }

    pub(crate) fn pick(&self, indices: impl IntoIterator<Item = usize>) -> Self {
        let indices: Vec<usize> = indices.into_iter().collect();
        let of_floats = |floats: &Vec<f32>| {
            Vec::from_iter(indices.iter().map(|&index| self.slice(floats, index))).concat()
        };
        let floats = self.floats.as_ref().map(of_floats);
        Self { shape: self.shape, store: self.store.pick(&indices, self.shape.values()), floats }
    }

    /// One image's share of the `floats`.
    fn slice<'a>(&self, floats: &'a [f32], index: usize) -> &'a [f32] {
        &floats[index * self.shape.values()..][..self.shape.values()]
    }
}

impl PartialEq for Images {
    fn eq(&self, other: &Self) -> bool {
        (self.shape, self.len(), &self.floats) == (other.shape, other.len(), &other.floats)
            && (0..self.len()).all(|index| self.image(index) == other.image(index))
    }
}

/// Transposes each consecutive `rows` × `columns` matrix, which moves channels first or last.
pub fn transpose_each<T: Copy>(values: &[T], rows: usize, columns: usize) -> Vec<T> {
    let sources: Vec<usize> = (0..rows * columns).map(|at| at % rows * columns + at / rows).collect();
    values.chunks(rows * columns).flat_map(|matrix| sources.iter().map(|&source| matrix[source])).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_survives_encoding() {
        let images = Images::new(Shape::flat(256), (0..=255).collect());
        assert_eq!(Images::quantised(images.shape, &images.encode()), images);
    }

    #[test]
    fn transposing_moves_channels() {
        assert_eq!(transpose_each(&[1, 2, 3, 4, 5, 6], 2, 3), [1, 4, 2, 5, 3, 6]);
    }
}
