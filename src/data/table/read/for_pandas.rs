//! A table's file as plain CSV, for pandas to read as it did for a Python model.
//!
//! Only what pandas would have to be told is settled here: the header, the separator and the decimal mark.

use super::grid::Grid;
use super::{Dialect, columns};
use crate::data::table::notation::has_leading_zero;
use crate::data::{Cells, ColumnType};
use crate::support::names;

/// A column's cells for pandas.
pub struct ColumnForPandas {
    /// Numbers have a decimal point and no grouping, and a missing one is empty. Text keeps its padding.
    pub cells: Vec<String>,
    /// The cells of a column of numbers, where they are such that a model may have learned them as text.
    pub as_text: Option<Vec<String>>,
}

pub fn columns(grid: &Grid, dialect: &Dialect) -> Result<Vec<ColumnForPandas>, String> {
    (0..grid.names.len()).map(|column| one_column(grid, column, dialect)).collect()
}

fn one_column(grid: &Grid, column: usize, dialect: &Dialect) -> Result<ColumnForPandas, String> {
    let owned = |cells: &[&str]| cells.iter().map(|&cell| cell.to_owned()).collect::<Vec<_>>();
    let trimmed = grid.column(column);
    let written = grid.column_as_written(column);
    let numbers = match columns::read(grid, column, ColumnType::Infer, dialect.decimal) {
        Ok(Cells::Numbers(numbers)) => numbers,
        Err(doubt) if doubt.contains("--decimal") => return Err(doubt),
        // Numbers among other text are text to pandas.
        Ok(Cells::Levels(_)) | Err(_) => {
            let is_truth = |cell: &&str| cell.is_empty() || cell.to_lowercase().parse::<bool>().is_ok();
            let cells = if trimmed.iter().all(is_truth) { &trimmed } else { &written };
            // ARFF and Parquet know that a level such as `1` is text, and pandas would not.
            let is_number = |cell: &&str| cell.is_empty() || cell.parse::<f64>().is_ok();
            return Ok(ColumnForPandas {
                cells: owned(cells),
                as_text: cells.iter().all(is_number).then(|| owned(cells)),
            });
        }
    };
    let plain = |(cell, number): (&&str, &f64)| match cell.parse::<f64>() {
        _ if number.is_nan() => String::new(),
        Ok(as_written) if as_written == *number => (*cell).to_owned(),
        _ => number.to_string(),
    };
    let is_text_to_pandas = |cell: &str| names::means_missing(cell) && (cell == "?" || cell.trim() != cell);
    let is_odd = |cell: &&str| has_leading_zero(cell.trim()) || is_text_to_pandas(cell);
    Ok(ColumnForPandas {
        cells: trimmed.iter().zip(&numbers).map(plain).collect(),
        as_text: written.iter().any(is_odd).then(|| owned(&written)),
    })
}
