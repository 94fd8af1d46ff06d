//! How good a copy is, on inputs that its method never saw.

mod agreement;
mod breakdown;
mod cost;
mod labels;
pub mod statistics;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

pub use agreement::Disagreement;
pub use breakdown::{ClassFidelity, WeakSpot};
pub use cost::Cost;

use self::labels::{commonest_share, distinct, spell_as_target};
use crate::Result;
use crate::data::{Dataset, Inputs};
use crate::model::Model;
use crate::support::names;
use crate::support::numbers::{argmax, mean};
use crate::target::Answers;

/// The scoring inputs with the target's own answers, which every copy is compared with.
pub struct Scorer {
    inputs: Inputs,
    /// The target's answer to each input.
    answers: Vec<String>,
    /// The same with their scores, where the target gave those.
    answers_with_scores: Option<Answers>,
    /// The true labels, spelt as the target spells its classes.
    truth: Option<Vec<String>>,
    /// Where the inputs with each hash stand. Several inputs may be equal.
    positions_by_hash: HashMap<blake3::Hash, Vec<usize>>,
    class_count: usize,
}

/// How good one copy is.
pub struct Score {
    pub fidelity: f64,
    /// The fidelity on the inputs that were never queries. `None` if there are none.
    pub fidelity_unseen: Option<f64>,
    pub accuracy: Option<f64>,
    /// The fidelity on the inputs that the target is least sure of.
    pub near_boundary: Option<f64>,
    pub by_class: Vec<ClassFidelity>,
    pub weak_spots: Vec<WeakSpot>,
}

impl Scorer {
    /// `classes` are all the target's classes, where it tells them.
    ///
    /// If the data's labels are not the target's classes, accuracy is left out, and the warning says why.
    pub fn new(data: Dataset, answers: Vec<String>, classes: Option<&[String]>) -> (Self, Option<String>) {
        let (truth, warning) = match data.labels.map(|labels| spell_as_target(&labels, &answers, classes)) {
            Some(Ok(truth)) => (Some(truth), None),
            Some(Err(warning)) => (None, Some(warning)),
            None => (None, None),
        };
        let mut positions_by_hash: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, hash) in data.inputs.hashes().enumerate() {
            positions_by_hash.entry(hash).or_default().push(position);
        }
        let class_count = match (classes, &truth) {
            (Some(classes), _) => classes.len(),
            (None, Some(truth)) => distinct(&answers).len().max(distinct(truth).len()),
            (None, None) => distinct(&answers).len(),
        };
        let inputs = data.inputs;
        (Self { inputs, answers, answers_with_scores: None, truth, positions_by_hash, class_count }, warning)
    }

    pub fn with_scores(self, answers_with_scores: Option<Answers>) -> Self {
        Self { answers_with_scores, ..self }
    }

    /// The scoring inputs, and the target's answer to each.
    pub fn examples(&self) -> (&Inputs, &[String]) {
        (&self.inputs, &self.answers)
    }

    /// The target's answers, with their scores if it gave those.
    pub fn target_answers(&self) -> Answers {
        self.answers_with_scores.clone().unwrap_or_else(|| Answers::from_labels(&self.answers))
    }

    /// The classes in the order of the target's scores, or else those that it gave.
    pub fn all_classes(&self) -> Vec<String> {
        match &self.answers_with_scores {
            Some(answers) => answers.classes.clone(),
            None => self.classes(),
        }
    }

    pub fn len(&self) -> usize {
        self.answers.len()
    }

    /// The classes that the target gave, in order.
    pub fn classes(&self) -> Vec<String> {
        distinct(&self.answers)
    }

    /// How many classes the target has: as its scores show, or else as its answers and the true labels do.
    pub fn class_count(&self) -> usize {
        self.class_count
    }

    /// The fidelity of always giving the target's commonest answer.
    pub fn floor(&self) -> f64 {
        commonest_share(&self.answers)
    }

    pub fn target_accuracy(&self) -> Option<f64> {
        self.accuracy_of(self.answers.iter().map(String::as_str))
    }

    /// The share of `labels`, one for each input, that are the true ones. `None` without true labels.
    fn accuracy_of<'a>(&self, labels: impl Iterator<Item = &'a str>) -> Option<f64> {
        let truth = self.truth.as_ref()?;
        share(labels.zip(truth).map(|(label, truth)| label == truth))
    }

    /// The positions of the scoring inputs that have one of these `hashes`.
    pub fn matches(&self, hashes: impl IntoIterator<Item = blake3::Hash>) -> impl Iterator<Item = usize> {
        hashes.into_iter().filter_map(|hash| self.positions_by_hash.get(&hash)).flatten().copied()
    }

    /// `seen` says whether the scoring input at a position was also a query.
    pub fn score(&self, copy: &Model, seen: impl Fn(usize) -> bool) -> Result<Score> {
        let guesses = guesses(copy, &self.inputs)?;
        let agrees: Vec<bool> =
            guesses.iter().zip(&self.answers).map(|(&guess, answer)| guess == answer).collect();
        let unseen = (0..self.len()).filter(|&position| !seen(position));
        Ok(Score {
            fidelity: share(agrees.iter().copied()).expect("there are scoring inputs"),
            fidelity_unseen: share(unseen.map(|position| agrees[position])),
            near_boundary: self.near_boundary(&agrees),
            by_class: self.by_class(&guesses),
            weak_spots: self.weak_spots(&agrees),
            accuracy: self.accuracy_of(guesses.iter().map(|guess| guess.as_str())),
        })
    }
}

/// The share of the true labels that a model gives, if there are any.
pub fn accuracy(model: &Model, data: &Dataset) -> Result<Option<f64>> {
    let Some(labels) = &data.labels else { return Ok(None) };
    let is_right = |(guess, label): (&String, &String)| {
        names::find_level(&model.classes, label).is_some_and(|class| model.classes[class] == *guess)
    };
    Ok(share(guesses(model, &data.inputs)?.into_iter().zip(labels).map(is_right)))
}

/// The class that a model gives to each input.
pub fn guesses<'a>(model: &'a Model, inputs: &Inputs) -> Result<Vec<&'a String>> {
    let probabilities = model.probabilities(inputs)?; // [inputs, classes]
    Ok(probabilities.chunks(model.classes.len()).map(|row| &model.classes[argmax(row)]).collect())
}

/// The share of the outcomes that are true. `None` if there are none.
fn share(outcomes: impl Iterator<Item = bool>) -> Option<f64> {
    mean(outcomes.map(f64::from))
}
