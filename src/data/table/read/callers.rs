//! Who asked each query of a log, and when.

use std::collections::BTreeMap;

use super::Grid;
use crate::data::table::dates::{self, DateOrder};
use crate::support::names;

/// The one client of a log that has only times.
const EVERYONE: &str = "(all)";

/// What `--log-by` and `--log-time` name, and `--date-order`.
#[derive(Clone, Copy, Default)]
pub struct CallerColumns<'a> {
    pub client: Option<&'a str>,
    pub time: Option<&'a str>,
    pub date_order: Option<DateOrder>,
}

pub struct Callers {
    /// Each client's rows, the earliest first.
    pub rows: BTreeMap<String, Vec<usize>>,
    /// Each row's time, as the log writes it.
    pub times: Option<Vec<String>>,
}

impl<'a> CallerColumns<'a> {
    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.client.into_iter().chain(self.time)
    }

    /// `None` if neither column is named.
    pub(super) fn read(self, grid: &Grid) -> Result<Option<Callers>, String> {
        if self.names().next().is_none() {
            return Ok(None);
        }
        let mut order: Vec<usize> = (0..grid.len()).collect();
        let mut times = None;
        if let Some(name) = self.time {
            let column = filled_column(grid, name, "--log-time")?;
            let seconds = self.seconds(grid, column)?;
            order.sort_by(|&a, &b| seconds[a].total_cmp(&seconds[b]));
            times = Some(grid.column(column).into_iter().map(String::from).collect());
        }
        let clients = self.client.map(|name| filled_column(grid, name, "--log-by")).transpose()?;
        let clients = clients.map(|column| grid.column(column));
        let mut rows: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
        for row in order {
            rows.entry(clients.as_ref().map_or(EVERYONE, |clients| clients[row])).or_default().push(row);
        }
        Ok(Some(Callers {
            rows: rows.into_iter().map(|(client, rows)| (client.into(), rows)).collect(),
            times,
        }))
    }

    /// Only the order matters, so numbers may count seconds or any other unit.
    fn seconds(self, grid: &Grid, column: usize) -> Result<Vec<f64>, String> {
        let cells = grid.column(column);
        let read = |time_of: &dyn Fn(&str) -> Option<f64>| -> Result<Vec<f64>, usize> {
            cells.iter().enumerate().map(|(row, cell)| time_of(cell).ok_or(row)).collect()
        };
        // Python's logging has a comma before the milliseconds.
        let as_dates = |order: DateOrder| {
            read(&|cell| {
                dates::seconds(cell, order).or_else(|| dates::seconds(&cell.replace(',', "."), order))
            })
        };
        let as_numbers = read(&|cell| cell.parse().ok().filter(|number: &f64| number.is_finite()));
        let outcome = match (as_numbers, self.date_order) {
            (Err(0), Some(order)) => as_dates(order),
            (Err(0), None) => match (as_dates(DateOrder::Dmy), as_dates(DateOrder::Mdy)) {
                (Ok(day_first), Ok(month_first)) if day_first != month_first => {
                    let name = &grid.names[column];
                    return Err(format!(
                        "the dates in column {name:?} may have the day or the month first; say which with --date-order"
                    ));
                }
                (Ok(seconds), _) | (_, Ok(seconds)) => Ok(seconds),
                (Err(one), Err(other)) => Err(one.max(other)),
            },
            (Ok(numbers), _) => match first_in_other_unit(&numbers) {
                Some(row) => {
                    let place = grid.place(row, column);
                    return Err(format!(
                        "{place}: {} and {} seem to be times in different units; use one",
                        cells[row], cells[0]
                    ));
                }
                None => Ok(numbers),
            },
            (unreadable, _) => unreadable,
        };
        outcome.map_err(|row| {
            format!(
                "{}: {:?} cannot be read as a time; write all as 2024-03-05T14:30:00Z, or all as numbers",
                grid.place(row, column),
                cells[row]
            )
        })
    }
}

/// Since 1970, seconds and milliseconds are both large, and a thousand times apart.
fn first_in_other_unit(times: &[f64]) -> Option<usize> {
    let first = *times.first()?;
    times.iter().position(|time| time.min(first) > 1e8 && time.max(first) > 300.0 * time.min(first))
}

/// The position of a column that has no empty cell.
fn filled_column(grid: &Grid, name: &str, flag: &str) -> Result<usize, String> {
    let Some(column) = names::find_column(&grid.names, name) else {
        let suggestion = names::suggest(&grid.names, name);
        return Err(format!(
            "{} has no column {name:?}, which {flag} names; {suggestion}",
            grid.place_of_row(0)
        ));
    };
    match grid.column(column).iter().position(|cell| cell.is_empty() || names::is_placeholder(cell)) {
        Some(row) => Err(format!("{} is empty; fill it in or remove the row", grid.place(row, column))),
        None => Ok(column),
    }
}
