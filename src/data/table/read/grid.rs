//! A table's cells as text, before they have types.

use std::collections::HashSet;

use csv::StringRecord;

use crate::support::names;
use crate::support::numbers::grouped;

const MAX_ROWS: usize = 5_000_000;
const MAX_COLUMNS: usize = 20_000;
const MAX_CELLS: usize = 100_000_000;

/// The cells of one line of a file.
#[derive(Clone)]
pub struct Line {
    /// From 1, as an editor or a spreadsheet counts.
    pub number: u64,
    pub cells: StringRecord,
}

/// What wrote the cells, which decides how loosely they are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Text {
        separator: u8,
    },
    Sheet,
    /// A program wrote each cell, so no two spellings mean the same.
    Program,
}

#[derive(Clone)]
pub struct Grid {
    pub(super) origin: Origin,
    pub(super) names: Vec<String>,
    /// For each name, its position in a row.
    pub(super) positions: Vec<usize>,
    pub(super) rows: Vec<Line>,
}

impl Grid {
    /// Rows that a program made. Each has a cell for each name.
    pub fn of(
        names: Vec<String>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
    ) -> Result<Self, String> {
        let mut lines = Vec::new();
        for (cells, number) in rows.into_iter().zip(1..) {
            lines.push(Line { number, cells: StringRecord::from_iter(cells) });
        }
        Self::of_lines(names, lines)
    }

    /// As [`Self::of`], for a reader that can fail from one row to the next.
    pub(super) fn of_lines(names: Vec<String>, lines: Vec<Line>) -> Result<Self, String> {
        check_size(lines.len(), names.len())?;
        check_names(&names)?;
        Ok(Self { origin: Origin::Program, positions: (0..names.len()).collect(), names, rows: lines })
    }

    pub(super) fn column(&self, column: usize) -> Vec<&str> {
        self.rows.iter().map(|row| &row.cells[self.positions[column]]).collect()
    }

    /// Where a cell is, for a message.
    pub(super) fn place(&self, row: usize, column: usize) -> String {
        format!("{} {}, column {:?}", self.origin.unit(), self.rows[row].number, self.names[column])
    }
}

impl Line {
    /// How many of its cells hold anything.
    pub fn filled_count(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    /// The number of cells up to the last one that holds anything.
    pub fn filled_width(&self) -> usize {
        self.cells.len() - self.cells.iter().rev().take_while(|cell| cell.is_empty()).count()
    }

    /// Whether it has each of the columns. Numbers alone prove nothing, since a row may hold them.
    pub fn has_names(&self, columns: &[String]) -> bool {
        let cells: Vec<&str> = self.cells.iter().collect();
        columns.iter().any(|name| name.parse::<f64>().is_err())
            && columns.iter().all(|name| names::find_column(&cells, name).is_some())
    }

    pub fn cell(&self, position: usize) -> &str {
        self.cells.get(position).unwrap_or_default()
    }
}

impl Origin {
    /// What a message calls one of its lines.
    pub fn unit(self) -> &'static str {
        if let Self::Text { .. } = self { "line" } else { "row" }
    }
}

/// `rows` may be those read so far.
pub fn check_size(rows: usize, columns: usize) -> Result<(), String> {
    let over = |what: &str, limit: usize, remedy: &str| {
        Err(format!("it has more than {} {what}, which is the limit; {remedy}", grouped(limit)))
    };
    if columns > MAX_COLUMNS {
        over("columns", MAX_COLUMNS, "keep only those that the target takes")
    } else if rows > MAX_ROWS {
        over("rows", MAX_ROWS, "give a sample of them")
    } else if rows * columns > MAX_CELLS {
        over("cells", MAX_CELLS, "give a sample of its rows")
    } else {
        Ok(())
    }
}

/// What pandas calls an index without a name, once it has been through a file.
pub fn is_index(name: &str) -> bool {
    name.starts_with("Unnamed: 0") || name.starts_with("__index_level_")
}

pub fn check_names(names: &[String]) -> Result<(), String> {
    let mut seen = HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(format!("the header names {name:?} twice")),
        None => Ok(()),
    }
}
