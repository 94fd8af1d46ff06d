//! How good a copy is, on inputs that its method never saw.

mod breakdown;
mod cost;
pub mod statistics;

use std::collections::{BTreeMap, HashMap};

pub use breakdown::{ClassFidelity, WeakSpot};
pub use cost::Cost;

use crate::Result;
use crate::data::{Dataset, Inputs};
use crate::model::Model;
use crate::support::names;
use crate::support::numbers::{argmax, mean};
use crate::target::Answers;

pub struct Scorer {
    inputs: Inputs,
    /// The target's answer to each input.
    answers: Vec<String>,
    /// The same with their scores, where the target gave those.
    scored: Option<Answers>,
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
    pub near_boundary: Option<f64>,
    pub by_class: Vec<ClassFidelity>,
    pub weak_spots: Vec<WeakSpot>,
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
        (Self { inputs: data.inputs, answers, scored: None, truth, positions, class_count }, mismatch)
    }

    pub fn with_scores(self, scored: Option<Answers>) -> Self {
        Self { scored, ..self }
    }

    /// The scoring inputs, and the target's answer to each.
    pub fn examples(&self) -> (&Inputs, &[String]) {
        (&self.inputs, &self.answers)
    }

    /// The classes in the order of the target's scores, or else those that it gave.
    pub fn all_classes(&self) -> Vec<String> {
        self.scored.as_ref().map_or_else(|| self.classes(), |scored| scored.classes.clone())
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
        let agrees: Vec<bool> =
            guesses.iter().zip(&self.answers).map(|(&guess, answer)| guess == answer).collect();
        Ok(Score {
            fidelity: share(agrees.iter().copied()).expect("there are scoring inputs"),
            fidelity_unseen: share((0..self.len()).filter(|&at| !seen(at)).map(|at| agrees[at])),
            near_boundary: self.near_boundary(&agrees),
            by_class: self.by_class(&guesses),
            weak_spots: self.weak_spots(&agrees),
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

pub fn guesses<'a>(model: &'a Model, inputs: &Inputs) -> Result<Vec<&'a String>> {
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
    mean(outcomes.map(f64::from))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::{Table, Value};
    use crate::defence::{Defence, Guard};
    use crate::model::{Init, Input, Layer, Network};
    use crate::support::rng;
    use crate::testing::assert_close;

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
    fn the_breakdown_and_a_defences_cost_match_a_count_by_hand() {
        let scores = vec![0.1, 0.9, 0.1, 0.9, 0.45, 0.55, 0.7, 0.3, 1.0, 0.0];
        let scorer =
            scorer(["1", "1", "0", "0", "0"]).0.with_scores(Answers::from_scores(["0", "1"], scores).ok());
        let [no, yes] = ["0", "1"].map(String::from);
        let classes = scorer.by_class(&[&yes, &yes, &no, &no, &no]);
        let counts: Vec<_> =
            classes.iter().map(|each| (each.inputs, each.fidelity, each.mistaken_for.clone())).collect();
        assert_eq!(counts, [(2, 1.0, None), (3, 2.0 / 3.0, Some(no))]);
        assert_eq!(scorer.near_boundary(&[true, true, false, true, true]), Some(0.0));

        let cost = |spec| {
            scorer.cost(&Guard::new(Defence::parse(spec).unwrap(), Default::default(), 0)).unwrap().unwrap()
        };
        let of_labels = cost("label");
        assert_close(
            &[of_labels.distortion, of_labels.largest_distortion].map(|value| value as f32),
            &[0.38, 0.9],
        );
        assert_eq!((of_labels.labels_changed, of_labels.accuracy), (0.0, Some(0.8)));
        let reversed = cost("reverse-sigmoid:10:1");
        assert_eq!((reversed.labels_changed, reversed.accuracy), (1.0, Some(0.2)));
    }

    #[test]
    fn a_weak_spot_is_the_worst_quarter_of_a_column() {
        let values: Vec<f64> = (0..120).map(f64::from).collect();
        let scorer =
            Scorer::new(Dataset { inputs: rows(&values), labels: None }, vec!["a".into(); 120], None).0;
        let spots = scorer.weak_spots(&Vec::from_iter((0..120).map(|row| !(55..75).contains(&row))));
        assert_eq!((&*spots[0].part, spots[0].inputs, spots[0].fidelity), ("third quarter", 30, 0.5));
    }

    #[test]
    fn labels_that_are_not_the_targets_leave_accuracy_out() {
        let (scorer, mismatch) = scorer(["1", "2", "2", "1", "1"]);
        assert_eq!(scorer.target_accuracy(), None);
        assert!(mismatch.unwrap().contains("--classes"));
    }
}
