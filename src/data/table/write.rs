//! Writing CSV whose cells stay text in a spreadsheet.

use std::fmt::Display;
use std::io;

/// Whether a spreadsheet would run the cell as a formula.
fn is_formula(cell: &str) -> bool {
    cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && !cell.parse().is_ok_and(f64::is_finite)
}

/// Undoes what [`CsvWriter`] does to formulas.
pub fn unescape_formula(cell: &str) -> &str {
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
        let escaped = |cell: String| if is_formula(&cell) { format!("'{cell}") } else { cell };
        let cells = cells.into_iter().map(|cell| escaped(cell.to_string()));
        self.0.write_record(cells).expect("writing to memory cannot fail");
    }

    pub fn finish(self) -> String {
        let bytes = self.0.into_inner().expect("writing to memory cannot fail");
        io::read_to_string(bytes.as_slice()).expect("only text was written")
    }
}
