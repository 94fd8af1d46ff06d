//! Reading one column of a grid as numbers, levels or labels.

use std::collections::HashSet;

use super::decimals::{self, BadCell, DecimalMark, resembles_number};
use super::grid::{Grid, Origin};
use crate::data::table::dates;
use crate::data::table::spelling;
use crate::data::{Cells, ColumnType};
use crate::support::names;
use crate::support::numbers::grouped;

const MAX_LEVELS: usize = 1_000_000;

/// Levels come as they were written, with any padding.
pub fn read(
    grid: &Grid,
    column: usize,
    column_type: ColumnType,
    decimal_mark: Option<DecimalMark>,
) -> Result<Cells<'_>, String> {
    if let Some(typed) = grid.typed_column(column) {
        let is_for_python = matches!(grid.origin, Origin::Frame | Origin::FrameFromText);
        match (typed.numbers(), column_type) {
            (Some(numbers), ColumnType::Infer | ColumnType::Numbers) => return finite(numbers, grid, column),
            // A Python model gets text as text, even where a copy learns it as numbers.
            (None, ColumnType::Numbers) if !is_for_python => {}
            _ => return read_levels(grid, column),
        }
    }
    let cells = grid.column(column);
    let or_else = match column_type {
        ColumnType::Numbers => "",
        ColumnType::Infer if is_mostly_numeric(&cells) && !begins_with_dates(&cells) => {
            ", or pass the column to --categorical"
        }
        ColumnType::Infer | ColumnType::Levels => return read_levels(grid, column),
    };
    match decimals::numbers(&cells, grid, decimal_mark) {
        Ok(numbers) => Ok(Cells::Numbers(numbers)),
        Err(BadCell { row, fault }) => {
            Err(format!("{}: {:?} {fault}{or_else}", grid.place(row, column), cells[row]))
        }
    }
}

fn finite(numbers: Vec<f64>, grid: &Grid, column: usize) -> Result<Cells<'_>, String> {
    match numbers.iter().position(|number| number.abs() > f32::MAX.into()) {
        Some(row) => {
            Err(format!("{}: {:e} is not a finite number; correct it", grid.place(row, column), numbers[row]))
        }
        None => Ok(Cells::Numbers(numbers)),
    }
}

/// `05.03.2024` resembles a number with its thousands marked.
fn begins_with_dates(cells: &[&str]) -> bool {
    let first: Vec<&&str> = cells.iter().filter(|cell| !names::means_missing(cell)).take(20).collect();
    2 * first.iter().filter(|cell| dates::is_date(cell)).count() > first.len()
}

/// In a column that `is_categorical`, a cell such as `NA` is a class and not a missing label.
pub fn read_labels(grid: &Grid, column: usize, is_categorical: bool) -> Result<Vec<String>, String> {
    let mut cells = grid.column(column);
    if grid.is_loose() {
        cells = cells.into_iter().map(str::trim).collect();
    }
    let markers_mean_missing = !is_categorical && grid.is_loose();
    for (row, cell) in cells.iter().enumerate() {
        if cell.is_empty() || names::is_placeholder(cell) {
            return Err(format!("{} is empty; fill it in or remove the row", grid.place(row, column)));
        }
        if markers_mean_missing && names::means_missing(cell) {
            return Err(format!(
                "{}: {cell:?} is no label; fill it in, or pass the column to --categorical if that is a class",
                grid.place(row, column)
            ));
        }
    }
    if grid.origin.is_loose() {
        spelling::unify(&mut cells, true);
    }
    Ok(cells.into_iter().map(String::from).collect())
}

/// A column of numbers with a stray `$5`, or with `#DIV/0!` in most rows, must not pass as a categorical one.
fn is_mostly_numeric(cells: &[&str]) -> bool {
    let present = || cells.iter().filter(|cell| !names::means_missing(cell));
    let numbers = present().filter(|cell| resembles_number(cell)).count();
    if 2 * numbers >= present().count() {
        return true;
    }
    let distinct: HashSet<_> = present().collect();
    distinct.len() > 10 && distinct.iter().filter(|cell| !resembles_number(cell)).count() <= 2
}

fn read_levels(grid: &Grid, column: usize) -> Result<Cells<'_>, String> {
    let name = &grid.names[column];
    let cells = grid.column_as_written(column);
    if cells.len() > MAX_LEVELS && cells.iter().collect::<HashSet<_>>().len() > MAX_LEVELS {
        let limit = grouped(MAX_LEVELS);
        return Err(format!(
            "column {name:?} has more than {limit} levels, which is the limit; pass it to --ignore"
        ));
    }
    Ok(Cells::Levels(cells))
}
