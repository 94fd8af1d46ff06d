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
const MANY_CELLS: usize = 10;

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
    let (mut suspect, mut cells_of_several_lines) = (None, 0);
    for (line, written) in lines(&text, separator) {
        cancel::check()?;
        grid::check_size(all.len(), line.cells.len())?;
        let columns = all.last().map_or(line.cells.len(), Line::filled_width);
        for cell in line.cells.iter().filter(|cell| cell.contains('\n')) {
            let is_closed = written.contains(&format!("{}\"", cell.replace('"', "\"\"")));
            cells_of_several_lines += usize::from(is_closed);
            if holds_rows(cell, separator, columns) {
                if !is_closed {
                    return Err(runaway_quote(line.number));
                }
                suspect = suspect.or(Some(line.number));
            }
        }
        all.push(line);
    }
    // Two stray quotes may close each other. Among texts of several lines, some look like rows by chance.
    if let Some(number) = suspect.filter(|_| !dialect.has_text && cells_of_several_lines < MANY_CELLS) {
        return Err(runaway_quote(number));
    }
    let has_several_columns = all.iter().any(|line| line.cells.len() > 1);
    if has_several_columns {
        all.retain(|line| line.filled_width() > 0);
    }
    Ok(header::find_table(all, Origin::Text { separator }, dialect)?)
}

fn runaway_quote(line: u64) -> ReadError {
    format!("a quote on line {line} takes in the rows after it; close or remove it, or name its column with --text").into()
}

/// The lines that hold anything, or just `""`, which is a missing value in a table of one column.
/// Each comes with the text that it was read from.
fn lines(text: &str, separator: u8) -> impl Iterator<Item = (Line, &str)> {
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
                let start = record.position().map_or(0, |position| position.byte() as usize);
                return Some((line, text.get(start..reader.position().byte() as usize).unwrap_or_default()));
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
    match trimmed.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|_| !cell.starts_with('"'))
    {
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

/// Gives nothing if the separator splits no line, or few.
fn separator_fit(text: &str, separator: u8, dialect: &Dialect) -> Option<SeparatorFit> {
    let first = dialect.header_row.map_or(0, |row| row.0 as u64);
    let lines: Vec<Line> = lines(text, separator)
        .map(|(line, _)| line)
        .skip_while(|line| line.number < first)
        .take(100)
        .collect();
    let runs = lines.chunk_by(|a, b| a.cells.len() == b.cells.len());
    let runs: Vec<&[Line]> = runs.filter(|run| run[0].cells.len() > 1).collect();
    let has_header =
        |run: &&[Line]| run.len() > 1 && run.iter().any(|line| line.has_names(&dialect.expected));
    let gives_expected_columns = runs.iter().any(has_header);
    // In one column of text, a line here and there has a semicolon.
    let is_by_chance = lines.len() > 15 && 3 * runs.iter().map(|run| run.len()).sum::<usize>() < lines.len();
    let longest_run = runs.iter().map(|run| run.len()).max()?;
    (gives_expected_columns || !is_by_chance).then_some(SeparatorFit { gives_expected_columns, longest_run })
}

/// Whether the later lines of a cell have the separators of whole rows.
fn holds_rows(cell: &str, separator: u8, columns: usize) -> bool {
    let is_row = |line: &&str| line.bytes().filter(|&byte| byte == separator).count() + 1 == columns;
    cell.contains('\n') && cell.lines().skip(1).filter(is_row).count() * columns > 2
}
