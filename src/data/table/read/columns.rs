//! From a grid of text to typed columns: which ones the target takes, and what each holds.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Range;

use super::decimals::resembles_number;
use super::grid::{Grid, Origin};
use super::{Dialect, decimals};
use crate::data::{Cells, Domain, Options, Schema, ShapeSpec, Table};
use crate::support::names;
use crate::support::numbers::grouped;

const MAX_LEVELS: usize = 1_000_000;

/// What a target takes.
#[derive(Clone)]
pub enum InputSpec {
    /// Whatever there is.
    All,
    /// These, whatever their order in the file. Others are ignored.
    Named(Vec<(String, ColumnType)>),
    /// This many, in the file's order.
    Count(usize, ColumnType),
    /// No table.
    Images(ShapeSpec),
}

/// How a column is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    /// As most of its cells suggest.
    Infer,
    /// Any other cell is a fault.
    Numbers,
    /// Even if they look like numbers.
    Levels,
}

impl InputSpec {
    /// The columns that it takes by name.
    pub fn names(&self) -> Vec<String> {
        if let Self::Named(columns) = self {
            columns.iter().map(|(name, _)| name.clone()).collect()
        } else {
            Vec::new()
        }
    }

    pub(crate) fn like(schema: &Schema) -> Self {
        let reading = |domain: &Domain| match domain {
            Domain::Numeric { .. } => ColumnType::Numbers,
            Domain::Categorical { .. } => ColumnType::Levels,
        };
        Self::Named(
            schema.columns.iter().map(|column| (column.name.clone(), reading(&column.domain))).collect(),
        )
    }
}

/// The features, and the true labels if `options` names their column.
pub fn typed(
    grid: &Grid,
    options: &Options,
    wanted: &InputSpec,
) -> Result<(Table, Option<Vec<String>>), String> {
    let find_all = |flag: &str, given: &[String]| -> Result<Vec<usize>, String> {
        given.iter().map(|name| find(grid, name, &format!("{flag} names"))).collect()
    };
    let label = find_all("--label", options.label.as_slice())?.pop();
    let categorical = find_all("--categorical", &options.categorical)?;
    let numeric = find_all("--numeric", &options.numeric)?;
    let mut left_out = find_all("--ignore", &options.ignore)?;
    left_out.extend(label);

    let mut columns = Vec::new();
    for (position, name, needed) in choose(grid, wanted, &left_out)? {
        let reading = match (needed, categorical.contains(&position), numeric.contains(&position)) {
            (_, true, true) => return Err(format!("{name:?} is given to both --categorical and --numeric")),
            (ColumnType::Numbers, true, _) | (ColumnType::Levels, _, true) => {
                return Err(format!(
                    "the target fixes the type of column {name:?}, so it cannot be overridden"
                ));
            }
            (_, true, _) => ColumnType::Levels,
            (_, _, true) => ColumnType::Numbers,
            (needed, ..) => needed,
        };
        columns.push((name, read(grid, position, reading, &options.dialect)?));
    }
    if columns.is_empty() {
        return Err("no column is left to use as a feature".into());
    }
    let labels = label.map(|position| labels(grid, position, categorical.contains(&position))).transpose()?;
    Ok((Table::from_columns(columns), labels.map(|cells| cells.into_iter().map(String::from).collect())))
}

fn find(grid: &Grid, name: &str, asker: &str) -> Result<usize, String> {
    names::find_column(&grid.names, name).ok_or_else(|| {
        format!("{asker} a column {name:?}, which is not there; {}", names::suggest(&grid.names, name))
    })
}

/// Each feature's position in the grid, its name, and how the target needs it read.
fn choose(
    grid: &Grid,
    wanted: &InputSpec,
    left_out: &[usize],
) -> Result<Vec<(usize, String, ColumnType)>, String> {
    let mut positions: Vec<usize> = (0..grid.names.len()).filter(|at| !left_out.contains(at)).collect();
    let reading = match wanted {
        InputSpec::All | InputSpec::Images(_) => ColumnType::Infer,
        InputSpec::Named(columns) => {
            let locate = |(name, reading): &(String, ColumnType)| match find(grid, name, "the target takes")?
            {
                position if positions.contains(&position) => Ok((position, name.clone(), *reading)),
                _ => {
                    Err(format!("the target takes column {name:?}, so it cannot be the label or be ignored"))
                }
            };
            return columns.iter().map(locate).collect();
        }
        &InputSpec::Count(count, reading) => {
            let found: Vec<&str> = positions.iter().map(|&position| grid.names[position].as_str()).collect();
            if found.len() > count {
                positions.retain(|position| !our_columns(&grid.names).contains(position));
            }
            if positions.len() != count {
                let remedy = match found.len() > count {
                    true => "name the label with --label and other extras with --ignore",
                    false => "give the columns that the model was trained on, encoded as it takes them",
                };
                let (number, found) = (found.len(), names::list(&found));
                return Err(format!(
                    "the target takes {count} columns, but there are {number} ({found}); {remedy}"
                ));
            }
            if count > 1 {
                let order = Vec::from_iter(positions.iter().map(|&position| &grid.names[position]));
                tracing::info!(
                    "the target names no columns, so it gets them in this order: {}",
                    names::list(&order)
                );
            }
            reading
        }
    };
    Ok(positions.into_iter().map(|position| (position, grid.names[position].clone(), reading)).collect())
}

/// The columns that `explain` writes first or `predict` writes last, so that a file with them reads as it is.
fn our_columns(names: &[String]) -> Range<usize> {
    let scores = names.iter().rev().take_while(|name| name.starts_with("p_")).count();
    match names[..names.len() - scores] {
        [ref row, ref label, ..] if row == "row" && label == "label" => 0..2,
        [.., ref label] if label == "label" && scores > 0 => names.len() - scores - 1..names.len(),
        _ => 0..0,
    }
}

fn labels(grid: &Grid, column: usize, are_levels: bool) -> Result<Vec<&str>, String> {
    let cells = grid.column(column);
    let is_missing = |cell: &&str| {
        cell.is_empty() || !are_levels && grid.origin != Origin::Program && names::means_missing(cell)
    };
    match cells.iter().position(is_missing) {
        Some(row) if cells[row].is_empty() => {
            Err(format!("{} is empty; fill it in or remove the row", grid.place(row, column)))
        }
        Some(row) => Err(format!(
            "{}: {:?} is no label; fill it in, or pass the column to --categorical if that is a class",
            grid.place(row, column),
            cells[row]
        )),
        None => Ok(spelt_alike(grid, cells)),
    }
}

fn read<'a>(
    grid: &'a Grid,
    column: usize,
    reading: ColumnType,
    dialect: &Dialect,
) -> Result<Cells<'a>, String> {
    let cells = grid.column(column);
    let present = || cells.iter().filter(|cell| !names::means_missing(cell));
    // A mostly numeric column with a stray `$5`, or with `#DIV/0!` in most rows, must not pass as a categorical one.
    let mostly_numeric = || {
        2 * present().filter(|cell| resembles_number(cell)).count() >= present().count() || {
            let distinct: HashSet<_> = present().collect();
            distinct.len() > 10 && distinct.iter().filter(|cell| !resembles_number(cell)).count() <= 2
        }
    };
    if reading == ColumnType::Numbers || reading == ColumnType::Infer && mostly_numeric() {
        return decimals::numbers(&cells, grid, dialect.decimal).map(Cells::Numbers).map_err(
            |(row, fault)| {
                let or_else =
                    if reading == ColumnType::Infer { ", or pass the column to --categorical" } else { "" };
                format!("{}: {:?} {fault}{or_else}", grid.place(row, column), cells[row])
            },
        );
    }
    let (name, cells) = (&grid.names[column], spelt_alike(grid, cells));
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

/// Where a file mixes `30.0` and `30`, `TRUE` and `True`, or marks of a missing value, each gets its first spelling.
fn spelt_alike<'a>(grid: &Grid, cells: Vec<&'a str>) -> Vec<&'a str> {
    let mut firsts = HashMap::new();
    let first = |cell: &'a str| {
        let cell = cell.strip_suffix(",0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(cell);
        let meaning = match cell.strip_suffix(".0").unwrap_or(cell) {
            _ if names::means_missing(cell) => "",
            _ if cell.eq_ignore_ascii_case("true") => "true",
            _ if cell.eq_ignore_ascii_case("false") => "false",
            whole if whole.parse::<i64>().is_ok() => whole,
            _ => return cell,
        };
        *firsts.entry(meaning).or_insert(cell)
    };
    if grid.origin == Origin::Program { cells } else { cells.into_iter().map(first).collect() }
}
