//! CSV, and its cousins with other separators.

use csv::StringRecord;

use super::grid::{self, Grid, Line, Origin};
use super::{Dialect, header, writer};

/// Of two that suit a file equally, the later one wins: a comma may be a decimal mark.
const SEPARATORS: [u8; 4] = *b"|,;\t";

pub fn parse(text: &str, dialect: &Dialect) -> Result<Grid, String> {
    if text.contains('\0') {
        return Err("this is not a text table; save it as CSV in UTF-8".into());
    }
    let separator =
        SEPARATORS.into_iter().filter_map(|separator| Some((regularity(text, separator)?, separator)));
    let separator =
        separator.max_by_key(|&(regularity, _)| regularity).map_or(b',', |(_, separator)| separator);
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
    header::table(all, Origin::Text { separator }, dialect)
}

/// The lines that hold anything.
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
        Some(Line { number, cells })
    };
    std::iter::from_fn(next).filter(|line| line.filled_width() > 0)
}

/// Without padding, or the quotes that padding hid from the reader.
fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    writer::unguarded(cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell))
}

/// How well a separator explains the first lines: the most in a row that share a width above one.
fn regularity(text: &str, separator: u8) -> Option<usize> {
    let widths: Vec<usize> = lines(text, separator).take(100).map(|line| line.cells.len()).collect();
    widths.chunk_by(|a, b| a == b).filter(|run| run[0] > 1).map(<[usize]>::len).max()
}

/// Whether the later lines of a cell have the separators of whole rows.
fn holds_rows(cell: &str, separator: u8, columns: usize) -> bool {
    let is_row = |line: &&str| line.bytes().filter(|&byte| byte == separator).count() + 1 == columns;
    cell.contains('\n') && cell.lines().skip(1).filter(is_row).count() * columns > 2
}
