//! Apache Parquet.

use std::fs::File;
use std::path::Path;

use csv::StringRecord;
use parquet::basic::LogicalType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};
use parquet::schema::types::TypePtr;

use super::grid::{self, Grid, Line};
use crate::data::read_error::ReadError;
use crate::support::{cancel, names, panics};

pub fn read(path: &Path) -> Result<Grid, ReadError> {
    let file = File::open(path).map_err(damaged)?;
    panics::catch(|| parse(file)).map_err(damaged)?
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("it is truncated, or Parquet of a kind that cannot be read ({cause}); save it again, or as CSV")
}

fn parse(file: File) -> Result<Grid, ReadError> {
    let reader = SerializedFileReader::new(file).map_err(damaged)?;
    let columns = reader.metadata().file_metadata().schema().get_fields();
    let mut row_count: usize = 0;
    for group in reader.metadata().row_groups() {
        row_count = row_count.saturating_add(usize::try_from(group.num_rows()).unwrap_or(usize::MAX));
    }
    grid::check_size(row_count, columns.len())?;
    let names = columns.iter().map(|column| column.name()).filter(|name| is_data(name));
    let names: Vec<String> = names.map(|name| name.trim().to_owned()).collect();
    if row_count == 0 || names.is_empty() {
        return Err("it has no rows".into());
    }

    let mut lines = Vec::new();
    for (row, number) in reader.get_row_iter(None).map_err(damaged)?.take(row_count).zip(1..) {
        cancel::check()?;
        lines.push(Line { number, cells: cells(row.map_err(damaged)?, columns) });
    }
    Ok(Grid::of_lines(names, lines)?)
}

fn cells(row: Row, columns: &[TypePtr]) -> StringRecord {
    let mut cells = StringRecord::new();
    for ((name, field), column) in row.into_columns().into_iter().zip(columns) {
        if !is_data(&name) {
            continue;
        }
        let is_timestamp =
            matches!(column.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp(_)));
        let field = match field {
            // The reader leaves nanoseconds as bare numbers.
            Field::Long(nanoseconds) if is_timestamp => Field::TimestampMicros(nanoseconds / 1000),
            field => field,
        };
        cells.push_field(&text(field));
    }
    cells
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
            let whole = field.to_string();
            let mut time = whole.as_str();
            for zeros in [" +00:00", ".000000", ".000", " 00:00:00"] {
                time = time.strip_suffix(zeros).unwrap_or(time);
            }
            time.into()
        }
        other => other.to_string(),
    }
}
