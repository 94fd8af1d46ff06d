//! Opening what `--data` names.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::delimited::Grid;
use super::{Domain, Images, Inputs, Schema, Shape, Table, Wanted, columns, idx};
use crate::error::refuse;
use crate::{Error, Result};

/// The settings that say how to read data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub label: Option<String>,
    pub categorical: Vec<String>,
    pub numeric: Vec<String>,
    pub ignore: Vec<String>,
    pub shape: Option<Shape>,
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

pub fn load(path: &Path, part: Part, options: &Options, wanted: &Wanted) -> Result<Dataset> {
    let mut data = if path.is_dir() {
        if !(options.categorical.is_empty() && options.numeric.is_empty() && options.ignore.is_empty()) {
            refuse!(
                "--categorical, --numeric and --ignore are for tables, and {} is a folder",
                path.display()
            );
        }
        if options.label.is_some() {
            tracing::warn!("--label has no effect on a folder of images, whose labels are in their own file");
        }
        idx::load(path, part)?
    } else if path.file_name().is_some_and(|name| name.to_string_lossy().contains("-ubyte")) {
        return Err(Error::in_file(path, "give the folder that holds the IDX files, not one of them"));
    } else {
        let (table, labels) = columns::typed(&Grid::read(path)?, options, wanted)
            .map_err(|cause| Error::in_file(path, cause))?;
        Dataset { inputs: Inputs::Table(table), labels }
    };
    if let Some(shape) = options.shape {
        data.inputs =
            Inputs::Images(shaped(data.inputs, shape).map_err(|cause| Error::in_file(path, cause))?);
    }
    Ok(data)
}

/// Reads a second table with the columns and types of a first. Its other columns are ignored.
pub fn load_like(path: &Path, first: &Schema) -> Result<Table> {
    let typed = columns::typed(&Grid::read(path)?, &Options::default(), &Wanted::like(first));
    typed.map(|(table, _)| table).map_err(|cause| Error::in_file(path, cause))
}

/// Gives a shape to data that has none: flat IDX rows, or a table with a column a pixel.
fn shaped(inputs: Inputs, shape: Shape) -> Result<Images, String> {
    let images = match inputs {
        Inputs::Images(images) => images,
        Inputs::Table(table) => pixel_rows(&table)?,
    };
    let is_flat = images.shape.channels == 1 && images.shape.height == 1;
    match images.shape {
        own if own == shape || is_flat && own.values() == shape.values() => Ok(Images { shape, ..images }),
        own if is_flat => Err(format!(
            "--shape {shape} needs {} values a row, not {}; name a label column with --label",
            shape.values(),
            own.width
        )),
        own => Err(format!("its images are {own}, but --shape says {shape}; leave the flag out")),
    }
}

fn pixel_rows(table: &Table) -> Result<Images, String> {
    let mut brightest = 0f64;
    for column in &table.schema().columns {
        match column.domain {
            Domain::Numeric { min: 0.0.., max: max @ ..=255.0, .. } => brightest = brightest.max(max),
            _ => {
                return Err(format!("with --shape, column {:?} must hold pixels from 0 to 255", column.name));
            }
        }
    }
    let scale = if brightest <= 1.0 { 255.0 } else { 1.0 };
    let bytes = (0..table.len()).flat_map(|row| table.row(row)).map(|pixel| (pixel * scale).round() as u8);
    Ok(Images { shape: Shape { channels: 1, height: 1, width: table.width() }, bytes: bytes.collect() })
}
