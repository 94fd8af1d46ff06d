//! A log of what an API has answered: a table of rows and labels, or DiCE's JSON.

use std::path::Path;

use serde_json::Value;

use super::dice::{DiceExport, cell_text};
use super::json_lines::is_json_lines;
use super::{CallerColumns, Callers, Grid, Selection};
use crate::data::read_error::ReadError;
use crate::data::{ColumnType, Domain, InputSpec, Options, Schema, Table, round_to};
use crate::support::{files, names};
use crate::{Error, Result};

/// Rows with the answers that they got, in the log's order.
pub struct AnswerLog {
    pub rows: Table,
    pub labels: Vec<String>,
    /// Of the names that were offered, the one that a table has.
    pub label_column: Option<String>,
    /// For each row that is a counterfactual, the row that it explains, which comes before it.
    pub explains: Vec<Option<usize>>,
    pub scores: Option<Scores>,
    /// The same answers as numbers, in a regressor's log.
    pub numbers: Option<Vec<f64>>,
    pub callers: Option<Callers>,
}

/// The classes that have a `p_` column, and their scores as `[rows, classes]`.
type Scores = (Vec<String>, Vec<f32>);

impl AnswerLog {
    /// Reads the columns of `schema`. In a table, the answers are in the first of `label_names` that it has.
    pub fn read(
        path: &Path,
        options: &Options,
        schema: &Schema,
        label_names: &[&str],
        callers: CallerColumns,
        has_numbers: bool,
    ) -> Result<Self> {
        if !has_numbers && let Some(json) = read_if_of_dice(path) {
            let log = DiceExport::parse(&json).and_then(|export| match callers.names().next() {
                Some(_) => {
                    Err("DiCE's JSON names no clients or times; leave out --log-by and --log-time".into())
                }
                None => Self::of_dice(export, schema),
            });
            return log.map_err(|cause| Error::in_file(path, cause));
        }
        let mut options = options.for_other_tables();
        options.dialect.optional =
            label_names.iter().copied().chain(callers.names()).map(String::from).collect();
        let grid = options.grid_like(path, schema)?;
        let read = || -> Result<Self, ReadError> {
            let log = Self {
                callers: callers.read(&grid)?,
                ..Self::of_table(&grid, &options, schema, label_names)?
            };
            if has_numbers { log.with_numbers(&grid, &options) } else { Ok(log) }
        };
        read().map_err(|error| error.in_file(path))
    }

    /// For a table of a regressor's answers.
    fn with_numbers(self, grid: &Grid, options: &Options) -> Result<Self, ReadError> {
        let name = self.label_column.clone().expect("a table has one");
        let spec = InputSpec::Named(vec![(name, ColumnType::Numbers)]);
        let numbers = Selection::new(grid, options, &spec)?.table()?.cells().to_vec();
        if let Some(row) = numbers.iter().position(|number| number.is_nan()) {
            return Err(format!(
                "answer {} is {:?}, which is no number; correct or remove its row",
                row + 1,
                self.labels[row]
            )
            .into());
        }
        let labels = numbers.iter().map(f64::to_string).collect();
        Ok(Self { labels, numbers: Some(numbers), scores: None, ..self })
    }

    /// A reply in DiCE's format.
    pub fn of_dice_json(json: &Value, schema: &Schema) -> Result<Self, String> {
        Self::of_dice(DiceExport::of(json)?, schema)
    }

    /// Rows that a service wrote as lists of cells, or as objects.
    pub fn rows_of_json(rows: &[&Value], schema: &Schema) -> Result<Table, String> {
        let names = schema.names();
        let mut texts = Vec::new();
        for row in rows {
            let cells: Option<Vec<String>> = match row {
                Value::Array(cells) if cells.len() == names.len() => {
                    Some(cells.iter().map(cell_text).collect())
                }
                Value::Object(cells) => names.iter().map(|&name| cells.get(name).map(cell_text)).collect(),
                _ => None,
            };
            let Some(cells) = cells else {
                return Err(format!("a counterfactual lacks a cell for each of {}", names::list(&names)));
            };
            texts.push(cells);
        }
        let grid = Grid::of(names.into_iter().map(String::from).collect(), texts)?;
        let table = Selection::new(&grid, &Options::default(), &InputSpec::like(schema))?.small_table()?;
        Ok(without_f32_error(&table, schema))
    }

    fn of_table(
        grid: &Grid,
        options: &Options,
        schema: &Schema,
        label_names: &[&str],
    ) -> Result<Self, ReadError> {
        let holds_answers =
            |name: &&str| !is_feature(name, schema) && names::find_column(&grid.names, name).is_some();
        let Some(label) = label_names.iter().copied().find(holds_answers) else {
            let offered = names::list(label_names);
            return Err(
                format!("it has no column {offered} for the answers; name theirs with --log-label").into()
            );
        };
        let selection = select_with_answers(grid, options, schema, label)?;
        let rows = selection.table()?.tidied_like(grid, schema).with_structure_of(schema);
        Ok(Self {
            labels: selection.labels()?.expect("a label was named"),
            label_column: Some(label.to_owned()),
            explains: vec![None; rows.len()],
            scores: read_scores(grid, options, schema)?,
            numbers: None,
            callers: None,
            rows,
        })
    }

    fn of_dice(DiceExport { grid, outcome, explains }: DiceExport, schema: &Schema) -> Result<Self, String> {
        let selection = select_with_answers(&grid, &Options::default(), schema, &outcome)?;
        let rows = without_f32_error(&selection.small_table()?, schema);
        let outcomes = selection.labels()?.expect("a label was named");
        let labels = labels_of_probabilities(&outcomes, &explains).unwrap_or(outcomes);
        Ok(Self { rows, labels, label_column: None, explains, scores: None, numbers: None, callers: None })
    }
}

fn read_if_of_dice(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    let text = files::read_text(path).ok()?;
    let is_named_json = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"));
    let is_json = is_named_json || text.trim_start().starts_with('{');
    (is_json && !is_json_lines(path, &text)).then_some(text)
}

fn is_feature(name: &str, schema: &Schema) -> bool {
    schema.position(name).is_ok()
}

/// The columns of `schema`, and the answers in the column `label`.
fn select_with_answers<'a>(
    grid: &'a Grid,
    options: &Options,
    schema: &Schema,
    label: &str,
) -> Result<Selection<'a>, String> {
    // Whatever an API answers is a class.
    let options = Options { label: Some(label.into()), categorical: vec![label.into()], ..options.clone() };
    Selection::new(grid, &options, &InputSpec::like(schema))
}

fn read_scores(grid: &Grid, options: &Options, schema: &Schema) -> Result<Option<Scores>, ReadError> {
    let is_score = |name: &str| name.starts_with(['p', 'P']) && name[1..].starts_with(['_', ' ', '-']);
    let mut columns: Vec<&String> =
        grid.names.iter().filter(|name| is_score(name) && !is_feature(name, schema)).collect();
    if columns.is_empty() {
        return Ok(None);
    }
    columns.sort_by_key(|name| name.to_lowercase());
    let spec = InputSpec::Named(columns.iter().map(|&name| (name.clone(), ColumnType::Numbers)).collect());
    let table = Selection::new(grid, options, &spec)?.table()?;
    let classes = columns.iter().map(|name| name["p_".len()..].to_owned()).collect();
    let scores = (0..table.len()).flat_map(|row| table.row(row)).map(|&score| score as f32).collect();
    Ok(Some((classes, scores)))
}

/// DiCE's gradient method writes the probability of class 1, to three decimals, in place of a label.
/// Gives nothing if the outcomes are labels already.
fn labels_of_probabilities(outcomes: &[String], explains: &[Option<usize>]) -> Option<Vec<String>> {
    let parse = |outcome: &String| outcome.parse().ok().filter(|value| (0.0..=1.0).contains(value));
    let probabilities: Vec<f64> = outcomes.iter().map(parse).collect::<Option<_>>()?;
    if probabilities.iter().all(|probability| probability.fract() == 0.0) {
        return None;
    }
    let mut labels = Vec::new();
    for (&probability, &explained) in probabilities.iter().zip(explains) {
        let is_class_one = match explained {
            // A counterfactual that was rounded onto the boundary lies across it from its query.
            Some(query) if probability == 0.5 => probabilities[query] < 0.5,
            _ => probability >= 0.5,
        };
        labels.push(u8::from(is_class_one).to_string());
    }
    Some(labels)
}

/// DiCE passes numbers through 32 bits, which turns 0.3 into 0.30000001192.
fn without_f32_error(rows: &Table, schema: &Schema) -> Table {
    let mut cells = Vec::with_capacity(rows.len() * rows.width());
    for row in 0..rows.len() {
        for (&cell, column) in rows.row(row).iter().zip(&schema.columns) {
            let rounded = match column.domain {
                Domain::Numeric { decimals, .. } => round_to(cell, decimals),
                Domain::Categorical { .. } => cell,
            };
            cells.push(if rounded as f32 == cell as f32 { rounded } else { cell });
        }
    }
    rows.with_cells(cells).with_structure_of(schema)
}
