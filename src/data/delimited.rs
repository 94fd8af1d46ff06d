//! CSV as text: finding the header and the rows in a file, and writing cells that stay text.

use std::collections::HashSet;
use std::fmt::Display;
use std::io;
use std::path::Path;

use csv::StringRecord;

use crate::support::files;
use crate::{Error, Result};

const SEPARATORS: [u8; 4] = *b"|\t;,";
const MAX_COLUMNS: usize = 20_000;

/// A file's cells, before they have types.
pub struct Grid {
    pub separator: u8,
    pub names: Vec<String>,
    /// For each name, its position in a row.
    positions: Vec<usize>,
    rows: Vec<(u64, StringRecord)>,
}

impl Grid {
    pub fn read(path: &Path) -> Result<Self> {
        Self::parse(&files::read_text(path)?).map_err(|cause| Error::in_file(path, cause))
    }

    pub fn parse(text: &str) -> Result<Self, String> {
        if text.contains('\0') {
            return Err("this is not a text table; save it as CSV in UTF-8".into());
        }
        let separator = SEPARATORS.into_iter().max_by_key(|&separator| regularity(text, separator));
        let separator = separator.expect("there are separators");
        let mut rows: Vec<(u64, StringRecord)> = records(text, separator).collect();
        let is_title = |(_, row): &(u64, StringRecord)| row.iter().skip(1).all(str::is_empty);
        let titles = rows.iter().position(|row| !is_title(row)).unwrap_or(0);
        let Some((header_line, header)) = rows.drain(..rows.len().min(titles + 1)).next_back() else {
            return Err("the file is empty".into());
        };
        if rows.is_empty() {
            return Err("it has a header but no rows".into());
        }
        if header.len() > MAX_COLUMNS {
            return Err(format!("it has {} columns, and the limit is {MAX_COLUMNS}", header.len()));
        }
        let named = header.len() - header.iter().rev().take_while(|name| name.is_empty()).count();
        if let Some((line, _)) =
            rows.iter().find(|(_, row)| row.iter().any(|cell| holds_rows(cell, separator, named)))
        {
            return Err(format!("a quote on line {line} takes in the rows after it; close or remove it"));
        }
        let ragged =
            |row: &StringRecord| row.len() < named || row.iter().skip(named).any(|cell| !cell.is_empty());
        if let Some((line, row)) = rows.iter().find(|(_, row)| ragged(row)) {
            let (cells, is_last) = (row.len(), Some(line) == rows.last().map(|(line, _)| line));
            let remedy = match cells < named {
                true if is_last => "the file may be truncated",
                true => "fill in or remove that line",
                false => "put quotes around a cell that holds the separator",
            };
            return Err(format!(
                "line {line} has {cells} cells, but the header on line {header_line} names {named}; {remedy}"
            ));
        }
        if looks_like_a_row(&header, named, &rows) {
            return Err(format!("line {header_line} looks like data; add a header that names the columns"));
        }
        let positions = named_positions(&header, named, &rows)?;
        let names = positions.iter().map(|&position| unguarded(&header[position]).to_owned()).collect();
        Ok(Self { separator, names, positions, rows })
    }

    /// Cells that did not come from CSV. Each row has one for each name, and stands for a line.
    pub fn of(names: Vec<String>, rows: Vec<Vec<String>>) -> Self {
        let rows = (1..).zip(rows.into_iter().map(StringRecord::from)).collect();
        Self { separator: b',', positions: (0..names.len()).collect(), names, rows }
    }

    pub fn column(&self, column: usize) -> Vec<&str> {
        self.rows.iter().map(|(_, row)| unguarded(&row[self.positions[column]])).collect()
    }

    /// Where a cell is, for a message.
    pub fn place(&self, row: usize, column: usize) -> String {
        format!("line {}, column {:?}", self.rows[row].0, self.names[column])
    }
}

/// The rows that hold anything, each with its line number.
fn records(text: &str, separator: u8) -> impl Iterator<Item = (u64, StringRecord)> {
    let mut builder = csv::ReaderBuilder::new();
    builder.has_headers(false).flexible(true).delimiter(separator).trim(csv::Trim::All);
    // Valid text in memory, read with flexible widths, leaves the reader no way to fail.
    let rows = builder.from_reader(text.as_bytes()).into_records().flatten();
    rows.filter(|row| row.iter().any(|cell| !cell.is_empty())).map(|row| {
        let position = row.position().expect("the reader sets positions");
        // The reader's position comes before any line ends that it then skips.
        let skipped = text.bytes().skip(position.byte() as usize).take_while(|byte| b"\r\n".contains(byte));
        (position.line() + skipped.filter(|&byte| byte == b'\n').count() as u64, row)
    })
}

/// How well a separator explains the first rows: how many share a width above one, and that width.
fn regularity(text: &str, separator: u8) -> Option<(usize, usize)> {
    let widths: Vec<usize> = records(text, separator).take(50).map(|(_, row)| row.len()).collect();
    let rows_with = |width: usize| widths.iter().filter(|&&other| other == width).count();
    widths.iter().filter(|&&width| width > 1).map(|&width| (rows_with(width), width)).max()
}

/// Whether the later lines of a cell have the separators of whole rows.
fn holds_rows(cell: &str, separator: u8, columns: usize) -> bool {
    let is_row = |line: &&str| line.bytes().filter(|&byte| byte == separator).count() + 1 == columns;
    cell.contains('\n') && cell.lines().skip(1).filter(is_row).count() * columns > 2
}

/// Whether each name is a number or recurs in its own column. Counting up, as pandas does, is naming.
fn looks_like_a_row(header: &StringRecord, named: usize, rows: &[(u64, StringRecord)]) -> bool {
    let counts: Option<Vec<usize>> =
        header.iter().filter(|name| !name.is_empty()).map(|name| name.parse().ok()).collect();
    let counting =
        counts.is_some_and(|counts| counts.into_iter().zip(0..).all(|(name, count)| name == count));
    let is_value = |position: usize| {
        header[position].parse::<f64>().is_ok()
            || rows.iter().any(|(_, row)| row[position] == header[position])
    };
    !counting && (0..named).all(is_value)
}

/// The columns that hold data: not the index that pandas and R write first, and not empty ones.
fn named_positions(
    header: &StringRecord,
    named: usize,
    rows: &[(u64, StringRecord)],
) -> Result<Vec<usize>, String> {
    let (mut positions, mut seen) = (Vec::new(), HashSet::new());
    for (position, name) in header.iter().enumerate().take(named) {
        let is_index = position == 0 && matches!(name, "" | "Unnamed: 0");
        if is_index || name.is_empty() && rows.iter().all(|(_, row)| row[position].is_empty()) {
            continue;
        }
        if name.is_empty() {
            return Err(format!("column {} has no name in the header", position + 1));
        }
        if !seen.insert(name) {
            return Err(format!("the header names {name:?} twice"));
        }
        positions.push(position);
    }
    Ok(positions)
}

/// Whether a spreadsheet would run the cell as a formula.
fn is_formula(cell: &str) -> bool {
    cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && !cell.parse().is_ok_and(f64::is_finite)
}

/// Undoes what [`CsvWriter`] does to formulas, and drops the quotes that padding hid from the reader.
fn unguarded(cell: &str) -> &str {
    let cell = cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell);
    cell.strip_prefix('\'').filter(|rest| is_formula(rest)).unwrap_or(cell)
}

/// Writes CSV in which text that looks like a formula gets a leading apostrophe.
pub struct CsvWriter(csv::Writer<Vec<u8>>);

impl CsvWriter {
    pub fn new(header: impl IntoIterator<Item = impl Display>) -> Self {
        let mut writer = Self(csv::WriterBuilder::new().flexible(true).from_writer(Vec::new()));
        writer.row(header);
        writer
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = impl Display>) {
        let guarded = |cell: String| if is_formula(&cell) { format!("'{cell}") } else { cell };
        let cells = cells.into_iter().map(|cell| guarded(cell.to_string()));
        self.0.write_record(cells).expect("writing to memory cannot fail");
    }

    pub fn finish(self) -> String {
        let bytes = self.0.into_inner().expect("writing to memory cannot fail");
        io::read_to_string(bytes.as_slice()).expect("only text was written")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn cells(text: &str) -> (Vec<String>, Vec<Vec<String>>) {
        let grid = Grid::parse(text).unwrap();
        let columns = (0..grid.names.len()).map(|at| grid.column(at).into_iter().map(String::from).collect());
        (grid.names.clone(), columns.collect())
    }

    #[test]
    fn ordinary_ways_of_saving_read_the_same() {
        let clean = cells("age,job\n30,nurse\n41,clerk\n");
        for saved in [
            "age;job\r\n30;nurse\r\n41;clerk",
            "age\tjob\n30\tnurse\n41\tclerk\n",
            "Staff list\n\nage,job\n30,nurse\n,\n41,clerk\n\n",
            "Staff list,\n age , job \n30, nurse\n41 ,clerk\n",
            ",age,job\n0,30,nurse\n1,41,clerk\n",
            "age,job,\n30,\"nurse\",\n41,clerk,\n",
            "age, \"job\"\n30, \"nurse\"\n41, \"clerk\"\n",
            "sep=;\nage;job\n30;nurse\n41;clerk\n",
        ] {
            assert_eq!(cells(saved), clean, "{saved:?}");
        }
    }

    #[test]
    fn faults_are_named_with_their_line() {
        for (text, cause) in [
            ("", "empty"),
            ("a,b\n", "no rows"),
            ("a,b\n1,2\n\n3\n4,5\n", "line 4 has 1 cells"),
            ("a,b\r\n1,2\r\n3,4,5\r\n", "line 3 has 3 cells"),
            ("a,b\n1,2\n3,\"4\n5,6\n7,8\n", "a quote on line 3"),
            ("a,b,c\n1,2,3\n4,5", "truncated"),
            ("a,a\n1,2\n", "\"a\" twice"),
            ("a,,b\n1,2,3\n", "column 2 has no name"),
            ("30,nurse\n41,nurse\n", "looks like data"),
        ] {
            let message = Grid::parse(text).err().unwrap();
            assert!(message.contains(cause), "{text:?} gave {message}");
        }
    }

    #[test]
    fn formulas_are_written_as_text_and_read_back() {
        let mut writer = CsvWriter::new(["=a", "b"]);
        writer.row(["@sum", "-1.5"]);
        let text = writer.finish();
        assert_eq!(text, "'=a,b\n'@sum,-1.5\n");
        assert_eq!(
            cells(&text),
            (vec!["=a".into(), "b".into()], vec![vec!["@sum".into()], vec!["-1.5".into()]])
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(2000))]

        #[test]
        fn any_text_is_refused_or_gives_whole_columns(text in "[a1,;\"' \r\n]{0,30}") {
            if let Ok(grid) = Grid::parse(&text) {
                prop_assert!(!grid.names.is_empty());
                prop_assert!((0..grid.names.len()).all(|at| grid.column(at).len() == grid.rows.len()));
            }
        }
    }
}
