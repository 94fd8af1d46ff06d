//! CSV, and its cousins with other separators.

use std::borrow::Cow;

use csv::StringRecord;

use super::grid::{self, Grid, Line, Origin};
use super::{Dialect, header};
use crate::data::read_error::ReadError;
use crate::data::table::write;
use crate::support::cancel;

/// Of two that suit a file equally, the later one wins: a comma may be a decimal mark.
const SEPARATORS: [u8; 4] = *b"|,;\t";

pub fn parse(text: &str, dialect: &Dialect) -> Result<Grid, ReadError> {
    if text.contains('\0') {
        return Err("this is not a text table; save it as CSV in UTF-8".into());
    }
    // The reader counts lines by their line feeds.
    let text = if text.contains('\n') { Cow::Borrowed(text) } else { Cow::Owned(text.replace('\r', "\n")) };
    let rows = text.lines().skip(1).filter(|line| !line.is_empty()).count();
    grid::check_size(rows, 1)?;

    let separator = best_separator(&text, dialect);
    let mut all: Vec<Line> = Vec::new();
    for line in lines(&text, separator) {
        cancel::check()?;
        grid::check_size(all.len(), line.cells.len())?;
        let columns = all.last().map_or(line.cells.len(), Line::filled_width);
        if line.cells.iter().any(|cell| holds_rows(cell, separator, columns)) {
            let cause =
                format!("a quote on line {} takes in the rows after it; close or remove it", line.number);
            return Err(cause.into());
        }
        all.push(line);
    }
    let has_several_columns = all.iter().any(|line| line.cells.len() > 1);
    if has_several_columns {
        all.retain(|line| line.filled_width() > 0);
    }
    Ok(header::find_table(all, Origin::Text { separator }, dialect)?)
}

/// The lines that hold anything, or just `""`, which is a missing value in a table of one column.
fn lines(text: &str, separator: u8) -> impl Iterator<Item = Line> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    let mut reader = builder.from_reader(text.as_bytes());
    let mut record = StringRecord::new();
    std::iter::from_fn(move || {
        // Valid text in memory, read with flexible widths, leaves the reader no way to fail.
        while let Ok(true) = reader.read_record(&mut record) {
            let mut cells = StringRecord::with_capacity(record.as_slice().len(), record.len());
            cells.extend(record.iter().map(unquote));
            let line = Line::of_padded(line_number(text, &record), cells);
            if line.filled_width() > 0 || record.iter().eq([""]) {
                return Some(line);
            }
        }
        None
    })
}

fn line_number(text: &str, record: &StringRecord) -> u64 {
    let position = record.position().expect("the reader sets positions");
    // The reader's position comes before any line ends that it then skips.
    let skipped = text.bytes().skip(position.byte() as usize).take_while(|byte| b"\r\n".contains(byte));
    position.line() + skipped.filter(|&byte| byte == b'\n').count() as u64
}

/// Without the quotes that padding hid from the reader. Padding outside quotes is no part of the value.
fn unquote(cell: &str) -> &str {
    let trimmed = cell.trim();
    match trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(unquoted) => write::unescape_formula(unquoted),
        None if write::unescape_formula(trimmed) != trimmed => write::unescape_formula(trimmed),
        None => cell,
    }
}

/// How well a separator explains the first lines. The first field counts before the second.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct SeparatorFit {
    gives_expected_columns: bool,
    /// The most consecutive lines that share a width above one.
    longest_run: usize,
}

fn best_separator(text: &str, dialect: &Dialect) -> u8 {
    let mut best = b',';
    let mut best_fit = None;
    for separator in SEPARATORS {
        let fit = separator_fit(text, separator, dialect);
        if fit.is_some() && fit >= best_fit {
            best = separator;
            best_fit = fit;
        }
    }
    best
}

/// Gives nothing if the separator splits no line.
fn separator_fit(text: &str, separator: u8, dialect: &Dialect) -> Option<SeparatorFit> {
    let first = dialect.header_row.map_or(0, |row| row.0 as u64);
    let lines: Vec<Line> = lines(text, separator).skip_while(|line| line.number < first).take(100).collect();
    let runs = lines.chunk_by(|a, b| a.cells.len() == b.cells.len());
    let runs: Vec<&[Line]> = runs.filter(|run| run[0].cells.len() > 1).collect();
    let has_header =
        |run: &&[Line]| run.len() > 1 && run.iter().any(|line| line.has_names(&dialect.expected));
    Some(SeparatorFit {
        gives_expected_columns: runs.iter().any(has_header),
        longest_run: runs.iter().map(|run| run.len()).max()?,
    })
}

/// Whether the later lines of a cell have the separators of whole rows.
fn holds_rows(cell: &str, separator: u8, columns: usize) -> bool {
    let is_row = |line: &&str| line.bytes().filter(|&byte| byte == separator).count() + 1 == columns;
    cell.contains('\n') && cell.lines().skip(1).filter(is_row).count() * columns > 2
}
