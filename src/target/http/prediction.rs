//! What a service says of one input, in the many ways that services write it.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::support::names;
use crate::target::tensors;

/// Words in the name of a field or an output, likeliest first.
const LABEL_WORDS: [&str; 4] = ["label", "predict", "class", "decision"];
const SCORE_WORDS: [&str; 4] = ["prob", "score", "logit", "confidence"];
/// Words in the name of a field that is no answer.
const ASIDES: [&str; 8] = ["id", "index", "row", "model", "version", "time", "status", "ms"];
const REMEDY: &str = "--label-path and --score-path say where they are, or under v2 --score-output";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Said {
    pub label: Option<String>,
    /// A lone one without a label may yet prove to be the label.
    pub scores: Vec<f64>,
    /// The class of each score, if the service names them.
    pub names: Vec<String>,
}

impl Said {
    pub fn of(prediction: &Value) -> Result<Self, String> {
        let said = match prediction {
            Value::Array(items) if items.len() == 1 && named_score(&items[0]).is_none() => {
                return Self::of(&items[0]);
            }
            Value::Object(fields) => {
                let starts = |name: &str, words: &[&str]| {
                    words.iter().any(|word| name.to_lowercase().starts_with(word))
                };
                let is_field = |name: &String| {
                    name == "id"
                        || class_in(name).is_some()
                        || starts(name, &SCORE_WORDS)
                        || starts(name, &LABEL_WORDS) && !name.ends_with(|c: char| c.is_ascii_digit())
                };
                let are_shares = |said: &Self| {
                    said.scores.len() > 1 && said.scores.iter().all(|score| (0.0..=1.001).contains(score))
                };
                match Self::scores(prediction).filter(are_shares) {
                    Some(by_class) if !fields.keys().any(is_field) => Some(by_class),
                    _ => {
                        return Self::of_fields(
                            &fields.iter().map(|(name, value)| (name.as_str(), value)).collect::<Vec<_>>(),
                            None,
                        );
                    }
                }
            }
            Value::Number(_) | Value::Array(_) => Self::scores(prediction),
            _ => label(prediction).map(|label| Self { label: Some(label), ..Self::default() }),
        };
        said.ok_or_else(|| format!("a prediction is neither a label nor scores ({REMEDY}): {prediction}"))
    }

    /// From a label and scores that were found apart.
    pub fn of_parts(given_label: Option<&Value>, scores: Option<&Value>) -> Result<Self, String> {
        let scores =
            scores.map(|value| Self::scores(value).ok_or_else(|| format!("these are no scores: {value}")));
        let label = given_label.map(|value| label(value).ok_or_else(|| format!("this is no label: {value}")));
        Ok(Self { label: label.transpose()?, ..scores.transpose()?.unwrap_or_default() })
    }

    /// From named outputs. Where their names and forms leave doubt about the decision, that is an error.
    pub fn of_fields(all: &[(&str, &Value)], score_output: Option<&str>) -> Result<Self, String> {
        let is_score =
            |name: &str| score_output == Some(name) || has(name, &SCORE_WORDS) || class_in(name).is_some();
        let fields: Vec<(&str, &Value)> = all
            .iter()
            .copied()
            .filter(|(name, _)| {
                all.len() == 1 || is_score(name) || has(name, &LABEL_WORDS) || !is_aside(name)
            })
            .collect();
        if let [(_, only)] = fields[..] {
            return Self::of(only);
        }
        let unclear = || {
            format!(
                "its label and scores cannot be told among {} ({REMEDY})",
                names::list(&all.iter().map(|field| field.0).collect::<Vec<_>>())
            )
        };
        let those = |suits: &dyn Fn(&str, &Value) -> bool| {
            fields.iter().copied().filter(|(name, value)| suits(name, value)).collect::<Vec<_>>()
        };
        let labels = those(&|name, value| !is_score(name) && label(value).is_some());
        let hinted = LABEL_WORDS.iter().find_map(|word| labels.iter().find(|(name, _)| has(name, &[word])));
        let given_label = match (hinted, &labels[..]) {
            (Some(field), _) => Some(field.1),
            (None, [only]) if score_output.is_some() => Some(only.1),
            (None, []) => None,
            (None, _) => return Err(unclear()),
        };

        let lists = those(&|_, value| Self::scores(value).is_some_and(|said| said.scores.len() > 1));
        let lone = those(&|name, value| is_score(name) && Self::scores(value).is_some());
        let by_class: Option<Value> = lone
            .iter()
            .map(|&(name, value)| Some((class_in(name)?, tensors::leaves(value).pop()?.clone())))
            .collect();
        let scores = match (score_output, &lists[..], &lone[..]) {
            (Some(wanted), ..) => fields.iter().find(|field| field.0 == wanted).map(|field| field.1),
            (_, [only], _) | (_, [], [only]) => Some(only.1),
            (_, [], _) => by_class.as_ref().filter(|_| !lone.is_empty()),
            _ => SCORE_WORDS
                .iter()
                .find_map(|word| lists.iter().find(|(name, _)| has(name, &[word])))
                .map(|field| field.1),
        };
        if given_label.or(scores).is_none() {
            return Err(unclear());
        }
        let mut said = Self::of_parts(given_label, scores)?;
        let names_them =
            |list: &Vec<Value>| list.len() == said.scores.len().max(2) && list.iter().all(Value::is_string);
        if let [(_, classes)] =
            those(&|name, value| has(name, &LABEL_WORDS) && value.as_array().is_some_and(names_them))[..]
        {
            said.names = tensors::leaves(classes).into_iter().filter_map(label).collect();
        }
        Ok(said)
    }

    /// For an answer that is known to be a label, although it may be a number.
    pub fn as_label(&self) -> Self {
        Self { label: self.label.clone().or(self.scores.first().map(f64::to_string)), ..Self::default() }
    }

    /// One number, a list of them, an object from class to score, or a list of classes with their scores.
    fn scores(value: &Value) -> Option<Self> {
        let named = |pairs: Option<Vec<(String, f64)>>| {
            let (names, scores) = pairs?.into_iter().unzip();
            Some(Self { label: None, scores, names })
        };
        let listed = |scores: Option<Vec<f64>>| Some(Self { scores: scores?, ..Self::default() });
        match value {
            Value::Number(number) => listed(number.as_f64().map(|number| vec![number])),
            Value::Object(fields) => {
                named(fields.iter().map(|(class, score)| Some((class.clone(), score.as_f64()?))).collect())
            }
            Value::Array(items) => listed(items.iter().map(Value::as_f64).collect())
                .or_else(|| named(items.iter().map(named_score).collect()))
                .or_else(|| Self::scores(items.first().filter(|_| items.len() == 1)?)),
            _ => None,
        }
        .filter(|said| !said.scores.is_empty())
    }
}

fn has(name: &str, words: &[&str]) -> bool {
    let name = name.to_lowercase();
    words.iter().any(|word| name.contains(word))
}

fn is_aside(name: &str) -> bool {
    name.split(['_', '-', ' ']).any(|part| ASIDES.iter().any(|word| word.eq_ignore_ascii_case(part)))
}

/// The class in the name of its score: `prob_yes`, `p_yes`, or `p1` as H2O writes it.
fn class_in(name: &str) -> Option<&str> {
    match name.split_once(['_', ' ']) {
        Some((first, class)) => (first == "p" || has(first, &SCORE_WORDS)).then_some(class),
        None => name.strip_prefix('p').filter(|class| class.parse::<u32>().is_ok()),
    }
}

/// `["cat", 0.9]` as TensorFlow Serving writes it, or `{"label": "cat", "score": 0.9}` as Transformers does.
fn named_score(item: &Value) -> Option<(String, f64)> {
    let (class, score) = item.get(0).zip(item.get(1)).or(item.get("label").zip(item.get("score")))?;
    Some((class.as_str()?.to_owned(), score.as_f64()?))
}

/// Truth values are 0 and 1, as they are from an ONNX file.
pub fn label(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => (!text.is_empty()).then(|| text.clone()),
        Value::Bool(truth) => Some(u8::from(*truth).to_string()),
        Value::Number(number) => {
            number.as_f64().filter(|number| number.fract() == 0.0).map(|number| (number + 0.0).to_string())
        }
        Value::Array(items) if items.len() == 1 => label(&items[0]),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn predictions_are_read_as_services_write_them() {
        let (two, pets): (&[f64], &[&str]) = (&[0.25, 0.75], &["cat", "dog"]);
        for (json, label, scores, names) in [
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
            let said = Said::of(&serde_json::from_str(json).unwrap()).unwrap();
            assert_eq!((said.label.as_deref(), &said.scores[..]), (label, scores), "{json}");
            assert_eq!(said.names, names, "{json}");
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
            assert!(Said::of(&serde_json::from_str(json).unwrap()).is_err(), "{json}");
        }
    }
}
