//! Where the label and the scores are, in what a service says of one input.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

use super::field_names::{self, CLASS_LISTS};
use super::prediction::{Prediction, abridged, holds_null, json_label, number, unwrapped};

#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    /// The value itself is a label, or scores.
    Whole,
    /// The value itself is a score, even in quotes.
    Scores,
    /// The value itself is a regressor's number.
    Number,
    /// A list of the label and then its scores, as a line of CSV has them.
    LabelFirst,
    /// All is in one field of an object.
    Within(String, Box<Reading>),
    Fields {
        label: Option<String>,
        scores: ScoreFields,
        /// It lists the class of each score.
        classes: Option<String>,
    },
    /// The reading holds only while these other fields keep their values. One that varies could be the label.
    WhileConstant(Vec<(String, Value)>, Box<Reading>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum ScoreFields {
    None,
    One(String),
    /// Each field with its class.
    ByClass(Vec<(String, String)>),
}

pub enum Unreadable {
    /// The value is not in a form that the reading takes, which may be a passing fault.
    Malformed(String),
    /// The value shows that the first replies were misleading.
    Disproved,
}

impl Reading {
    /// `None` if the service has no answer to the input.
    pub fn apply(&self, value: &Value) -> Result<Option<Prediction>, Unreadable> {
        let value = unwrapped(value);
        if is_error(value) {
            return Ok(None);
        }
        match self {
            Self::Whole | Self::Scores | Self::Number | Self::LabelFirst if holds_null(value) => Ok(None),
            Self::Whole => {
                let label = if value.is_number() { None } else { Prediction::from_label(value) };
                let prediction = label.or_else(|| Prediction::from_scores(value));
                prediction.map(Some).ok_or_else(|| malformed("neither a label nor scores", value))
            }
            Self::Scores => {
                Prediction::from_scores(value).map(Some).ok_or_else(|| malformed("no score", value))
            }
            Self::Number => match number(value) {
                Some(number) => Ok(Some(Prediction { scores: vec![number], ..Prediction::default() })),
                None => Err(malformed("no finite number", value)),
            },
            Self::LabelFirst => {
                label_first(value).map(Some).ok_or_else(|| malformed("no label with scores", value))
            }
            Self::Within(field, inner) => match value.get(field) {
                Some(within) => inner.apply(within),
                // The field was the name of the top class.
                None if value.is_object() && Prediction::from_scores(value).is_some() => {
                    Err(Unreadable::Disproved)
                }
                None => Ok(None),
            },
            Self::Fields { label, scores, classes } => {
                from_fields(value, label.as_ref(), scores, classes.as_ref())
            }
            Self::WhileConstant(constants, inner) => {
                let prediction = inner.apply(value)?;
                if prediction.is_some() && constants.iter().any(|(field, first)| value[field] != *first) {
                    return Err(Unreadable::Disproved);
                }
                Ok(prediction)
            }
        }
    }

    /// Whether it passes over a field that might yet prove to be the label.
    pub fn is_provisional(&self) -> bool {
        match self {
            Self::Within(_, inner) => inner.is_provisional(),
            other => matches!(other, Self::WhileConstant(..)),
        }
    }

    /// The same label, with the scores in `field`. `None` if the label is in no field of the outer object.
    pub fn with_scores_in(&self, field: &str) -> Option<Self> {
        let label = match self {
            Self::Within(label, inner) if **inner == Self::Whole => label,
            Self::Fields { label: Some(label), .. } => label,
            _ => return None,
        };
        Some(Self::Fields {
            label: Some(label.clone()),
            scores: ScoreFields::One(field.into()),
            classes: None,
        })
    }
}

/// Whether a service gives this in place of an answer. A class called `error` has a number.
pub fn is_error(value: &Value) -> bool {
    match &value["error"] {
        Value::String(message) => !message.is_empty(),
        Value::Object(details) => details.values().any(|detail| !detail.is_null()),
        Value::Bool(is_error) => *is_error,
        _ => value.is_null(),
    }
}

fn label_first(list: &Value) -> Option<Prediction> {
    let (label, scores) = list.as_array()?.split_first().filter(|(_, scores)| !scores.is_empty())?;
    // Quoted probabilities begin with a text too.
    if number(label).is_some_and(|number| number.fract() != 0.0) {
        return None;
    }
    let scores = scores.iter().map(number).collect::<Option<_>>()?;
    Some(Prediction { label: Some(json_label(label)?), scores, classes: Vec::new() })
}

fn from_fields(
    object: &Value,
    label: Option<&String>,
    scores: &ScoreFields,
    classes: Option<&String>,
) -> Result<Option<Prediction>, Unreadable> {
    let by_class: Value;
    let scores = match scores {
        ScoreFields::None => &Value::Null,
        ScoreFields::One(field) => &object[field],
        ScoreFields::ByClass(fields) => {
            by_class = fields.iter().map(|(field, class)| (class, object[field].clone())).collect();
            &by_class
        }
    };
    let mut prediction = Prediction::default();
    if !holds_null(scores) {
        prediction = Prediction::from_scores(scores).ok_or_else(|| malformed("no scores", scores))?;
        if let Some(list) = classes.map(|field| &object[field]).filter(|list| !list.is_null()) {
            let names = class_list(list).filter(|names| names.len() == prediction.scores.len());
            prediction.classes = names.ok_or_else(|| malformed("not a class for each score", list))?;
        }
    }
    match label.map(|field| &object[field]) {
        Some(label) if holds_null(label) || unwrapped(label) == "" => return Ok(None),
        Some(label) => {
            prediction.label = Some(json_label(label).ok_or_else(|| malformed("no label", label))?)
        }
        None if prediction.scores.is_empty() => return Ok(None),
        None => {}
    }
    Ok(Some(prediction))
}

/// A list of labels that all differ.
pub fn class_list(value: &Value) -> Option<Vec<String>> {
    let list = unwrapped(value).as_array().or(value.as_array())?;
    let names: Vec<String> = list.iter().map(json_label).collect::<Option<_>>()?;
    let distinct: HashSet<&String> = names.iter().collect();
    (distinct.len() == names.len()).then_some(names)
}

/// The field of `object` that has a listed name for a list of classes, and `count` of them.
pub fn listed_classes_in(object: &Value, count: usize) -> Option<&Value> {
    let lists = object
        .as_object()?
        .iter()
        .filter(|(_, list)| class_list(list).is_some_and(|names| names.len() == count));
    let ranked = lists.filter_map(|(name, list)| Some((field_names::rank(CLASS_LISTS, name)?, list)));
    ranked.min_by_key(|&(rank, _)| rank).map(|(_, list)| list)
}

fn malformed(what_it_is: &str, value: &Value) -> Unreadable {
    Unreadable::Malformed(format!("{} is {what_it_is}", abridged(value)))
}

impl fmt::Display for Reading {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole => write!(out, "all of it is the answer"),
            Self::Scores => write!(out, "all of it is a score"),
            Self::Number => write!(out, "all of it is the number"),
            Self::LabelFirst => write!(out, "the label comes first, and then the scores"),
            Self::Within(field, inner) if matches!(**inner, Self::Whole | Self::Number) => {
                write!(out, "{field:?} is the answer")
            }
            Self::Within(field, inner) => write!(out, "within {field:?}, {inner}"),
            Self::WhileConstant(_, inner) => inner.fmt(out),
            Self::Fields { label, scores, classes } => {
                let mut parts = Vec::from_iter(label.iter().map(|field| format!("{field:?} is the label")));
                match scores {
                    ScoreFields::None => {}
                    ScoreFields::One(field) => parts.push(format!("{field:?} has the scores")),
                    ScoreFields::ByClass(fields) => {
                        parts.push(format!("{:?} and its like are the scores", fields[0].0))
                    }
                }
                parts.extend(classes.iter().map(|field| format!("{field:?} has their classes")));
                write!(out, "{}", parts.join(", "))
            }
        }
    }
}
