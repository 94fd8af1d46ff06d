//! Apache Parquet.

use std::fs::File;
use std::path::Path;

use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};

use super::grid::{self, Grid};
use crate::support::{names, panics};

/// What pandas calls an index that has no name.
const INDEX: &str = "__index_level_";

pub fn read(path: &Path) -> Result<Grid, String> {
    panics::contained(|| parse(File::open(path).map_err(damaged)?)).map_err(damaged)?
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("it is truncated, or Parquet of a kind that cannot be read ({cause}); save it again, or as CSV")
}

fn parse(file: File) -> Result<Grid, String> {
    let reader = SerializedFileReader::new(file).map_err(damaged)?;
    let fields = reader.metadata().file_metadata().schema().get_fields();
    let groups = reader
        .metadata()
        .row_groups()
        .iter()
        .map(|group| usize::try_from(group.num_rows()).unwrap_or(usize::MAX));
    let count = groups.fold(0, usize::saturating_add);
    grid::check_size(count, fields.len())?;
    let names = fields.iter().map(|field| field.name()).filter(|name| !name.starts_with(INDEX));
    let names: Vec<String> = names.map(|name| name.trim().to_owned()).collect();
    if count == 0 || names.is_empty() {
        return Err("it has no rows".into());
    }
    let cells = |row: Row| {
        row.into_columns()
            .into_iter()
            .filter(|(name, _)| !name.starts_with(INDEX))
            .map(|(_, field)| text(field))
    };
    let mut failure = None;
    let rows = reader.get_row_iter(None).map_err(damaged)?.take(count);
    let grid =
        Grid::of(names, rows.map_while(|row| row.map_err(|cause| failure = Some(cause)).ok()).map(cells));
    failure.map_or(grid, |cause| Err(damaged(cause)))
}

/// As pandas would write it to CSV.
fn text(field: Field) -> String {
    match field {
        Field::Null => String::new(),
        Field::Bool(truth) => names::truth(truth).into(),
        Field::Float(number) => number.to_string(),
        Field::Double(number) => number.to_string(),
        Field::Str(text) => text.trim().into(),
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).trim().into(),
        other => other.to_string(),
    }
}
