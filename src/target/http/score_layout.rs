//! How to turn what a service says into answers. Few services name their classes or say what their
//! numbers are, so the first answers of a run settle that.

use std::collections::BTreeSet;

use super::prediction::Said;
use crate::support::names;
use crate::support::numbers::argmax;
use crate::target::Answers;
use crate::target::form::{self, ScoreKind};
use crate::{Error, Result};

pub enum Key {
    /// With the reason, if there are scores that cannot be used.
    Labels(Option<&'static str>),
    Scores {
        classes: Vec<String>,
        kind: ScoreKind,
    },
}

/// What is known before the first answer.
pub struct Hints<'a> {
    pub kind: Option<ScoreKind>,
    /// From `--classes`.
    pub classes: &'a [String],
    /// The data's true labels, sorted.
    pub truths: &'a [String],
}

const UNORDERED: &str =
    "it does not say which score is which class's; list the classes in that order with --classes";
const PARTIAL: &str = "it scores only some classes at a time; list them all with --classes";
const CONFIDENCE: &str =
    "its one score may be the confidence in its label; if it is the second class's score, pass --scores";

impl Key {
    pub fn settle(first: &[&Said], hints: &Hints) -> Self {
        let numbers = || first.iter().flat_map(|said| &said.scores);
        let (width, has_label) = (first[0].scores.len(), first[0].label.is_some());
        let is_bare = width == 1 && first[0].names.is_empty() && hints.kind.is_none();
        match (width, has_label) {
            (0, _) => return Self::Labels(None),
            (_, true) if is_bare => return Self::Labels(Some(CONFIDENCE)),
            _ if is_bare && numbers().all(|number| number.fract() == 0.0) => return Self::Labels(None),
            _ => {}
        }
        // Services round their probabilities and cut their tails, so these need not add up to 1.
        let are_shares = numbers().all(|score| (-1e-3..=1.001).contains(score));
        let kind =
            hints.kind.unwrap_or(if are_shares { ScoreKind::Probabilities } else { ScoreKind::Logits });
        let classes = if first[0].names.is_empty() {
            order(first, hints).ok_or(UNORDERED)
        } else {
            named(first, hints).ok_or(PARTIAL)
        };
        classes.map_or_else(|reason| Self::Labels(Some(reason)), |classes| Self::Scores { classes, kind })
    }

    pub fn answers(&self, all: &[&Said]) -> Result<Answers> {
        let Self::Scores { classes, kind } = self else {
            return Ok(Answers::from_labels(all.iter().map(|said| label(said)).collect::<Result<Vec<_>>>()?));
        };
        let (mut scores, mut labels) = (Vec::new(), Vec::new());
        for said in all {
            let given: Vec<f32> = said.scores.iter().map(|&score| score as f32).collect();
            let row = match (given.len(), said.names.len()) {
                (1, 0) if classes.len() == 2 => form::probabilities(&given, *kind),
                (count, 0) if count == classes.len() => form::probabilities(&given, *kind),
                (_, 1..) if said.names.iter().all(|name| classes.contains(name)) => {
                    let absent = if *kind == ScoreKind::Logits { f32::NEG_INFINITY } else { 0.0 };
                    let score = |class| {
                        said.names
                            .iter()
                            .zip(&given)
                            .find(|pair| pair.0 == class)
                            .map_or(absent, |pair| *pair.1)
                    };
                    form::probabilities(&classes.iter().map(score).collect::<Vec<_>>(), *kind)
                }
                _ => return self.without_scores(all),
            };
            labels.push(said.label.as_ref().unwrap_or(&classes[argmax(&row)]));
            scores.extend(row);
        }
        if labels.iter().any(|label| !classes.contains(label)) {
            return self.without_scores(all);
        }
        Answers::from_scores(classes, scores)?.with_labels(labels)
    }

    /// For a batch whose scores do not fit the first ones. An audit of labels can still go on.
    fn without_scores(&self, all: &[&Said]) -> Result<Answers> {
        Self::Labels(None).answers(all)
    }
}

fn label(said: &Said) -> Result<String> {
    let scores: Vec<f32> = said.scores.iter().map(|&score| score as f32).collect();
    match (&said.label, &said.scores[..]) {
        (Some(label), _) => Ok(label.clone()),
        _ if !said.names.is_empty() => Ok(said.names[argmax(&scores)].clone()),
        (_, &[number]) if number.fract() == 0.0 => Ok((number + 0.0).to_string()),
        (_, &[number]) => Err(Error::target(format!(
            "it gave {number} as a label; if its numbers are scores, pass --scores"
        ))),
        _ => Err(Error::target("the number of its scores changed between one answer and another")),
    }
}

/// The classes of scores that come with their names.
fn named(first: &[&Said], hints: &Hints) -> Option<Vec<String>> {
    let seen: BTreeSet<&String> = first.iter().flat_map(|said| &said.names).collect();
    let has_all = |classes: &&[String]| classes.len() > 1 && seen.iter().all(|name| classes.contains(name));
    let mut own = first[0].names.clone();
    if first.iter().any(|said| said.names != own) {
        names::sort(&mut own);
    }
    [hints.classes, &own, hints.truths].into_iter().find(has_all).map(Vec::from)
}

/// The classes of a list of scores: the first of the likely orders that most labels bear out.
fn order(first: &[&Said], hints: &Hints) -> Option<Vec<String>> {
    let count = first[0].scores.len().max(2);
    let top = |said: &Said| {
        let scores: Vec<f32> = said.scores.iter().map(|&score| score as f32).collect();
        argmax(&form::probabilities(&scores, hints.kind.unwrap_or(ScoreKind::Probabilities)))
    };
    let votes: Vec<(usize, &String)> = first
        .iter()
        .filter(|said| !said.scores.is_empty())
        .filter_map(|said| Some((top(said), said.label.as_ref()?)))
        .collect();
    let mut seen: Vec<String> =
        votes.iter().map(|vote| vote.1.clone()).collect::<BTreeSet<_>>().into_iter().collect();
    names::sort(&mut seen);
    let numbered = (0..count).map(|class| class.to_string()).collect();
    let voted =
        (0..count).filter_map(|class| Some(votes.iter().find(|vote| vote.0 == class)?.1.clone())).collect();
    let fits = |classes: &Vec<String>| {
        let agreed = votes.iter().filter(|&&(class, label)| classes.get(class) == Some(label)).count();
        classes.iter().collect::<BTreeSet<_>>().len() == count
            && classes.len() == count
            && seen.iter().all(|label| classes.contains(label))
            && (votes.is_empty() || 2 * agreed > votes.len())
    };
    [numbered, hints.classes.to_vec(), voted, seen.clone(), hints.truths.to_vec()].into_iter().find(fits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(predictions: &str, classes: &[&str], truths: &[&str]) -> Answers {
        let predictions: Vec<serde_json::Value> = serde_json::from_str(predictions).unwrap();
        let said: Vec<Said> = predictions.iter().map(|prediction| Said::of(prediction).unwrap()).collect();
        let owned = |names: &[&str]| names.iter().map(|name| name.to_string()).collect::<Vec<_>>();
        let (said, hints) =
            (Vec::from_iter(&said), Hints { kind: None, classes: &owned(classes), truths: &owned(truths) });
        Key::settle(&said, &hints).answers(&said).unwrap()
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
