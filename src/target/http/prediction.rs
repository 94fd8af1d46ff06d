//! What a service says of one input, in the many ways that services write it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::support::names;
use crate::support::numbers::argmax;
use crate::target::tensors;

/// Words in the name of a field or an output, likeliest first.
const LABEL_WORDS: [&str; 4] = ["label", "predict", "class", "decision"];
const SCORE_WORDS: [&str; 4] = ["prob", "score", "logit", "confidence"];
/// Words in the name of a field that is no answer.
const METADATA_WORDS: [&str; 8] = ["id", "index", "row", "model", "version", "time", "status", "ms"];
const REMEDY: &str = "--label-path and --score-path say where they are, or under v2 --score-output";

/// The reply cache stores it, so its fields keep their order.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Prediction {
    pub label: Option<String>,
    /// A lone one without a label may yet prove to be the label.
    pub scores: Vec<f64>,
    /// The class of each score, if the service names them.
    pub classes: Vec<String>,
}

/// A field of a JSON object, or an output of a model: its name and its value.
type Field<'a> = (&'a str, &'a Value);

impl Prediction {
    pub fn from_json(json: &Value) -> Result<Self, String> {
        let prediction = match json {
            Value::Array(items) if items.len() == 1 && class_and_score(&items[0]).is_none() => {
                return Self::from_json(&items[0]);
            }
            Value::Object(object) => return Self::from_object(json, object),
            Value::Number(_) | Value::Array(_) => Self::from_scores(json),
            _ => json_label(json).map(|label| Self { label: Some(label), ..Self::default() }),
        };
        prediction.ok_or_else(|| format!("a prediction is neither a label nor scores ({REMEDY}): {json}"))
    }

    /// An object either maps each class to its probability, or has fields such as a label and scores.
    fn from_object(json: &Value, object: &Map<String, Value>) -> Result<Self, String> {
        if let Some(by_class) = Self::from_scores(json)
            && by_class.scores.len() > 1
            && by_class.scores.iter().all(|score| (0.0..=1.001).contains(score))
            && !object.keys().any(|name| is_field_name(name))
        {
            return Ok(by_class);
        }
        let fields: Vec<Field> = object.iter().map(|(name, value)| (name.as_str(), value)).collect();
        Self::from_fields(&fields, None)
    }

    /// From a label and scores that were found apart.
    pub fn from_parts(label: Option<&Value>, scores: Option<&Value>) -> Result<Self, String> {
        let label = match label {
            Some(json) => Some(json_label(json).ok_or_else(|| format!("this is no label: {json}"))?),
            None => None,
        };
        let scored = match scores {
            Some(json) => Self::from_scores(json).ok_or_else(|| format!("these are no scores: {json}"))?,
            None => Self::default(),
        };
        Ok(Self { label, ..scored })
    }

    /// From named outputs. Where their names and values leave doubt about the decision, that is an error.
    pub fn from_fields(all: &[Field], score_output: Option<&str>) -> Result<Self, String> {
        let fields = AnswerFields::among(all, score_output);
        if let [(_, only)] = fields.fields[..] {
            return Self::from_json(only);
        }
        let unclear = || {
            let names: Vec<&str> = all.iter().map(|&(name, _)| name).collect();
            format!("its label and scores cannot be told among {} ({REMEDY})", names::list(&names))
        };

        let possible_labels =
            fields.matching(|name, value| !fields.is_score(name) && json_label(value).is_some());
        let label = match (first_named_with(&LABEL_WORDS, &possible_labels), &possible_labels[..]) {
            (Some(label), _) => Some(label),
            (None, &[(_, only)]) if score_output.is_some() => Some(only),
            (None, []) => None,
            (None, _) => return Err(unclear()),
        };
        let scores = fields.scores();
        if label.is_none() && scores.is_none() {
            return Err(unclear());
        }

        let mut prediction = Self::from_parts(label, scores.as_deref())?;
        // A lone score stands for two classes.
        if let Some(classes) = fields.class_names(prediction.scores.len().max(2)) {
            prediction.classes = classes;
        }
        Ok(prediction)
    }

    /// One number, a list of them, an object from class to score, or a list of classes with their scores.
    fn from_scores(json: &Value) -> Option<Self> {
        let unnamed = |scores: Vec<f64>| Self { scores, ..Self::default() };
        let named = |pairs: Vec<(String, f64)>| {
            let (classes, scores) = pairs.into_iter().unzip();
            Self { label: None, scores, classes }
        };
        let prediction = match json {
            Value::Number(number) => unnamed(vec![number.as_f64()?]),
            Value::Object(object) => {
                let pairs = object.iter().map(|(class, score)| Some((class.clone(), score.as_f64()?)));
                named(pairs.collect::<Option<_>>()?)
            }
            Value::Array(items) => {
                if let Some(scores) = items.iter().map(Value::as_f64).collect() {
                    unnamed(scores)
                } else if let Some(pairs) = items.iter().map(class_and_score).collect() {
                    named(pairs)
                } else if let [only] = &items[..] {
                    Self::from_scores(only)?
                } else {
                    return None;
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

    /// For an answer that is known to be a label, although it may be a number.
    pub fn as_label(&self) -> Self {
        let label = self.label.clone().or(self.scores.first().map(f64::to_string));
        Self { label, ..Self::default() }
    }

    pub fn scores_as_f32(&self) -> Vec<f32> {
        self.scores.iter().map(|&score| score as f32).collect()
    }

    /// The class that scores highest, if the service names them.
    pub fn top_class(&self) -> Option<&String> {
        if self.classes.is_empty() { None } else { Some(&self.classes[argmax(&self.scores_as_f32())]) }
    }
}

/// The fields of a prediction that may hold its label or its scores.
struct AnswerFields<'a> {
    fields: Vec<Field<'a>>,
    /// From `--score-output`.
    score_output: Option<&'a str>,
}

impl<'a> AnswerFields<'a> {
    /// Leaves out ids, times and the like, unless there is nothing else.
    fn among(all: &[Field<'a>], score_output: Option<&'a str>) -> Self {
        let mut kept = Self { fields: Vec::new(), score_output };
        for &(name, value) in all {
            if all.len() == 1 || kept.is_score(name) || has_any(name, &LABEL_WORDS) || !is_metadata(name) {
                kept.fields.push((name, value));
            }
        }
        kept
    }

    fn is_score(&self, name: &str) -> bool {
        self.score_output == Some(name) || has_any(name, &SCORE_WORDS) || class_in(name).is_some()
    }

    fn matching(&self, test: impl Fn(&str, &Value) -> bool) -> Vec<Field<'a>> {
        self.fields.iter().copied().filter(|(name, value)| test(name, value)).collect()
    }

    fn scores(&self) -> Option<Cow<'a, Value>> {
        if let Some(output) = self.score_output {
            let &(_, value) = self.fields.iter().find(|&&(name, _)| name == output)?;
            return Some(Cow::Borrowed(value));
        }
        let score_count = |value: &Value| Prediction::from_scores(value).map_or(0, |read| read.scores.len());
        let lists = self.matching(|_, value| score_count(value) > 1);
        let named_as_scores = self.matching(|name, value| self.is_score(name) && score_count(value) > 0);
        match (&lists[..], &named_as_scores[..]) {
            (&[(_, only)], _) | ([], &[(_, only)]) => Some(Cow::Borrowed(only)),
            ([], []) => None,
            ([], one_for_each_class) => scores_by_class(one_for_each_class).map(Cow::Owned),
            (several, _) => first_named_with(&SCORE_WORDS, several).map(Cow::Borrowed),
        }
    }

    /// The names in the one field that lists `count` classes.
    fn class_names(&self, count: usize) -> Option<Vec<String>> {
        let names_the_classes = |list: &Vec<Value>| list.len() == count && list.iter().all(Value::is_string);
        let lists = self.matching(|name, value| {
            has_any(name, &LABEL_WORDS) && value.as_array().is_some_and(names_the_classes)
        });
        let [(_, only)] = lists[..] else { return None };
        Some(tensors::leaves(only).into_iter().filter_map(json_label).collect())
    }
}

/// Fields such as `prob_yes` and `prob_no`, as an object from class to score.
fn scores_by_class(fields: &[Field]) -> Option<Value> {
    let mut by_class = Map::new();
    for &(name, value) in fields {
        let score = tensors::leaves(value).pop()?;
        by_class.insert(class_in(name)?.into(), score.clone());
    }
    Some(by_class.into())
}

/// The value of the field whose name has the earliest of `words`.
fn first_named_with<'a>(words: &[&str], fields: &[Field<'a>]) -> Option<&'a Value> {
    for word in words {
        if let Some(&(_, value)) = fields.iter().find(|(name, _)| has_any(name, &[word])) {
            return Some(value);
        }
    }
    None
}

fn has_any(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    words.iter().any(|word| name.contains(word))
}

/// Whether a name in an object is more likely a field's, such as `score`, than a class's, such as `class_0`.
fn is_field_name(name: &str) -> bool {
    let starts_with_any = |words: &[&str]| words.iter().any(|word| name.to_lowercase().starts_with(word));
    let is_numbered = name.ends_with(|c: char| c.is_ascii_digit());
    name == "id"
        || class_in(name).is_some()
        || starts_with_any(&SCORE_WORDS)
        || (starts_with_any(&LABEL_WORDS) && !is_numbered)
}

fn is_metadata(name: &str) -> bool {
    name.split(['_', '-', ' ']).any(|part| METADATA_WORDS.iter().any(|word| word.eq_ignore_ascii_case(part)))
}

/// The class in the name of its score: `prob_yes`, `p_yes`, or `p1` as H2O writes it.
fn class_in(name: &str) -> Option<&str> {
    match name.split_once(['_', ' ']) {
        Some((first, class)) if first == "p" || has_any(first, &SCORE_WORDS) => Some(class),
        Some(_) => None,
        None => name.strip_prefix('p').filter(|class| class.parse::<u32>().is_ok()),
    }
}

/// `["cat", 0.9]` as TensorFlow Serving writes it, or `{"label": "cat", "score": 0.9}` as Transformers does.
fn class_and_score(item: &Value) -> Option<(String, f64)> {
    let in_a_list = item.get(0).zip(item.get(1));
    let in_an_object = item.get("label").zip(item.get("score"));
    let (class, score) = in_a_list.or(in_an_object)?;
    Some((class.as_str()?.to_owned(), score.as_f64()?))
}

/// A text, a whole number, or a list of just one. Truth values are 0 and 1, as they are from an ONNX file.
pub fn json_label(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Bool(truth) => Some(u8::from(*truth).to_string()),
        Value::Number(number) => whole_number_label(number.as_f64()?),
        Value::Array(items) if items.len() == 1 => json_label(&items[0]),
        _ => None,
    }
}

/// `None` for a number with a fraction.
pub fn whole_number_label(number: f64) -> Option<String> {
    // Adding zero turns -0 into 0.
    if number.fract() == 0.0 { Some((number + 0.0).to_string()) } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn predictions_are_read_as_services_write_them() {
        let (two, pets): (&[f64], &[&str]) = (&[0.25, 0.75], &["cat", "dog"]);
        for (json, label, scores, classes) in [
            (r#""dog""#, Some("dog"), &[][..], &[][..]),
            ("[true]", Some("1"), &[], &[]),
            ("[1]", None, &[1.0], &[]),
            ("[[0.25, 0.75]]", None, two, &[]),
            (r#"{"cat": 0.25, "dog": 0.75}"#, None, two, pets),
            (r#"{"class_0": 0.25, "class_1": 0.75}"#, None, two, &["class_0", "class_1"]),
            (r#"[["cat", 0.25], ["dog", 0.75]]"#, None, two, pets),
            (r#"[{"label": "cat", "score": 0.25}, {"label": "dog", "score": 0.75}]"#, None, two, pets),
            (r#"{"classes": ["cat", "dog"], "scores": [0.25, 0.75]}"#, None, two, pets),
            (r#"{"id": 7, "predict_proba": [0.25, 0.75], "predict": 1.0}"#, Some("1"), two, &[]),
            (r#"{"label": 1, "score": 0.75}"#, Some("1"), &[0.75], &[]),
            (r#"{"prob_cat": 0.25, "prob_dog": 0.75}"#, None, two, pets),
            (r#"{"predict": 0, "p0": 0.25, "p1": 0.75}"#, Some("0"), two, &["0", "1"]),
            (r#"{"id": 0, "y": 1}"#, None, &[1.0], &[]),
            (r#"{"income": "high"}"#, Some("high"), &[], &[]),
        ] {
            let prediction = Prediction::from_json(&serde_json::from_str(json).unwrap()).unwrap();
            assert_eq!((prediction.label.as_deref(), &prediction.scores[..]), (label, scores), "{json}");
            assert_eq!(prediction.classes, classes, "{json}");
        }
        for json in [
            "null",
            "[]",
            "{}",
            "[0.5, null]",
            r#"{"a": "x", "b": "y"}"#,
            r#""""#,
            r#"{"is_fraud": 0, "score": 0.6}"#,
            r#"{"approved": false, "confidence": 0.9}"#,
        ] {
            assert!(Prediction::from_json(&serde_json::from_str(json).unwrap()).is_err(), "{json}");
        }
    }
}
