//! One picture file.

use std::io::Cursor;
use std::path::Path;

use image::metadata::Orientation::{Rotate90, Rotate90FlipH, Rotate270, Rotate270FlipH};
use image::{DynamicImage, ImageDecoder, ImageFormat, ImageReader};

use crate::data::{Shape, transpose_each};
use crate::support::files;
use crate::{Error, Result};

/// Above what cameras take.
const MAX_PIXELS: u64 = 1 << 28;

/// Formats that cannot be read count too, so that they are refused and not passed over.
pub fn is_picture(name: &str) -> bool {
    let endings = "jpg jpeg jfif png gif bmp tif tiff webp ppm pgm pbm pnm heic heif avif jxl";
    name.rsplit_once('.').is_some_and(|(_, own)| endings.split(' ').any(|ending| ending == own))
}

/// Its shape when upright, from the header alone.
pub fn shape(path: &Path) -> Result<Shape> {
    let bytes = files::read(path)?;
    let shape = decoder(&bytes).and_then(|mut decoder| {
        let (mut width, mut height) = decoder.dimensions();
        if matches!(decoder.orientation()?, Rotate90 | Rotate270 | Rotate90FlipH | Rotate270FlipH) {
            (width, height) = (height, width);
        }
        let channels = if decoder.color_type().has_color() { 3 } else { 1 };
        Ok(Shape { channels, height: height as usize, width: width as usize })
    });
    shape.map_err(|cause| unusable(path, &*cause))
}

/// Its pixels when upright, by channel, row and column. They are grey or colour, without alpha.
pub fn read(path: &Path) -> Result<(Vec<u8>, Shape)> {
    let picture = decode(&files::read(path)?).map_err(|cause| unusable(path, &*cause))?;
    let grey = Shape { channels: 1, height: picture.height() as usize, width: picture.width() as usize };
    Ok(match picture.color().has_color() {
        true => (transpose_each(&picture.into_rgb8(), grey.area(), 3), Shape { channels: 3, ..grey }),
        false => (picture.into_luma8().into_raw(), grey),
    })
}

type Cause = Box<dyn std::error::Error>;

fn unusable(path: &Path, cause: &dyn std::error::Error) -> Error {
    let cause = cause.to_string();
    Error::in_file(
        path,
        format_args!(
            "the image cannot be read ({}); remove it, or save it again as PNG or JPEG",
            cause.trim()
        ),
    )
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
    if image::guess_format(bytes).is_ok_and(|format| format == ImageFormat::Jpeg) && !jpeg_ends(bytes) {
        return Err("it is truncated".into());
    }
    let mut decoder = decoder(bytes)?;
    let orientation = decoder.orientation()?;
    let mut picture = DynamicImage::from_decoder(decoder)?;
    picture.apply_orientation(orientation);
    Ok(picture)
}

/// The JPEG decoder fills in what is missing without a word, so this looks for the end of the scan.
fn jpeg_ends(mut bytes: &[u8]) -> bool {
    // The segments before it are skipped, since one may hold a thumbnail with an end of its own.
    bytes = &bytes[2..];
    while let [0xff, 0xc0..=0xd9 | 0xdb..=0xfe, high, low, ..] = *bytes {
        bytes = bytes.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default();
    }
    bytes.windows(2).any(|pair| pair == [0xff, 0xd9])
}
