//! A table of text, which the terminal, the Markdown and the page each set in their own way.

use std::fmt;

use crate::support::text;

/// A cell with nothing to show.
const BLANK: &str = "-";

pub struct TextTable {
    pub header: Vec<String>,
    /// Never empty. The first cell of a row names it.
    pub rows: Vec<Vec<String>>,
    /// The sentences that stand below the table.
    pub legend: String,
}

impl TextTable {
    /// Leaves out the columns that are all blank. `None` if there are no rows.
    pub fn new(header: &[impl ToString], mut rows: Vec<Vec<String>>, legend: &str) -> Option<Self> {
        if rows.is_empty() {
            return None;
        }
        let mut header: Vec<String> = header.iter().map(ToString::to_string).collect();
        for column in (1..header.len()).rev() {
            if rows.iter().all(|row| row[column] == BLANK) {
                header.remove(column);
                for row in &mut rows {
                    row.remove(column);
                }
            }
        }
        Some(Self { header, rows, legend: legend.into() })
    }
}

/// As the terminal has it: the cells in columns, and then the legend with a line for each sentence.
impl fmt::Display for TextTable {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", text::columns(&[std::slice::from_ref(&self.header), &self.rows].concat()))?;
        self.legend.split_inclusive(". ").try_for_each(|sentence| writeln!(out, "{}", sentence.trim_end()))
    }
}

/// The cell for a value that may be missing.
pub fn or_blank<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or(BLANK.into(), show)
}
