//! How to turn what a service says into answers. Few services name their classes or say what their
//! numbers are, so that is worked out from the first predictions of a run.

use std::collections::BTreeSet;

use super::Hints;
use super::prediction::{Prediction, whole_number_label};
use crate::support::names;
use crate::support::numbers::argmax;
use crate::target::Answers;
use crate::target::form::{self, ScoreKind};
use crate::{Error, Result};

pub enum ScoreLayout {
    /// A regressor's one number.
    Number,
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
    /// A label among `classes`, with the probability of that class alone.
    Confidence {
        classes: Vec<String>,
    },
}

const UNORDERED: &str =
    "it does not say which score is which class's; list the classes in that order with --classes";
const PARTIAL: &str = "it scores only some classes at a time; list them all with --classes";
const LONE_SCORE: &str =
    "its one score is no confidence in its label; if it is the second class's score, pass --scores";

impl ScoreLayout {
    /// `first` must not be empty.
    pub fn infer(first: &[&Prediction], hints: &Hints) -> Self {
        let Some(example) = first.iter().find(|prediction| !prediction.scores.is_empty()) else {
            return Self::LabelsOnly;
        };
        let all_scores = || first.iter().flat_map(|prediction| &prediction.scores);
        let is_unexplained_number =
            example.scores.len() == 1 && example.classes.is_empty() && hints.kind.is_none();
        if is_unexplained_number && example.label.is_some() {
            return Self::of_a_label_and_one_score(first, hints);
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

    /// The score is the confidence in the label, or that of the second of two classes.
    /// A confidence between two classes is never under a half, and a class's score parts the two labels.
    fn of_a_label_and_one_score(first: &[&Prediction], hints: &Hints) -> Self {
        let mut scored: Vec<(f64, &String)> =
            first.iter().filter_map(|each| Some((*each.scores.first()?, each.label.as_ref()?))).collect();
        scored.sort_by(|a, b| a.0.total_cmp(&b.0));
        if !scored.iter().all(|(score, _)| (0.0..=1.001).contains(score)) {
            return Self::Unusable { reason: LONE_SCORE };
        }
        let mut from_low_to_high: Vec<String> = scored.iter().map(|&(_, label)| label.clone()).collect();
        from_low_to_high.dedup();
        let mut seen = from_low_to_high.clone();
        names::sort(&mut seen);
        seen.dedup();

        let may_have_two_classes = seen.len() <= 2 && hints.class_count().is_none_or(|count| count == 2);
        if may_have_two_classes && scored[0].0 < 0.5 {
            let classes = match from_low_to_high.len() {
                1 => hints.class_count().and_then(|_| classes_of_unnamed_scores(first, hints)),
                2 => Some(from_low_to_high),
                _ => None,
            };
            let kind = ScoreKind::Probabilities;
            return classes
                .map_or(Self::Unusable { reason: LONE_SCORE }, |classes| Self::ByClass { classes, kind });
        }
        let numbered: Vec<String> = (0..hints.classes.len()).map(|class| class.to_string()).collect();
        let has_all =
            |classes: &&[String]| classes.len() > 1 && seen.iter().all(|label| classes.contains(label));
        match [hints.classes, &numbered, hints.true_labels, &seen].into_iter().find(has_all) {
            Some(classes) => Self::Confidence { classes: classes.to_vec() },
            None => Self::Unusable { reason: PARTIAL },
        }
    }

    pub fn has_scores(&self) -> bool {
        matches!(self, Self::ByClass { .. } | Self::Confidence { .. })
    }

    /// A batch whose scores do not fit the layout gives labels alone, so that an audit of labels can go on.
    pub fn answers(&self, predictions: &[&Prediction]) -> Result<Answers> {
        let classes = match self {
            Self::Number => {
                return Answers::from_numbers(
                    predictions.iter().flat_map(|each| &each.scores).copied().collect(),
                );
            }
            Self::LabelsOnly | Self::Unusable { .. } => return labels_only(predictions),
            Self::ByClass { classes, .. } | Self::Confidence { classes } => classes,
        };
        // [predictions, classes]
        let mut scores = Vec::new();
        let mut labels = Vec::new();
        for prediction in predictions {
            let row = match self {
                Self::ByClass { kind, .. } => probabilities(prediction, classes, *kind),
                _ => from_confidence(prediction, classes),
            };
            let Some(row) = row else { return labels_only(predictions) };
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

/// Of several other classes nothing is known, so they get 0, as do those beyond a service's top few.
fn from_confidence(prediction: &Prediction, classes: &[String]) -> Option<Vec<f32>> {
    let position = classes.iter().position(|class| Some(class) == prediction.label.as_ref())?;
    let [confidence] = prediction.scores_as_f32()[..] else { return None };
    let is_binary = classes.len() == 2;
    if is_binary && confidence < 0.499 {
        return None;
    }
    let mut row = vec![if is_binary { 1.0 - confidence } else { 0.0 }; classes.len()];
    row[position] = confidence;
    Some(row)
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
        Error::target(format!("it gave {number} as a label; if its numbers are scores, pass --scores, or if it is a regressor, --task regression"))
    })
}

/// The first of the likely lists of classes that has every name which came with a score.
fn classes_of_named_scores(first: &[&Prediction], hints: &Hints) -> Option<Vec<String>> {
    let seen: BTreeSet<&String> = first.iter().flat_map(|prediction| &prediction.classes).collect();
    let mut as_given = first[0].classes.clone();
    // A service that ranks its classes gives them in no fixed order.
    let is_ranked = first.iter().all(|prediction| prediction.scores.is_sorted_by(|a, b| a >= b));
    let are_numbers = as_given.iter().all(|class| class.parse::<usize>().is_ok());
    if (is_ranked && are_numbers) || first.iter().any(|prediction| prediction.classes != as_given) {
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
    let class_count = first.iter().map(|prediction| prediction.scores.len()).fold(2, usize::max);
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
