//! How good a copy is, on inputs that its method never saw.

mod agreement;
mod breakdown;
mod cost;
mod held_out;
mod labels;
mod numbers;
mod ordering;
pub mod statistics;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};

pub use agreement::Disagreement;
pub use breakdown::{ClassFidelity, WeakSpot};
pub use cost::Cost;
pub use held_out::HeldOut;
pub use numbers::Numbers;
pub use ordering::z_of_order;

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
    /// A classifier's answer to each input.
    answers: Vec<String>,
    /// Each of those once, in order.
    classes: Vec<String>,
    /// A regressor's answers.
    numbers: Option<Numbers>,
    /// The same with their scores, where the target gave those.
    answers_with_scores: Option<Answers>,
    /// The true labels, spelt as the target spells its classes.
    truth: Option<Vec<String>>,
    /// Where the inputs with each hash stand. Several inputs may be equal.
    positions_by_hash: HashMap<blake3::Hash, Vec<usize>>,
    class_count: usize,
}

/// How good one copy is.
#[derive(Default)]
pub struct Score {
    pub fidelity: f64,
    /// The fidelity on the inputs that were never queries. `None` if there are none.
    pub fidelity_unseen: Option<f64>,
    pub accuracy: Option<f64>,
    /// For a regressor.
    pub r2: Option<f64>,
    /// The fidelity on the inputs that the target is least sure of.
    pub near_boundary: Option<f64>,
    pub by_class: Vec<ClassFidelity>,
    pub weak_spots: Vec<WeakSpot>,
    pub held_out: HeldOut,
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
        let class_count = match (classes, &truth) {
            (Some(classes), _) => classes.len(),
            (None, Some(truth)) => distinct(&answers).len().max(distinct(truth).len()),
            (None, None) => distinct(&answers).len(),
        };
        (
            Self {
                classes: distinct(&answers),
                answers,
                truth,
                class_count,
                ..Self::without_answers(data.inputs)
            },
            warning,
        )
    }

    pub fn of_numbers(data: Dataset, numbers: Numbers) -> Self {
        Self { numbers: Some(numbers), truth: data.labels, ..Self::without_answers(data.inputs) }
    }

    fn without_answers(inputs: Inputs) -> Self {
        let mut positions_by_hash: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, hash) in inputs.hashes().enumerate() {
            positions_by_hash.entry(hash).or_default().push(position);
        }
        let (answers, classes, numbers, answers_with_scores, truth) = Default::default();
        Self {
            inputs,
            answers,
            classes,
            numbers,
            answers_with_scores,
            truth,
            positions_by_hash,
            class_count: 0,
        }
    }

    pub fn with_scores(self, answers_with_scores: Option<Answers>) -> Self {
        Self { answers_with_scores, ..self }
    }

    /// The scoring inputs, and a classifier's answer to each.
    pub fn examples(&self) -> (&Inputs, &[String]) {
        (&self.inputs, &self.answers)
    }

    /// The target's answers, with their scores if it gave those.
    pub fn target_answers(&self) -> Answers {
        match &self.numbers {
            Some(numbers) => Answers { numbers: Some(numbers.answers.clone()), ..Answers::default() },
            None => self.answers_with_scores.clone().unwrap_or_else(|| Answers::from_labels(&self.answers)),
        }
    }

    /// How far a number may lie from a regressor's answer and still agree with it.
    pub fn tolerance(&self) -> Option<f64> {
        Some(self.numbers.as_ref()?.tolerance)
    }

    /// The classes in the order of the target's scores, or else those that it gave.
    pub fn all_classes(&self) -> Vec<String> {
        match &self.answers_with_scores {
            Some(answers) => answers.classes.clone(),
            None => self.classes(),
        }
    }

    pub fn len(&self) -> usize {
        self.inputs.len()
    }

    /// The classes that the target gave, in order.
    pub fn classes(&self) -> Vec<String> {
        self.classes.clone()
    }

    /// How many classes the target has: as its scores show, or else as its answers and the true labels do.
    pub fn class_count(&self) -> usize {
        self.class_count
    }

    /// The fidelity of the best constant answer.
    pub fn floor(&self) -> f64 {
        self.numbers.as_ref().map_or_else(|| commonest_share(&self.answers), Numbers::floor)
    }

    /// `None` without labels, or if they are not the target's classes.
    pub fn true_labels(&self) -> Option<&[String]> {
        self.truth.as_deref()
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

    /// `seen` has the positions of the scoring inputs that were also queries, and `handed_over` of those
    /// whose answers came from a log or with the training rows.
    pub fn score(&self, copy: &Model, seen: &HashSet<usize>, handed_over: &HashSet<usize>) -> Result<Score> {
        let held_out = self.all_but(handed_over).into_iter();
        if let Some(numbers) = &self.numbers {
            let guesses = copy.predict(&self.inputs)?;
            let agrees = numbers.agree_with(&guesses);
            return Ok(Score {
                r2: Some(numbers.r2(&guesses)),
                held_out: held_out::count_agreements(held_out.map(|position| agrees[position])),
                ..self.score_of(&agrees, seen)
            });
        }
        let guesses = guesses(copy, &self.inputs)?;
        let agrees: Vec<bool> =
            guesses.iter().zip(&self.answers).map(|(&guess, answer)| guess == answer).collect();
        Ok(Score {
            near_boundary: self.near_boundary(&agrees),
            by_class: self.by_class(&guesses),
            held_out: self.count_classes(held_out.map(|position| (position, guesses[position]))),
            accuracy: self.accuracy_of(guesses.iter().map(|guess| guess.as_str())),
            ..self.score_of(&agrees, seen)
        })
    }

    /// What follows from whether the copy agrees on each input.
    fn score_of(&self, agrees: &[bool], seen: &HashSet<usize>) -> Score {
        let unseen = self.all_but(seen).into_iter();
        Score {
            fidelity: share(agrees.iter().copied()).expect("there are scoring inputs"),
            fidelity_unseen: share(unseen.map(|position| agrees[position])),
            weak_spots: self.weak_spots(agrees),
            ..Score::default()
        }
    }
}

/// The share of the true labels that a model gives, if there are any.
pub fn accuracy(model: &Model, data: &Dataset) -> Result<Option<f64>> {
    let Some(labels) = &data.labels else { return Ok(None) };
    let is_right = |(guess, label): (&String, &String)| {
        names::find_level(model.classes(), label).is_some_and(|class| model.classes()[class] == *guess)
    };
    Ok(share(guesses(model, &data.inputs)?.into_iter().zip(labels).map(is_right)))
}

/// The class that a model gives to each input.
pub fn guesses<'a>(model: &'a Model, inputs: &Inputs) -> Result<Vec<&'a String>> {
    let probabilities = model.probabilities(inputs)?; // [inputs, classes]
    Ok(probabilities.chunks(model.classes().len()).map(|row| &model.classes()[argmax(row)]).collect())
}

/// The share of the outcomes that are true. `None` if there are none.
fn share(outcomes: impl Iterator<Item = bool>) -> Option<f64> {
    mean(outcomes.map(f64::from))
}
