//! From a grid of text to typed columns: which ones the target takes, and what each holds.

use std::collections::BTreeSet;
use std::ops::Range;

use super::delimited::Grid;
use super::{Cells, Domain, Frame, Options, Schema, Table};
use crate::support::names;

/// What a target takes.
pub enum Wanted {
    All,
    /// These, whatever their order in the file. Others are ignored.
    Named(Vec<(String, Reading)>),
    /// This many, in the file's order.
    Count(usize, Reading),
    Images(Frame),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reading {
    Infer,
    Numbers,
    Levels,
}

impl Wanted {
    pub fn like(schema: &Schema) -> Self {
        let reading = |domain: &Domain| match domain {
            Domain::Numeric { .. } => Reading::Numbers,
            Domain::Categorical { .. } => Reading::Levels,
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
    wanted: &Wanted,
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
            (Reading::Numbers, true, _) | (Reading::Levels, _, true) => {
                return Err(format!(
                    "the target fixes the type of column {name:?}, so it cannot be overridden"
                ));
            }
            (_, true, _) => Reading::Levels,
            (_, _, true) => Reading::Numbers,
            (needed, ..) => needed,
        };
        columns.push((name, read(grid, position, reading)?));
    }
    if columns.is_empty() {
        return Err("no column is left to use as a feature".into());
    }
    let labels = label.map(|position| filled(grid, position)).transpose()?;
    Ok((Table::from_columns(columns), labels.map(|cells| cells.into_iter().map(String::from).collect())))
}

fn find(grid: &Grid, name: &str, asker: &str) -> Result<usize, String> {
    names::find_column(&grid.names, name).ok_or_else(|| {
        format!("{asker} a column {name:?}, which is not there; {}", names::suggest(&grid.names, name))
    })
}

/// Each feature's position in the grid, its name, and how the target needs it read.
fn choose(grid: &Grid, wanted: &Wanted, left_out: &[usize]) -> Result<Vec<(usize, String, Reading)>, String> {
    let mut positions: Vec<usize> = (0..grid.names.len()).filter(|at| !left_out.contains(at)).collect();
    let reading = match wanted {
        Wanted::All | Wanted::Images(_) => Reading::Infer,
        Wanted::Named(columns) => {
            let locate = |(name, reading): &(String, Reading)| match find(grid, name, "the target takes")? {
                position if positions.contains(&position) => Ok((position, name.clone(), *reading)),
                _ => {
                    Err(format!("the target takes column {name:?}, so it cannot be the label or be ignored"))
                }
            };
            return columns.iter().map(locate).collect();
        }
        &Wanted::Count(count, reading) => {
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

fn filled(grid: &Grid, column: usize) -> Result<Vec<&str>, String> {
    let cells = grid.column(column);
    match cells.iter().position(|cell| cell.is_empty()) {
        Some(row) => Err(format!("{} is empty; fill it in or remove the row", grid.place(row, column))),
        None => Ok(cells),
    }
}

fn read(grid: &Grid, column: usize, reading: Reading) -> Result<Cells<'_>, String> {
    let cells = grid.column(column);
    let present = || cells.iter().filter(|cell| !names::means_missing(cell));
    // A mostly numeric column with a stray `$5` must not pass as a categorical one.
    let mostly_numeric = || 2 * present().filter(|cell| resembles_number(cell)).count() >= present().count();
    if reading == Reading::Numbers || reading == Reading::Infer && mostly_numeric() {
        let remedy = match reading {
            Reading::Infer => "correct it, or pass the column to --categorical",
            _ => "correct it",
        };
        return numbers(&cells, grid.separator).map(Cells::Numbers).map_err(|(row, fault)| {
            format!("{}: {:?} {fault}; {remedy}", grid.place(row, column), cells[row])
        });
    }
    let (name, levels) = (&grid.names[column], cells.iter().copied().collect::<BTreeSet<_>>());
    if let Some([one, other]) = names::lookalikes(levels) {
        tracing::warn!("column {name:?} has both {one:?} and {other:?}, which count as different levels");
    }
    Ok(Cells::Levels(cells))
}

/// Whether a cell is a number, if perhaps with grouping, a currency or a per cent sign.
fn resembles_number(cell: &str) -> bool {
    let bare = cell.replace(|c: char| c.is_whitespace() || ",.'%$€£¥()−".contains(c), "");
    bare.parse::<f64>().is_ok()
}

/// The values, or the first row that has none and why.
fn numbers(cells: &[&str], separator: u8) -> Result<Vec<f64>, (usize, &'static str)> {
    let could_be_thousands = |cell: &str| {
        let groups = cell.trim_start_matches(['-', '+']).split_once(',');
        groups.is_some_and(|(head, tail)| head.len() <= 3 && !head.starts_with('0') && tail.len() == 3)
    };
    let decimal_commas = separator != b','
        && !cells.iter().any(|cell| cell.contains('.'))
        && cells.iter().any(|cell| cell.contains(',') && !could_be_thousands(cell));
    let parse = |(row, cell): (usize, &&str)| match if decimal_commas {
        cell.replace(',', ".").parse()
    } else {
        cell.parse::<f64>()
    } {
        _ if names::means_missing(cell) => Ok(f64::NAN),
        Ok(number) if number.abs() <= f64::from(f32::MAX) => Ok(number),
        Ok(_) => Err((row, "is not a finite number")),
        Err(_) if could_be_thousands(cell) => Err((row, "has a comma that may mark thousands or decimals")),
        Err(_) => Err((row, "is not a plain number")),
    };
    cells.iter().enumerate().map(parse).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value::{Level, Missing, Number};

    fn table(text: &str, options: &Options, wanted: &Wanted) -> Result<Table, String> {
        typed(&Grid::parse(text).unwrap(), options, wanted).map(|(table, _)| table)
    }

    #[test]
    fn types_are_inferred_and_can_be_overridden() {
        let text = "age;zip;job\n30,5;02134;nurse\n41;10001;clerk\n";
        let inferred = table(text, &Options::default(), &Wanted::All).unwrap();
        assert_eq!(inferred.rows().next().unwrap(), [Number(30.5), Number(2134.0), Level("nurse")]);
        let options = Options { categorical: vec!["zip".into()], ..Options::default() };
        assert_eq!(table(text, &options, &Wanted::All).unwrap().value(0, 1), Level("02134"));
    }

    #[test]
    fn a_cell_that_is_nearly_a_number_is_never_taken_as_a_level() {
        for (cell, cause) in [
            ("unknown", "not a plain number"),
            ("inf", "not a finite"),
            ("1e39", "not a finite"),
            ("$5", "not a plain number"),
            ("1,234", "thousands or decimals"),
        ] {
            let text = format!("a;b\n1;x\n2;y\n{cell};z\n");
            let message = table(&text, &Options::default(), &Wanted::All).unwrap_err();
            assert!(message.contains("line 4, column \"a\"") && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn each_mark_of_a_missing_number_reads_the_same() {
        let rows = [vec![Missing, Level("x")], vec![Missing, Level("")], vec![Number(1.5), Level("NA")]];
        for mark in ["", "NA", "?", "nan", "NaN", "#N/A", "NULL"] {
            let read = table(&format!("a;b\n{mark};x\nn/a;\n1,5;NA\n"), &Options::default(), &Wanted::All);
            assert_eq!(read.unwrap(), Table::new(&["a", "b"], &rows).unwrap(), "{mark}");
        }
    }

    #[test]
    fn a_target_with_named_inputs_gets_them_in_its_order() {
        let wanted =
            Wanted::Named(vec![("zip_code".into(), Reading::Levels), ("age".into(), Reading::Infer)]);
        let chosen = table("AGE,note,Zip code\n30,,7\n", &Options::default(), &wanted).unwrap();
        assert_eq!(chosen, Table::new(&["zip_code", "age"], &[vec![Level("7"), Number(30.0)]]).unwrap());
    }

    #[test]
    fn a_target_with_one_tensor_gets_exactly_its_width() {
        let read = |text| table(text, &Options::default(), &Wanted::Count(2, Reading::Infer));
        assert_eq!(read("a,b,label,p_0\n1,2,0,0.5\n").unwrap().columns(), ["a", "b"]);
        assert_eq!(read("row,label,a,b\n0,1,2,3\n").unwrap().columns(), ["a", "b"]);
        assert!(read("p_value,b,y\n1,2,0\n").unwrap_err().contains("--label"));
        assert!(read("a,b,income\n1,2,0\n").unwrap_err().contains("--label"));
    }
}
