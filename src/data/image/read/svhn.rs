//! SVHN's cropped digits: MATLAB files with the images in `X` and the labels in `y`.

use std::path::Path;

use matfile::{MatFile, NumericData};

use super::array;
use crate::data::formats::{Format, Request};
use crate::data::{Images, RawData, Shape, transpose_each};
use crate::support::files;
use crate::{Error, Result};

pub const FORMAT: Format =
    Format { claims: |request, name| !request.has_subfolders && name.ends_with(".mat"), read };

fn read(request: &Request, files: &[&Path]) -> Result<RawData> {
    let path = request.part.choose_file(request.path, files)?;
    parse(&files::read(path)?).map_err(|cause| Error::in_file(path, cause))
}

fn parse(bytes: &[u8]) -> Result<RawData, String> {
    if bytes.starts_with(b"MATLAB 7.3") {
        return Err("this is MATLAB's format 7.3; give SVHN's cropped digits, or save it with -v7".into());
    }
    let damaged = "it is truncated, or not a MATLAB file; download it again";
    let file = MatFile::parse(bytes).map_err(|_| damaged)?;
    let find = |name: &str| {
        let missing = format!("it has no array {name}; it is truncated, or not laid out as SVHN is");
        file.find_by_name(name).ok_or(missing)
    };
    let x = find("X")?;
    let y = find("y")?;
    // MATLAB drops a last dimension of one.
    let (shape, count) = match x.size()[..] {
        [height, width, channels] => (Shape::checked(channels, height, width)?, 1),
        [height, width, channels, count @ (1..)] => (Shape::checked(channels, height, width)?, count),
        _ => return Err(format!("X has the sizes {:?}, not height, width, channels and images", x.size())),
    };
    // MATLAB's first index runs fastest, so the values come as [images, channels, width, height].
    let pixels = match x.data() {
        NumericData::UInt8 { real, .. } => transpose_each(real, shape.width, shape.height),
        other => transpose_each(&array::pixels(numbers(other).into_iter())?, shape.width, shape.height),
    };
    let digits = numbers(y.data());
    if digits.len() != count {
        return Err(format!("y has {} labels for {count} images", digits.len()));
    }
    if let Some(label) = digits.iter().find(|label| label.fract() != 0.0 || !(0.0..=10.0).contains(*label)) {
        return Err(format!("y has the label {label}, and SVHN's are 1 to 10"));
    }
    // The label 10 is the digit 0.
    let labels = digits.iter().map(|digit| (digit % 10.0).to_string()).collect();
    Ok(RawData::Images(Images::new(shape, pixels), Some(labels)))
}

fn numbers(data: &NumericData) -> Vec<f64> {
    macro_rules! widen {
        ($($variant:ident),*) => {
            match data {
                NumericData::Double { real, .. } => real.clone(),
                $(NumericData::$variant { real, .. } => real.iter().map(|&value| value as f64).collect(),)*
            }
        };
    }
    widen!(Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64, Single)
}
