//! Apache Parquet.

use std::fs::File;
use std::path::Path;

use parquet::basic::LogicalType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};

use super::grid;
use super::grid::Grid;
use crate::support::{names, panics};

pub fn read(path: &Path) -> Result<Grid, String> {
    panics::catch(|| parse(File::open(path).map_err(damaged)?)).map_err(damaged)?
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
    let names = fields.iter().map(|field| field.name()).filter(|name| is_data(name));
    let names: Vec<String> = names.map(|name| name.trim().to_owned()).collect();
    if count == 0 || names.is_empty() {
        return Err("it has no rows".into());
    }
    let cells = |row: Row| {
        let cells = row.into_columns().into_iter().zip(fields).filter(|((name, _), _)| is_data(name));
        cells.map(|((_, field), column)| match field {
            // The reader leaves nanoseconds as bare numbers.
            Field::Long(nanoseconds)
                if matches!(column.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp(_))) =>
            {
                text(Field::TimestampMicros(nanoseconds / 1000))
            }
            field => text(field),
        })
    };
    let mut failure = None;
    let rows = reader.get_row_iter(None).map_err(damaged)?.take(count);
    let grid =
        Grid::of(names, rows.map_while(|row| row.map_err(|cause| failure = Some(cause)).ok()).map(cells));
    failure.map_or(grid, |cause| Err(damaged(cause)))
}

fn is_data(name: &str) -> bool {
    !name.is_empty() && !grid::is_index(name)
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
        Field::Decimal(_) => field.to_string().trim_end_matches('.').into(),
        Field::TimeMillis(_)
        | Field::TimeMicros(_)
        | Field::TimestampMillis(_)
        | Field::TimestampMicros(_) => {
            let shorten = |time: String, idle| time.strip_suffix(idle).unwrap_or(&time).to_owned();
            [" +00:00", ".000000", ".000", " 00:00:00"].into_iter().fold(field.to_string(), shorten)
        }
        other => other.to_string(),
    }
}
