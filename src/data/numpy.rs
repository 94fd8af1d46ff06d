//! NumPy arrays: one `.npy`, or several with names, in an `.npz` or a folder.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar};
use zip::ZipArchive;

use super::image::read::{RawData, array, name, only};
use crate::data::{Grid, Part};
use crate::support::{files, names};
use crate::{Error, Result};

/// The words that name inputs and labels, as in `x_train` or `test_labels`.
const INPUTS: [&str; 9] = ["x", "image", "images", "img", "imgs", "data", "inputs", "features", "0"];
const LABELS: [&str; 6] = ["y", "label", "labels", "target", "targets", "1"];

struct Array {
    sizes: Vec<usize>,
    values: Values,
}

enum Values {
    Bytes(Vec<u8>),
    Numbers(Vec<f64>),
    Texts(Vec<String>),
}

pub fn is_array(name: &str) -> bool {
    name.ends_with(".npy") || name.ends_with(".npz")
}

/// Two dimensions make a table, unless images are expected.
pub fn read(given: &Path, files: &[&Path], part: Part, expects_images: bool) -> Result<RawData> {
    let open =
        |path: &Path| File::open(path).map(BufReader::new).map_err(|cause| files::unreadable(path, cause));
    if files.iter().all(|file| name(file).ends_with(".npy")) {
        let names: Vec<String> = files.iter().map(|file| name(file)).collect();
        let load =
            |index: usize| parse(open(files[index])?).map_err(|cause| Error::in_file(files[index], cause));
        return assemble(given, &names, load, part, expects_images);
    }
    let path = only(given, &part.choose(files.iter().copied(), |file| name(file)))?;
    let damaged =
        |cause| Error::in_file(path, format_args!("it is truncated or damaged ({cause}); save it again"));
    let mut archive = ZipArchive::new(open(path)?).map_err(damaged)?;
    let names = archive.file_names().map(|name| name.map(|name| name.to_lowercase()));
    let names: Vec<String> = names.collect::<Result<_, _>>().map_err(damaged)?;
    let load = |index: usize| {
        parse(BufReader::new(archive.by_index(index).map_err(damaged)?))
            .map_err(|cause| Error::in_file(path, format_args!("in {:?}, {cause}", names[index])))
    };
    assemble(path, &names, load, part, expects_images)
}

fn assemble(
    path: &Path,
    names: &[String],
    mut load: impl FnMut(usize) -> Result<Array>,
    part: Part,
    expects_images: bool,
) -> Result<RawData> {
    let chosen = part.choose(0..names.len(), |&index| names[index].clone());
    let called = |words: &[&str]| -> Vec<usize> {
        let is_word = |name: &str, word: &str| {
            words.contains(&word) && (word.parse::<u8>().is_err() || name.starts_with("arr_"))
        };
        let is_called = |name: &str| name.split(['_', '-', '.', ' ']).any(|word| is_word(name, word));
        chosen.iter().copied().filter(|&index| is_called(&names[index])).collect()
    };
    let (labels, mut inputs) = (called(&LABELS), called(&INPUTS));
    inputs.retain(|index| !labels.contains(index));
    let (inputs, labels) = match (&chosen[..], &inputs[..], &labels[..]) {
        (&[inputs], ..) if names.len() == 1 => (load(inputs)?, None),
        (_, &[inputs], []) => (load(inputs)?, None),
        (_, &[inputs], &[labels]) => (load(inputs)?, Some(load(labels)?)),
        _ => {
            let cause = format!(
                "cannot tell the inputs and labels among {}; name them x and y, or x_train, y_train, x_test and y_test",
                names::list(names)
            );
            return Err(Error::in_file(path, cause));
        }
    };
    let labels = labels.map(|labels| labels.into_labels(inputs.sizes[0])).transpose();
    labels
        .and_then(|labels| inputs.into_inputs(labels, expects_images))
        .map_err(|cause| Error::in_file(path, cause))
}

fn parse(mut reader: impl Read) -> Result<Array, String> {
    let damaged =
        |cause: io::Error| format!("it is truncated, or not a NumPy array ({cause}); save it again");
    let file = NpyFile::new(&mut reader).map_err(damaged)?;
    let unsupported =
        format!("its type is {}; save it as uint8, float32 or text, without pickles", file.dtype().descr());
    let DType::Plain(kind) = file.dtype() else { return Err(unsupported) };
    let sizes: Vec<usize> = file.shape().iter().map(|&size| size as usize).collect();
    array::promised_bytes(&sizes, kind.num_bytes().ok_or(&unsupported)?)?;
    let is_fortran = file.order() == Order::Fortran;
    macro_rules! all {
        ($type:ty) => {{
            let values = file.into_vec::<$type>().map_err(damaged)?;
            if is_fortran { array::row_major(&sizes, &values) } else { values }
        }};
    }
    macro_rules! numbers {
        ($type:ty) => {
            Values::Numbers(all!($type).into_iter().map(|value| value as f64).collect())
        };
    }
    let values = match (kind.type_char(), kind.size_field()) {
        _ if sizes.is_empty() => return Err("it is a single number, not an array".into()),
        (TypeChar::Uint, 1) => Values::Bytes(all!(u8)),
        (TypeChar::Uint, 2) => numbers!(u16),
        (TypeChar::Uint, 4) => numbers!(u32),
        (TypeChar::Uint, 8) => numbers!(u64),
        (TypeChar::Int, 1) => numbers!(i8),
        (TypeChar::Int, 2) => numbers!(i16),
        (TypeChar::Int, 4) => numbers!(i32),
        (TypeChar::Int, 8) => numbers!(i64),
        (TypeChar::Float, 4) => numbers!(f32),
        (TypeChar::Float, 8) => Values::Numbers(all!(f64)),
        (TypeChar::Bool, _) => Values::Numbers(all!(bool).into_iter().map(f64::from).collect()),
        (TypeChar::UnicodeStr | TypeChar::ByteStr, _) => Values::Texts(all!(String)),
        _ => return Err(unsupported),
    };
    // An archive checks its sum only at the end.
    io::copy(&mut reader.take(1), &mut io::sink()).map_err(damaged)?;
    Ok(Array { sizes, values })
}

impl Values {
    fn into_texts(self) -> Vec<String> {
        match self {
            Self::Bytes(bytes) => bytes.iter().map(u8::to_string).collect(),
            Self::Numbers(numbers) => numbers.iter().map(f64::to_string).collect(),
            Self::Texts(texts) => texts,
        }
    }
}

impl Array {
    /// One value a row, or a one-hot row.
    fn into_labels(self, count: usize) -> Result<Vec<String>, String> {
        let texts = self.values.into_texts();
        if self.sizes[0] != count {
            return Err(format!("it has {} labels for {count} inputs", self.sizes[0]));
        }
        let class = |row: &[String]| match row {
            [only] => Some(only.clone()),
            _ if row.iter().filter(|value| *value != "0").count() > 1 => None,
            _ => row.iter().position(|value| value == "1").map(|class| class.to_string()),
        };
        let labels: Option<_> = texts.chunks(texts.len() / count).map(class).collect();
        labels.ok_or("its labels have several values a row, and are not one-hot; give one class a row".into())
    }

    fn into_inputs(self, labels: Option<Vec<String>>, expects_images: bool) -> Result<RawData, String> {
        let bytes = match (self.values, &self.sizes[..]) {
            (Values::Texts(_), _) => return Err("its inputs are text; save a table with text as CSV".into()),
            (values, &[_, width]) if !expects_images => {
                let header: Vec<String> = (0..width).map(|column| format!("x{column}")).collect();
                return Ok(RawData::Table(Grid::of(header, values.into_texts().chunks(width))?, labels));
            }
            (Values::Bytes(bytes), _) => bytes,
            (Values::Numbers(numbers), _) => array::pixels(numbers.iter().copied())?,
        };
        Ok(RawData::Images(array::images(&self.sizes, bytes)?, labels))
    }
}
