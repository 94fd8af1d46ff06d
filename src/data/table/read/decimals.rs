//! Numbers with a decimal point or a decimal comma, and perhaps the other between their thousands.

use serde::{Deserialize, Serialize};

use super::grid::{Grid, Origin};
use crate::support::names;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mark {
    Point,
    Comma,
}

/// Whether a cell is a number, if perhaps with grouping, a currency or a per cent sign.
pub fn resembles_number(cell: &str) -> bool {
    let bare = || cell.replace(|c: char| c.is_whitespace() || ",.'%$€£¥()−".contains(c), "");
    cell.parse::<f64>().is_ok() || bare().parse::<f64>().is_ok()
}

/// The values of a column of `grid`, or the first row that has none, and why.
pub fn numbers(cells: &[&str], grid: &Grid, stated: Option<Mark>) -> Result<Vec<f64>, (usize, &'static str)> {
    let mark = mark_of(cells, grid, stated)?;
    let number = |(row, cell): (usize, &&str)| match mark.parse(cell) {
        _ if names::means_missing(cell) => Ok(f64::NAN),
        Some(number) if number.abs() <= f64::from(f32::MAX) => Ok(number),
        Some(_) => Err((row, "is not a finite number; correct it")),
        None => names::as_number(cell)
            .filter(|_| cell.starts_with(char::is_alphabetic))
            .ok_or((row, "is not a plain number; correct it")),
    };
    cells.iter().enumerate().map(number).collect()
}

/// `1,234` and `1.234` may each be two numbers. Other cells of the column settle that, or else `stated`, or the file.
fn mark_of(cells: &[&str], grid: &Grid, stated: Option<Mark>) -> Result<Mark, (usize, &'static str)> {
    if let Some(mark) = cells.iter().find_map(|cell| Mark::shown_by(cell)) {
        return Ok(mark);
    }
    let doubtful =
        |mark: char| cells.iter().position(|cell| cell.contains(mark) && Mark::Comma.parse(cell).is_some());
    let is_shown =
        |mark| grid.rows.iter().flat_map(|row| &row.cells).any(|cell| Mark::shown_by(cell) == Some(mark));
    let has_decimal_commas = || grid.origin != Origin::Text { separator: b',' } && is_shown(Mark::Comma);
    // Semicolons come from the countries that write 1.234 for 1234, and so may tabs.
    let may_group_by_points = || match grid.origin {
        Origin::Text { separator: b';' } => !is_shown(Mark::Point),
        Origin::Text { separator: b'\t' } => {
            cells.iter().any(|cell| cell.parse::<i64>().is_ok()) && !is_shown(Mark::Point)
        }
        _ => false,
    };
    let follows_locale = matches!(grid.origin, Origin::Text { separator } if separator != b',');
    match (doubtful(','), doubtful('.'), stated) {
        (None, Some(_), Some(mark)) if follows_locale => Ok(mark),
        (Some(_), _, Some(mark)) => Ok(mark),
        (Some(_), _, None) if has_decimal_commas() => Ok(Mark::Comma),
        (Some(row), ..) => Err((
            row,
            "has a comma that may mark thousands or decimals; pass --decimal point or --decimal comma",
        )),
        (None, Some(row), _) if follows_locale && (may_group_by_points() || has_decimal_commas()) => Err((
            row,
            "has a point that may mark thousands or decimals; pass --decimal comma or --decimal point",
        )),
        _ => Ok(Mark::Point),
    }
}

impl Mark {
    /// The only mark with which the cell is a number.
    fn shown_by(cell: &str) -> Option<Self> {
        match (Self::Point.parse(cell), cell.contains([',', '.']).then(|| Self::Comma.parse(cell))?) {
            (Some(_), None) => Some(Self::Point),
            (None, Some(_)) => Some(Self::Comma),
            _ => None,
        }
    }

    fn parse(self, cell: &str) -> Option<f64> {
        let (decimal, thousands) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        if !cell.contains([thousands, ',']) {
            return cell.parse().ok();
        }
        let (whole, fraction) = cell.split_once(decimal).unwrap_or((cell, "0"));
        let mut groups = whole.trim_start_matches(['-', '+']).split(thousands);
        let is_grouped =
            groups.next().is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'))
                && groups.all(|group| group.len() == 3);
        let plain = (is_grouped || !whole.contains(thousands)).then(|| whole.replace(thousands, ""))?;
        format!("{plain}.{fraction}").parse().ok()
    }
}
