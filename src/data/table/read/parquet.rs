//! Apache Parquet. Its columns keep their types: a string is a level, however much it looks like a number.

use std::fs::File;
use std::path::Path;

use parquet::basic::LogicalType;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::Field;
use serde_json::Value;

use super::grid::{self, Grid, Origin};
use super::typed::{TextColumn, TypedColumn};
use crate::data::read_error::ReadError;
use crate::support::{cancel, names, panics};

pub type Reader = SerializedFileReader<File>;

pub fn read(path: &Path) -> Result<Grid, ReadError> {
    with_reader(path, parse)
}

/// Opens the file for `work`. The library panics on some damaged files, which is an error here.
pub fn with_reader<T>(
    path: &Path,
    work: impl FnOnce(&Reader) -> Result<T, ReadError>,
) -> Result<T, ReadError> {
    let file = File::open(path).map_err(damaged)?;
    panics::catch(|| work(&Reader::new(file).map_err(damaged)?)).map_err(damaged)?
}

pub fn damaged(cause: impl std::fmt::Display) -> String {
    format!("it is truncated, or Parquet of a kind that cannot be read ({cause}); save it again, or as CSV")
}

/// The rows that its header promises.
pub fn row_count(reader: &Reader) -> usize {
    let groups = reader.metadata().row_groups().iter();
    groups.map(|group| usize::try_from(group.num_rows()).unwrap_or(usize::MAX)).fold(0, usize::saturating_add)
}

/// A column while it is read. It is one of numbers until a cell of another type comes.
enum Growing {
    Numbers(Vec<f64>),
    Texts(TextColumn),
}

fn parse(reader: &Reader) -> Result<Grid, ReadError> {
    let fields = reader.metadata().file_metadata().schema().get_fields();
    let rows = row_count(reader);
    grid::check_size(rows, fields.len())?;
    let categories = pandas_categories(reader);
    let mut columns = Vec::new();
    for field in fields {
        let is_category = categories.iter().any(|name| name == field.name());
        columns.push(if is_category {
            Growing::Texts(TextColumn::default())
        } else {
            Growing::Numbers(Vec::new())
        });
    }

    for row in reader.get_row_iter(None).map_err(damaged)?.take(rows) {
        cancel::check()?;
        for (((_, cell), column), field) in
            row.map_err(damaged)?.into_columns().into_iter().zip(&mut columns).zip(fields)
        {
            let is_timestamp =
                matches!(field.get_basic_info().logical_type_ref(), Some(LogicalType::Timestamp(_)));
            column.push(match cell {
                // The reader leaves nanoseconds as bare numbers.
                Field::Long(nanoseconds) if is_timestamp => Field::TimestampMicros(nanoseconds / 1000),
                cell => cell,
            });
        }
    }

    let mut names = Vec::new();
    let mut typed = Vec::new();
    for (field, column) in fields.iter().zip(columns).filter(|(field, _)| is_data(field.name())) {
        names.push(field.name().trim().to_owned());
        let is_string = matches!(field.get_basic_info().logical_type_ref(), Some(LogicalType::String));
        typed.push(match column {
            Growing::Numbers(numbers) => TypedColumn::of_numbers(numbers),
            Growing::Texts(texts) => TypedColumn::of_texts(texts).holding_strings(is_string),
        });
    }
    if typed.first().is_none_or(|column| column.len() == 0) {
        return Err("it has no rows".into());
    }
    Ok(Grid::typed(Origin::Program, names, typed)?)
}

impl Growing {
    fn push(&mut self, cell: Field) {
        match (&mut *self, number(&cell)) {
            (Self::Numbers(numbers), Some(number)) => numbers.push(number),
            (Self::Numbers(numbers), None) => {
                let earlier = TypedColumn::of_numbers(std::mem::take(numbers));
                *self = Self::Texts(earlier.texts().into_iter().collect());
                self.push(cell);
            }
            (Self::Texts(texts), _) => texts.push(&text(cell)),
        }
    }
}

/// `None` for text, and for a whole number with more digits than a float holds.
fn number(cell: &Field) -> Option<f64> {
    const MOST_EXACT: u64 = 1 << 53;
    match *cell {
        Field::Null => Some(f64::NAN),
        Field::Double(number) => Some(number),
        Field::Long(number) => (number.unsigned_abs() <= MOST_EXACT).then_some(number as f64),
        Field::ULong(number) => (number <= MOST_EXACT).then_some(number as f64),
        // Through its text, so that 0.1 in 32 bits is 0.1, as it is in CSV.
        Field::Float(number) => number.to_string().parse().ok(),
        Field::Byte(_)
        | Field::Short(_)
        | Field::Int(_)
        | Field::UByte(_)
        | Field::UShort(_)
        | Field::UInt(_)
        | Field::Float16(_)
        | Field::Decimal(_) => cell.to_string().parse().ok(),
        _ => None,
    }
}

/// The columns that pandas holds as categories. Only its own metadata says so of one with numbers.
fn pandas_categories(reader: &Reader) -> Vec<String> {
    let mut entries = reader.metadata().file_metadata().key_value_metadata().into_iter().flatten();
    let text = entries.find(|entry| entry.key == "pandas").and_then(|entry| entry.value.as_deref());
    let metadata: Value = serde_json::from_str(text.unwrap_or_default()).unwrap_or_default();
    let columns = metadata["columns"].as_array().into_iter().flatten();
    let categories = columns.filter(|column| column["pandas_type"] == "categorical");
    categories.filter_map(|column| column["field_name"].as_str()).map(String::from).collect()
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
        Field::Str(text) if text.is_empty() => names::EMPTY_STRING.into(),
        Field::Str(text) => text,
        Field::Bytes(bytes) => String::from_utf8_lossy(bytes.data()).into(),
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
