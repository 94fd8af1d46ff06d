//! Reading one column of a grid as numbers, levels or labels.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::decimals::{self, BadCell, DecimalMark, resembles_number};
use super::grid::{Grid, Origin};
use crate::data::{Cells, ColumnType};
use crate::support::names;
use crate::support::numbers::grouped;

const MAX_LEVELS: usize = 1_000_000;

pub fn read(
    grid: &Grid,
    column: usize,
    column_type: ColumnType,
    decimal_mark: Option<DecimalMark>,
) -> Result<Cells<'_>, String> {
    let cells = grid.column(column);
    let or_else = match column_type {
        ColumnType::Numbers => "",
        ColumnType::Infer if is_mostly_numeric(&cells) => ", or pass the column to --categorical",
        ColumnType::Infer | ColumnType::Levels => return read_levels(grid, column, cells),
    };
    match decimals::numbers(&cells, grid, decimal_mark) {
        Ok(numbers) => Ok(Cells::Numbers(numbers)),
        Err(BadCell { row, fault }) => {
            Err(format!("{}: {:?} {fault}{or_else}", grid.place(row, column), cells[row]))
        }
    }
}

/// In a column that `is_categorical`, a cell such as `NA` is a class and not a missing label.
pub fn read_labels(grid: &Grid, column: usize, is_categorical: bool) -> Result<Vec<String>, String> {
    let mut cells = grid.column(column);
    let markers_mean_missing = !is_categorical && grid.origin != Origin::Program;
    for (row, cell) in cells.iter().enumerate() {
        if cell.is_empty() {
            return Err(format!("{} is empty; fill it in or remove the row", grid.place(row, column)));
        }
        if markers_mean_missing && names::means_missing(cell) {
            return Err(format!(
                "{}: {cell:?} is no label; fill it in, or pass the column to --categorical if that is a class",
                grid.place(row, column)
            ));
        }
    }
    unify_spellings(&mut cells, grid.origin);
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

fn read_levels<'a>(grid: &Grid, column: usize, mut cells: Vec<&'a str>) -> Result<Cells<'a>, String> {
    let name = &grid.names[column];
    unify_spellings(&mut cells, grid.origin);
    let levels: HashSet<&str> = cells.iter().copied().collect();
    if levels.len() > MAX_LEVELS {
        let limit = grouped(MAX_LEVELS);
        return Err(format!(
            "column {name:?} has more than {limit} levels, which is the limit; pass it to --ignore"
        ));
    }
    if let Some([one, other]) = names::lookalikes(BTreeSet::from_iter(levels)) {
        tracing::warn!("column {name:?} has both {one:?} and {other:?}, which count as different levels");
    }
    Ok(Cells::Levels(cells))
}

/// Where a file mixes `30.0` and `30`, `TRUE` and `True`, or markers of a missing value, each gets its first spelling.
fn unify_spellings(cells: &mut [&str], origin: Origin) {
    if origin == Origin::Program {
        return;
    }
    let is_whole = |text: &str| text.parse::<i64>().is_ok();
    let mut first_spellings = HashMap::new();
    for cell in cells {
        let text = cell.strip_suffix(",0").filter(|whole| is_whole(whole)).unwrap_or(*cell);
        let meaning = match text.strip_suffix(".0").unwrap_or(text) {
            _ if names::means_missing(text) => "",
            _ if text.eq_ignore_ascii_case("true") => "true",
            _ if text.eq_ignore_ascii_case("false") => "false",
            whole if is_whole(whole) => whole,
            _ => continue,
        };
        *cell = *first_spellings.entry(meaning).or_insert(text);
    }
}
