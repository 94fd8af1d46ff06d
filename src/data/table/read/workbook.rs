//! Excel's `.xlsx`.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, open_workbook};
use csv::StringRecord;

use super::grid::{Grid, Line, Origin};
use super::{Dialect, grid, header};
use crate::support::{files, names, panics};

type Workbook = Xlsx<BufReader<File>>;

pub fn read(path: &Path, dialect: &Dialect) -> Result<Grid, String> {
    check_unpacked_size(path)?;
    panics::catch(|| choose_sheet(&mut open_workbook(path).map_err(damaged)?, dialect)).map_err(damaged)?
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("it is truncated, or not an .xlsx workbook ({cause}); save it again as .xlsx or CSV")
}

fn check_unpacked_size(path: &Path) -> Result<(), String> {
    let archive =
        zip::ZipArchive::new(BufReader::new(File::open(path).map_err(damaged)?)).map_err(damaged)?;
    let fits = archive.decompressed_size().is_none_or(|size| size <= files::MAX_TEXT_BYTES.into());
    if fits { Ok(()) } else { Err(files::TOO_MUCH_TEXT.into()) }
}

/// The sheet that is named, or else the only one that holds a table with the expected columns.
fn choose_sheet(workbook: &mut Workbook, dialect: &Dialect) -> Result<Grid, String> {
    let worksheets = || workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let all: Vec<String> = worksheets().map(|sheet| sheet.name.clone()).collect();
    let sheets = match dialect.sheet.as_ref().filter(|_| all.len() > 1) {
        Some(name) => match names::find_column(&all, name) {
            Some(at) => vec![all[at].clone()],
            None => return Err(format!("it has no sheet {name:?}; {}", names::suggest(&all, name))),
        },
        None => worksheets()
            .filter(|sheet| sheet.visible == SheetVisible::Visible)
            .map(|sheet| sheet.name.clone())
            .collect(),
    };
    let mut tables = Vec::new();
    for sheet in &sheets {
        let lines = lines(workbook, sheet);
        // A sheet of notes has one cell a row.
        let has_columns = |lines: &Vec<Line>| lines.iter().any(|line| line.filled() > 1);
        if sheets.len() == 1 || lines.as_ref().map_or(true, has_columns) {
            tables.push((sheet, lines.and_then(|lines| header::table(lines, Origin::Sheet, dialect))));
        }
    }
    let lacks_columns =
        |grid: &Grid| dialect.expected.iter().any(|name| names::find_column(&grid.names, name).is_none());
    if tables.iter().any(|(_, table)| !table.as_ref().is_ok_and(lacks_columns)) {
        tables.retain(|(_, table)| !table.as_ref().is_ok_and(lacks_columns));
    }
    match <[_; 1]>::try_from(tables) {
        Ok([(sheet, table)]) => table.map_err(|cause| format!("in the sheet {sheet:?}, {cause}")),
        Err(_) => Err(format!("it has the sheets {}; choose one with --sheet", names::list(&sheets))),
    }
}

/// The rows that hold anything, all of one width. Cells come one at a time, since a sheet may claim any size.
fn lines(workbook: &mut Workbook, sheet: &str) -> Result<Vec<Line>, String> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut lines, mut width) = (Vec::<Line>::new(), 0);
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(damaged)? {
        let (number, position) = (u64::from(cell.pos.0) + 1, cell.pos.1 as usize);
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            return Err(format!(
                "row {number}, column {} has a formula but no value; open the workbook in a spreadsheet, and save it",
                position + 1
            ));
        }
        let text = text(&cell.value);
        if text.is_empty() {
            continue;
        }
        if lines.last().is_none_or(|line| line.number != number) {
            lines.push(Line { number, cells: StringRecord::new() });
        }
        width = width.max(position + 1);
        grid::check_size(lines.len(), width)?;
        let cells = &mut lines.last_mut().expect("one was pushed").cells;
        cells.extend(std::iter::repeat_n("", position.saturating_sub(cells.len())));
        cells.push_field(&text);
    }
    lines
        .iter_mut()
        .for_each(|line| line.cells.extend(std::iter::repeat_n("", width.saturating_sub(line.cells.len()))));
    Ok(lines)
}

/// As pandas would write it to CSV.
fn text(value: &DataRef) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.trim().into(),
        DataRef::SharedString(text) => text.trim().into(),
        &DataRef::Bool(truth) => names::truth(truth).into(),
        DataRef::DateTime(time) if time.is_duration() => time.as_f64().to_string(),
        DataRef::DateTime(time) => match time.to_ymd_hms_milli() {
            (.., hour, minute, second, _) if time.as_f64() < 1.0 => {
                format!("{hour:02}:{minute:02}:{second:02}")
            }
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, hour, minute, second, _) => {
                format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}")
            }
        },
        DataRef::Error(error) => error.to_string(),
        DataRef::Empty => String::new(),
    }
}
