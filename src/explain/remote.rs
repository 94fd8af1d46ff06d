//! The service's own explainer, whose replies are in DiCE's format or found by paths.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json_path::JsonPath;

use super::Counterfactuals;
use crate::Result;
use crate::data::{self, AnswerLog, Inputs, Table};
use crate::error::refuse;
use crate::support::names;
use crate::target::http::{json_label, json_path};
use crate::target::{Metered, UrlInfo, tensors};

pub struct Remote {
    /// To the counterfactuals of each row, and to their labels.
    paths: Option<(JsonPath, JsonPath)>,
    fingerprint: String,
}

/// A counterfactual as the reply cache keeps it.
#[derive(Serialize, Deserialize)]
struct Received {
    cells: Vec<Cell>,
    label: String,
    /// Whether the label came as a number, which is then likely the position of a class.
    is_number: bool,
}

#[derive(Serialize, Deserialize)]
enum Cell {
    Number(f64),
    Level(String),
    Missing,
}

impl Remote {
    pub fn new(service: &UrlInfo) -> Result<Self> {
        let options = &service.options.explanations;
        let rows = options.counterfactual_path.as_ref();
        let labels = options.counterfactual_label_path.as_ref();
        if rows.is_some() != labels.is_some() {
            refuse!(
                "counterfactual_path and counterfactual_label_path go together; give both, or neither for DiCE's format"
            );
        }
        let paths =
            json_path("counterfactual_path", rows)?.zip(json_path("counterfactual_label_path", labels)?);
        let Some(address) = &service.explainer_address else {
            refuse!("this protocol has no route for explanations; give theirs as --explainer-url");
        };
        Ok(Self { paths, fingerprint: serde_json::json!([address, rows, labels]).to_string() })
    }

    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    pub fn explain(&self, target: &Metered, classes: &[String], rows: &Table) -> Result<Counterfactuals> {
        let read = |reply: &Value, count: usize| match &self.paths {
            Some(paths) => by_paths(reply, paths, rows, count),
            None => of_dice(reply, rows),
        };
        let all = target.explanations(&Inputs::Table(rows.clone()), read)?;
        let mut values = Vec::new();
        let mut explained = Vec::new();
        let mut labels = Vec::new();
        for (row, own) in all.iter().enumerate() {
            for Received { cells, label, is_number } in own.iter().flatten() {
                values.push(cells.iter().map(Cell::value).collect());
                explained.push(row);
                labels.push(if *is_number { class_name(label, target, classes)? } else { label.clone() });
            }
        }
        if values.is_empty() && rows.len() >= 20 && self.paths.is_some() {
            tracing::warn!(
                "counterfactual_path finds nothing for any of {} rows; check it against a reply",
                rows.len()
            );
        }
        let found = if values.is_empty() { rows.pick([]) } else { Table::new(&rows.columns(), &values)? };
        Counterfactuals::new(found, explained, labels)
    }
}

/// The target's name for a class that the explainer gives as a number.
fn class_name(number: &String, target: &Metered, classes: &[String]) -> Result<String> {
    let is_position = number.parse().is_ok_and(|position: usize| position < classes.len());
    match (target.opened().class_numbered(number), names::find_level(classes, number)) {
        (Some(name), _) => Ok(name.clone()),
        (None, Some(class)) => Ok(classes[class].clone()),
        _ if is_position => refuse!(
            "the explainer gives the class {number}, and the target gives {}; list those in the explainer's order with --classes",
            names::list(classes)
        ),
        _ => Ok(number.clone()),
    }
}

/// For each query, its counterfactuals in a reply of DiCE's format.
fn of_dice(reply: &Value, like: &Table) -> Result<Vec<Vec<Received>>, String> {
    let AnswerLog { rows, labels, explains, .. } = AnswerLog::of_dice_json(reply, like.schema())?;
    let outcome = reply["test_data"][0][0].as_array().and_then(|cells| cells.last());
    let mut all = Vec::new();
    let is_number = !outcome.is_some_and(Value::is_string);
    // Each query comes first, and explains nothing. Its counterfactuals follow it.
    for (row, explains) in received(&rows, labels, is_number).zip(explains) {
        match (explains, all.last_mut()) {
            (Some(_), Some(own)) => Vec::push(own, row),
            _ => all.push(Vec::new()),
        }
    }
    Ok(all)
}

/// Each path finds one value a row: null, one counterfactual, or a list of them.
fn by_paths(
    reply: &Value,
    paths: &(JsonPath, JsonPath),
    like: &Table,
    count: usize,
) -> Result<Vec<Vec<Received>>, String> {
    let rows = paths.0.query(reply).all();
    let labels = paths.1.query(reply).all();
    if rows.is_empty() && count == 1 {
        return Ok(vec![Vec::new()]);
    }
    if (rows.len(), labels.len()) != (count, count) {
        let rows = rows.len();
        let labels = labels.len();
        return Err(format!(
            "the paths find counterfactuals for {rows} rows and labels for {labels}, of {count}"
        ));
    }
    let of_one_row = |(rows, labels): (&Value, &Value)| {
        let rows: Vec<&Value> = match rows {
            Value::Null => Vec::new(),
            Value::Array(items) if items.iter().all(|item| item.is_array() || item.is_object()) => {
                items.iter().collect()
            }
            one => vec![one],
        };
        if rows.is_empty() {
            return Ok(Vec::new());
        }
        let is_number = tensors::leaves(labels).iter().all(|label| label.is_number());
        let labels: Option<Vec<String>> = tensors::leaves(labels).into_iter().map(json_label).collect();
        let labels =
            labels.filter(|labels| labels.len() == rows.len()).ok_or("a counterfactual has no label")?;
        Ok(received(&AnswerLog::rows_of_json(&rows, like.schema())?, labels, is_number).collect())
    };
    rows.into_iter().zip(labels).map(of_one_row).collect()
}

fn received(rows: &Table, labels: Vec<String>, is_number: bool) -> impl Iterator<Item = Received> {
    let cell = |value| match value {
        data::Value::Number(number) => Cell::Number(number),
        data::Value::Level(level) => Cell::Level(String::from(level)),
        data::Value::Missing => Cell::Missing,
    };
    rows.rows().zip(labels).map(move |(values, label)| Received {
        cells: values.into_iter().map(cell).collect(),
        label,
        is_number,
    })
}

impl Cell {
    fn value(&self) -> data::Value<'_> {
        match self {
            Self::Number(number) => data::Value::Number(*number),
            Self::Level(level) => data::Value::Level(level),
            Self::Missing => data::Value::Missing,
        }
    }
}
