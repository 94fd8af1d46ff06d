//! What a target says about a batch.

use std::borrow::Cow;
use std::collections::HashSet;

use crate::support::numbers::argmax;
use crate::{Error, Result};

/// Two numbers of a regressor are the same answer within this share of their size, which covers sums in 32 bits.
const NUMBER_NOISE: f64 = 1e-4;

/// A label for each input of a batch and, if the target gives them, a score for each class. Or a number for each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Answers {
    pub(crate) classes: Vec<String>,
    /// For each input that was answered, a position in `classes`.
    pub(crate) labels: Vec<usize>,
    /// `[answered inputs, classes]`
    pub(crate) scores: Option<Vec<f32>>,
    /// A regressor's, for each input that was answered. It has no classes, labels or scores.
    pub(crate) numbers: Option<Vec<f64>>,
    /// The positions of the inputs that an endpoint would not take, in order. They have no label or scores.
    pub(crate) refused: Vec<usize>,
}

impl Answers {
    /// Answers that are labels alone.
    pub fn from_labels(labels: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut classes = Vec::new();
        let labels = labels.into_iter().map(|label| position_or_push(&mut classes, label.as_ref())).collect();
        Self { classes, labels, ..Self::default() }
    }

    /// Answers from probabilities, given row by row in the order of `classes`.
    /// Each label is the class that scores highest.
    ///
    /// # Errors
    /// If the scores do not fill whole rows or are not all from 0 to 1, or a class is named twice.
    pub fn from_scores(
        classes: impl IntoIterator<Item = impl Into<String>>,
        scores: Vec<f32>,
    ) -> Result<Self> {
        let classes: Vec<String> = classes.into_iter().map(Into::into).collect();
        if classes.is_empty() || !scores.len().is_multiple_of(classes.len()) {
            return Err(Error::target(format!(
                "it gave {} scores for {} classes",
                scores.len(),
                classes.len()
            )));
        }
        if classes.iter().collect::<HashSet<_>>().len() < classes.len() {
            return Err(Error::target("it names a class twice"));
        }
        // Exporters' sums overshoot by a rounding error.
        if let Some(score) = scores.iter().find(|score| !(-1e-3..=1.001).contains(*score)) {
            return Err(Error::target(format!("it gave {score} as a probability")));
        }
        let labels = scores.chunks(classes.len()).map(argmax).collect();
        Ok(Self { classes, labels, scores: Some(scores), ..Self::default() })
    }

    /// A regressor's answers.
    ///
    /// # Errors
    /// If a number is infinite or NaN.
    pub fn from_numbers(numbers: Vec<f64>) -> Result<Self> {
        if let Some(number) = numbers.iter().find(|number| !number.is_finite()) {
            let what = if number.is_nan() { "a missing value (NaN)" } else { "an infinite number" };
            return Err(Error::target(format!(
                "it gave {what} as an answer; check the data for missing or huge values that it cannot take"
            )));
        }
        Ok(Self { numbers: Some(numbers), ..Self::default() })
    }

    /// The same scores with the target's own labels, which count even where another class scores higher.
    ///
    /// # Errors
    /// If there is not one label a row, or a label is not among the classes.
    pub fn with_labels(self, labels: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self> {
        let position = |label: &str| {
            let position = self.classes.iter().position(|class| class == label);
            position.ok_or_else(|| Error::target(format!("it gave the label {label:?}, which has no score")))
        };
        let labels: Vec<usize> =
            labels.into_iter().map(|label| position(label.as_ref())).collect::<Result<_>>()?;
        if labels.len() != self.len() {
            return Err(Error::target(format!(
                "it gave {} labels and {} rows of scores",
                labels.len(),
                self.len()
            )));
        }
        Ok(Self { labels, ..self })
    }

    /// The label of each input.
    pub fn labels(&self) -> impl ExactSizeIterator<Item = &str> {
        self.labels.iter().map(|&label| self.classes[label].as_str())
    }

    /// The names of the classes that have scores, or else of those that were given.
    pub fn classes(&self) -> &[String] {
        &self.classes
    }

    /// The probabilities, if there are any, row by row in the order of [`classes`](Self::classes).
    pub fn scores(&self) -> Option<&[f32]> {
        self.scores.as_deref()
    }

    /// The number for each input, if they are a regressor's.
    pub fn numbers(&self) -> Option<&[f64]> {
        self.numbers.as_deref()
    }

    /// The number of inputs that were answered.
    pub(crate) fn len(&self) -> usize {
        self.numbers.as_ref().map_or(self.labels.len(), Vec::len)
    }

    /// The scores of each input that was answered. Labels alone have none.
    pub(crate) fn score_rows(&self) -> impl Iterator<Item = &[f32]> {
        self.scores.iter().flat_map(|scores| scores.chunks(self.classes.len().max(1)))
    }

    /// The number of inputs, refused ones included.
    pub(crate) fn asked(&self) -> usize {
        self.len() + self.refused.len()
    }

    /// The positions of the inputs that were answered.
    pub(crate) fn answered(&self) -> impl Iterator<Item = usize> {
        (0..self.asked()).filter(|&row| !self.is_refused(row))
    }

    fn is_refused(&self, row: usize) -> bool {
        self.refused.binary_search(&row).is_ok()
    }

    /// For each input its label, unless it was refused.
    pub(crate) fn each_label(&self) -> impl Iterator<Item = Option<&str>> {
        let mut labels = self.labels();
        (0..self.asked()).map(move |row| if self.is_refused(row) { None } else { labels.next() })
    }

    /// The label or the number of each input that was answered.
    pub(crate) fn texts(&self) -> impl Iterator<Item = Cow<'_, str>> {
        let numbers = self.numbers.iter().flatten().map(|number| number.to_string().into());
        self.labels().map(Cow::from).chain(numbers)
    }

    /// For each input that text, unless it was refused.
    pub(crate) fn each_text(&self) -> impl Iterator<Item = Option<Cow<'_, str>>> {
        let mut texts = self.texts();
        (0..self.asked()).map(move |row| if self.is_refused(row) { None } else { texts.next() })
    }

    /// Whether two [`texts`](Self::texts) of answers like these are one answer.
    pub(crate) fn are_same(&self, one: &str, other: &str) -> bool {
        match (&self.numbers, one.parse::<f64>(), other.parse::<f64>()) {
            (Some(_), Ok(a), Ok(b)) => (a - b).abs() <= NUMBER_NOISE * a.abs().max(b.abs()).max(NUMBER_NOISE),
            _ => one == other,
        }
    }

    /// How many of the inputs that both answer get another answer, or scores that lie more than `noise` apart.
    pub(crate) fn differences(&self, other: &Self, noise: f32) -> usize {
        let have_same_classes = self.classes == other.classes;
        let mut scores = self.score_rows().zip(other.score_rows()).filter(|_| have_same_classes);
        let differs = |(one, other): &(Cow<str>, Cow<str>)| {
            let scores_differ =
                scores.next().is_some_and(|(a, b)| a.iter().zip(b).any(|(a, b)| (a - b).abs() > noise));
            scores_differ || !self.are_same(one, other)
        };
        self.texts().zip(other.texts()).filter(differs).count()
    }

    /// A classifier's answer at this position alone.
    pub(crate) fn only(&self, position: usize) -> Self {
        let scores = self
            .scores
            .as_ref()
            .map(|scores| scores[position * self.classes.len()..][..self.classes.len()].to_vec());
        Self { classes: self.classes.clone(), labels: vec![self.labels[position]], scores, ..Self::default() }
    }

    /// Only the labels or numbers: no scores, and no hint of the classes that were not given.
    pub(crate) fn labels_only(&self) -> Self {
        Self {
            refused: self.refused.clone(),
            numbers: self.numbers.clone(),
            ..Self::from_labels(self.labels())
        }
    }

    /// The labels as positions in `known`, which grows by any class that it lacks.
    pub(crate) fn labels_among(&self, known: &mut Vec<String>) -> Vec<usize> {
        let positions: Vec<usize> = self.classes.iter().map(|class| position_or_push(known, class)).collect();
        self.labels.iter().map(|&label| positions[label]).collect()
    }
}

/// The position of `name` in `classes`, to which it is added if it is new.
fn position_or_push(classes: &mut Vec<String>, name: &str) -> usize {
    classes.iter().position(|class| class == name).unwrap_or_else(|| {
        classes.push(name.to_owned());
        classes.len() - 1
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_targets_label_beats_its_scores() {
        let answers = Answers::from_scores(["no", "yes"], vec![0.6, 0.4, 0.1, 0.9]).unwrap();
        assert!(answers.labels().eq(["no", "yes"]));
        assert!(answers.with_labels(["yes", "yes"]).unwrap().labels().eq(["yes", "yes"]));
    }

    #[test]
    fn malformed_scores_are_refused() {
        assert!(Answers::from_scores(["a", "b"], vec![0.5]).is_err());
        assert!(Answers::from_scores(["a", "a"], vec![0.5, 0.5]).is_err());
        assert!(Answers::from_scores(["a", "b"], vec![f32::NAN, 0.5]).is_err());
        assert!(Answers::from_scores(["a", "b"], vec![0.5, 0.5]).unwrap().with_labels(["c"]).is_err());
    }
}
