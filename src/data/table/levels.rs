//! Matching the levels of two tables, which may number them differently.

use std::sync::Arc;

use super::Table;
use crate::Result;
use crate::data::{Column, Domain, Schema};
use crate::error::refuse;
use crate::support::names;

/// Where one of a table's columns is in another table.
struct Counterpart {
    column: usize,
    /// For each of the other table's levels, its position in this one. A numeric column has none.
    level_positions: Option<Vec<usize>>,
}

impl Table {
    /// The same rows under a schema that also has the levels of `other`'s columns of the same name.
    pub(crate) fn with_levels_of(&self, other: &Schema) -> Result<Self> {
        let mut table = self.clone();
        table.add_levels_of(other)?;
        Ok(table)
    }

    /// Adds the rows of `other`, whose columns and levels are matched by name. Levels keep their positions.
    pub(crate) fn append(&mut self, other: &Self) -> Result<()> {
        if Arc::ptr_eq(&self.schema, &other.schema) {
            Arc::make_mut(&mut self.cells).extend(other.cells());
            return Ok(());
        }
        if other.is_empty() {
            return Ok(());
        }
        let counterparts = self.add_levels_of(other.schema())?;
        let cells = Arc::make_mut(&mut self.cells);
        for row in other.cells.chunks(other.width()) {
            for Counterpart { column, level_positions } in &counterparts {
                cells.push(match level_positions {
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
        for (own, Column { name, domain, .. }) in
            Arc::make_mut(&mut self.schema).columns.iter_mut().enumerate()
        {
            let column = other.position_near(name, own)?;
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
