//! Whether the target's answers have anything to do with the true labels. If not, it is being asked wrongly.

use std::collections::BTreeMap;

use super::Scorer;
use super::labels::{commonest_share, distinct};
use crate::support::names;

/// With this many inputs outside the commonest class, any model worth auditing shows that it beats chance.
const ENOUGH_INPUTS: f64 = 50.0;
/// In standard deviations of what shuffled labels would give.
const CLEAR: f64 = 2.5;
/// Classes count as misnumbered if renaming them gains this much accuracy.
const RENAMING_GAIN: f64 = 0.2;

#[derive(Debug, PartialEq)]
pub enum Disagreement {
    /// The answers would be right if each class had another's name. These are the names, in the target's order.
    Misnumbered(Vec<String>),
    /// The answers are no better than chance.
    Unrelated,
}

impl Scorer {
    /// `None` if the answers agree with the true labels, or there are too few of those to tell.
    pub fn disagreement_with_truth(&self) -> Option<Disagreement> {
        let truth = self.truth.as_ref()?;
        if let Some(numbers) = &self.numbers {
            let truth: Vec<f64> = truth.iter().map(|label| names::as_number(label)).collect::<Option<_>>()?;
            let has_enough = truth.len() as f64 >= 2.0 * ENOUGH_INPUTS;
            return (has_enough && numbers.z_of_agreement(&truth) < CLEAR).then_some(Disagreement::Unrelated);
        }
        let labels_z = z_of_agreement(&self.answers_as_scores(), truth);
        let scores_z = self.answers_with_scores.as_ref().map(|answers| {
            z_of_agreement(
                &Scores {
                    classes: answers.classes.clone(),
                    values: answers.scores.clone().unwrap_or_default(),
                },
                truth,
            )
        });
        // A model of a rare class may never give it, and still rank the inputs well.
        let z = scores_z.map_or(labels_z, |scores_z| scores_z.max(labels_z));
        let has_enough = (1.0 - commonest_share(truth)) * truth.len() as f64 >= ENOUGH_INPUTS;
        if (has_enough || z < -CLEAR)
            && let Some(names) = self.better_names(truth)
        {
            return Some(Disagreement::Misnumbered(names));
        }
        (z < -CLEAR || (has_enough && z < CLEAR)).then_some(Disagreement::Unrelated)
    }

    fn answers_as_scores(&self) -> Scores {
        let classes = self.classes();
        let values = self
            .answers
            .iter()
            .flat_map(|answer| classes.iter().map(move |class| f32::from(class == answer)));
        Scores { values: values.collect(), classes }
    }

    /// For each class, the true label that it most often meets, if those are all different and far more often right.
    fn better_names(&self, truth: &[String]) -> Option<Vec<String>> {
        let mut counts: BTreeMap<&String, BTreeMap<&String, usize>> = BTreeMap::new();
        for (answer, label) in self.answers.iter().zip(truth) {
            *counts.entry(answer).or_default().entry(label).or_default() += 1;
        }
        let mut names = Vec::new();
        let mut right = 0;
        for class in self.all_classes() {
            let (name, count) = counts.get(&class)?.iter().max_by_key(|(_, count)| **count)?;
            names.push((*name).clone());
            right += count;
        }
        let gain = right as f64 / truth.len() as f64 - self.target_accuracy()?;
        (names.len() > 1 && distinct(&names).len() == names.len() && gain > RENAMING_GAIN).then_some(names)
    }
}

struct Scores {
    classes: Vec<String>,
    /// `[inputs, classes]`.
    values: Vec<f32>,
}

/// How far the summed score of the true classes lies above what shuffled labels would give, in standard
/// deviations. The mean and the variance over all shuffles are exact (Hoeffding, 1951).
fn z_of_agreement(scores: &Scores, truth: &[String]) -> f64 {
    let count = truth.len() as f64;
    let labels = distinct(truth);
    let share_of = |label: &String| truth.iter().filter(|own| *own == label).count() as f64 / count;
    let shares: Vec<f64> = labels.iter().map(share_of).collect();
    let positions: Vec<Option<usize>> =
        labels.iter().map(|label| scores.classes.iter().position(|class| class == label)).collect();
    // [inputs][labels]. A label that the target has no class for scores nothing.
    let by_label = |row: &[f32]| {
        positions.iter().map(|position| position.map_or(0.0, |class| f64::from(row[class]))).collect()
    };
    let rows: Vec<Vec<f64>> = scores.values.chunks(scores.classes.len()).map(by_label).collect();
    let means: Vec<f64> =
        (0..labels.len()).map(|label| rows.iter().map(|row| row[label]).sum::<f64>() / count).collect();

    let mut excess = 0.0;
    let mut variance = 0.0;
    for (row, own_label) in rows.iter().zip(truth) {
        let centred: Vec<f64> = row.iter().zip(&means).map(|(score, mean)| score - mean).collect();
        let expected: f64 = centred.iter().zip(&shares).map(|(score, share)| score * share).sum();
        for ((score, share), label) in centred.iter().zip(&shares).zip(&labels) {
            variance += share * (score - expected).powi(2) * count / (count - 1.0);
            if label == own_label {
                excess += score - expected;
            }
        }
    }
    if variance > 1e-20 { excess / variance.sqrt() } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value::Number;
    use crate::data::{Dataset, Inputs, Table};

    /// Each of `pairs` is an answer, a true label, and how often they meet.
    fn scorer(pairs: &[(&str, &str, usize)]) -> Scorer {
        let (answers, truth): (Vec<String>, _) = pairs
            .iter()
            .flat_map(|&(answer, label, count)| vec![(answer.into(), label.into()); count])
            .unzip();
        let inputs = Inputs::Table(Table::new(&["x"], &vec![vec![Number(0.0)]; answers.len()]).unwrap());
        Scorer::new(Dataset { inputs, labels: Some(truth) }, answers, None).0
    }

    /// For two classes z is the correlation times √(n − 1). Here that is (30·40 − 10·20) / √(40·60·50·50) · √99.
    #[test]
    fn z_is_that_of_a_two_by_two_table() {
        let scorer = scorer(&[("a", "a", 30), ("a", "b", 10), ("b", "a", 20), ("b", "b", 40)]);
        let z = z_of_agreement(&scorer.answers_as_scores(), scorer.truth.as_ref().unwrap());
        assert!((z - 4.062_019).abs() < 1e-5, "{z}");
    }

    #[test]
    fn only_clear_signs_stop_an_audit() {
        let finding = |pairs: &[(&str, &str, usize)]| scorer(pairs).disagreement_with_truth();
        assert_eq!(finding(&[("a", "a", 560), ("a", "b", 440), ("b", "a", 440), ("b", "b", 560)]), None);
        assert_eq!(finding(&[("a", "a", 5), ("a", "b", 5), ("b", "a", 5), ("b", "b", 5)]), None);
        assert_eq!(
            finding(&[("a", "a", 52), ("a", "b", 48), ("b", "a", 48), ("b", "b", 52)]),
            Some(Disagreement::Unrelated)
        );
        assert_eq!(finding(&[("a", "a", 100), ("a", "b", 60)]), Some(Disagreement::Unrelated));
        assert_eq!(
            finding(&[("a", "a", 100), ("b", "c", 40), ("c", "b", 40), ("c", "a", 3)]),
            Some(Disagreement::Misnumbered(["a", "c", "b"].map(String::from).into()))
        );
    }
}
