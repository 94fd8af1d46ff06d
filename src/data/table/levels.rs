//! Matching the levels of two tables, which may spell them and number them differently.

use std::sync::Arc;

use super::Table;
use crate::Result;
use crate::data::{Cells, Column, Domain, Schema};
use crate::error::refuse;
use crate::support::names;

/// Where one of a table's columns is in another table.
struct Counterpart {
    column: usize,
    /// For each of the other table's levels, its position in this one. A numeric column has none.
    level_positions: Option<Vec<usize>>,
}

impl Table {
    /// The same rows, with each level that is only another spelling of a known one replaced by that.
    /// `known` gets a column's name and levels.
    pub(crate) fn respelt<'a>(&'a self, known: impl Fn(&str, &[String]) -> Option<&'a [String]>) -> Self {
        let mut columns = self.to_columns();
        for (position, (name, cells)) in columns.iter_mut().enumerate() {
            let Domain::Categorical { levels } = &self.schema.columns[position].domain else { continue };
            let Some(known) = known(name, levels) else { continue };
            let known_positions = names::find_levels(known, levels);
            let spelling = |level: usize| match known_positions[level] {
                Some(known_position) => known[known_position].as_str(),
                None => levels[level].as_str(),
            };
            *cells = Cells::Levels(self.column(position).map(|level| spelling(level as usize)).collect());
        }
        Self::from_columns(columns)
    }

    /// [`Self::respelt`] with the levels of `other`'s columns of the same name.
    pub(crate) fn spelt_as(&self, other: &Schema) -> Self {
        self.respelt(|name, _| {
            let position = other.position(name).ok()?;
            match &other.columns[position].domain {
                Domain::Categorical { levels } => Some(levels),
                Domain::Numeric { .. } => None,
            }
        })
    }

    /// The same rows under a schema that also has the levels of `other`'s columns of the same name.
    pub(crate) fn with_levels_of(&self, other: &Schema) -> Result<Self> {
        let mut table = self.clone();
        table.add_levels_of(other)?;
        Ok(table)
    }

    /// Adds the rows of `other`, whose columns and levels are matched by name. Levels keep their positions.
    pub(crate) fn append(&mut self, other: &Self) -> Result<()> {
        if Arc::ptr_eq(&self.schema, &other.schema) {
            self.cells.extend(&other.cells);
            return Ok(());
        }
        if other.is_empty() {
            return Ok(());
        }
        let counterparts = self.add_levels_of(other.schema())?;
        for row in other.cells.chunks(other.width()) {
            for Counterpart { column, level_positions } in &counterparts {
                self.cells.push(match level_positions {
                    Some(positions) => positions[row[*column] as usize] as f64,
                    None => row[*column],
                });
            }
        }
        Ok(())
    }

    /// Returns the counterpart in `other` of each column.
    fn add_levels_of(&mut self, other: &Schema) -> Result<Vec<Counterpart>> {
        let mut counterparts = Vec::new();
        for Column { name, domain } in &mut Arc::make_mut(&mut self.schema).columns {
            let column = other.position(name)?;
            let level_positions = match (domain, &other.columns[column].domain) {
                (Domain::Categorical { levels }, Domain::Categorical { levels: more }) => {
                    Some(add_levels(levels, more))
                }
                (Domain::Numeric { .. }, Domain::Numeric { .. }) => None,
                _ => refuse!(
                    "column {name:?} holds numbers in one table and text in another; pass it to --categorical"
                ),
            };
            counterparts.push(Counterpart { column, level_positions });
        }
        Ok(counterparts)
    }
}

/// Adds those of `more` that `levels` lacks in any spelling, and returns the position of each of `more`.
fn add_levels(levels: &mut Vec<String>, more: &[String]) -> Vec<usize> {
    let mut positions = Vec::with_capacity(more.len());
    for (level, known_position) in more.iter().zip(names::find_levels(levels, more)) {
        match known_position {
            Some(position) => positions.push(position),
            None => {
                positions.push(levels.len());
                levels.push(level.clone());
            }
        }
    }
    positions
}
