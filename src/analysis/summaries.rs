//! What the seeds of a method say together, and how methods compare.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Point, Report, Trial};
use crate::score::statistics;
use crate::support::numbers::mean;

/// With more summaries than this, each is compared only with the strongest.
const MOST_IN_PAIRS: usize = 20;
pub const FIDELITIES: [f64; 3] = [0.9, 0.95, 0.99];

/// The trials that differ only in their seed. Those without a copy are left out of its figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// As in [`Trial`].
    pub method: String,
    /// As in [`Trial`].
    pub defence: String,
    /// As in [`Trial`].
    pub(crate) variant: Map<String, Value>,
    /// `None` if no trial made a copy.
    pub fidelity: Option<Estimate>,
    /// The 95% interval over the scoring inputs, for one copy with the mean fidelity.
    pub fidelity_interval: Option<[f64; 2]>,
    /// `None` also without true labels.
    pub accuracy: Option<Estimate>,
    /// For each of [`Report::reach`], the queries at the first point of a curve with that accuracy.
    /// It counts only the seeds that got there, and is `None` if none did.
    pub(crate) queries_to_reach: Vec<Option<Estimate>>,
    /// The same for fidelities of 90, 95 and 99%.
    #[serde(default)]
    pub(crate) queries_to_fidelity: Vec<Effort>,
}

/// What it takes to reach one fidelity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effort {
    /// The fidelity.
    pub fidelity: f64,
    /// The queries at the first point of a curve that has it, on the seeds that got there.
    pub queries: Option<Estimate>,
    /// What their mean costs, given [`Report::price`].
    pub price: Option<f64>,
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

/// Welch's t-test between two summaries: two methods under one defence, or the strongest under two.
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
    /// That, with Holm's correction for its family: the methods under one defence, each defence against
    /// none, or the defences against each other.
    pub p_adjusted: f64,
}

impl Summary {
    /// As [`Trial::variant`].
    pub fn variant(&self) -> impl Iterator<Item = (&str, String)> {
        super::typed(&self.variant)
    }
}

impl Estimate {
    pub(super) fn of(values: impl Iterator<Item = f64>) -> Option<Self> {
        let values: Vec<f64> = values.collect();
        Some(Self {
            mean: mean(values.iter().copied())?,
            margin: statistics::margin(&values),
            seeds: values.len(),
        })
    }
}

impl Report {
    /// Fills in all that follows from the trials.
    pub(crate) fn summarise(&mut self) {
        self.summaries = self.groups().map(|trials| self.summary(trials)).collect();
        let mut defences: Vec<&str> = self.summaries.iter().map(|summary| summary.defence.as_str()).collect();
        defences.dedup();
        let mut families: Vec<_> =
            defences.iter().map(|defence| self.pairs(self.under(defence).collect())).collect();
        let contests: Vec<(usize, usize)> =
            defences.iter().filter_map(|defence| self.contest(defence)).collect();
        families.push(self.pairs(contests.iter().map(|&(_, defended)| defended).collect()));
        families.push(contests.clone());

        let compare = |measure, of| {
            families.iter().flat_map(|pairs| self.compare(pairs, measure, of)).collect::<Vec<_>>()
        };
        self.comparisons =
            [compare("fidelity", |trial| trial.fidelity), compare("accuracy", |trial| trial.accuracy)]
                .concat();
        self.defences =
            contests.into_iter().map(|(against, strongest)| self.protection(against, strongest)).collect();
        self.explanations_add = self.gain();
    }

    fn pairs(&self, members: Vec<usize>) -> Vec<(usize, usize)> {
        let strongest = self.best_of(members.iter().copied());
        let after =
            |(at, &first): (usize, &usize)| members[at + 1..].iter().map(move |&second| (first, second));
        let counts = |&(first, second): &(usize, usize)| {
            members.len() <= MOST_IN_PAIRS || [Some(first), Some(second)].contains(&strongest)
        };
        members.iter().enumerate().flat_map(after).filter(counts).collect()
    }

    fn compare(
        &self,
        pairs: &[(usize, usize)],
        measure: &str,
        of: fn(&Trial) -> Option<f64>,
    ) -> Vec<Comparison> {
        let values: Vec<Vec<f64>> =
            self.groups().map(|trials| trials.iter().filter_map(of).collect()).collect();
        let test = |&(first, second): &(usize, usize)| {
            let (t, p) = statistics::welch(&values[first], &values[second])?;
            let difference = mean(values[first].iter().copied())? - mean(values[second].iter().copied())?;
            Some(Comparison { first, second, measure: measure.into(), difference, t, p, p_adjusted: p })
        };
        let comparisons: Vec<Comparison> = pairs.iter().filter_map(test).collect();
        let adjusted =
            statistics::holm(&comparisons.iter().map(|comparison| comparison.p).collect::<Vec<_>>());
        comparisons
            .into_iter()
            .zip(adjusted)
            .map(|(comparison, p_adjusted)| Comparison { p_adjusted, ..comparison })
            .collect()
    }

    pub(super) fn comparison(&self, one: usize, other: usize, measure: &str) -> Option<&Comparison> {
        let pair = (one.min(other), one.max(other));
        self.comparisons.iter().find(|test| (test.first, test.second) == pair && test.measure == measure)
    }

    pub(super) fn mean(&self, summary: usize) -> Option<f64> {
        Some(self.summaries[summary].fidelity.as_ref()?.mean)
    }

    /// Of these summaries, the one with the highest mean fidelity; the first on a tie.
    pub(super) fn best_of(&self, summaries: impl Iterator<Item = usize>) -> Option<usize> {
        let rated = summaries.filter_map(|at| Some((at, self.mean(at)?)));
        rated.reduce(|best, next| if next.1 > best.1 { next } else { best }).map(|(at, _)| at)
    }

    pub(super) fn scoring_inputs(&self) -> usize {
        self.scoring_queries - self.scoring_refused
    }

    fn summary(&self, trials: &[Trial]) -> Summary {
        let fidelity = Estimate::of(trials.iter().filter_map(|trial| trial.fidelity));
        let effort = |fidelity: f64| {
            let queries = needed(trials, |point| point.fidelity >= fidelity);
            Effort {
                fidelity,
                price: queries.as_ref().zip(self.price).map(|(queries, price)| queries.mean * price),
                queries,
            }
        };
        Summary {
            method: trials[0].method.clone(),
            defence: trials[0].defence.clone(),
            variant: trials[0].variant.clone(),
            fidelity_interval: fidelity
                .as_ref()
                .map(|each| statistics::wilson(each.mean, self.scoring_inputs())),
            fidelity,
            accuracy: Estimate::of(trials.iter().filter_map(|trial| trial.accuracy)),
            queries_to_reach: self
                .reach
                .iter()
                .map(|&level| needed(trials, |point| point.accuracy >= Some(level)))
                .collect(),
            queries_to_fidelity: FIDELITIES.map(effort).into(),
        }
    }
}

fn needed(trials: &[Trial], is_enough: impl Fn(&Point) -> bool) -> Option<Estimate> {
    let with_a_copy = trials.iter().filter(|trial| trial.error.is_none());
    Estimate::of(
        with_a_copy
            .filter_map(|trial| Some(trial.curve.iter().find(|point| is_enough(point))?.queries as f64)),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queries_to_reach_an_accuracy_count_the_seeds_that_did() {
        let trial = |accuracies: [f64; 3]| {
            let point = |(accuracy, queries)| Point { queries, fidelity: 1.0, accuracy: Some(accuracy) };
            Trial {
                curve: accuracies.into_iter().zip([100, 200, 300]).map(point).collect(),
                ..Trial::default()
            }
        };
        let trials = [trial([0.5, 0.4, 0.9]), trial([0.1, 0.6, 0.7])];
        let found = [0.5, 0.8, 0.95].map(|level| {
            needed(&trials, |point| point.accuracy >= Some(level)).map(|each| (each.mean, each.seeds))
        });
        assert_eq!(found, [Some((150.0, 2)), Some((300.0, 1)), None]);
    }
}
