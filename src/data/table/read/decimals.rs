//! Numbers with a decimal point or a decimal comma, and perhaps the other between their thousands.

use serde::{Deserialize, Serialize};

use super::grid::{Grid, Origin};
use crate::support::names;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DecimalMark {
    Point,
    Comma,
}

/// The first cell that keeps a column from being read as numbers.
pub struct BadCell {
    pub row: usize,
    /// Follows the cell in a message.
    pub fault: &'static str,
}

/// Whether a cell is a number, if perhaps with grouping, a currency or a per cent sign.
pub fn resembles_number(cell: &str) -> bool {
    let bare = || cell.replace(|c: char| c.is_whitespace() || ",.'%$€£¥()−".contains(c), "");
    cell.parse::<f64>().is_ok() || bare().parse::<f64>().is_ok()
}

/// The values of a column of `grid`. A missing one is NaN.
pub fn numbers(cells: &[&str], grid: &Grid, stated: Option<DecimalMark>) -> Result<Vec<f64>, BadCell> {
    let mark = mark_of_column(cells, grid, stated)?;
    let mut numbers = Vec::with_capacity(cells.len());
    for (row, cell) in cells.iter().enumerate() {
        numbers.push(number(cell.trim(), mark).map_err(|fault| BadCell { row, fault })?);
    }
    Ok(numbers)
}

fn number(cell: &str, mark: DecimalMark) -> Result<f64, &'static str> {
    if names::means_missing(cell) {
        return Ok(f64::NAN);
    }
    match mark.parse(cell) {
        Some(number) if number.abs() <= f64::from(f32::MAX) => Ok(number),
        Some(_) => Err("is not a finite number; correct it"),
        None => {
            // The words "true" and "false" are 1 and 0.
            let is_word = cell.starts_with(char::is_alphabetic);
            names::as_number(cell).filter(|_| is_word).ok_or("is not a plain number; correct it")
        }
    }
}

/// `1,234` and `1.234` may each be two numbers. Other cells of the column settle that, or else `stated`, or the file.
fn mark_of_column(cells: &[&str], grid: &Grid, stated: Option<DecimalMark>) -> Result<DecimalMark, BadCell> {
    use DecimalMark::{Comma, Point};

    if let Some(mark) = cells.iter().find_map(|cell| DecimalMark::shown_by(cell)) {
        return Ok(mark);
    }
    let first_doubtful =
        |mark: char| cells.iter().position(|cell| cell.contains(mark) && Comma.parse(cell).is_some());
    let file_shows = |mark| grid.all_cells().any(|cell| DecimalMark::shown_by(cell) == Some(mark));
    let has_decimal_commas = || grid.origin != Origin::Text { separator: b',' } && file_shows(Comma);

    if let Some(row) = first_doubtful(',') {
        let fault =
            "has a comma that may mark thousands or decimals; pass --decimal point or --decimal comma";
        return match stated {
            Some(mark) => Ok(mark),
            None if has_decimal_commas() => Ok(Comma),
            None => Err(BadCell { row, fault }),
        };
    }
    if let Origin::Text { separator } = grid.origin
        && separator != b','
        && let Some(row) = first_doubtful('.')
    {
        if let Some(mark) = stated {
            return Ok(mark);
        }
        // Semicolons come from the countries that write 1.234 for 1234, and so may tabs.
        let may_group_by_points = match separator {
            b';' => !file_shows(Point),
            b'\t' => cells.iter().any(|cell| cell.parse::<i64>().is_ok()) && !file_shows(Point),
            _ => false,
        };
        if may_group_by_points || has_decimal_commas() {
            let fault =
                "has a point that may mark thousands or decimals; pass --decimal comma or --decimal point";
            return Err(BadCell { row, fault });
        }
    }
    Ok(Point)
}

impl DecimalMark {
    /// The only mark with which the cell is a number.
    fn shown_by(cell: &str) -> Option<Self> {
        if !cell.contains([',', '.']) {
            return None;
        }
        match (Self::Point.parse(cell), Self::Comma.parse(cell)) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }

    fn parse(self, cell: &str) -> Option<f64> {
        let (decimal, thousands) = match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        };
        if !cell.contains([thousands, ',']) {
            return cell.parse().ok();
        }
        let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, "0"));
        if whole.contains(thousands) && !is_grouped_in_threes(whole, thousands) {
            return None;
        }
        format!("{}.{fraction}", whole.replace(thousands, "")).parse().ok()
    }
}

fn is_grouped_in_threes(whole: &str, thousands: char) -> bool {
    let mut groups = whole.trim_start_matches(['-', '+']).split(thousands);
    let first = groups.next().unwrap_or_default();
    (1..=3).contains(&first.len()) && !first.starts_with('0') && groups.all(|group| group.len() == 3)
}
