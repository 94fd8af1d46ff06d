//! What a service says of one input, and the forms that a label and scores take in JSON.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::field_names::{self, LABELS, SCORES};
use crate::support::numbers::argmax;

/// How far rounded probabilities may add up beside 1.
const SUM_SLACK: f64 = 0.03;

/// The reply cache stores it, so its fields keep their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    pub label: Option<String>,
    /// A lone one without a label may yet prove to be the label.
    pub scores: Vec<f64>,
    /// The class of each score, if the service names them.
    pub classes: Vec<String>,
}

impl Prediction {
    pub fn from_label(json: &Value) -> Option<Self> {
        Some(Self { label: Some(json_label(json)?), ..Self::default() })
    }

    /// One number, a list of them, an object from class to score, or a list of classes with their scores.
    pub fn from_scores(json: &Value) -> Option<Self> {
        let unnamed = |scores: Vec<f64>| Self { scores, ..Self::default() };
        let named = |pairs: Vec<(String, f64)>| {
            let (classes, scores): (Vec<String>, _) = pairs.into_iter().unzip();
            // TensorFlow Serving gives empty names for a model that has none.
            if classes.iter().all(String::is_empty) {
                unnamed(scores)
            } else {
                Self { label: None, scores, classes }
            }
        };
        let prediction = match json {
            Value::Number(_) | Value::String(_) => unnamed(vec![number(json)?]),
            Value::Object(object) => {
                let pairs =
                    object.iter().map(|(class, score)| Some((class.clone(), number(unwrapped(score))?)));
                named(pairs.collect::<Option<_>>()?)
            }
            Value::Array(items) => {
                if let Some(scores) = items.iter().map(number).collect() {
                    unnamed(scores)
                } else if let [only] = &items[..]
                    && !is_top_of_a_ranking(only)
                {
                    Self::from_scores(only)?
                } else {
                    named(items.iter().map(class_and_score).collect::<Option<_>>()?)
                }
            }
            _ => return None,
        };
        if prediction.scores.is_empty() { None } else { Some(prediction) }
    }

    /// Whether it is just a label, or just one number.
    pub fn is_one_value(&self) -> bool {
        self.scores.len() + usize::from(self.label.is_some()) == 1
    }

    pub fn adds_up_to_one(&self) -> bool {
        self.scores.iter().all(|score| *score >= 0.0)
            && (self.scores.iter().sum::<f64>() - 1.0).abs() <= SUM_SLACK
    }

    pub fn scores_as_f32(&self) -> Vec<f32> {
        self.scores.iter().map(|&score| score as f32).collect()
    }

    /// The class that scores highest, if the service names them.
    pub fn top_class(&self) -> Option<&String> {
        if self.classes.is_empty() { None } else { Some(&self.classes[argmax(&self.scores_as_f32())]) }
    }
}

/// A number, or one in quotes.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number: &f64| number.is_finite())
}

/// One item of a ranking: `["cat", 0.9]`, or an object with listed names for a label and a score.
pub fn class_and_score(item: &Value) -> Option<(String, f64)> {
    let listed = |names: &[&str]| {
        let fields = item.as_object()?.iter();
        let ranked = fields.filter_map(|(name, value)| Some((field_names::rank(names, name)?, value)));
        ranked.min_by_key(|&(rank, _)| rank).map(|(_, value)| value)
    };
    match item.as_array().map(Vec::as_slice) {
        Some([Value::String(class), score]) => Some((class.clone(), number(score)?)),
        Some([class, score]) => Some((json_label(class)?, number(score)?)),
        _ => Some((json_label(listed(LABELS)?)?, number(listed(SCORES)?)?)),
    }
}

/// `["cat", 0.9]` as TensorFlow Serving writes it, or `{"label": "cat", "score": 0.9}` as Transformers does.
fn is_top_of_a_ranking(item: &Value) -> bool {
    match item {
        Value::Array(pair) => matches!(pair[..], [Value::String(_), Value::Number(_)]),
        _ => item["label"].is_string() && item["score"].is_number(),
    }
}

/// Without the lists of one item around it. A list of one class with its score stays a list.
pub fn unwrapped(value: &Value) -> &Value {
    match value.as_array().map(Vec::as_slice) {
        Some([only]) if !is_top_of_a_ranking(only) => unwrapped(only),
        _ => value,
    }
}

/// Whether it is null, or has a null anywhere in it.
pub fn holds_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.is_empty() || items.iter().any(holds_null),
        Value::Object(fields) => fields.values().any(holds_null),
        _ => value.is_null(),
    }
}

/// A text, a whole number, or a list of just one. Truth values are 0 and 1, as they are from an ONNX file.
pub fn json_label(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Bool(truth) => Some(u8::from(*truth).to_string()),
        Value::Number(number) => whole_number_label(number.as_f64()?),
        Value::Array(items) if items.len() == 1 => json_label(&items[0]),
        // TensorFlow Serving writes bytes so.
        Value::Object(fields) if fields.len() == 1 => {
            String::from_utf8(BASE64_STANDARD.decode(fields.get("b64")?.as_str()?).ok()?).ok()
        }
        _ => None,
    }
}

/// `None` for a number with a fraction.
pub fn whole_number_label(number: f64) -> Option<String> {
    // Adding zero turns -0 into 0.
    if number.fract() == 0.0 { Some((number + 0.0).to_string()) } else { None }
}

/// As JSON for people, with long lists cut short.
pub fn abridged(value: &Value) -> String {
    const MOST_ITEMS: usize = 4;
    match value {
        Value::Array(items) => {
            let mut shown: Vec<String> = items.iter().take(MOST_ITEMS).map(abridged).collect();
            if items.len() > MOST_ITEMS {
                shown.push(format!("… {} in all", items.len()));
            }
            format!("[{}]", shown.join(", "))
        }
        Value::Object(fields) => {
            let shown = fields.iter().map(|(name, value)| format!("{name:?}: {}", abridged(value)));
            format!("{{{}}}", shown.collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}
