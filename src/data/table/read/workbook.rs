//! Excel's `.xlsx`.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, open_workbook};
use csv::StringRecord;

use super::grid::{self, Grid, Line, Origin};
use super::{Dialect, header};
use crate::data::read_error::ReadError;
use crate::support::{cancel, files, names, panics};

type Workbook = Xlsx<BufReader<File>>;

/// One sheet, and its table or what is wrong with it.
struct Candidate<'a> {
    sheet: &'a str,
    table: Result<Grid, String>,
}

pub fn read(path: &Path, dialect: &Dialect) -> Result<Grid, ReadError> {
    check_unpacked_size(path)?;
    let parse = || {
        let mut workbook = open_workbook(path).map_err(damaged)?;
        choose_table(&mut workbook, dialect)
    };
    panics::catch(parse).map_err(damaged)?
}

fn damaged(cause: impl std::fmt::Display) -> String {
    format!("it is truncated, or not an .xlsx workbook ({cause}); save it again as .xlsx or CSV")
}

fn check_unpacked_size(path: &Path) -> Result<(), String> {
    let file = BufReader::new(File::open(path).map_err(damaged)?);
    let archive = zip::ZipArchive::new(file).map_err(damaged)?;
    let fits = archive.decompressed_size().is_none_or(|size| size <= files::MAX_TEXT_BYTES.into());
    if fits { Ok(()) } else { Err(files::TOO_MUCH_TEXT.into()) }
}

/// The sheet that is named, or else the only one that holds a table with the expected columns.
fn choose_table(workbook: &mut Workbook, dialect: &Dialect) -> Result<Grid, ReadError> {
    let sheets = sheets_to_read(workbook, dialect.sheet.as_deref())?;
    let mut candidates = Vec::new();
    for sheet in &sheets {
        let table = match lines(workbook, sheet) {
            // A sheet of notes has one cell a row.
            Ok(lines) if sheets.len() > 1 && lines.iter().all(|line| line.filled_count() <= 1) => continue,
            Ok(lines) => header::find_table(lines, Origin::Sheet, dialect),
            Err(ReadError::Content(cause)) => Err(cause),
            Err(other) => return Err(other),
        };
        candidates.push(Candidate { sheet, table });
    }

    // A sheet that cannot be read may be the one that is meant.
    let may_be_meant = |candidate: &Candidate| match &candidate.table {
        Ok(grid) => dialect.expected.iter().all(|name| names::find_column(&grid.names, name).is_some()),
        Err(_) => true,
    };
    if candidates.iter().any(may_be_meant) {
        candidates.retain(may_be_meant);
    }
    if candidates.len() != 1 {
        return Err(format!("it has the sheets {}; choose one with --sheet", names::list(&sheets)).into());
    }
    let Candidate { sheet, table } = candidates.remove(0);
    Ok(table.map_err(|cause| format!("in the sheet {sheet:?}, {cause}"))?)
}

/// The sheet that is `named`, if there is a choice, or else the visible ones.
fn sheets_to_read(workbook: &Workbook, named: Option<&str>) -> Result<Vec<String>, String> {
    let worksheets = || workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    let all: Vec<String> = worksheets().map(|sheet| sheet.name.clone()).collect();
    if let Some(name) = named
        && all.len() > 1
    {
        return match names::find_column(&all, name) {
            Some(position) => Ok(vec![all[position].clone()]),
            None => Err(format!("it has no sheet {name:?}; {}", names::suggest(&all, name))),
        };
    }
    let visible = worksheets().filter(|sheet| sheet.visible == SheetVisible::Visible);
    Ok(visible.map(|sheet| sheet.name.clone()).collect())
}

/// The rows that hold anything, all of one width. Cells come one at a time, since a sheet may claim any size.
fn lines(workbook: &mut Workbook, sheet: &str) -> Result<Vec<Line>, ReadError> {
    let mut reader = workbook.worksheet_cells_reader(sheet).map_err(damaged)?;
    let mut lines: Vec<Line> = Vec::new();
    let mut width = 0;
    while let Some(cell) = reader.next_cell_with_formula_metadata().map_err(damaged)? {
        cancel::check()?;
        let number = u64::from(cell.pos.0) + 1;
        let position = cell.pos.1 as usize;
        if cell.formula.is_some() && cell.value == DataRef::Empty {
            let cause = format!(
                "row {number}, column {} has a formula but no value; open the workbook in a spreadsheet, and save it",
                position + 1
            );
            return Err(cause.into());
        }
        let text = text(&cell.value);
        if text.trim().is_empty() {
            continue;
        }
        if lines.last().is_none_or(|line| line.number != number) {
            lines.push(Line::new(number, StringRecord::new()));
        }
        width = width.max(position + 1);
        grid::check_size(lines.len(), width)?;
        let cells = &mut lines.last_mut().expect("one was pushed").cells;
        pad(cells, position);
        cells.push_field(&text);
    }
    let at_full_width = |mut line: Line| {
        pad(&mut line.cells, width);
        Line::of_padded(line.number, line.cells)
    };
    Ok(lines.into_iter().map(at_full_width).collect())
}

fn pad(cells: &mut StringRecord, width: usize) {
    while cells.len() < width {
        cells.push_field("");
    }
}

/// As pandas would write it to CSV.
fn text(value: &DataRef) -> String {
    match value {
        DataRef::Int(number) => number.to_string(),
        DataRef::Float(number) => number.to_string(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::SharedString(text) => (*text).into(),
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
