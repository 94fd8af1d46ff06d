//! How good a copy is, on inputs that its method never saw.

pub mod statistics;

use std::collections::{BTreeMap, HashMap};

use crate::Result;
use crate::data::{Dataset, Inputs};
use crate::model::Model;
use crate::support::names;
use crate::support::numbers::argmax;

pub struct Scorer {
    inputs: Inputs,
    /// The target's answer to each input.
    answers: Vec<String>,
    /// The true labels, spelt as the target spells its classes.
    truth: Option<Vec<String>>,
    positions: HashMap<blake3::Hash, Vec<usize>>,
    class_count: usize,
}

pub struct Score {
    pub fidelity: f64,
    /// `None` if every scoring input was also a query.
    pub fidelity_unseen: Option<f64>,
    pub accuracy: Option<f64>,
}

impl Scorer {
    /// `classes` are all the target's, where it tells them. The text says why accuracy is left out.
    pub fn new(data: Dataset, answers: Vec<String>, classes: Option<&[String]>) -> (Self, Option<String>) {
        let (truth, mismatch) = match data.labels.map(|labels| respell(&labels, &answers, classes)) {
            Some(Ok(truth)) => (Some(truth), None),
            Some(Err(mismatch)) => (None, Some(mismatch)),
            None => (None, None),
        };
        let mut positions: HashMap<_, Vec<usize>> = HashMap::new();
        data.inputs
            .hashes()
            .enumerate()
            .for_each(|(position, hash)| positions.entry(hash).or_default().push(position));
        let seen = || counts(&answers).len().max(truth.as_deref().map_or(0, |truth| counts(truth).len()));
        let class_count = classes.map_or_else(seen, <[String]>::len);
        (Self { inputs: data.inputs, answers, truth, positions, class_count }, mismatch)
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
        share(self.truth.as_ref()?.iter().zip(&self.answers).map(|(truth, answer)| truth == answer))
    }

    /// The accuracy of always giving the commonest true label.
    pub fn guessing_accuracy(&self) -> Option<f64> {
        self.truth.as_deref().map(commonest_share)
    }

    /// The scoring inputs that have one of these `hashes`.
    pub fn matches(&self, hashes: impl IntoIterator<Item = blake3::Hash>) -> impl Iterator<Item = usize> {
        hashes.into_iter().filter_map(|hash| self.positions.get(&hash)).flatten().copied()
    }

    /// `seen` says whether the scoring input at a position was also a query.
    pub fn score(&self, copy: &Model, seen: impl Fn(usize) -> bool) -> Result<Score> {
        let guesses = guesses(copy, &self.inputs)?;
        let agrees = |position: usize| *guesses[position] == self.answers[position];
        Ok(Score {
            fidelity: share((0..self.len()).map(agrees)).expect("there are scoring inputs"),
            fidelity_unseen: share((0..self.len()).filter(|&position| !seen(position)).map(agrees)),
            accuracy: self
                .truth
                .as_ref()
                .and_then(|truth| share(truth.iter().zip(&guesses).map(|(truth, &guess)| truth == guess))),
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

fn guesses<'a>(model: &'a Model, inputs: &Inputs) -> Result<Vec<&'a String>> {
    Ok(model
        .probabilities(inputs)?
        .chunks(model.classes.len())
        .map(|row| &model.classes[argmax(row)])
        .collect())
}

fn respell(labels: &[String], answers: &[String], classes: Option<&[String]>) -> Result<Vec<String>, String> {
    let (in_data, answered) = (distinct(labels), distinct(answers));
    let known = classes.unwrap_or(&answered);
    let within =
        |some: &[String], all: &[String]| some.iter().all(|name| names::find_level(all, name).is_some());
    // A target that gives only labels may have classes that it never showed.
    if !(within(&in_data, known) || classes.is_none() && within(known, &in_data)) {
        return Err(format!(
            "the data's labels ({}) do not match the target's classes ({}), so accuracy is left out; \
             to name the target's classes as the data does, list them in the target's order with --classes",
            names::list(&in_data),
            names::list(known)
        ));
    }
    Ok(labels
        .iter()
        .map(|label| names::find_level(known, label).map_or(label, |class| &known[class]).clone())
        .collect())
}

fn counts(labels: &[String]) -> BTreeMap<&String, usize> {
    let mut counts = BTreeMap::new();
    labels.iter().for_each(|label| *counts.entry(label).or_default() += 1);
    counts
}

fn distinct(labels: &[String]) -> Vec<String> {
    let mut distinct: Vec<String> = counts(labels).into_keys().cloned().collect();
    names::sort(&mut distinct);
    distinct
}

fn commonest_share(labels: &[String]) -> f64 {
    counts(labels).into_values().max().unwrap_or(0) as f64 / labels.len() as f64
}

fn share(outcomes: impl Iterator<Item = bool>) -> Option<f64> {
    let (hits, total) = outcomes.fold((0, 0), |(hits, total), hit| (hits + usize::from(hit), total + 1));
    (total > 0).then(|| hits as f64 / total as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Table, Value};
    use crate::model::{Init, Input, Layer, Network};
    use crate::support::rng;

    fn rows(values: &[f64]) -> Inputs {
        Inputs::Table(
            Table::new(&["x"], &values.iter().map(|&x| vec![Value::Number(x)]).collect::<Vec<_>>()).unwrap(),
        )
    }

    fn scorer(labels: [&str; 5]) -> (Scorer, Option<String>) {
        let data = Dataset {
            inputs: rows(&[1.0, 1.0, 2.0, 3.0, 4.0]),
            labels: Some(labels.map(String::from).into()),
        };
        Scorer::new(data, ["1", "1", "1", "0", "0"].map(String::from).into(), Some(&["0".into(), "1".into()]))
    }

    #[test]
    fn the_measures_match_a_count_by_hand() {
        let (scorer, mismatch) = scorer(["1.0", "0.0", "0.0", "0.0", "0.0"]);
        assert_eq!((scorer.floor(), scorer.target_accuracy(), mismatch), (0.6, Some(0.6), None));

        let input = Input::of(&scorer.inputs);
        let network = Network::new(
            input.shape(),
            &[Layer::Linear { outputs: 1 }],
            Init::Glorot,
            &mut rng::seeded(0, "test"),
        );
        let always_one = Model::of(input, vec!["1".into()], vec![network]);
        let seen: Vec<usize> = scorer.matches(rows(&[9.0, 1.0]).hashes()).collect();
        let score = scorer.score(&always_one, |position| seen.contains(&position)).unwrap();
        assert_eq!(
            (score.fidelity, score.fidelity_unseen, score.accuracy),
            (0.6, Some(1.0 / 3.0), Some(0.2))
        );
    }

    #[test]
    fn labels_that_are_not_the_targets_leave_accuracy_out() {
        let (scorer, mismatch) = scorer(["1", "2", "2", "1", "1"]);
        assert_eq!(scorer.target_accuracy(), None);
        assert!(mismatch.unwrap().contains("--classes"));
    }
}
