//! Tables as people save them. Each format gives a [`Grid`], in which [`Selection`] picks the columns and gives
//! them types. A format of plain text gives lines, and `header` finds the table in those.

mod answer_log;
mod arff;
mod body;
mod callers;
mod columns;
mod decimals;
mod delimited;
mod dice;
pub mod for_pandas;
pub(in crate::data) mod grid;
mod header;
mod json_lines;
pub(in crate::data) mod parquet;
mod selection;
mod typed;
mod workbook;

use std::path::Path;

pub use answer_log::AnswerLog;
pub use callers::{CallerColumns, Callers};
pub use grid::{Grid, Origin};
pub use selection::Selection;
use serde::{Deserialize, Serialize};
pub use typed::TypedColumn;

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
    /// From 1. With 0 the table has no header.
    pub header_row: Option<Count<1_000_000, 0>>,
    pub sheet: Option<String>,
    pub decimal: Option<DecimalMark>,
    /// Columns that the table must have, which tell its header from a title and its sheet from others.
    #[serde(skip)]
    pub expected: Vec<String>,
    /// Further columns that it may have.
    #[serde(skip)]
    pub optional: Vec<String>,
    /// Whether the user named a column of free text.
    #[serde(skip)]
    pub has_text: bool,
    /// Whether it is read to match another table.
    #[serde(skip)]
    pub is_second_table: bool,
}

/// Goes by the first bytes, since exports are often misnamed.
fn read(path: &Path, dialect: &Dialect) -> Result<Grid> {
    let grid = match &files::first_bytes(path)?[..] {
        [b'P', b'K', 3, 4, ..] => workbook::read(path, dialect),
        [b'P', b'A', b'R', b'1', ..] => parquet::read(path),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            Err("this workbook is .xls, or has a password; save it as plain .xlsx".into())
        }
        _ => match files::read_text(path)? {
            text if arff::is_arff(&text) => arff::parse(&text),
            text if json_lines::is_json_lines(path, &text) => json_lines::parse(&text, dialect),
            text => delimited::parse(&text, dialect),
        },
    };
    grid.map_err(|error| error.in_file(path))
}

#[cfg(test)]
mod tests;
