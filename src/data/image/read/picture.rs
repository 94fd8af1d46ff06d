//! One picture file.

use std::io::Cursor;
use std::path::Path;

use image::metadata::Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use crate::data::{Shape, transpose_each};
use crate::support::files;
use crate::{Error, Result};

/// More than any camera takes.
const MAX_PIXELS: u64 = 1 << 28;

/// The last four cannot be read. They are listed so that they are refused, and not passed over.
const EXTENSIONS: [&str; 17] = [
    "jpg", "jpeg", "jfif", "png", "gif", "bmp", "tif", "tiff", "webp", "ppm", "pgm", "pbm", "pnm", "heic",
    "heif", "avif", "jxl",
];

pub fn is_picture(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, extension)| EXTENSIONS.contains(&extension))
}

/// Its shape when upright, from the header alone.
pub fn shape(path: &Path) -> Result<Shape> {
    upright_shape(&files::read(path)?).map_err(|cause| unusable(path, &*cause))
}

/// Its pixels when upright, as `[channels, height, width]`. They are grey or colour, without alpha.
pub fn read(path: &Path) -> Result<(Vec<u8>, Shape)> {
    planes(&files::read(path)?).map_err(|cause| unusable(path, &*cause))
}

/// As [`read`], for a file's bytes.
pub fn planes(bytes: &[u8]) -> Result<(Vec<u8>, Shape), Cause> {
    let picture = decode(bytes)?;
    let grey = Shape { channels: 1, height: picture.height() as usize, width: picture.width() as usize };
    if picture.color().has_color() {
        let planes = transpose_each(&picture.into_rgb8(), grey.area(), 3);
        Ok((planes, Shape { channels: 3, ..grey }))
    } else {
        Ok((picture.into_luma8().into_raw(), grey))
    }
}

type Cause = Box<dyn std::error::Error>;

fn unusable(path: &Path, cause: &dyn std::error::Error) -> Error {
    let cause = cause.to_string();
    let message =
        format!("the image cannot be read ({}); remove it, or save it again as PNG or JPEG", cause.trim());
    Error::in_file(path, message)
}

pub fn upright_shape(bytes: &[u8]) -> Result<Shape, Cause> {
    let mut decoder = decoder(bytes)?;
    let (mut width, mut height) = decoder.dimensions();
    if matches!(decoder.orientation()?, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) {
        (width, height) = (height, width);
    }
    let channels = if decoder.color_type().has_color() { 3 } else { 1 };
    Ok(Shape { channels, height: height as usize, width: width as usize })
}

fn decoder(bytes: &[u8]) -> Result<impl ImageDecoder, Cause> {
    let decoder = ImageReader::new(Cursor::new(bytes)).with_guessed_format()?.into_decoder()?;
    let (width, height) = decoder.dimensions();
    match u64::from(width) * u64::from(height) {
        1..=MAX_PIXELS => Ok(decoder),
        _ => Err(format!("{width}x{height} is outside the limit of 1 to {MAX_PIXELS} pixels").into()),
    }
}

fn decode(bytes: &[u8]) -> Result<DynamicImage, Cause> {
    let is_jpeg = image::guess_format(bytes).is_ok_and(|format| format == ImageFormat::Jpeg);
    if is_jpeg && !has_end_marker(bytes) {
        return Err("it is truncated".into());
    }
    let mut decoder = decoder(bytes)?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// The JPEG decoder fills in what is missing without a word, so this looks for the end of the scan.
fn has_end_marker(mut bytes: &[u8]) -> bool {
    // The segments before it are skipped, since one may hold a thumbnail with an end of its own.
    bytes = &bytes[2..];
    while let [0xff, 0xc0..=0xd9 | 0xdb..=0xfe, high, low, ..] = *bytes {
        let segment_length = usize::from(u16::from_be_bytes([high, low]));
        bytes = bytes.get(2 + segment_length..).unwrap_or_default();
    }
    bytes.windows(2).any(|pair| pair == [0xff, 0xd9])
}
