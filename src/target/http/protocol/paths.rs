//! The user's own paths to the labels and scores in a reply of JSON.

use serde_json::{Value, json};
use serde_json_path::{JsonPath, LocatedNode};

use crate::Result;
use crate::error::refuse;
use crate::target::http::options::Dialect;
use crate::target::http::reply::{self, Reading, ScoreFields};

/// The fields of the object that is made for each input.
const LABEL: &str = "--label-path";
const SCORES: &str = "--score-path";
const CLASSES: &str = "--class-path";

pub struct AnswerPaths {
    label: Option<JsonPath>,
    scores: Option<JsonPath>,
    classes: Option<JsonPath>,
}

impl AnswerPaths {
    /// `None` if the user gives none.
    pub fn new(dialect: &Dialect) -> Result<Option<Self>> {
        let label = json_path(LABEL, dialect.label_path.as_ref())?;
        let scores = json_path(SCORES, dialect.score_path.as_ref())?;
        let classes = json_path(CLASSES, dialect.class_path.as_ref())?;
        if classes.is_some() && scores.is_none() {
            refuse!("--class-path finds the class of each score, so it needs --score-path");
        }
        Ok((label.is_some() || scores.is_some()).then_some(Self { label, scores, classes }))
    }

    pub fn reading(&self) -> Reading {
        Reading::Fields {
            label: self.label.as_ref().map(|_| LABEL.into()),
            scores: self.scores.as_ref().map_or(ScoreFields::None, |_| ScoreFields::One(SCORES.into())),
            classes: Some(CLASSES.into()),
        }
    }

    /// For each of `count` inputs, an object that [`Self::reading`] reads.
    pub fn values(&self, reply: &Value, count: usize) -> Result<Vec<Value>, String> {
        let mut values = vec![json!({}); count];
        for (field, path) in [(LABEL, &self.label), (SCORES, &self.scores), (CLASSES, &self.classes)] {
            let Some(path) = path else { continue };
            for (value, found) in
                values.iter_mut().zip(one_for_each_input(path, field == LABEL, reply, count)?)
            {
                value[field] = found.clone();
            }
        }
        // A ranking's scores mean nothing without the list of classes beside them.
        if let (Some(scores), None) = (&self.scores, &self.classes) {
            let found = scores.query_located(reply).all();
            for (value, scores) in values.iter_mut().zip(&found).filter(|_| found.len() == count) {
                value[CLASSES] = classes_beside(scores, reply).cloned().unwrap_or_default();
            }
        }
        Ok(values)
    }
}

fn classes_beside<'a>(scores: &LocatedNode, reply: &'a Value) -> Option<&'a Value> {
    let numbers = scores.node().as_array().filter(|list| list.iter().all(Value::is_number))?;
    let pointer = scores.location().to_json_pointer();
    let (to_parent, _) = pointer.rsplit_once('/')?;
    reply::listed_classes_in(reply.pointer(to_parent)?, numbers.len())
}

/// What `path` finds for each of `count` inputs. It may find the list of them, or each by itself.
fn one_for_each_input<'a>(
    path: &JsonPath,
    is_of_labels: bool,
    reply: &'a Value,
    count: usize,
) -> Result<Vec<&'a Value>, String> {
    let mut values = path.query(reply).all();
    // The scores of a lone input are a list too, which must stay whole.
    if let [Value::Array(items)] = values[..]
        && (count > 1 || is_of_labels)
    {
        values = items.iter().collect();
    }
    if values.len() != count {
        let found = values.len();
        return Err(format!("{path} finds {found} answers to {count} inputs in {}", reply::abridged(reply)));
    }
    Ok(values)
}

/// A JSONPath, which may be typed without its `$`. An error names the setting as `flag`.
pub fn json_path(flag: &str, typed: Option<&String>) -> Result<Option<JsonPath>> {
    let Some(typed) = typed else { return Ok(None) };
    let root = match typed.chars().next() {
        Some('$') => "",
        Some('[' | '.') => "$",
        _ => "$.",
    };
    match JsonPath::parse(&format!("{root}{typed}")) {
        Ok(path) => Ok(Some(path)),
        Err(cause) => refuse!("{flag} {typed:?} is not a JSONPath such as $.results[*].label ({cause})"),
    }
}

/// The step of a JSONPath that leads to this field of an object.
pub fn step_to(field: &str) -> String {
    let is_word = field.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_word && field.starts_with(|c: char| !c.is_ascii_digit()) {
        format!(".{field}")
    } else {
        format!("[{}]", json!(field))
    }
}
