//! A table as its source has it: lines of text, or columns with types of their own.

use std::collections::HashSet;
use std::sync::Arc;

use csv::StringRecord;

use super::typed::TypedColumn;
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
    /// Without their padding.
    pub cells: StringRecord,
    /// With it, if any has some.
    pub padded: Option<Box<StringRecord>>,
}

/// What wrote the cells, which decides how loosely they are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// A file of delimited text.
    Text {
        /// What stands between its cells.
        separator: u8,
    },
    /// A spreadsheet.
    Sheet,
    /// A program wrote each cell, so no two spellings mean the same.
    Program,
    /// The same, and the target is a Python model that takes these very values.
    Frame,
    /// As `Frame`, but pandas read it from a file's text, so a level's spelling is open to doubt.
    FrameFromText,
}

#[derive(Clone)]
pub struct Grid {
    pub(super) origin: Origin,
    pub(super) names: Vec<String>,
    /// Whether the source has no header, so that the names are ours.
    pub(super) is_headless: bool,
    content: Arc<Content>,
}

enum Content {
    /// For each name, its position in a line.
    Lines {
        positions: Vec<usize>,
        lines: Vec<Line>,
    },
    Typed(Vec<TypedColumn>),
}

impl Grid {
    /// Rows of text that a program made. Each has a cell for each name.
    pub fn of(
        names: Vec<String>,
        rows: impl IntoIterator<Item = impl IntoIterator<Item = impl AsRef<str>>>,
    ) -> Result<Self, String> {
        let mut lines = Vec::new();
        for (cells, number) in rows.into_iter().zip(1..) {
            lines.push(Line::new(number, StringRecord::from_iter(cells)));
        }
        check_size(lines.len(), names.len())?;
        let positions = (0..names.len()).collect();
        Self::of_lines(Origin::Program, names, positions, lines)
    }

    pub(super) fn of_lines(
        origin: Origin,
        names: Vec<String>,
        positions: Vec<usize>,
        lines: Vec<Line>,
    ) -> Result<Self, String> {
        check_names(&names)?;
        Ok(Self { origin, names, is_headless: false, content: Arc::new(Content::Lines { positions, lines }) })
    }

    /// At least one column, all of one length.
    pub fn typed(origin: Origin, names: Vec<String>, columns: Vec<TypedColumn>) -> Result<Self, String> {
        check_size(columns[0].len(), names.len())?;
        check_names(&names)?;
        Ok(Self { origin, names, is_headless: false, content: Arc::new(Content::Typed(columns)) })
    }

    pub fn names(&self) -> &[String] {
        &self.names
    }

    pub fn is_loose(&self) -> bool {
        self.origin.is_loose()
    }

    pub fn is_headless(&self) -> bool {
        self.is_headless
    }

    pub fn len(&self) -> usize {
        match &*self.content {
            Content::Lines { lines, .. } => lines.len(),
            Content::Typed(columns) => columns[0].len(),
        }
    }

    /// `None` for a column of a file's text.
    pub(super) fn typed_column(&self, column: usize) -> Option<&TypedColumn> {
        match &*self.content {
            Content::Lines { .. } => None,
            Content::Typed(columns) => Some(&columns[column]),
        }
    }

    /// A column's cells as text, without a file's padding.
    pub(super) fn column(&self, column: usize) -> Vec<&str> {
        match &*self.content {
            Content::Lines { positions, lines } => {
                lines.iter().map(|line| line.cell(positions[column])).collect()
            }
            Content::Typed(columns) => columns[column].texts(),
        }
    }

    /// The same with the padding.
    pub(super) fn column_as_written(&self, column: usize) -> Vec<&str> {
        match &*self.content {
            Content::Lines { positions, lines } => {
                lines.iter().map(|line| line.padded_cell(positions[column])).collect()
            }
            Content::Typed(columns) => columns[column].texts(),
        }
    }

    /// Every cell of a file's text.
    pub(super) fn all_cells(&self) -> impl Iterator<Item = &str> {
        let lines = match &*self.content {
            Content::Lines { lines, .. } => &lines[..],
            Content::Typed(_) => &[],
        };
        lines.iter().flat_map(|line| &line.cells)
    }

    /// Where a cell is, for a message.
    pub(super) fn place(&self, row: usize, column: usize) -> String {
        format!("{}, column {:?}", self.place_of_row(row), self.names[column])
    }

    pub(super) fn place_of_row(&self, row: usize) -> String {
        let number = match &*self.content {
            Content::Lines { lines, .. } => lines[row].number,
            Content::Typed(_) => row as u64 + 1,
        };
        format!("{} {number}", self.origin.unit())
    }
}

impl Line {
    pub fn new(number: u64, cells: StringRecord) -> Self {
        Self { number, cells, padded: None }
    }

    /// A line from its cells as they were written.
    pub fn of_padded(number: u64, padded: StringRecord) -> Self {
        if padded.iter().all(|cell| cell.trim().len() == cell.len()) {
            return Self::new(number, padded);
        }
        Self { number, cells: padded.iter().map(str::trim).collect(), padded: Some(Box::new(padded)) }
    }

    fn padded_cell(&self, position: usize) -> &str {
        self.padded.as_deref().unwrap_or(&self.cells).get(position).unwrap_or_default()
    }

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
    /// Whether its cells come from text that people and programs spell in more than one way.
    pub fn is_loose(self) -> bool {
        matches!(self, Self::Text { .. } | Self::Sheet | Self::FrameFromText)
    }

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

/// `x0`, `x1` and so on, for columns that have no names.
pub fn numbered_names(count: usize) -> Vec<String> {
    (0..count).map(|column| format!("x{column}")).collect()
}

/// What pandas calls an index without a name, once it has been through a file.
pub fn is_index(name: &str) -> bool {
    name.starts_with("Unnamed: 0") || name.starts_with("__index_level_")
}

fn check_names(names: &[String]) -> Result<(), String> {
    let mut seen = HashSet::new();
    match names.iter().find(|name| !seen.insert(*name)) {
        Some(name) => Err(format!("the header names {name:?} twice")),
        None => Ok(()),
    }
}
