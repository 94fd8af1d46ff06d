//! How to turn what a service says into answers. Few services name their classes or say what their
//! numbers are, so that is worked out from the first predictions of a run.

use std::collections::BTreeSet;

use super::prediction::{Prediction, whole_number_label};
use crate::support::names;
use crate::support::numbers::argmax;
use crate::target::Answers;
use crate::target::form::{self, ScoreKind};
use crate::{Error, Result};

pub enum ScoreLayout {
    LabelsOnly,
    /// There are scores, but only the labels can be used.
    Unusable {
        reason: &'static str,
    },
    /// A score for each of `classes`, in that order unless the service names them.
    ByClass {
        classes: Vec<String>,
        kind: ScoreKind,
    },
}

/// What is known before the first answer.
pub struct Hints<'a> {
    /// From `--scores`.
    pub kind: Option<ScoreKind>,
    /// From `--classes`.
    pub classes: &'a [String],
    /// The data's true labels, sorted.
    pub true_labels: &'a [String],
}

const UNORDERED: &str =
    "it does not say which score is which class's; list the classes in that order with --classes";
const PARTIAL: &str = "it scores only some classes at a time; list them all with --classes";
const CONFIDENCE: &str =
    "its one score may be the confidence in its label; if it is the second class's score, pass --scores";

impl ScoreLayout {
    /// `first` must not be empty.
    pub fn infer(first: &[&Prediction], hints: &Hints) -> Self {
        let example = first[0];
        let all_scores = || first.iter().flat_map(|prediction| &prediction.scores);
        if example.scores.is_empty() {
            return Self::LabelsOnly;
        }
        let is_unexplained_number =
            example.scores.len() == 1 && example.classes.is_empty() && hints.kind.is_none();
        if is_unexplained_number && example.label.is_some() {
            return Self::Unusable { reason: CONFIDENCE };
        }
        if is_unexplained_number && all_scores().all(|number| number.fract() == 0.0) {
            return Self::LabelsOnly;
        }

        let kind = match hints.kind {
            Some(kind) => kind,
            // Services round their probabilities and cut their tails, so these need not add up to 1.
            None if all_scores().all(|score| (-1e-3..=1.001).contains(score)) => ScoreKind::Probabilities,
            None => ScoreKind::Logits,
        };
        let classes = if example.classes.is_empty() {
            classes_of_unnamed_scores(first, hints).ok_or(UNORDERED)
        } else {
            classes_of_named_scores(first, hints).ok_or(PARTIAL)
        };
        match classes {
            Ok(classes) => Self::ByClass { classes, kind },
            Err(reason) => Self::Unusable { reason },
        }
    }

    /// A batch whose scores do not fit the layout gives labels alone, so that an audit of labels can go on.
    pub fn answers(&self, predictions: &[&Prediction]) -> Result<Answers> {
        let Self::ByClass { classes, kind } = self else { return labels_only(predictions) };
        // [predictions, classes]
        let mut scores = Vec::new();
        let mut labels = Vec::new();
        for prediction in predictions {
            let Some(row) = probabilities(prediction, classes, *kind) else {
                return labels_only(predictions);
            };
            labels.push(prediction.label.as_ref().unwrap_or(&classes[argmax(&row)]));
            scores.extend(row);
        }
        if labels.iter().any(|label| !classes.contains(label)) {
            return labels_only(predictions);
        }
        Answers::from_scores(classes, scores)?.with_labels(labels)
    }
}

/// A probability for each of `classes`, or `None` if the prediction's scores do not fit them.
fn probabilities(prediction: &Prediction, classes: &[String], kind: ScoreKind) -> Option<Vec<f32>> {
    let given = prediction.scores_as_f32();
    if prediction.classes.is_empty() {
        let fits = given.len() == classes.len() || (given.len() == 1 && classes.len() == 2);
        return if fits { Some(form::probabilities(&given, kind)) } else { None };
    }
    if !prediction.classes.iter().all(|class| classes.contains(class)) {
        return None;
    }
    // A service may score only its top few classes.
    let absent = if kind == ScoreKind::Logits { f32::NEG_INFINITY } else { 0.0 };
    let score_of = |class: &String| {
        let mut scored = prediction.classes.iter().zip(&given);
        scored.find(|&(name, _)| name == class).map_or(absent, |(_, &score)| score)
    };
    let in_order: Vec<f32> = classes.iter().map(score_of).collect();
    Some(form::probabilities(&in_order, kind))
}

fn labels_only(predictions: &[&Prediction]) -> Result<Answers> {
    let labels: Vec<String> =
        predictions.iter().map(|prediction| label(prediction)).collect::<Result<_>>()?;
    Ok(Answers::from_labels(labels))
}

fn label(prediction: &Prediction) -> Result<String> {
    if let Some(label) = prediction.label.as_ref().or_else(|| prediction.top_class()) {
        return Ok(label.clone());
    }
    let [number] = prediction.scores[..] else {
        return Err(Error::target("the number of its scores changed between one answer and another"));
    };
    whole_number_label(number).ok_or_else(|| {
        Error::target(format!("it gave {number} as a label; if its numbers are scores, pass --scores"))
    })
}

/// The first of the likely lists of classes that has every name which came with a score.
fn classes_of_named_scores(first: &[&Prediction], hints: &Hints) -> Option<Vec<String>> {
    let seen: BTreeSet<&String> = first.iter().flat_map(|prediction| &prediction.classes).collect();
    let mut as_given = first[0].classes.clone();
    // A service that ranks its classes gives them in no fixed order.
    if first.iter().any(|prediction| prediction.classes != as_given) {
        names::sort(&mut as_given);
    }
    let has_all = |classes: &&[String]| classes.len() > 1 && seen.iter().all(|name| classes.contains(name));
    [hints.classes, &as_given, hints.true_labels].into_iter().find(has_all).map(Vec::from)
}

/// A prediction that has both a label and scores suggests that its highest score is that label's.
struct Vote<'a> {
    position: usize,
    label: &'a String,
}

/// The first of the likely orders of classes that most labels bear out.
fn classes_of_unnamed_scores(first: &[&Prediction], hints: &Hints) -> Option<Vec<String>> {
    let class_count = first[0].scores.len().max(2);
    let kind = hints.kind.unwrap_or(ScoreKind::Probabilities);
    let mut votes = Vec::new();
    for prediction in first {
        if let Some(label) = &prediction.label
            && !prediction.scores.is_empty()
        {
            let position = argmax(&form::probabilities(&prediction.scores_as_f32(), kind));
            votes.push(Vote { position, label });
        }
    }

    let distinct_labels: BTreeSet<&String> = votes.iter().map(|vote| vote.label).collect();
    let mut sorted_labels: Vec<String> = distinct_labels.iter().map(|&label| label.clone()).collect();
    names::sort(&mut sorted_labels);
    let numbered = (0..class_count).map(|class| class.to_string()).collect();
    let first_vote_for = |position| votes.iter().find(|vote| vote.position == position);
    let voted = (0..class_count).filter_map(first_vote_for).map(|vote| vote.label.clone()).collect();

    let fits = |classes: &Vec<String>| {
        let are_distinct = classes.iter().collect::<BTreeSet<_>>().len() == classes.len();
        let has_every_label = distinct_labels.iter().all(|label| classes.contains(label));
        let agreeing = votes.iter().filter(|vote| classes.get(vote.position) == Some(vote.label)).count();
        let most_agree = votes.is_empty() || 2 * agreeing > votes.len();
        classes.len() == class_count && are_distinct && has_every_label && most_agree
    };
    [numbered, hints.classes.to_vec(), voted, sorted_labels, hints.true_labels.to_vec()]
        .into_iter()
        .find(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(json: &str, classes: &[&str], true_labels: &[&str]) -> Answers {
        let list: Vec<serde_json::Value> = serde_json::from_str(json).unwrap();
        let predictions: Vec<Prediction> =
            list.iter().map(|item| Prediction::from_json(item).unwrap()).collect();
        let predictions = Vec::from_iter(&predictions);
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
        let hints = Hints { kind: None, classes: &owned(classes), true_labels: &owned(true_labels) };
        ScoreLayout::infer(&predictions, &hints).answers(&predictions).unwrap()
    }

    #[test]
    fn lone_numbers_are_labels_only_if_all_are_whole() {
        assert_eq!(read("[1, 0.0]", &[], &[]), Answers::from_labels(["1", "0"]));
        assert_eq!(
            read("[1, 0.25]", &[], &[]),
            Answers::from_scores(["0", "1"], vec![0.0, 1.0, 0.75, 0.25]).unwrap()
        );
    }

    #[test]
    fn scores_get_the_classes_that_the_labels_bear_out() {
        let yes = r#"{"label": "yes", "scores": [0.75, 0.25]}"#;
        let both = read(&format!(r#"[{yes}, {{"label": "no", "scores": [0.5, 1]}}]"#), &[], &["no", "yes"]);
        assert_eq!(both, Answers::from_scores(["yes", "no"], vec![0.75, 0.25, 0.5, 1.0]).unwrap());
        assert_eq!(read(&format!("[{yes}]"), &[], &["no", "yes"]), Answers::from_labels(["yes"]));
        assert_eq!(read(&format!("[{yes}]"), &["yes", "no"], &[]).classes, ["yes", "no"]);
        assert_eq!(read(r#"[{"label": 1, "scores": [0.75, 0.25]}]"#, &[], &["1", "2"]).classes, ["1", "2"]);
    }

    #[test]
    fn a_top_few_are_scores_only_where_all_the_classes_are_known() {
        let top = r#"[{"b": 0.5, "a": 0.25}, {"c": 0.75, "a": 0.125}]"#;
        assert_eq!(read(top, &[], &[]), Answers::from_labels(["b", "c"]));
        assert_eq!(read(top, &["a", "b", "c"], &[]).scores.unwrap(), [0.25, 0.5, 0.0, 0.125, 0.0, 0.75]);
    }
}
