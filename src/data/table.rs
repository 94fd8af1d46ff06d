//! Rows of numbers and levels.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::Arc;

use super::{Column, Domain, Schema};
use crate::Result;
use crate::error::refuse;
use crate::support::names;

/// Rows with named columns, each of which holds either numbers or levels.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    schema: Arc<Schema>,
    /// Row by row. A level is stored as its position in the schema.
    cells: Vec<f64>,
}

/// One cell of a [`Table`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A value of a numeric column, in the user's own units.
    Number(f64),
    /// A value of a categorical column.
    Level(&'a str),
}

/// The values of one column.
pub enum Cells<'a> {
    Numbers(Vec<f64>),
    Levels(Vec<&'a str>),
}

impl Table {
    /// Builds a table from its column names and rows.
    ///
    /// # Errors
    /// If a row has the wrong length, or a column mixes levels and numbers, or a number is not finite.
    pub fn new(columns: &[&str], rows: &[Vec<Value<'_>>]) -> Result<Self> {
        if columns.is_empty() || rows.iter().any(|row| row.len() != columns.len()) {
            refuse!("a table needs at least one column, and a value for each column in every row");
        }
        let gather =
            |(position, name): (usize, &&str)| match Cells::gather(rows.iter().map(|row| row[position])) {
                Some(cells) => Ok((name.to_string(), cells)),
                None => refuse!("column {name:?} must hold only finite numbers or only levels"),
            };
        Ok(Self::from_columns(columns.iter().enumerate().map(gather).collect::<Result<_>>()?))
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

    /// Builds a table, with the tightest schema, from at least one column. All have one length.
    pub(crate) fn from_columns(columns: Vec<(String, Cells<'_>)>) -> Self {
        let (columns, values): (Vec<Column>, Vec<Vec<f64>>) = columns
            .into_iter()
            .map(|(name, cells)| {
                let (domain, values) = cells.coded();
                (Column { name, domain }, values)
            })
            .unzip();
        let cells =
            (0..values[0].len()).flat_map(|row| values.iter().map(move |column| column[row])).collect();
        Self { schema: Arc::new(Schema { columns }), cells }
    }

    pub(crate) fn to_columns(&self) -> Vec<(String, Cells<'_>)> {
        let cells = |position: usize| match &self.schema.columns[position].domain {
            Domain::Numeric { .. } => Cells::Numbers(self.column(position).collect()),
            Domain::Categorical { levels } => {
                Cells::Levels(self.column(position).map(|level| levels[level as usize].as_str()).collect())
            }
        };
        let columns = self.schema.columns.iter().enumerate();
        columns.map(|(position, column)| (column.name.clone(), cells(position))).collect()
    }

    /// The same rows under a schema that tells nothing of the table they were picked from.
    pub(crate) fn detached(&self) -> Self {
        Self::from_columns(self.to_columns())
    }

    /// The same rows under a schema that also has the levels of `other`'s columns of the same name.
    pub(crate) fn with_levels_of(&self, other: &Schema) -> Result<Self> {
        let mut schema = Schema::clone(&self.schema);
        for column in &mut schema.columns {
            match (&mut column.domain, &other.columns[other.position(&column.name)?].domain) {
                (Domain::Categorical { levels }, Domain::Categorical { levels: more }) => {
                    let is_new = |level: &&String| names::find_level(levels, level).is_none();
                    let new: Vec<String> = more.iter().filter(is_new).cloned().collect();
                    levels.extend(new);
                }
                (Domain::Numeric { .. }, Domain::Numeric { .. }) => {}
                _ => refuse!(
                    "column {:?} holds numbers in one table and text in another; pass it to --categorical",
                    column.name
                ),
            }
        }
        Ok(Self { schema: Arc::new(schema), cells: self.cells.clone() })
    }

    /// Other rows under this table's schema.
    pub(crate) fn with_cells(&self, cells: Vec<f64>) -> Self {
        Self { schema: Arc::clone(&self.schema), cells }
    }

    pub(crate) fn pick(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        self.with_cells(rows.into_iter().flat_map(|row| self.row(row)).copied().collect())
    }

    pub(crate) fn schema(&self) -> &Schema {
        &self.schema
    }

    pub(crate) fn width(&self) -> usize {
        self.schema.columns.len()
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
            Domain::Numeric { .. } => Value::Number(cell),
            Domain::Categorical { levels } => Value::Level(&levels[cell as usize]),
        }
    }

    pub(crate) fn row_hash(&self, row: usize) -> blake3::Hash {
        let mut bytes = Vec::new();
        for column in 0..self.width() {
            match self.value(row, column) {
                Value::Number(number) => bytes.extend((number + 0.0).to_le_bytes()),
                // No UTF-8 text holds 0xff, so it ends a level without doubt.
                Value::Level(level) => bytes.extend(level.bytes().chain([0xff])),
            }
        }
        blake3::hash(&bytes)
    }
}

impl<'a> Cells<'a> {
    fn gather(values: impl Iterator<Item = Value<'a>>) -> Option<Self> {
        let (mut numbers, mut levels) = (Vec::new(), Vec::new());
        for value in values {
            match value {
                Value::Number(number) => numbers.push(number.is_finite().then_some(number)?),
                Value::Level(level) => levels.push(level),
            }
        }
        match (numbers.is_empty(), levels.is_empty()) {
            (_, true) => Some(Self::Numbers(numbers)),
            (true, false) => Some(Self::Levels(levels)),
            (false, false) => None,
        }
    }

    fn coded(self) -> (Domain, Vec<f64>) {
        match self {
            Self::Numbers(numbers) => (Domain::spanning(&numbers), numbers),
            Self::Levels(cells) => {
                let distinct: BTreeSet<&str> = cells.iter().copied().collect();
                let codes: HashMap<&str, usize> = distinct.iter().copied().zip(0..).collect();
                let levels = distinct.into_iter().map(String::from).collect();
                (Domain::Categorical { levels }, cells.iter().map(|cell| codes[cell] as f64).collect())
            }
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(formatter),
            Self::Level(level) => level.fmt(formatter),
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
        assert_eq!(nurses.schema().columns[0].domain, Domain::Numeric { min: 30.0, max: 40.0, decimals: 0 });
        assert_eq!(nurses.schema().columns[1].domain, Domain::Categorical { levels: vec!["nurse".into()] });
        assert_eq!(nurses.row_hash(1), people().row_hash(2));
        assert_ne!(nurses.row_hash(0), people().row_hash(2));
    }

    #[test]
    fn malformed_rows_are_refused() {
        assert!(Table::new(&["a"], &[vec![Number(1.0)], vec![Level("x")]]).is_err());
        assert!(Table::new(&["a"], &[vec![Number(f64::NAN)]]).is_err());
        assert!(Table::new(&["a", "b"], &[vec![Number(1.0)]]).is_err());
        assert!(Table::new(&[], &[]).is_err());
    }
}
