//! Finding the table among a file's lines: the header below any titles, and the columns that hold data.

use std::collections::HashMap;

use super::decimals::resembles_number;
use super::grid::{Grid, Line, Origin};
use super::{Dialect, grid};
use crate::support::names;

/// The lines that show what each column holds.
const SAMPLE: usize = 400;

/// `lines` are those that hold anything.
pub fn table(mut lines: Vec<Line>, origin: Origin, dialect: &Dialect) -> Result<Grid, String> {
    let unit = origin.unit();
    if lines.is_empty() {
        return Err("the file is empty".into());
    }
    let body = Body::of(&lines[..lines.len().min(SAMPLE)]);
    let naming = body.only_line_naming(&dialect.expected);
    let at = match dialect.header_row {
        None => naming.map_or_else(|| body.header(unit), Ok)?,
        Some(row) => {
            let at = lines.iter().position(|line| line.number == row.0 as u64);
            at.ok_or_else(|| format!("--header-row names {unit} {}, which is empty", row.0))?
        }
    };
    let (header, rows) = (&with_index_cell(&lines[at], &lines[at + 1..]), &lines[at + 1..]);
    check_rows(header, rows, unit)?;
    let is_settled = dialect.header_row.is_some() || naming.is_some();
    if !is_settled && body.is_data(&lines[at]) && !body.could_name(&lines[at]) {
        return Err(format!(
            "{unit} {0} looks like data; add a header that names the columns, or pass --header-row {0} if it is one",
            header.number
        ));
    }
    let positions = data_columns(header, rows)?;
    let names: Vec<String> = positions.iter().map(|&position| header.cell(position).to_owned()).collect();
    grid::check_names(&names)?;
    lines.drain(..=at);
    Ok(Grid { origin, names, positions, rows: lines })
}

/// What the rows of a table are like, judged from the later half of its first lines.
struct Body<'a> {
    lines: &'a [Line],
    /// The usual number of cells.
    width: usize,
    columns: Vec<Holds<'a>>,
}

enum Holds<'a> {
    Nothing,
    Numbers,
    /// With how often each comes.
    Levels(HashMap<&'a str, usize>),
    FreeText,
}

impl<'a> Body<'a> {
    fn of(lines: &'a [Line]) -> Self {
        let later = &lines[lines.len() / 2..];
        let rows_with = |width: usize| later.iter().filter(move |line| line.cells.len() == width);
        let width = later.iter().map(|line| line.cells.len()).max_by_key(|&width| rows_with(width).count());
        let width = width.unwrap_or(0);
        let holds = |position: usize| {
            let cells: Vec<&str> = rows_with(width).map(|line| line.cell(position)).collect();
            let present: Vec<&str> =
                cells.iter().copied().filter(|cell| !names::means_missing(cell)).collect();
            let mut counts = HashMap::new();
            lines.iter().for_each(|line| *counts.entry(line.cell(position)).or_insert(0) += 1);
            if cells.iter().all(|cell| cell.is_empty()) {
                Holds::Nothing
            } else if 2 * present.iter().filter(|cell| resembles_number(cell)).count() >= present.len() {
                Holds::Numbers
            } else if 5 * present.iter().filter(|cell| counts[*cell] > 1).count() >= 4 * present.len() {
                Holds::Levels(counts)
            } else {
                Holds::FreeText
            }
        };
        Self { lines, width, columns: (0..width).map(holds).collect() }
    }

    /// For each column that can tell, whether the line has one of its values there.
    fn fits(&self, line: &Line) -> impl Iterator<Item = bool> {
        self.columns.iter().enumerate().filter_map(|(position, holds)| match (holds, line.cell(position)) {
            (Holds::Numbers, cell) => Some(resembles_number(cell) || names::means_missing(cell)),
            (Holds::Levels(counts), cell) => Some(counts.get(cell) > Some(&1)),
            _ => None,
        })
    }

    /// Whether it has a cell over each column but the first ones, which may be an index, and none beyond.
    fn spans(&self, line: &Line) -> bool {
        let is_named =
            |(position, holds)| matches!(holds, &Holds::Nothing) || !line.cell(position).is_empty();
        let index = line.cells.iter().take_while(|cell| cell.is_empty()).count().min(self.width / 2).max(1);
        line.cells.len() >= self.width.min(2)
            && line.filled_width() <= self.width
            && self.columns.iter().enumerate().skip(index).all(is_named)
    }

    fn is_data(&self, line: &Line) -> bool {
        let columns = self.columns.iter().filter(|holds| !matches!(holds, Holds::Nothing)).count();
        line.cells.len() == self.width && 2 * line.filled() > columns && self.fits(line).all(|fits| fits)
    }

    /// Whether it may be a header although it is like data: nothing tells the two apart, or it counts up as pandas does.
    fn could_name(&self, line: &Line) -> bool {
        let numbers: Vec<&str> = line.cells.iter().filter(|cell| resembles_number(cell)).collect();
        let counts = numbers.iter().zip(0..).all(|(cell, count): (_, usize)| *cell == count.to_string());
        self.fits(line).count() == 0 || counts && !numbers.is_empty() && self.has_no_level(line)
    }

    fn has_no_level(&self, line: &Line) -> bool {
        let is_level = |(position, holds): (usize, &Holds)| matches!(holds, Holds::Levels(counts) if counts[line.cell(position)] > 1);
        !self.columns.iter().enumerate().any(is_level)
    }

    /// Where several lines have the names, they are more likely values.
    fn only_line_naming(&self, columns: &[String]) -> Option<usize> {
        let mut naming =
            (0..self.lines.len()).filter(|&at| self.spans(&self.lines[at]) && self.lines[at].names(columns));
        naming.next().filter(|_| naming.next().is_none())
    }

    /// The position of the header: the last line above the data that names every column.
    fn header(&self, unit: &str) -> Result<usize, String> {
        let lines = self.lines;
        let first_data = lines.iter().position(|line| self.is_data(line));
        let above = 0..first_data.map_or(lines.len() / 2, |at| at + 1).min(lines.len() - 1);
        let spanning: Vec<usize> = above.filter(|&at| self.spans(&lines[at])).collect();
        let misfits = |at: usize| self.fits(&lines[at]).filter(|fits| !fits).count();
        let is_of_names = |&&at: &&usize| 2 * misfits(at) > self.fits(&lines[at]).count();
        let numeric = self.columns.iter().filter(|holds| matches!(holds, Holds::Numbers)).count();
        match spanning.iter().filter(is_of_names).collect::<Vec<_>>()[..] {
            [&only] => Ok(only),
            // A first row may have one odd cell, or a few rare levels.
            [&first, .., &last] if numeric == 0 && misfits(last) < 3 => Ok(first),
            [.., &last] if misfits(last) > 1 => Ok(last),
            [&first, .., &last] => Err(format!(
                "{unit} {} or {unit} {} may be the header; say which with --header-row",
                lines[first].number, lines[last].number
            )),
            _ => {
                let has_several = |line: &Line| line.filled() > 1;
                let counting = spanning.iter().copied().find(|&at| self.could_name(&lines[at]));
                Ok(counting.or_else(|| lines.iter().position(has_several)).unwrap_or(0))
            }
        }
    }
}

/// R's `write.table` numbers the rows, and gives that column no cell in the header.
fn with_index_cell(header: &Line, rows: &[Line]) -> Line {
    let counts_from =
        |first: usize| rows.iter().zip(first..).all(|(row, number)| row.cell(0) == number.to_string());
    let is_short = rows.len() > 2 && rows.iter().all(|row| row.cells.len() == header.cells.len() + 1);
    let lacks_cell = is_short && (counts_from(0) || counts_from(1));
    Line { number: header.number, cells: lacks_cell.then_some("").into_iter().chain(&header.cells).collect() }
}

fn check_rows(header: &Line, rows: &[Line], unit: &str) -> Result<(), String> {
    let named = header.filled_width();
    let is_ragged = |row: &Line| row.cells.len() < named || row.filled_width() > named;
    let Some(at) = rows.iter().position(is_ragged) else {
        return if rows.is_empty() { Err("it has a header but no rows".into()) } else { Ok(()) };
    };
    let (cells, remedy) = match rows[at].cells.len() {
        cells if cells >= named => (
            rows[at].filled_width(),
            "name each column, and quote a cell that holds the separator, with no space before the quote",
        ),
        cells if at + 1 == rows.len() => (cells, "the file may be truncated"),
        cells => (cells, "fill in or remove that line"),
    };
    let or_else = if at == 0 { ", or name another header with --header-row" } else { "" };
    Err(format!(
        "{unit} {} has {cells} cells, but the header on {unit} {} names {named}; {remedy}{or_else}",
        rows[at].number, header.number
    ))
}

/// Not the index that pandas and R write first, and not empty columns.
fn data_columns(header: &Line, rows: &[Line]) -> Result<Vec<usize>, String> {
    let mut positions = Vec::new();
    for (position, name) in header.cells.iter().enumerate().take(header.filled_width()) {
        let is_index = positions.is_empty() && name.is_empty() || grid::is_index(name);
        if is_index || name.is_empty() && rows.iter().all(|row| row.cell(position).is_empty()) {
            continue;
        }
        if name.is_empty() {
            return Err(format!("column {} has no name in the header", position + 1));
        }
        positions.push(position);
    }
    if positions.is_empty() { Err("it has no column but an index".into()) } else { Ok(positions) }
}
