//! The service's own explainer, whose replies are in DiCE's format or found by paths.

use std::sync::OnceLock;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json_path::JsonPath;

use super::Counterfactuals;
use crate::Result;
use crate::data::{self, AnswerLog, Inputs, Table};
use crate::error::refuse;
use crate::support::names;
use crate::target::http::{json_label, json_path};
use crate::target::{Metered, Target, UrlInfo, tensors};

const ROWS_TO_SETTLE_NUMBERING: usize = 5;

pub struct Remote {
    /// To the counterfactuals of each row, and to their labels.
    paths: Option<(JsonPath, JsonPath)>,
    fingerprint: String,
    /// Settled by the first counterfactuals that leave it in doubt.
    numbering: OnceLock<Numbering>,
}

/// What the explainer means by a class that it gives as a number. Releases of DiCE differ in this.
#[derive(Clone, Copy)]
enum Numbering {
    Values,
    Positions,
}

/// A counterfactual as the reply cache keeps it.
#[derive(Serialize, Deserialize)]
struct Received {
    cells: Vec<Cell>,
    label: String,
    /// Whether the label came as a number, which may be the position of a class.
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
        let fingerprint = serde_json::json!([address, rows, labels]).to_string();
        Ok(Self { paths, fingerprint, numbering: OnceLock::new() })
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
        for (row, own) in all.iter().enumerate() {
            for Received { cells, .. } in own.iter().flatten() {
                values.push(cells.iter().map(Cell::value).collect());
                explained.push(row);
            }
        }
        if values.is_empty() && rows.len() >= 20 && self.paths.is_some() {
            tracing::warn!(
                "counterfactual_path finds nothing for any of {} rows; check it against a reply",
                rows.len()
            );
        }
        let found = if values.is_empty() { rows.pick([]) } else { Table::new(&rows.columns(), &values)? };
        let received: Vec<&Received> = all.iter().flatten().flatten().collect();
        let labels = self.class_names(&received, &found, target, classes)?;
        Counterfactuals::new(found, explained, labels)
    }

    /// The target's name for the class of each of the counterfactuals, whose rows are `found`.
    fn class_names(
        &self,
        received: &[&Received],
        found: &Table,
        target: &Metered,
        classes: &[String],
    ) -> Result<Vec<String>> {
        let read_as = |numbering| -> Option<Vec<String>> {
            received.iter().map(|each| each.class_name(numbering, target, classes)).collect()
        };
        let (as_values, as_positions) = match (read_as(Numbering::Values), read_as(Numbering::Positions)) {
            (Some(as_values), Some(as_positions)) if as_values != as_positions => (as_values, as_positions),
            (Some(names), _) | (_, Some(names)) => return Ok(names),
            (None, None) => return received.iter().map(|each| each.unknown_class(classes)).collect(),
        };
        let numbering = match self.numbering.get() {
            Some(&numbering) => numbering,
            None => {
                // The target's own word on a few counterfactuals decides.
                let count = found.len().min(ROWS_TO_SETTLE_NUMBERING);
                let answers = target.answer(&Inputs::Table(found.pick(0..count)))?;
                let agreeing = |names: &[String]| {
                    answers.each_label().zip(names).filter(|(label, name)| *label == Some(name)).count()
                };
                let are_positions = agreeing(&as_positions) > agreeing(&as_values);
                *self
                    .numbering
                    .get_or_init(|| if are_positions { Numbering::Positions } else { Numbering::Values })
            }
        };
        Ok(match numbering {
            Numbering::Values => as_values,
            Numbering::Positions => as_positions,
        })
    }
}

impl Received {
    /// `None` if under this numbering it is none of the target's `classes`.
    fn class_name(&self, numbering: Numbering, target: &Metered, classes: &[String]) -> Option<String> {
        if !self.is_number {
            return Some(self.label.clone());
        }
        if let Numbering::Values = numbering {
            return names::find_level(classes, &self.label).map(|class| classes[class].clone());
        }
        // Without --classes, only classes that are numbers have an order that is beyond doubt.
        let mut in_order = classes.to_vec();
        in_order.retain(|_| classes.iter().all(|class| names::as_number(class).is_some()));
        names::sort(&mut in_order);
        target
            .opened()
            .class_numbered(&self.label)
            .or(in_order.get(self.label.parse::<usize>().ok()?))
            .cloned()
    }

    /// Its label, where that may be a class which the target has not given yet.
    fn unknown_class(&self, classes: &[String]) -> Result<String> {
        let is_position =
            self.is_number && self.label.parse().is_ok_and(|position: usize| position < classes.len());
        if is_position && names::find_level(classes, &self.label).is_none() {
            refuse!(
                "the explainer gives the class {}, and the target gives {}; list those in the explainer's order with --classes",
                self.label,
                names::list(classes)
            );
        }
        Ok(self.label.clone())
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
