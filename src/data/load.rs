//! Opening what `--data` names.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::image::read;
use super::image::read::RawData;
use super::table::read as tables;
use super::table::read::Dialect;
use super::{Domain, Grid, Images, InMemory, InputSpec, Inputs, Schema, Shape, ShapeSpec, Table};
use crate::error::refuse;
use crate::{Error, Result};

/// The settings that say how to read data.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub label: Option<String>,
    pub categorical: Vec<String>,
    pub numeric: Vec<String>,
    pub ignore: Vec<String>,
    pub shape: Option<Shape>,
    #[serde(flatten)]
    pub dialect: Dialect,
    #[serde(skip)]
    pub in_memory: InMemory,
}

impl Options {
    /// Without what is said of the columns and images of `--data` alone.
    pub fn for_other_tables(&self) -> Self {
        let dialect = Dialect { header_row: None, ..self.dialect.clone() };
        Self { dialect, in_memory: self.in_memory.clone(), ..Self::default() }
    }

    fn find(
        &self,
        path: &Path,
        part: Part,
        frame: Option<ShapeSpec>,
        expected: Vec<String>,
    ) -> Result<RawData> {
        let dialect = Dialect { expected, ..self.dialect.clone() };
        self.in_memory.get(path).map_or_else(|| read::read(path, part, frame, &dialect), Ok)
    }

    /// The cells of a second table, which should have the columns of a first.
    pub(super) fn grid_like(&self, path: &Path, first: &Schema) -> Result<Grid> {
        match self.for_other_tables().find(path, Part::Train, None, InputSpec::like(first).names())? {
            RawData::Table(grid, _) => Ok(grid),
            RawData::Images(..) => Err(Error::in_file(path, "it holds images, where a table is needed")),
        }
    }
}

/// Which part to take of an image set that has two.
#[derive(Clone, Copy, PartialEq)]
pub enum Part {
    Train,
    Test,
}

/// Inputs with their true labels, where those are known.
#[derive(Clone)]
pub struct Dataset {
    pub inputs: Inputs,
    pub labels: Option<Vec<String>>,
}

impl Dataset {
    pub fn pick(&self, rows: &[usize]) -> Self {
        Self {
            inputs: self.inputs.pick(rows.iter().copied()),
            labels: self.labels.as_ref().map(|labels| rows.iter().map(|&row| labels[row].clone()).collect()),
        }
    }

    /// A hash of the contents, which saving the file in another way does not change.
    pub fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        for hash in self.inputs.hashes() {
            hasher.update(hash.as_bytes());
        }
        for label in self.labels.iter().flatten() {
            hasher.update(label.as_bytes()).update(&[0xff]);
        }
        hasher.finalize().to_string()
    }
}

pub fn load(path: &Path, part: Part, options: &Options, wanted: &InputSpec) -> Result<Dataset> {
    let in_file = |cause: String| Error::in_file(path, cause);
    let frame = match (options.shape, wanted) {
        (Some(shape), _) => Some(shape.into()),
        (None, &InputSpec::Images(frame)) => Some(frame),
        _ => None,
    };
    let expected = wanted.names().into_iter().chain(options.label.clone()).collect();
    let (inputs, labels) = match options.find(path, part, frame, expected)? {
        RawData::Table(grid, beside) => {
            let (table, labels) = tables::typed(&grid, options, wanted).map_err(in_file)?;
            (Inputs::Table(table), labels.or(beside))
        }
        RawData::Images(images, labels) => {
            if !(options.categorical.is_empty() && options.numeric.is_empty() && options.ignore.is_empty()) {
                refuse!(
                    "--categorical, --numeric and --ignore are for tables, and {} holds images",
                    path.display()
                );
            }
            if options.label.is_some() {
                tracing::warn!("--label has no effect on images, which come with their own labels");
            }
            (Inputs::Images(images), labels)
        }
    };
    let inputs = match (inputs, options.shape, frame) {
        (Inputs::Images(images), _, Some(frame)) if !is_flat(images.shape) => {
            Inputs::Images(framed(images, frame).map_err(in_file)?)
        }
        (inputs, Some(shape), _) => Inputs::Images(shaped(inputs, shape).map_err(in_file)?),
        (inputs, ..) => inputs,
    };
    Ok(Dataset { inputs, labels })
}

/// Reads a second table with the columns, types and spellings of a first. Its other columns are ignored.
pub fn load_like(path: &Path, options: &Options, first: &Schema) -> Result<Table> {
    let typed =
        tables::typed(&options.grid_like(path, first)?, &options.for_other_tables(), &InputSpec::like(first));
    typed.map(|(table, _)| table.spelt_as(first)).map_err(|cause| Error::in_file(path, cause))
}

fn is_flat(shape: Shape) -> bool {
    shape.channels == 1 && shape.height == 1
}

fn framed(images: Images, frame: ShapeSpec) -> Result<Images, String> {
    let shape = frame.shape_for(images.shape)?;
    if shape != images.shape {
        tracing::info!("converting images of {} to {shape}", images.shape);
    }
    images.converted(shape)
}

/// Gives a shape to data that has none: flat rows of an array, or a table with a column a pixel.
fn shaped(inputs: Inputs, shape: Shape) -> Result<Images, String> {
    let images = match inputs {
        Inputs::Images(images) => images,
        Inputs::Table(table) => pixel_rows(&table)?,
    };
    if images.shape.values() != shape.values() {
        let (needed, own) = (shape.values(), images.shape.values());
        return Err(format!(
            "--shape {shape} needs {needed} values a row, not {own}; name a label column with --label"
        ));
    }
    Ok(Images { shape, ..images })
}

fn pixel_rows(table: &Table) -> Result<Images, String> {
    for column in &table.schema().columns {
        if !matches!(column.domain, Domain::Numeric { min: 0.0.., max: ..=255.0, missing: false, .. }) {
            return Err(format!("with --shape, column {:?} must hold pixels from 0 to 255", column.name));
        }
    }
    let bytes = read::pixels((0..table.len()).flat_map(|row| table.row(row)).copied())?;
    Ok(Images::new(Shape { channels: 1, height: 1, width: table.width() }, bytes))
}
