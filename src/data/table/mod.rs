//! Rows of numbers and levels.

pub mod cells;
pub mod dates;
pub mod encoding;
mod levels;
mod model_schema;
pub mod notation;
pub mod one_hot;
pub mod read;
pub mod schema;
pub mod spelling;
pub mod text;
pub mod write;

use std::fmt;
use std::sync::Arc;

use self::schema::cell_bits;
use super::{Cells, Domain, Schema, same};
use crate::Result;
use crate::error::refuse;
use crate::support::names;

/// Rows with named columns, each of which holds either numbers or levels.
#[derive(Clone, Debug)]
pub struct Table {
    schema: Arc<Schema>,
    /// `[rows, columns]`. A level is stored as its position in the schema, and a missing number as NaN.
    cells: Arc<Vec<f64>>,
}

/// One cell of a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A value of a numeric column, in the user's own units.
    Number(f64),
    /// A value of a categorical column. An empty cell is the empty level.
    Level(&'a str),
    /// No value, in a numeric column.
    Missing,
}

impl Table {
    /// Builds a table from its column names and rows.
    ///
    /// # Errors
    /// If a name comes twice, a row has the wrong length, or a column mixes levels and numbers, or a number is not finite.
    pub fn new(columns: &[&str], rows: &[Vec<Value<'_>>]) -> Result<Self> {
        if columns.is_empty() || rows.iter().any(|row| row.len() != columns.len()) {
            refuse!("a table needs at least one column, and a value for each column in every row");
        }
        for (position, name) in columns.iter().enumerate() {
            if columns[..position].contains(name) {
                refuse!("the column {name:?} is named twice");
            }
        }
        let mut named_cells = Vec::new();
        for (position, name) in columns.iter().enumerate() {
            let Some(cells) = Cells::of_values(rows.iter().map(|row| row[position])) else {
                refuse!("column {name:?} must hold only finite numbers or only levels");
            };
            named_cells.push((name.to_string(), cells));
        }
        Ok(Self::from_columns(named_cells))
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.cells.len() / self.width()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    /// The names of the columns, in order.
    pub fn columns(&self) -> Vec<&str> {
        self.schema.names()
    }

    /// The rows, each with one value a column.
    pub fn rows(&self) -> impl Iterator<Item = Vec<Value<'_>>> {
        (0..self.len()).map(|row| (0..self.width()).map(|column| self.value(row, column)).collect())
    }

    /// Made-up rows that have every level of `schema` twice, so that none passes for an identifier.
    pub(crate) fn spanning(schema: &Schema) -> Self {
        let mut schema = schema.clone();
        for column in schema.columns.iter_mut().filter(|column| column.is_text) {
            column.domain = Domain::Categorical { levels: vec!["some text".into()] };
        }
        let widest = schema.columns.iter().map(|column| column.domain.encoded_width()).max().unwrap_or(0);
        let mut cells = Vec::new();
        for row in 0..2 * widest {
            for column in &schema.columns {
                cells.push(match &column.domain {
                    &Domain::Numeric { min, max, .. } => [min, max][row % 2],
                    Domain::Categorical { levels } => (row % levels.len()) as f64,
                });
            }
        }
        Self { schema: Arc::new(schema), cells: Arc::new(cells) }
    }

    pub(crate) fn columns_with_missing_numbers(&self) -> Vec<&str> {
        let positions = (0..self.width()).filter(|&column| self.column(column).any(f64::is_nan));
        positions.map(|column| self.schema.columns[column].name.as_str()).collect()
    }

    /// Other rows under this table's schema.
    pub(crate) fn with_cells(&self, cells: Vec<f64>) -> Self {
        Self { schema: Arc::clone(&self.schema), cells: Arc::new(cells) }
    }

    pub(crate) fn pick(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows: Vec<&[f64]> = rows.into_iter().map(|row| self.row(row)).collect();
        self.with_cells(rows.concat())
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(crate) fn width(&self) -> usize {
        self.schema.columns.len()
    }

    /// Whether it has so many columns that a few thousand rows fill the memory, as a sparse matrix does.
    pub(crate) fn is_wide(&self) -> bool {
        self.width() > 2000
    }

    /// `[rows, columns]`.
    pub(crate) fn cells(&self) -> &[f64] {
        &self.cells
    }

    pub(crate) fn row(&self, row: usize) -> &[f64] {
        &self.cells[row * self.width()..][..self.width()]
    }

    pub(crate) fn column(&self, column: usize) -> impl Iterator<Item = f64> {
        self.cells.iter().copied().skip(column).step_by(self.width())
    }

    pub(crate) fn value(&self, row: usize, column: usize) -> Value<'_> {
        let cell = self.row(row)[column];
        match &self.schema.columns[column].domain {
            Domain::Numeric { .. } if cell.is_nan() => Value::Missing,
            Domain::Numeric { .. } => Value::Number(cell),
            Domain::Categorical { levels } if names::is_placeholder(&levels[cell as usize]) => {
                Value::Level("")
            }
            Domain::Categorical { levels } => Value::Level(&levels[cell as usize]),
        }
    }

    /// A row for a message: `age=30, job="nurse"`.
    pub(crate) fn describe(&self, row: usize) -> String {
        let mut cells = Vec::new();
        for (column, name) in self.columns().into_iter().enumerate() {
            cells.push(match self.value(row, column) {
                Value::Level(level) => format!("{name}={level:?}"),
                number => format!("{name}={number}"),
            });
        }
        cells.join(", ")
    }

    pub(crate) fn row_hash(&self, row: usize) -> blake3::Hash {
        let mut bytes = Vec::with_capacity(16 * self.width());
        for (&cell, column) in self.row(row).iter().zip(&self.schema.columns) {
            match &column.domain {
                // No UTF-8 text holds 0xff, so it ends a level without doubt.
                Domain::Categorical { levels } => {
                    bytes.extend_from_slice(levels[cell as usize].as_bytes());
                    bytes.push(0xff);
                }
                Domain::Numeric { .. } => bytes.extend(cell_bits(cell).to_le_bytes()),
            }
        }
        blake3::hash(&bytes)
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.schema == other.schema
            && self.cells.len() == other.cells.len()
            && self.cells.iter().zip(other.cells.iter()).all(|(&a, &b)| same(a, b))
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Level(level) => level.fmt(formatter),
            Self::Missing => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Value::{Level, Number};
    use super::*;

    fn people() -> Table {
        let rows = [(30.0, "nurse"), (90.0, "actor"), (40.0, "nurse")];
        Table::new(&["age", "job"], &rows.map(|(age, job)| vec![Number(age), Level(job)])).unwrap()
    }

    #[test]
    fn a_detached_table_forgets_the_rows_left_behind() {
        let nurses = people().pick([0, 2]).detached();
        assert_eq!(nurses.schema().columns[0].domain, Domain::spanning(&[30.0, 40.0]));
        assert_eq!(nurses.schema().columns[1].domain, Domain::Categorical { levels: vec!["nurse".into()] });
        assert_eq!(nurses.row_hash(1), people().row_hash(2));
        assert_ne!(nurses.row_hash(0), people().row_hash(2));
    }

    #[test]
    fn appended_rows_keep_their_values_under_other_positions() {
        let more = [vec![Level("pilot"), Value::Missing], vec![Level("Nurse"), Number(5.0)]];
        let mut all = people();
        all.append(&Table::new(&["job", "age"], &more).unwrap()).unwrap();
        let rows: Vec<_> = all.rows().skip(2).collect();
        assert_eq!(
            rows,
            [[Number(40.0), Level("nurse")], [Value::Missing, Level("pilot")], [Number(5.0), Level("nurse")]]
        );
        assert_eq!(all.columns_with_missing_numbers(), ["age"]);
        assert_eq!(all, all.clone(), "a missing number equals itself");
    }

    #[test]
    fn malformed_rows_are_refused() {
        assert!(Table::new(&["a"], &[vec![Number(1.0)], vec![Level("x")]]).is_err());
        assert!(Table::new(&["a"], &[vec![Number(f64::NAN)]]).is_err());
        assert!(Table::new(&["a", "b"], &[vec![Number(1.0)]]).is_err());
        assert!(Table::new(&[], &[]).is_err());
    }
}
