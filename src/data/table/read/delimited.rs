//! CSV, and its cousins with other separators.

use std::borrow::Cow;

use csv::StringRecord;

use super::grid::{Grid, Line, Origin};
use super::{Dialect, grid, header};
use crate::data::table::write;

/// Of two that suit a file equally, the later one wins: a comma may be a decimal mark.
const SEPARATORS: [u8; 4] = *b"|,;\t";

pub fn parse(text: &str, dialect: &Dialect) -> Result<Grid, String> {
    if text.contains('\0') {
        return Err("this is not a text table; save it as CSV in UTF-8".into());
    }
    // The reader counts lines by their line feeds.
    let text = &*if text.contains('\n') { Cow::Borrowed(text) } else { text.replace('\r', "\n").into() };
    grid::check_size(text.lines().skip(1).filter(|line| !line.is_empty()).count(), 1)?;
    let separator =
        SEPARATORS.into_iter().filter_map(|separator| Some((fit(text, separator, dialect)?, separator)));
    let separator = separator.max_by_key(|&(fit, _)| fit).map_or(b',', |(_, separator)| separator);
    let mut all: Vec<Line> = Vec::new();
    for line in lines(text, separator) {
        grid::check_size(all.len(), line.cells.len())?;
        let columns = all.last().map_or(line.cells.len(), Line::filled_width);
        if line.cells.iter().any(|cell| holds_rows(cell, separator, columns)) {
            return Err(format!(
                "a quote on line {} takes in the rows after it; close or remove it",
                line.number
            ));
        }
        all.push(line);
    }
    if all.iter().any(|line| line.cells.len() > 1) {
        all.retain(|line| line.filled_width() > 0);
    }
    header::table(all, Origin::Text { separator }, dialect)
}

/// The lines that hold anything, or just `""`, which is a missing value in a table of one column.
fn lines(text: &str, separator: u8) -> impl Iterator<Item = Line> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator);
    let (mut reader, mut record) = (builder.from_reader(text.as_bytes()), StringRecord::new());
    let next = move || {
        // Valid text in memory, read with flexible widths, leaves the reader no way to fail.
        reader.read_record(&mut record).ok()?.then_some(())?;
        let position = record.position().expect("the reader sets positions");
        // The reader's position comes before any line ends that it then skips.
        let skipped = text.bytes().skip(position.byte() as usize).take_while(|byte| b"\r\n".contains(byte));
        let number = position.line() + skipped.filter(|&byte| byte == b'\n').count() as u64;
        let mut cells = StringRecord::with_capacity(record.as_slice().len(), record.len());
        cells.extend(record.iter().map(bare));
        let line = Line { number, cells };
        Some((line.filled_width() > 0 || record.iter().eq([""])).then_some(line))
    };
    std::iter::from_fn(next).flatten()
}

/// Without padding, or the quotes that padding hid from the reader.
fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    write::unguarded(cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell))
}

/// How well a separator explains the first lines: whether it gives the expected columns, and the most lines in
/// a row that share a width above one.
fn fit(text: &str, separator: u8, dialect: &Dialect) -> Option<(bool, usize)> {
    let first = dialect.header_row.map_or(0, |row| row.0 as u64);
    let lines: Vec<Line> = lines(text, separator).skip_while(|line| line.number < first).take(100).collect();
    let runs = || lines.chunk_by(|a, b| a.cells.len() == b.cells.len()).filter(|run| run[0].cells.len() > 1);
    let has_columns = runs().filter(|run| run.len() > 1).flatten().any(|line| line.names(&dialect.expected));
    Some((has_columns, runs().map(<[Line]>::len).max()?))
}

/// Whether the later lines of a cell have the separators of whole rows.
fn holds_rows(cell: &str, separator: u8, columns: usize) -> bool {
    let is_row = |line: &&str| line.bytes().filter(|&byte| byte == separator).count() + 1 == columns;
    cell.contains('\n') && cell.lines().skip(1).filter(is_row).count() * columns > 2
}
