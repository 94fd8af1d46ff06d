//! From an array of numbers to images.

use crate::data::{Images, Shape, transpose_each};

/// The most bytes in an array, unpacked.
pub const MAX_BYTES: u64 = 1 << 32;

/// The bytes of an array whose header gives these `sizes`, if that is within the limit.
pub fn promised_bytes(sizes: &[usize], bytes_each: usize) -> Result<u64, String> {
    let mut bytes = bytes_each as u64;
    for &size in sizes {
        bytes = bytes.saturating_mul(size as u64);
    }
    match bytes {
        1..=MAX_BYTES => Ok(bytes),
        _ => Err(format!("its header gives the sizes {sizes:?}, outside the limit of 1 byte to 4 GiB")),
    }
}

/// The first of the `sizes` counts the images. Channels may come first or last.
pub fn images(sizes: &[usize], bytes: Vec<u8>) -> Result<Images, String> {
    let (shape, bytes) = channels_first(sizes, bytes)?;
    Ok(Images::new(shape, bytes))
}

/// As [`images`], from what [`pixels`] takes. Pixels that are finer than 8 bits stay so.
pub fn float_images(sizes: &[usize], values: impl Iterator<Item = f64> + Clone) -> Result<Images, String> {
    let bytes = pixels(values.clone())?;
    let scale = scale_to_bytes(values.clone());
    if values.clone().zip(&bytes).all(|(value, &byte)| (value * scale - f64::from(byte)).abs() < 1e-3) {
        return images(sizes, bytes);
    }
    let encoded = values.map(|value| (value * scale / 127.5 - 1.0) as f32).collect();
    let (shape, encoded) = channels_first(sizes, encoded)?;
    Ok(Images::unrounded(shape, encoded))
}

fn channels_first<T: Copy>(sizes: &[usize], mut values: Vec<T>) -> Result<(Shape, Vec<T>), String> {
    let (shape, channels_last) = match *sizes {
        [_, values] => (Shape::checked(1, 1, values)?, false),
        [_, height, width] => (Shape::checked(1, height, width)?, false),
        [_, height, width, channels @ (1 | 3)] | [_, height @ (5..), width, channels @ (2 | 4)] => {
            (Shape::checked(channels, height, width)?, true)
        }
        [_, channels, height, width] => (Shape::checked(channels, height, width)?, false),
        _ => return Err(format!("it has {} dimensions, and images have 2 to 4", sizes.len())),
    };
    if channels_last {
        values = transpose_each(&values, shape.area(), shape.channels);
    }
    Ok((shape, values))
}

/// Pixels run from 0 to 255, or from 0 to 1 if none is larger.
pub fn pixels(values: impl Iterator<Item = f64> + Clone) -> Result<Vec<u8>, String> {
    if let Some(value) = values.clone().find(|value| !(0.0..=255.0).contains(value)) {
        return Err(format!(
            "it has the pixel {value}; give pixels from 0 to 1 or to 255, and any normalising as --pixel-mean and --pixel-std"
        ));
    }
    let scale = scale_to_bytes(values.clone());
    Ok(values.map(|value| (value * scale).round() as u8).collect())
}

fn scale_to_bytes(mut values: impl Iterator<Item = f64>) -> f64 {
    if values.all(|value| value <= 1.0) { 255.0 } else { 1.0 }
}

/// Reorders an array from Fortran's and MATLAB's order, in which the first index runs fastest.
pub fn row_major<T: Clone>(sizes: &[usize], values: &[T]) -> Vec<T> {
    let source = |mut position: usize| {
        let mut source = 0;
        for size in sizes.iter().rev() {
            source = source * size + position % size;
            position /= size;
        }
        source
    };
    (0..values.len()).map(|position| values[source(position)].clone()).collect()
}
