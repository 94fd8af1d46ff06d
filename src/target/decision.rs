//! What counts as the target's answer, where the user says so: a number, or the side of a threshold.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Answers;
use crate::error::refuse;
use crate::support::checked::Share;
use crate::support::names;
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    Classification,
    Regression,
}

/// The deployed decision is "the second class if its score is at least this".
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Threshold(Share);

impl fmt::Display for Threshold {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.0.fmt(formatter)
    }
}

impl Threshold {
    pub fn value(self) -> f32 {
        self.0.0 as f32
    }

    pub fn label(self, scores: &[f32]) -> usize {
        usize::from(scores[1] >= self.value())
    }

    pub(super) fn apply(self, mut answers: Answers) -> Result<Answers> {
        if answers.len() == 0 {
            return Ok(answers);
        }
        if answers.scores.is_none() {
            refuse!("--threshold needs the target's scores, and it gives labels only; leave it out");
        }
        if answers.classes.len() != 2 {
            let classes = names::list(&answers.classes);
            refuse!("--threshold is for two classes, and the target has {classes}; leave it out");
        }
        answers.labels = answers.score_rows().map(|scores| self.label(scores)).collect();
        Ok(answers)
    }
}

/// A classifier's answers as those of a regressor: the score of the second of two classes, which is a risk score,
/// or else labels that are numbers.
pub(super) fn as_numbers(answers: Answers) -> Result<Answers> {
    let numbers = match &answers.scores {
        _ if answers.numbers.is_some() => return Ok(answers),
        Some(_) if answers.classes.len() == 2 => {
            answers.score_rows().map(|scores| scores[1].into()).collect()
        }
        _ => {
            let number = |label: &str| {
                let cause = || {
                    format!(
                        "the target gives the class {label:?}, which is no number; leave out --task regression"
                    )
                };
                names::as_number(label).ok_or_else(|| Error::Input(cause()))
            };
            answers.labels().map(number).collect::<Result<_>>()?
        }
    };
    Ok(Answers { refused: answers.refused, ..Answers::from_numbers(numbers)? })
}

/// The error for a model that has several `outputs`, of which the user has not named one that it has.
pub(super) fn which_output(outputs: &[String], named: Option<&str>) -> Error {
    let outputs = names::list(outputs);
    Error::Input(match named {
        Some(name) => format!("--output is {name:?}, and its outputs are {outputs}"),
        None => format!(
            "it has several outputs or independent tags, {outputs}; audit one at a time with --output"
        ),
    })
}

/// The position among `outputs` of the one that the user `named`, by its name or its position.
pub(super) fn find_output(outputs: &[String], named: &str) -> Option<usize> {
    let by_name = outputs.iter().position(|output| output == named);
    by_name.or_else(|| named.parse().ok().filter(|&position| position < outputs.len()))
}

/// Whether a row of scores is of independent tags: each is a probability, and together they are too much for classes.
pub(super) fn are_tags(scores: impl Iterator<Item = f64> + Clone) -> bool {
    scores.clone().all(|score| (0.0..=1.0).contains(&score)) && scores.sum::<f64>() > 1.1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_threshold_and_a_risk_score_come_from_the_second_class() {
        let answers =
            Answers::from_scores(["no", "yes"], vec![0.875, 0.125, 0.75, 0.25, 0.25, 0.75]).unwrap();
        assert!(Threshold(Share(0.25)).apply(answers.clone()).unwrap().labels().eq(["no", "yes", "yes"]));
        assert_eq!(as_numbers(answers).unwrap().numbers().unwrap(), [0.125, 0.25, 0.75]);

        assert_eq!(as_numbers(Answers::from_labels(["7", "-2"])).unwrap().numbers().unwrap(), [7.0, -2.0]);
        assert!(as_numbers(Answers::from_labels(["cat"])).is_err());
        assert!(Threshold(Share(0.5)).apply(Answers::from_labels(["no"])).is_err());
    }
}
