//! Finding the table among a file's lines: the header below any titles, and the columns that hold data.

use csv::StringRecord;

use super::Dialect;
use super::body::Body;
use super::grid::{self, Grid, Line, Origin};
use crate::support::checked::Count;

/// `lines` are those that hold anything.
pub fn find_table(mut lines: Vec<Line>, origin: Origin, dialect: &Dialect) -> Result<Grid, String> {
    if lines.is_empty() {
        return Err("the file is empty".into());
    }
    let unit = origin.unit();
    let body = Body::of(&lines);
    let known_position = match dialect.header_row {
        Some(Count(0)) => match body.only_line_naming(&dialect.expected) {
            // The setting also reaches a second table, which may have the names that the first was given.
            Some(position) if dialect.is_second_table => Some(position),
            _ => return without_header(lines, origin),
        },
        Some(row) => {
            let position = lines.iter().position(|line| line.number == row.0 as u64);
            Some(position.ok_or_else(|| format!("--header-row names {unit} {}, which is empty", row.0))?)
        }
        None => body.only_line_naming(&dialect.expected),
    };
    let position = match known_position {
        Some(position) => position,
        None => body.guess_header(unit)?,
    };

    let rows = &lines[position + 1..];
    let header = with_index_cell(&lines[position], rows);
    check_rows(&header, rows, unit)?;
    if known_position.is_none() && body.is_data(&lines[position]) && !body.could_be_header(&lines[position]) {
        return Err(format!(
            "{unit} {0} looks like data; pass --header-row 0 if there is no header, or --header-row {0} if this is one",
            header.number
        ));
    }
    let positions = data_columns(&header, rows)?;
    let names: Vec<String> = positions.iter().map(|&position| header.cell(position).to_owned()).collect();
    lines.drain(..=position);
    Grid::of_lines(origin, names, positions, lines)
}

/// The columns are `x0`, `x1` and so on. Only a title of one cell is passed over.
fn without_header(mut lines: Vec<Line>, origin: Origin) -> Result<Grid, String> {
    let width = lines.iter().map(Line::filled_width).max().unwrap_or(0).max(1);
    let is_title = |line: &&Line| width > 1 && line.cells.len() == 1;
    let titles = lines.iter().take_while(is_title).count();
    lines.drain(..titles);
    if let Some(short) = lines.iter().find(|line| line.cells.len() < width) {
        let unit = origin.unit();
        let cells = short.cells.len();
        return Err(format!(
            "{unit} {} has {cells} cells, and others have {width}; fill in or remove it",
            short.number
        ));
    }
    let mut grid = Grid::of_lines(origin, grid::numbered_names(width), (0..width).collect(), lines)?;
    grid.is_headless = true;
    Ok(grid)
}

/// R's `write.table` numbers the rows, and gives that column no cell in the header.
fn with_index_cell(header: &Line, rows: &[Line]) -> Line {
    let counts_from =
        |first: usize| rows.iter().zip(first..).all(|(row, number)| row.cell(0) == number.to_string());
    let is_short = rows.len() > 2 && rows.iter().all(|row| row.cells.len() == header.cells.len() + 1);
    let mut cells = StringRecord::new();
    if is_short && (counts_from(0) || counts_from(1)) {
        cells.push_field("");
    }
    cells.extend(&header.cells);
    Line::new(header.number, cells)
}

fn check_rows(header: &Line, rows: &[Line], unit: &str) -> Result<(), String> {
    if rows.is_empty() {
        return Err("it has a header but no rows".into());
    }
    let named = header.filled_width();
    let is_ragged = |row: &Line| row.cells.len() < named || row.filled_width() > named;
    let Some(at) = rows.iter().position(is_ragged) else { return Ok(()) };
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

/// The positions of all columns but empty ones, and the index that pandas and R write first.
fn data_columns(header: &Line, rows: &[Line]) -> Result<Vec<usize>, String> {
    let mut positions = Vec::new();
    for (position, name) in header.cells.iter().enumerate().take(header.filled_width()) {
        let is_index = (positions.is_empty() && name.is_empty()) || grid::is_index(name);
        let is_empty = name.is_empty() && rows.iter().all(|row| row.cell(position).is_empty());
        if is_index || is_empty {
            continue;
        }
        if name.is_empty() {
            return Err(format!("column {} has no name in the header", position + 1));
        }
        positions.push(position);
    }
    if positions.is_empty() { Err("it has no column but an index".into()) } else { Ok(positions) }
}
