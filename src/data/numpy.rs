//! NumPy arrays: one `.npy`, or several with names, in an `.npz` or a folder. They hold a table or images.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use npyz::{DType, NpyFile, Order, TypeChar};
use zip::ZipArchive;
use zip::result::ZipError;

use super::folder::lowercase_name;
use super::formats::{Format, Request};
use super::image::read::array;
use super::table::read::grid;
use super::{Grid, Origin, RawData, TypedColumn};
use crate::support::{cancel, files, names};
use crate::{Error, Result};

pub const FORMAT: Format = Format {
    claims: |request, name| !request.has_subfolders && (name.ends_with(".npy") || name.ends_with(".npz")),
    read,
};

/// The words that name inputs and labels, as in `x_train` or `test_labels`.
const INPUT_WORDS: [&str; 9] = ["x", "image", "images", "img", "imgs", "data", "inputs", "features", "0"];
const LABEL_WORDS: [&str; 6] = ["y", "label", "labels", "target", "targets", "1"];

struct Array {
    sizes: Vec<usize>,
    /// The last index runs fastest.
    values: Values,
}

enum Values {
    Bytes(Vec<u8>),
    Numbers(Vec<f64>),
    Texts(Vec<String>),
}

fn read(request: &Request, files: &[&Path]) -> Result<RawData> {
    let names: Vec<String> = files.iter().map(|file| lowercase_name(file)).collect();
    let are_all_npy = names.iter().all(|name| name.ends_with(".npy"));
    // KMNIST has one archive for the images and one for the labels.
    let are_in_pairs = files.len() > 1 && names.iter().any(|name| has_any_word(name, &LABEL_WORDS));
    if !are_all_npy && !are_in_pairs {
        let path = request.part.choose_file(request.path, files)?;
        let mut archive = Archive::open(path)?;
        return read_arrays(request, path, &archive.names.clone(), |index| archive.array(index));
    }
    read_arrays(request, request.path, &names, |index| {
        let file = files[index];
        if names[index].ends_with(".npy") {
            return parse(open(file)?).map_err(|cause| Error::in_file(file, cause));
        }
        let mut archive = Archive::open(file)?;
        match archive.names.len() {
            1 => archive.array(0),
            count => Err(Error::in_file(
                file,
                format_args!("it holds {count} arrays, where one is needed; give this file alone"),
            )),
        }
    })
}

/// An `.npz` file.
struct Archive<'a> {
    path: &'a Path,
    zip: ZipArchive<BufReader<File>>,
    /// Of its arrays, in lower case.
    names: Vec<String>,
}

impl<'a> Archive<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let zip = ZipArchive::new(open(path)?).map_err(|cause| damaged_archive(path, cause))?;
        let mut names = Vec::new();
        for name in zip.file_names() {
            names.push(name.map_err(|cause| damaged_archive(path, cause))?.to_lowercase());
        }
        Ok(Self { path, zip, names })
    }

    fn array(&mut self, index: usize) -> Result<Array> {
        let entry = self.zip.by_index(index).map_err(|cause| damaged_archive(self.path, cause))?;
        let name = &self.names[index];
        parse(BufReader::new(entry))
            .map_err(|cause| Error::in_file(self.path, format_args!("in {name:?}, {cause}")))
    }
}

fn damaged_archive(path: &Path, cause: ZipError) -> Error {
    Error::in_file(path, format_args!("it is truncated or damaged ({cause}); save it again"))
}

fn open(path: &Path) -> Result<BufReader<File>> {
    File::open(path).map(BufReader::new).map_err(|cause| files::unreadable(path, cause))
}

/// Finds the inputs and labels among the arrays of these `names`. `load` gets a position in `names`.
fn read_arrays(
    request: &Request,
    path: &Path,
    names: &[String],
    mut load: impl FnMut(usize) -> Result<Array>,
) -> Result<RawData> {
    let mut input_positions = Vec::new();
    let mut label_positions = Vec::new();
    for position in request.part.choose(0..names.len(), |&position| names[position].clone()) {
        if has_any_word(&names[position], &LABEL_WORDS) {
            label_positions.push(position);
        } else if has_any_word(&names[position], &INPUT_WORDS) {
            input_positions.push(position);
        }
    }
    let (inputs, labels) = match (&input_positions[..], &label_positions[..]) {
        _ if names.len() == 1 => (load(0)?, None),
        (&[inputs], []) => (load(inputs)?, None),
        (&[inputs], &[labels]) => (load(inputs)?, Some(load(labels)?)),
        _ => {
            let cause = format!(
                "cannot tell the inputs and labels among {}; name them x and y, or x_train, y_train, x_test and y_test",
                names::list(names)
            );
            return Err(Error::in_file(path, cause));
        }
    };
    cancel::check()?;
    let in_file = |cause: String| Error::in_file(path, cause);
    let labels = match labels {
        Some(labels) => Some(labels.into_labels(inputs.sizes[0]).map_err(in_file)?),
        None => None,
    };
    inputs.into_inputs(labels, request.shape_spec.is_some()).map_err(in_file)
}

/// A digit counts only in `arr_0` and `arr_1`, which is what NumPy calls arrays that were given no name.
fn has_any_word(name: &str, words: &[&str]) -> bool {
    let counts = |word: &str| word.parse::<u8>().is_err() || name.starts_with("arr_");
    name.split(['_', '-', '.', ' ']).any(|word| words.contains(&word) && counts(word))
}

fn parse(mut reader: impl Read) -> Result<Array, String> {
    let damaged =
        |cause: io::Error| format!("it is truncated, or not a NumPy array ({cause}); save it again");
    let file = NpyFile::new(&mut reader).map_err(damaged)?;
    let unsupported =
        format!("its type is {}; save it as uint8, float32 or text, without pickles", file.dtype().descr());
    let DType::Plain(element) = file.dtype() else { return Err(unsupported) };
    let sizes: Vec<usize> = file.shape().iter().map(|&size| size as usize).collect();
    array::promised_bytes(&sizes, element.num_bytes().ok_or(&unsupported)?)?;
    if sizes.is_empty() {
        return Err("it is a single number, not an array".into());
    }

    let is_fortran = file.order() == Order::Fortran;
    macro_rules! values {
        ($type:ty) => {{
            let values = file.into_vec::<$type>().map_err(damaged)?;
            if is_fortran { array::row_major(&sizes, &values) } else { values }
        }};
    }
    macro_rules! numbers {
        ($type:ty) => {
            Values::Numbers(values!($type).into_iter().map(|value| value as f64).collect())
        };
    }
    let values = match (element.type_char(), element.size_field()) {
        (TypeChar::Uint, 1) => Values::Bytes(values!(u8)),
        (TypeChar::Uint, 2) => numbers!(u16),
        (TypeChar::Uint, 4) => numbers!(u32),
        (TypeChar::Uint, 8) => numbers!(u64),
        (TypeChar::Int, 1) => numbers!(i8),
        (TypeChar::Int, 2) => numbers!(i16),
        (TypeChar::Int, 4) => numbers!(i32),
        (TypeChar::Int, 8) => numbers!(i64),
        (TypeChar::Float, 4) => numbers!(f32),
        (TypeChar::Float, 8) => Values::Numbers(values!(f64)),
        (TypeChar::Bool, _) => Values::Numbers(values!(bool).into_iter().map(f64::from).collect()),
        (TypeChar::UnicodeStr | TypeChar::ByteStr, _) => Values::Texts(values!(String)),
        _ => return Err(unsupported),
    };
    // An archive verifies its checksum only when a read reaches the end.
    io::copy(&mut reader.take(1), &mut io::sink()).map_err(damaged)?;
    Ok(Array { sizes, values })
}

impl Values {
    fn number(&self, position: usize) -> f64 {
        match self {
            Self::Bytes(bytes) => bytes[position].into(),
            Self::Numbers(numbers) => numbers[position],
            Self::Texts(_) => f64::NAN,
        }
    }

    fn into_texts(self) -> Vec<String> {
        match self {
            Self::Bytes(bytes) => bytes.iter().map(u8::to_string).collect(),
            Self::Numbers(numbers) => numbers.iter().map(f64::to_string).collect(),
            Self::Texts(texts) => texts,
        }
    }
}

impl Array {
    fn into_labels(self, count: usize) -> Result<Vec<String>, String> {
        if self.sizes[0] != count {
            return Err(format!("it has {} labels for {count} inputs", self.sizes[0]));
        }
        let texts = self.values.into_texts();
        let labels: Option<Vec<String>> = texts.chunks(texts.len() / count).map(label_of_row).collect();
        labels.ok_or("its labels have several values a row, and are not one-hot; give one class a row".into())
    }

    /// Two dimensions make a table, unless images are expected.
    fn into_inputs(self, labels: Option<Vec<String>>, expects_images: bool) -> Result<RawData, String> {
        let images = match (self.values, &self.sizes[..]) {
            (Values::Texts(_), _) => return Err("its inputs are text; save a table with text as CSV".into()),
            (values, &[rows, width]) if !expects_images => {
                grid::check_size(rows, width)?;
                let column = |column: usize| {
                    TypedColumn::of_numbers(
                        (0..rows).map(|row| values.number(row * width + column)).collect(),
                    )
                };
                let grid = Grid::typed(
                    Origin::Program,
                    grid::numbered_names(width),
                    (0..width).map(column).collect(),
                )?;
                return Ok(RawData::Table(grid, labels));
            }
            (Values::Bytes(bytes), _) => array::images(&self.sizes, bytes)?,
            (Values::Numbers(numbers), _) => array::float_images(&self.sizes, numbers.iter().copied())?,
        };
        Ok(RawData::Images(images, labels))
    }
}

/// The row's only value, or the position of the one in a one-hot row.
fn label_of_row(row: &[String]) -> Option<String> {
    if let [only] = row {
        return Some(only.clone());
    }
    if row.iter().filter(|value| *value != "0").count() > 1 {
        return None;
    }
    row.iter().position(|value| value == "1").map(|class| class.to_string())
}
