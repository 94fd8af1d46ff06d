//! A log of what an API has answered: a table of rows and labels, or DiCE's JSON.

use std::path::Path;

use serde_json::Value;

use super::dice::Export;
use super::{Grid, InputSpec, columns, dice};
use crate::data::{Column, Domain, Options, Schema, Table, round_to};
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
    /// The classes that have a `p_` column, and their scores row by row.
    pub scores: Option<(Vec<String>, Vec<f32>)>,
}

impl AnswerLog {
    /// Reads the columns of `schema`. In a table, the answers are in the first of `label_names` that it has.
    pub fn read(path: &Path, options: &Options, schema: &Schema, label_names: &[&str]) -> Result<Self> {
        // DiCE's export is one object, and no table starts with a brace.
        let is_named_json = path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("json"));
        let is_json = |text: &String| is_named_json || text.trim_start().starts_with('{');
        match path.is_file().then(|| files::read_text(path).ok()).flatten().filter(is_json) {
            Some(text) => Export::parse(&text).and_then(|export| Self::of_dice(export, schema)),
            None => Self::of_table(
                &options.grid_like(path, schema)?,
                &options.for_other_tables(),
                schema,
                label_names,
            ),
        }
        .map_err(|cause| Error::in_file(path, cause))
    }

    /// A reply in DiCE's format.
    pub fn of_dice_json(json: &Value, schema: &Schema) -> Result<Self, String> {
        Self::of_dice(Export::of(json)?, schema)
    }

    /// Rows that a service wrote as lists of cells, or as objects.
    pub fn rows_of_json(rows: &[&Value], schema: &Schema) -> Result<Table, String> {
        let names = schema.names();
        let cells = |row: &&Value| match row {
            Value::Array(cells) if cells.len() == names.len() => Some(cells.iter().map(dice::cell).collect()),
            Value::Object(cells) => names.iter().map(|&name| cells.get(name).map(dice::cell)).collect(),
            _ => None,
        };
        let rows = rows.iter().map(cells).collect::<Option<Vec<Vec<String>>>>();
        let rows =
            rows.ok_or_else(|| format!("a counterfactual lacks a cell for each of {}", names::list(&names)))?;
        let grid = Grid::of(names.into_iter().map(String::from).collect(), rows)?;
        Ok(without_noise(&columns::typed(&grid, &Options::default(), &InputSpec::like(schema))?.0, schema))
    }

    fn of_table(
        grid: &Grid,
        options: &Options,
        schema: &Schema,
        label_names: &[&str],
    ) -> Result<Self, String> {
        let is_feature = |name: &str| schema.position(name).is_ok();
        let holds_answers =
            |name: &&&str| !is_feature(name) && names::find_column(&grid.names, name).is_some();
        let Some(label) = label_names.iter().find(holds_answers) else {
            let wanted = names::list(label_names);
            return Err(format!("it has no column {wanted} for the answers; name theirs with --log-label"));
        };
        let (rows, labels) = labelled(grid, options, schema, label)?;
        let is_score = |name: &str| name.starts_with(['p', 'P']) && name[1..].starts_with(['_', ' ', '-']);
        let mut scored: Vec<&String> =
            grid.names.iter().filter(|name| is_score(name) && !is_feature(name)).collect();
        scored.sort_by_key(|name| name.to_lowercase());
        let wanted = InputSpec::Named(
            scored.iter().map(|&name| (name.clone(), columns::ColumnType::Numbers)).collect(),
        );
        let scores = (!scored.is_empty()).then(|| columns::typed(grid, options, &wanted)).transpose()?;
        let scores = scores.map(|(scores, _)| {
            let values = (0..scores.len()).flat_map(|row| scores.row(row)).map(|&score| score as f32);
            (scored.iter().map(|name| name["p_".len()..].to_owned()).collect(), values.collect())
        });
        Ok(Self {
            explains: vec![None; rows.len()],
            rows,
            labels,
            label_column: Some(label.to_string()),
            scores,
        })
    }

    fn of_dice(Export { grid, outcome, explains }: Export, schema: &Schema) -> Result<Self, String> {
        let (rows, mut labels) = labelled(&grid, &Options::default(), schema, &outcome)?;
        // DiCE's gradient method writes the probability of class 1, to three decimals.
        let probability = |label: &String| label.parse().ok().filter(|value| (0.0..=1.0).contains(value));
        let values: Option<Vec<f64>> = labels.iter().map(probability).collect();
        if let Some(values) = values.filter(|values| values.iter().any(|value| value.fract() != 0.0)) {
            let is_one = |(&value, explained): (&f64, &Option<usize>)| match explained {
                Some(query) if value == 0.5 => values[*query] < 0.5,
                _ => value >= 0.5,
            };
            labels = values.iter().zip(&explains).map(|row| u8::from(is_one(row)).to_string()).collect();
        }
        Ok(Self { rows: without_noise(&rows, schema), labels, label_column: None, explains, scores: None })
    }
}

fn labelled(
    grid: &Grid,
    options: &Options,
    schema: &Schema,
    label: &str,
) -> Result<(Table, Vec<String>), String> {
    // Whatever an API answers is a class.
    let options = Options { label: Some(label.into()), categorical: vec![label.into()], ..options.clone() };
    let (rows, labels) = columns::typed(grid, &options, &InputSpec::like(schema))?;
    Ok((rows, labels.expect("a label was named")))
}

/// DiCE passes numbers through 32 bits, which turns 0.3 into 0.30000001192.
fn without_noise(rows: &Table, schema: &Schema) -> Table {
    let clean = |(&cell, column): (&f64, &Column)| match column.domain {
        Domain::Numeric { decimals, .. } if round_to(cell, decimals) as f32 == cell as f32 => {
            round_to(cell, decimals)
        }
        _ => cell,
    };
    rows.with_cells(
        (0..rows.len()).flat_map(|row| rows.row(row).iter().zip(&schema.columns).map(clean)).collect(),
    )
}
