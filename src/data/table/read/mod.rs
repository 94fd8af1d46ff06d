//! Tables as people save them. Each format gives lines of text, `header` finds the table among those,
//! and `columns` gives it types.

mod answer_log;
mod columns;
mod decimals;
mod delimited;
mod dice;
mod grid;
mod header;
mod parquet;
mod workbook;

use std::path::Path;

pub use answer_log::AnswerLog;
pub use columns::{ColumnType, InputSpec, typed};
pub use grid::Grid;
use serde::{Deserialize, Serialize};

use self::decimals::Mark;
pub use super::write::CsvWriter;
use crate::support::checked::Count;
use crate::support::files;
use crate::{Error, Result};

/// What settles a file that could be read in two ways.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialect {
    pub header_row: Option<Count<1_000_000>>,
    pub sheet: Option<String>,
    pub decimal: Option<Mark>,
    /// Columns that the table must have, which tell its header from a title and its sheet from others.
    #[serde(skip)]
    pub expected: Vec<String>,
}

/// Goes by the first bytes, since exports are often misnamed.
pub fn read(path: &Path, dialect: &Dialect) -> Result<Grid> {
    match &files::first_bytes(path)?[..] {
        [b'P', b'K', 3, 4, ..] => workbook::read(path, dialect),
        [b'P', b'A', b'R', b'1', ..] => parquet::read(path),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err("this workbook is .xls, or has a password; save it as plain .xlsx".into())
        }
        _ => delimited::parse(&files::read_text(path)?, dialect),
    }
    .map_err(|cause| Error::in_file(path, cause))
}

#[cfg(test)]
mod tests;
