//! Opening what `--data` names, and fitting it to what the target takes.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::read_error::ReadError;
use super::table::read::{Dialect, Selection};
use super::{
    Dataset, Domain, Grid, Images, InMemory, InputSpec, Inputs, Part, RawData, Schema, Shape, ShapeSpec,
    Table, formats, pixels,
};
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
    /// Without the settings that describe `--data` alone: its header, its columns and its images.
    pub fn for_other_tables(&self) -> Self {
        let dialect = Dialect { header_row: None, ..self.dialect.clone() };
        Self { dialect, in_memory: self.in_memory.clone(), ..Self::default() }
    }

    /// What is in memory under this name, or else on disk.
    fn raw_data(
        &self,
        path: &Path,
        part: Part,
        shape_spec: Option<ShapeSpec>,
        expected_columns: Vec<String>,
    ) -> Result<RawData> {
        if let Some(data) = self.in_memory.get(path) {
            return Ok(data);
        }
        let dialect = Dialect { expected: expected_columns, ..self.dialect.clone() };
        formats::read(path, part, shape_spec, &dialect)
    }

    /// The cells of a second table, which should have the columns of a first.
    pub(super) fn grid_like(&self, path: &Path, first: &Schema) -> Result<Grid> {
        let expected_columns = InputSpec::like(first).names();
        match self.for_other_tables().raw_data(path, Part::Train, None, expected_columns)? {
            RawData::Table(grid, _) => Ok(grid),
            RawData::Images(..) => Err(Error::in_file(path, "it holds images, where a table is needed")),
        }
    }

    fn check_suit_images(&self, path: &Path) -> Result<()> {
        if !(self.categorical.is_empty() && self.numeric.is_empty() && self.ignore.is_empty()) {
            refuse!(
                "--categorical, --numeric and --ignore are for tables, and {} holds images",
                path.display()
            );
        }
        if self.label.is_some() {
            tracing::warn!("--label has no effect on images, which come with their own labels");
        }
        Ok(())
    }
}

pub fn load(path: &Path, part: Part, options: &Options, spec: &InputSpec) -> Result<Dataset> {
    let shape_spec = options.shape.map(ShapeSpec::from).or(spec.shape_spec());
    let mut expected_columns = spec.names();
    expected_columns.extend(options.label.clone());
    let dataset = match options.raw_data(path, part, shape_spec, expected_columns)? {
        RawData::Table(grid, labels) => table_dataset(&grid, labels, options, spec),
        RawData::Images(images, labels) => {
            options.check_suit_images(path)?;
            image_dataset(images, labels, options, shape_spec)
        }
    };
    dataset.map_err(|error| error.in_file(path))
}

/// Reads a second table with the columns, types and spellings of a first. Its other columns are ignored.
pub fn load_like(path: &Path, options: &Options, first: &Schema) -> Result<Table> {
    let grid = options.grid_like(path, first)?;
    let selection = Selection::new(&grid, &options.for_other_tables(), &InputSpec::like(first));
    let selection = selection.map_err(|cause| Error::in_file(path, cause))?;
    let table = selection.table().map_err(|error| error.in_file(path))?;
    Ok(table.spelt_as(first))
}

/// With `--shape`, the table has a column for each pixel, and gives images.
fn table_dataset(
    grid: &Grid,
    separate_labels: Option<Vec<String>>,
    options: &Options,
    spec: &InputSpec,
) -> Result<Dataset, ReadError> {
    let selection = Selection::new(grid, options, spec)?;
    let table = selection.table()?;
    let labels = selection.labels()?.or(separate_labels);
    let inputs = match options.shape {
        Some(shape) => Inputs::Images(reshape(rows_as_flat_images(&table)?, shape)?),
        None => Inputs::Table(table),
    };
    Ok(Dataset { inputs, labels })
}

fn image_dataset(
    images: Images,
    labels: Option<Vec<String>>,
    options: &Options,
    shape_spec: Option<ShapeSpec>,
) -> Result<Dataset, ReadError> {
    let is_flat = images.shape.channels == 1 && images.shape.height == 1;
    let images = match (is_flat, options.shape, shape_spec) {
        (true, Some(shape), _) => reshape(images, shape)?,
        (false, _, Some(shape_spec)) => resize(images, shape_spec)?,
        _ => images,
    };
    Ok(Dataset { inputs: Inputs::Images(images), labels })
}

fn resize(images: Images, shape_spec: ShapeSpec) -> Result<Images, ReadError> {
    let shape = shape_spec.shape_for(images.shape)?;
    if shape == images.shape {
        return Ok(images);
    }
    tracing::info!("converting images of {} to {shape}", images.shape);
    images.resized(shape)
}

/// Gives a shape to images that are flat rows of pixels.
fn reshape(images: Images, shape: Shape) -> Result<Images, String> {
    let needed = shape.values();
    let given = images.shape.values();
    if needed != given {
        return Err(format!(
            "--shape {shape} needs {needed} values a row, not {given}; name a label column with --label"
        ));
    }
    Ok(Images { shape, ..images })
}

fn rows_as_flat_images(table: &Table) -> Result<Images, String> {
    for column in &table.schema().columns {
        if !matches!(column.domain, Domain::Numeric { min: 0.0.., max: ..=255.0, missing: false, .. }) {
            return Err(format!("with --shape, column {:?} must hold pixels from 0 to 255", column.name));
        }
    }
    let bytes = pixels((0..table.len()).flat_map(|row| table.row(row)).copied())?;
    Ok(Images::new(Shape { channels: 1, height: 1, width: table.width() }, bytes))
}
