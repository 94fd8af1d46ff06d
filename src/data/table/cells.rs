//! A table column by column, which is how it gets its schema.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Table, Value};
use crate::data::{Column, Domain, Schema};
use crate::support::names;

/// The values of one column.
pub enum Cells<'a> {
    Numbers(Vec<f64>),
    Levels(Vec<&'a str>),
}

impl<'a> Cells<'a> {
    /// Gives nothing if the values mix numbers and levels, or a number is not finite.
    pub(super) fn of_values(values: impl Iterator<Item = Value<'a>> + Clone) -> Option<Self> {
        let as_number = |value| match value {
            Value::Number(number) if number.is_finite() => Some(number),
            Value::Missing => Some(f64::NAN),
            Value::Number(_) | Value::Level(_) => None,
        };
        let as_level = |value| match value {
            Value::Level(level) => Some(level),
            Value::Missing => Some(""),
            Value::Number(_) => None,
        };
        if let Some(numbers) = values.clone().map(as_number).collect() {
            return Some(Self::Numbers(numbers));
        }
        let levels: Option<Vec<&str>> = values.map(as_level).collect();
        levels.map(Self::Levels)
    }

    /// The tightest domain, and the cells as a table stores them.
    fn into_stored(self) -> (Domain, Vec<f64>) {
        match self {
            Self::Numbers(numbers) => (Domain::spanning(&numbers), numbers),
            Self::Levels(cells) => number_levels(&cells),
        }
    }
}

/// Levels are sorted, with a missing one first, however it is marked.
fn number_levels(cells: &[&str]) -> (Domain, Vec<f64>) {
    // Each level gets an id as it first comes, so that a cell is looked up only once.
    let mut id_by_level = BTreeMap::new();
    let mut ids = Vec::with_capacity(cells.len());
    for &cell in cells {
        let next_id = id_by_level.len();
        ids.push(*id_by_level.entry(cell).or_insert(next_id));
    }
    let mut sorted: Vec<(&str, usize)> = id_by_level.into_iter().collect();
    sorted.sort_by_key(|(level, _)| !names::means_missing(level));

    let mut levels = Vec::with_capacity(sorted.len());
    let mut position_by_id = vec![0.0; sorted.len()];
    for (position, (level, id)) in sorted.into_iter().enumerate() {
        levels.push(level.to_owned());
        position_by_id[id] = position as f64;
    }
    (Domain::Categorical { levels }, ids.into_iter().map(|id| position_by_id[id]).collect())
}

impl Table {
    /// Builds a table, with the tightest schema, from at least one column. All have one length.
    pub(crate) fn from_columns(named_cells: Vec<(String, Cells<'_>)>) -> Self {
        let mut columns = Vec::new();
        let mut by_column = Vec::new(); // [columns, rows]
        for (name, cells) in named_cells {
            let (domain, stored) = cells.into_stored();
            columns.push(Column::new(name, domain));
            by_column.push(stored);
        }
        let rows = by_column[0].len();
        let mut cells = Vec::with_capacity(rows * columns.len()); // [rows, columns]
        for row in 0..rows {
            cells.extend(by_column.iter().map(|column| column[row]));
        }
        Self { schema: Arc::new(Schema { columns }), cells: Arc::new(cells) }
    }

    pub(crate) fn to_columns(&self) -> Vec<(String, Cells<'_>)> {
        let mut named_cells = Vec::new();
        for (position, Column { name, domain, .. }) in self.schema.columns.iter().enumerate() {
            let stored = self.column(position);
            let cells = match domain {
                Domain::Numeric { .. } => Cells::Numbers(stored.collect()),
                Domain::Categorical { levels } => {
                    Cells::Levels(stored.map(|level| levels[level as usize].as_str()).collect())
                }
            };
            named_cells.push((name.clone(), cells));
        }
        named_cells
    }

    /// The same rows under a schema that tells nothing of the table they were picked from.
    pub(crate) fn detached(&self) -> Self {
        self.rebuilt(self.to_columns())
    }

    /// A table of the same columns with other cells. Each keeps its structure.
    pub(super) fn rebuilt(&self, named_cells: Vec<(String, Cells<'_>)>) -> Self {
        Self::from_columns(named_cells).with_structure_of(&self.schema)
    }

    /// Takes the notations, one-hot groups and marks of free text from the columns of the same names in `other`.
    pub(crate) fn with_structure_of(mut self, other: &Schema) -> Self {
        if !other.has_structure() {
            return self;
        }
        for (position, own) in Arc::make_mut(&mut self.schema).columns.iter_mut().enumerate() {
            if let Ok(position) = other.position_near(&own.name, position) {
                own.notation = other.columns[position].notation;
                own.one_hot = other.columns[position].one_hot;
                own.is_text = other.columns[position].is_text;
            }
        }
        self
    }
}
