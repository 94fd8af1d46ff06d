//! Tables as people save them. Each format gives a [`Grid`] of text, in which [`Selection`] picks the columns
//! and gives them types. A format with no header of its own gives lines, and `header` finds the table in those.

mod answer_log;
mod body;
mod columns;
mod decimals;
mod delimited;
mod dice;
mod grid;
mod header;
mod parquet;
mod selection;
mod workbook;

use std::path::Path;

pub use answer_log::AnswerLog;
pub use grid::Grid;
pub use selection::Selection;
use serde::{Deserialize, Serialize};

use self::decimals::DecimalMark;
use crate::Result;
use crate::data::RawData;
use crate::data::formats::Format;
use crate::support::checked::Count;
use crate::support::files;

/// Any single file, whatever its name.
pub const FORMAT: Format = Format {
    claims: |request, _| !request.is_folder,
    read: |request, _| Ok(RawData::Table(read(request.path, request.dialect)?, None)),
};

/// What settles a file that could be read in two ways.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialect {
    pub header_row: Option<Count<1_000_000>>,
    pub sheet: Option<String>,
    pub decimal: Option<DecimalMark>,
    /// Columns that the table must have, which tell its header from a title and its sheet from others.
    #[serde(skip)]
    pub expected: Vec<String>,
}

/// Goes by the first bytes, since exports are often misnamed.
fn read(path: &Path, dialect: &Dialect) -> Result<Grid> {
    let grid = match &files::first_bytes(path)?[..] {
        [b'P', b'K', 3, 4, ..] => workbook::read(path, dialect),
        [b'P', b'A', b'R', b'1', ..] => parquet::read(path),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err("this workbook is .xls, or has a password; save it as plain .xlsx".into())
        }
        _ => delimited::parse(&files::read_text(path)?, dialect),
    };
    grid.map_err(|error| error.in_file(path))
}

#[cfg(test)]
mod tests;
