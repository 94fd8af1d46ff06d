//! Rows of numbers and levels.

pub mod encoding;
pub mod read;
pub mod schema;
pub mod write;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use self::schema::cell_bits;
use super::{Column, Domain, Schema, same};
use crate::Result;
use crate::error::refuse;
use crate::support::names;

/// Rows with named columns, each of which holds either numbers or levels.
#[derive(Clone, Debug)]
pub struct Table {
    schema: Arc<Schema>,
    /// Row by row. A level is stored as its position in the schema, and a missing number as NaN.
    cells: Vec<f64>,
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

/// The values of one column.
pub enum Cells<'a> {
    Numbers(Vec<f64>),
    Levels(Vec<&'a str>),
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
        if let Some(at) = (0..columns.len()).find(|&at| columns[..at].contains(&columns[at])) {
            refuse!("the column {:?} is named twice", columns[at]);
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

    /// Made-up rows that have every level of `schema` twice, so that none passes for an identifier.
    pub(crate) fn spanning(schema: &Schema) -> Self {
        let rows = 2 * schema.columns.iter().map(|column| column.domain.encoded_width()).max().unwrap_or(0);
        let cell = |row: usize, column: &Column| match &column.domain {
            &Domain::Numeric { min, max, .. } => [min, max][row % 2],
            Domain::Categorical { levels } => (row % levels.len()) as f64,
        };
        let cells = (0..rows).flat_map(|row| schema.columns.iter().map(move |column| cell(row, column)));
        Self { schema: Arc::new(schema.clone()), cells: cells.collect() }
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

    /// The same rows, with each level that is only another spelling of a known one replaced by that.
    /// `known` gets a column's name and levels.
    pub(crate) fn respelt<'a>(&'a self, known: impl Fn(&str, &[String]) -> Option<&'a [String]>) -> Self {
        let mut columns = self.to_columns();
        for (position, (name, cells)) in columns.iter_mut().enumerate() {
            if let Domain::Categorical { levels } = &self.schema.columns[position].domain
                && let Some(known) = known(name, levels)
            {
                let found = names::find_levels(known, levels);
                let spelt = |level: usize| found[level].map_or(&levels[level], |at| &known[at]).as_str();
                *cells = Cells::Levels(self.column(position).map(|level| spelt(level as usize)).collect());
            }
        }
        Self::from_columns(columns)
    }

    /// [`Self::respelt`] with the levels of `other`'s columns of the same name.
    pub(crate) fn spelt_as(&self, other: &Schema) -> Self {
        self.respelt(|name, _| match &other.columns[other.position(name).ok()?].domain {
            Domain::Categorical { levels } => Some(levels),
            Domain::Numeric { .. } => None,
        })
    }

    /// The same rows under a schema that also has the levels of `other`'s columns of the same name.
    pub(crate) fn with_levels_of(&self, other: &Schema) -> Result<Self> {
        let mut table = self.clone();
        table.take_levels_of(other)?;
        Ok(table)
    }

    /// Adds the rows of `other`, whose columns and levels are matched by name. Levels keep their positions.
    pub(crate) fn append(&mut self, other: &Self) -> Result<()> {
        if Arc::ptr_eq(&self.schema, &other.schema) {
            self.cells.extend(&other.cells);
        } else if !other.is_empty() {
            let sources = self.take_levels_of(other.schema())?;
            for row in other.cells.chunks(other.width()) {
                self.cells.extend(sources.iter().map(|(source, codes)| match codes {
                    Some(codes) => codes[row[*source] as usize] as f64,
                    None => row[*source],
                }));
            }
        }
        Ok(())
    }

    /// Returns for each column its position in `other`, and the position here of each of `other`'s levels.
    fn take_levels_of(&mut self, other: &Schema) -> Result<Vec<(usize, Option<Vec<usize>>)>> {
        let merge = |Column { name, domain }: &mut Column| {
            let source = other.position(name)?;
            match (domain, &other.columns[source].domain) {
                (Domain::Categorical { levels }, Domain::Categorical { levels: more }) => {
                    let found = names::find_levels(levels, more).into_iter().zip(more);
                    let mut add = |level: &String| {
                        levels.push(level.clone());
                        levels.len() - 1
                    };
                    Ok((
                        source,
                        Some(found.map(|(code, level)| code.unwrap_or_else(|| add(level))).collect()),
                    ))
                }
                (Domain::Numeric { .. }, Domain::Numeric { .. }) => Ok((source, None)),
                _ => refuse!(
                    "column {name:?} holds numbers in one table and text in another; pass it to --categorical"
                ),
            }
        };
        Arc::make_mut(&mut self.schema).columns.iter_mut().map(merge).collect()
    }

    pub(crate) fn columns_with_missing_numbers(&self) -> Vec<&str> {
        let positions = (0..self.width()).filter(|&column| self.column(column).any(f64::is_nan));
        positions.map(|column| self.schema.columns[column].name.as_str()).collect()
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
            Domain::Numeric { .. } if cell.is_nan() => Value::Missing,
            Domain::Numeric { .. } => Value::Number(cell),
            Domain::Categorical { levels } => Value::Level(&levels[cell as usize]),
        }
    }

    /// A row for a message: `age=30, job="nurse"`.
    pub(crate) fn describe(&self, row: usize) -> String {
        let cell = |(column, name): (usize, &str)| match self.value(row, column) {
            Value::Level(level) => format!("{name}={level:?}"),
            number => format!("{name}={number}"),
        };
        self.columns().into_iter().enumerate().map(cell).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn row_hash(&self, row: usize) -> blake3::Hash {
        let mut bytes = Vec::with_capacity(16 * self.width());
        for column in 0..self.width() {
            match self.value(row, column) {
                // No UTF-8 text holds 0xff, so it ends a level without doubt.
                Value::Level(level) => {
                    [level.as_bytes(), &[0xff]].iter().for_each(|part| bytes.extend_from_slice(part))
                }
                _ => bytes.extend(cell_bits(self.row(row)[column]).to_le_bytes()),
            }
        }
        blake3::hash(&bytes)
    }
}

impl PartialEq for Table {
    fn eq(&self, other: &Self) -> bool {
        self.schema == other.schema
            && self.cells.len() == other.cells.len()
            && self.cells.iter().zip(&other.cells).all(|(&a, &b)| same(a, b))
    }
}

impl<'a> Cells<'a> {
    fn gather(values: impl Iterator<Item = Value<'a>> + Clone) -> Option<Self> {
        let number = |value| match value {
            Value::Number(number) => number.is_finite().then_some(number),
            Value::Missing => Some(f64::NAN),
            Value::Level(_) => None,
        };
        let level = |value| match value {
            Value::Level(level) => Some(level),
            Value::Missing => Some(""),
            Value::Number(_) => None,
        };
        let numbers = values.clone().map(number).collect::<Option<_>>().map(Self::Numbers);
        numbers.or_else(|| values.map(level).collect::<Option<_>>().map(Self::Levels))
    }

    fn coded(self) -> (Domain, Vec<f64>) {
        match self {
            Self::Numbers(numbers) => (Domain::spanning(&numbers), numbers),
            Self::Levels(cells) => {
                // Levels are numbered as they come, and then renumbered in their order. A missing one is first, however it is marked.
                let mut distinct = BTreeMap::new();
                let number = |cell| {
                    let next = distinct.len();
                    *distinct.entry(cell).or_insert(next)
                };
                let numbers: Vec<usize> = cells.into_iter().map(number).collect();
                let mut codes = vec![0.0; distinct.len()];
                let mut distinct = Vec::from_iter(distinct);
                distinct.sort_by_key(|(level, _)| !names::means_missing(level));
                distinct.iter().enumerate().for_each(|(code, &(_, number))| codes[number] = code as f64);
                let levels = distinct.into_iter().map(|(level, _)| level.into()).collect();
                (Domain::Categorical { levels }, numbers.into_iter().map(|number| codes[number]).collect())
            }
        }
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
