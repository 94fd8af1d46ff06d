//! JSON Lines: one object a line, as services write their logs. A nested value is a column too.

use std::collections::HashMap;
use std::path::Path;

use serde_json::{Map, Value};

use super::Dialect;
use super::dice::cell_text;
use super::grid::{Grid, Line, Origin, check_size};
use crate::data::read_error::ReadError;
use crate::support::{cancel, json, names};

/// Whether its name says so, or its first line is a whole object and not DiCE's export, which is one too.
pub fn is_json_lines(path: &Path, text: &str) -> bool {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let first = text.trim_start().lines().next().unwrap_or_default();
    let is_of_dice = |object: &Map<String, Value>| {
        object.contains_key("cfs_list") || object.contains_key("cf_examples_list")
    };
    extension == "jsonl"
        || extension == "ndjson"
        || parse_object(first).is_ok_and(|object| !is_of_dice(&object))
}

/// A service in Python logs a missing number as `NaN`.
fn parse_object(line: &str) -> serde_json::Result<Map<String, Value>> {
    serde_json::from_str(line).or_else(|cause| match json::from_python(line) {
        Ok(Value::Object(object)) => Ok(object),
        _ => Err(cause),
    })
}

/// The columns so far, each by its path, such as `request.age`.
#[derive(Default)]
struct Columns {
    paths: Vec<String>,
    positions: HashMap<String, usize>,
    /// For each, the first line without it.
    first_gaps: Vec<Option<u64>>,
}

pub fn parse(text: &str, dialect: &Dialect) -> Result<Grid, ReadError> {
    let mut columns = Columns::default();
    let mut lines: Vec<Line> = Vec::new();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
        cancel::check()?;
        let object = parse_object(line).map_err(|cause| {
            format!(
                "line {number} is no whole JSON object (see its column {}); correct or remove it",
                cause.column()
            )
        })?;
        let mut cells = vec![None; columns.paths.len()];
        columns.add(&Value::Object(object), &mut String::new(), &mut cells);
        check_size(lines.len() + 1, cells.len())?;
        columns.first_gaps.resize(cells.len(), lines.first().map(|first| first.number));
        for (gap, _) in columns.first_gaps.iter_mut().zip(&cells).filter(|(_, cell)| cell.is_none()) {
            gap.get_or_insert(number);
        }
        lines.push(Line::of_padded(
            number,
            cells.iter().map(|cell| cell.as_deref().unwrap_or_default()).collect(),
        ));
    }

    if columns.paths.is_empty() {
        return Err("it has no line with any value".to_owned().into());
    }
    let names = columns.names(dialect);
    for expected in &dialect.expected {
        let gap = match names::find_column(&names, expected) {
            Some(column) => columns.first_gaps[column],
            None => lines.first().map(|first| first.number),
        };
        if let Some(number) = gap {
            let known = names::list(&names);
            return Err(format!(
                "line {number} has no {expected:?}; a missing value is written as null, and the file's columns are {known}"
            )
            .into());
        }
    }
    let positions = (0..names.len()).collect();
    Ok(Grid::of_lines(Origin::Text { separator: b',' }, names, positions, lines)?)
}

impl Columns {
    /// The paths. One is cut down to a name that is sought, if it alone ends in that.
    fn names(&self, dialect: &Dialect) -> Vec<String> {
        let mut names = self.paths.clone();
        for sought in dialect.expected.iter().chain(&dialect.optional) {
            let ends_in_it = |&column: &usize| {
                let path = &self.paths[column];
                path.match_indices('.')
                    .any(|(dot, _)| names::find_column(&[&path[dot + 1..]], sought).is_some())
            };
            if names::find_column(&names, sought).is_none()
                && let [only] = Vec::from_iter((0..names.len()).filter(ends_in_it))[..]
            {
                names[only] = sought.clone();
            }
        }
        // Scores are sought by the start of their names.
        for name in &mut names {
            if let Some(dot) = name.rfind(".p_") {
                name.drain(..=dot);
            }
        }
        names
    }

    /// Puts all that lies at `path` among a line's `cells`.
    fn add(&mut self, value: &Value, path: &mut String, cells: &mut Vec<Option<String>>) {
        let mut add_part = |name: &str, part: &Value| {
            let length = path.len();
            path.extend([if length > 0 { "." } else { "" }, name]);
            self.add(part, path, cells);
            path.truncate(length);
        };
        match value {
            Value::Object(fields) => fields.iter().for_each(|(name, field)| add_part(name, field)),
            Value::Array(items) => {
                items.iter().enumerate().for_each(|(at, item)| add_part(&at.to_string(), item))
            }
            cell => match self.positions.get(path.as_str()) {
                Some(&position) => cells[position] = Some(cell_text(cell)),
                None => {
                    self.positions.insert(path.clone(), self.paths.len());
                    self.paths.push(path.clone());
                    cells.push(Some(cell_text(cell)));
                }
            },
        }
    }
}
