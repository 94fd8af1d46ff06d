//! Opening what `--data` names, and fitting it to what the target takes.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::image::read::parquet_images;
use super::read_error::ReadError;
use super::table::dates::DateOrder;
use super::table::read::{Dialect, Selection};
use super::table::spelling::{NaText, Padding};
use super::{
    ColumnType, Dataset, Domain, Grid, Images, InMemory, InputSpec, Inputs, Part, RawData, Schema, Shape,
    ShapeSpec, Table, formats, pixels,
};
use crate::error::refuse;
use crate::support::setting_types::Repeatable;
use crate::support::{files, names};
use crate::{Error, Result};

/// The settings that say how to read data.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub label: Option<String>,
    pub categorical: Vec<String>,
    pub numeric: Vec<String>,
    pub text: Vec<String>,
    pub ignore: Vec<String>,
    /// The features in the order that the target takes them.
    pub columns: Vec<String>,
    pub one_hot: Repeatable,
    pub padding: Option<Padding>,
    pub na_text: Option<NaText>,
    pub date_order: Option<DateOrder>,
    pub shape: Option<Shape>,
    #[serde(flatten)]
    pub dialect: Dialect,
    #[serde(skip)]
    pub in_memory: InMemory,
}

impl Options {
    /// Without the settings that describe `--data` alone: its header, its columns and its images.
    pub fn for_other_tables(&self) -> Self {
        // Files that belong to one without a header seldom have one either.
        let header_row = self.dialect.header_row.filter(|row| row.0 == 0);
        let dialect = Dialect {
            header_row,
            is_second_table: true,
            has_text: !self.text.is_empty(),
            ..self.dialect.clone()
        };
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
        let dialect = Dialect {
            expected: expected_columns,
            has_text: self.dialect.has_text || !self.text.is_empty(),
            ..self.dialect.clone()
        };
        formats::read(path, part, shape_spec, &dialect, self.label.as_deref())
    }

    /// The cells of the table at `path`, which should have these columns. `None` if it holds images or arrays.
    pub fn grid(&self, path: &Path, expected_columns: Vec<String>) -> Result<Option<Grid>> {
        if !formats::is_table_file(path) {
            return Ok(None);
        }
        match self.raw_data(path, Part::Test, None, expected_columns)? {
            RawData::Table(grid, _) => Ok(Some(grid)),
            RawData::Images(..) => Ok(None),
        }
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
        if [&self.categorical, &self.numeric, &self.text, &self.ignore].iter().any(|names| !names.is_empty())
        {
            refuse!(
                "--categorical, --numeric, --text and --ignore are for tables, and {} holds images",
                path.display()
            );
        }
        if self.label.is_some() && !parquet_images::holds_images(path) {
            tracing::warn!("--label has no effect on images, which come with their own labels");
        }
        Ok(())
    }
}

/// Data as its source has it, before anyone has said how a target spells its levels.
pub struct Written {
    pub dataset: Dataset,
    /// Whether it is a table from a file's text, which may not settle what a level is.
    pub is_loose: bool,
    /// The numeric columns that a target may take as text: each one's position, and that text.
    pub numbers_as_text: Vec<(usize, Vec<String>)>,
    /// The columns that the source holds as strings, by name.
    pub strings: Vec<String>,
}

impl From<Dataset> for Written {
    fn from(dataset: Dataset) -> Self {
        Self { dataset, is_loose: false, numbers_as_text: Vec::new(), strings: Vec::new() }
    }
}

/// Data for a model of ours to learn from. A file's text is tidied.
pub fn load(path: &Path, part: Part, options: &Options, spec: &InputSpec) -> Result<Dataset> {
    let Written { mut dataset, is_loose, .. } = load_as_written(path, part, options, spec)?;
    if let Inputs::Table(table) = &mut dataset.inputs {
        if is_loose {
            *table = table.tidied();
        }
        table.warn_of_lookalikes();
    }
    for warning in find_structure(&mut dataset.inputs, path, options)? {
        tracing::warn!("{warning}");
    }
    Ok(dataset)
}

pub fn load_as_written(path: &Path, part: Part, options: &Options, spec: &InputSpec) -> Result<Written> {
    let shape_spec = options.shape.map(ShapeSpec::from).or(spec.shape_spec());
    let mut expected_columns = spec.names();
    expected_columns.extend(options.label.clone());
    let written = match options.raw_data(path, part, shape_spec, expected_columns)? {
        RawData::Table(grid, labels) => table_dataset(&grid, labels, options, spec),
        RawData::Images(images, labels) => {
            options.check_suit_images(path)?;
            image_dataset(images, labels, options, shape_spec).map(Written::from)
        }
    };
    written.map_err(|error| error.in_file(path))
}

/// Finds a table's dates, numbers as text and one-hot groups, which copies and made-up rows need to know of.
/// Returns a warning for each guess that may be wrong.
pub fn find_structure(inputs: &mut Inputs, path: &Path, options: &Options) -> Result<Vec<String>> {
    let Inputs::Table(table) = inputs else { return Ok(Vec::new()) };
    let in_file = |cause: String| Error::in_file(path, cause);
    table.find_one_hot_groups(&options.one_hot).map_err(in_file)?;
    let mut warnings = table.find_notations(options).map_err(in_file)?;
    for column in
        table.schema().columns.iter().filter(|column| column.is_text && !column.is_among(&options.text))
    {
        let name = &column.name;
        warnings.push(format!(
            "column {name:?} is taken as free text; if it holds levels, pass it to --categorical"
        ));
    }
    Ok(warnings)
}

/// Reads a second table with the columns, types and spellings of a first. Its other columns are ignored.
pub fn load_like(path: &Path, options: &Options, first: &Schema) -> Result<Table> {
    let grid = options.grid_like(path, first)?;
    let mut for_second = options.for_other_tables();
    if grid.is_headless() && grid.names().len() > first.columns.len() {
        // It has the extra columns where the first had them.
        for_second.ignore = options.label.iter().chain(&options.ignore).cloned().collect();
    }
    let selection = Selection::new(&grid, &for_second, &InputSpec::like(first));
    let selection = selection.map_err(|cause| Error::in_file(path, cause))?;
    let table = selection.table().map_err(|error| error.in_file(path))?;
    Ok(table.tidied_like(&grid, first).with_structure_of(first))
}

/// The lines of a `.txt` file, or else a table's column of this name, or its only one.
pub fn load_texts(path: &Path, options: &Options, column: &str) -> Result<Vec<String>> {
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("txt")) {
        let text = files::read_text(path)?;
        return Ok(text
            .split(['\n', '\r'])
            .filter(|line| !line.trim().is_empty())
            .map(String::from)
            .collect());
    }
    let RawData::Table(grid, _) = options.for_other_tables().raw_data(path, Part::Train, None, Vec::new())?
    else {
        return Err(Error::in_file(path, "it holds images, where texts are needed"));
    };
    let spec = match grid.names().len() {
        1 => InputSpec::Count(1, ColumnType::Levels),
        _ if names::find_column(grid.names(), column).is_none() => {
            return Err(Error::in_file(
                path,
                format_args!("it has several columns; name that of the texts {column:?}"),
            ));
        }
        _ => InputSpec::Named(vec![(column.into(), ColumnType::Levels)]),
    };
    let selection =
        Selection::new(&grid, &Options::default(), &spec).map_err(|cause| Error::in_file(path, cause))?;
    Ok(selection.table().map_err(|error| error.in_file(path))?.texts(0))
}

/// With `--shape`, the table has a column for each pixel, and gives images.
fn table_dataset(
    grid: &Grid,
    separate_labels: Option<Vec<String>>,
    options: &Options,
    spec: &InputSpec,
) -> Result<Written, ReadError> {
    let selection = Selection::new(grid, options, spec)?;
    let mut table = selection.table()?;
    table.find_texts(options);
    let labels = selection.labels()?.or(separate_labels);
    if let Some(shape) = options.shape {
        let images = reshape(rows_as_flat_images(&table)?, shape)?;
        return Ok(Dataset { inputs: Inputs::Images(images), labels }.into());
    }
    Ok(Written {
        numbers_as_text: selection.numbers_that_may_be_text(&table),
        is_loose: grid.is_loose(),
        strings: selection.strings(),
        dataset: Dataset { inputs: Inputs::Table(table), labels },
    })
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
    Ok(images.reshaped(shape))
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
