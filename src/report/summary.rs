//! What the seeds of a method say together, and how methods compare.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Report, Trial};
use crate::score::statistics;

/// With more summaries than this, each is compared only with the strongest.
const MOST_IN_PAIRS: usize = 20;

/// The trials that differ only in their seed. Those without a copy are left out of its figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// As in [`Trial`].
    pub method: String,
    /// As in [`Trial`].
    pub defence: String,
    /// As in [`Trial`].
    pub variant: Map<String, Value>,
    /// `None` if no trial made a copy.
    pub fidelity: Option<Estimate>,
    /// `None` also without true labels.
    pub accuracy: Option<Estimate>,
    /// For each of [`Report::reach`], the queries at the first point of a curve with that accuracy.
    /// It counts only the seeds that got there, and is `None` if none did.
    pub queries_to_reach: Vec<Option<Estimate>>,
}

/// A mean over seeds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The 95% interval is the mean plus and minus this. One seed has none.
    pub margin: Option<f64>,
    /// How many seeds it rests on.
    pub seeds: usize,
}

/// Welch's t-test between two summaries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// A position in [`Report::summaries`].
    pub first: usize,
    /// Another.
    pub second: usize,
    /// `fidelity` or `accuracy`.
    pub measure: String,
    /// The first mean less the second.
    pub difference: f64,
    /// The test statistic.
    pub t: f64,
    /// Its two-sided p-value.
    pub p: f64,
    /// That, with Holm's correction for all the comparisons of this measure.
    pub p_adjusted: f64,
}

impl Estimate {
    pub(super) fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let values: Vec<f64> = values.collect();
        let seeds = values.len();
        (seeds > 0).then(|| Self {
            mean: values.iter().sum::<f64>() / seeds as f64,
            margin: statistics::margin(&values),
            seeds,
        })
    }
}

impl Report {
    /// Fills in the summaries and comparisons from the trials.
    pub(crate) fn summarise(&mut self) {
        self.summaries = self.groups().map(|trials| summary(trials, &self.reach)).collect();
        let (fidelity, accuracy) = (
            self.compare("fidelity", |trial| trial.fidelity),
            self.compare("accuracy", |trial| trial.accuracy),
        );
        self.comparisons = [fidelity, accuracy].concat();
        self.explanations_add = self.gain();
    }

    fn compare(&self, measure: &str, of: fn(&Trial) -> Option<f64>) -> Vec<Comparison> {
        let values: Vec<Vec<f64>> =
            self.groups().map(|trials| trials.iter().filter_map(of).collect()).collect();
        let (count, strongest) = (values.len(), self.strongest_summary());
        let pairs = (0..count).flat_map(|first| (first + 1..count).map(move |second| (first, second)));
        let pairs = pairs.filter(|&(first, second)| {
            count <= MOST_IN_PAIRS || [Some(first), Some(second)].contains(&strongest)
        });
        let mean = |group: usize| values[group].iter().sum::<f64>() / values[group].len() as f64;
        let test = |(first, second): (usize, usize)| {
            let ((t, p), difference) =
                (statistics::welch(&values[first], &values[second])?, mean(first) - mean(second));
            Some(Comparison { first, second, measure: measure.into(), difference, t, p, p_adjusted: p })
        };
        let comparisons: Vec<Comparison> = pairs.filter_map(test).collect();
        let adjusted =
            statistics::holm(&comparisons.iter().map(|comparison| comparison.p).collect::<Vec<_>>());
        comparisons
            .into_iter()
            .zip(adjusted)
            .map(|(comparison, p_adjusted)| Comparison { p_adjusted, ..comparison })
            .collect()
    }

    /// The position of the summary with the highest mean fidelity; the first on a tie.
    pub(super) fn strongest_summary(&self) -> Option<usize> {
        let rated = self
            .summaries
            .iter()
            .enumerate()
            .filter_map(|(at, summary)| Some((at, summary.fidelity.as_ref()?.mean)));
        rated.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(at, _)| at)
    }
}

fn summary(trials: &[Trial], reach: &[f64]) -> Summary {
    let needed = |trial: &Trial, accuracy: f64| {
        let first = trial.curve.iter().find(|point| point.accuracy >= Some(accuracy));
        first.filter(|_| trial.error.is_none()).map(|point| point.queries as f64)
    };
    Summary {
        method: trials[0].method.clone(),
        defence: trials[0].defence.clone(),
        variant: trials[0].variant.clone(),
        fidelity: Estimate::of(trials.iter().filter_map(|trial| trial.fidelity)),
        accuracy: Estimate::of(trials.iter().filter_map(|trial| trial.accuracy)),
        queries_to_reach: reach
            .iter()
            .map(|&accuracy| Estimate::of(trials.iter().filter_map(|trial| needed(trial, accuracy))))
            .collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::report::Point;

    #[test]
    fn the_queries_to_reach_an_accuracy_count_the_seeds_that_did() {
        let trial = |accuracies: [f64; 3]| {
            let point = |(accuracy, queries)| Point { queries, fidelity: 1.0, accuracy: Some(accuracy) };
            Trial {
                curve: accuracies.into_iter().zip([100, 200, 300]).map(point).collect(),
                ..Trial::default()
            }
        };
        let needed =
            summary(&[trial([0.5, 0.4, 0.9]), trial([0.1, 0.6, 0.7])], &[0.5, 0.8, 0.95]).queries_to_reach;
        let found: Vec<_> =
            needed.iter().map(|each| each.as_ref().map(|each| (each.mean, each.seeds))).collect();
        assert_eq!(found, [Some((150.0, 2)), Some((300.0, 1)), None]);
    }
}
