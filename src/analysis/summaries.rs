//! What the seeds of a method say together.

use super::group::split_into_groups;
use super::revisions::RevisedMethods;
use crate::results::{Effort, Estimate, Point, Report, Revision, Summary, Trial};
use crate::score::statistics;
use crate::support::numbers::mean;

/// The fidelities for which each summary gives the queries needed.
pub const FIDELITIES: [f64; 3] = [0.9, 0.95, 0.99];

/// One summary for each group of the trials that have ended.
pub(super) fn summarise(report: &Report) -> Vec<Summary> {
    let revised_methods = RevisedMethods::of(report);
    split_into_groups(&report.trials)
        .map(|trials| summary(report, trials, revised_methods.revision_to_show(&trials[0])))
        .collect()
}

fn summary(report: &Report, trials: &[Trial], revision: Option<Revision>) -> Summary {
    let fidelity = estimate(trials.iter().filter_map(|trial| trial.fidelity));
    let fidelity_interval =
        fidelity.as_ref().map(|fidelity| statistics::wilson(fidelity.mean, scoring_inputs(report)));
    let queries_to_accuracy =
        |&accuracy: &f64| queries_needed(trials, |point| point.accuracy.is_some_and(|own| own >= accuracy));
    Summary {
        method: trials[0].method.clone(),
        defence: trials[0].defence.clone(),
        variant: trials[0].variant.clone(),
        revision,
        fidelity,
        fidelity_interval,
        accuracy: estimate(trials.iter().filter_map(|trial| trial.accuracy)),
        queries_to_reach: report.reach.iter().map(queries_to_accuracy).collect(),
        queries_to_fidelity: FIDELITIES.map(|fidelity| effort(report, trials, fidelity)).into(),
    }
}

fn effort(report: &Report, trials: &[Trial], fidelity: f64) -> Effort {
    let queries = queries_needed(trials, |point| point.fidelity >= fidelity);
    let price = queries.as_ref().and_then(|queries| price_of(report, queries.mean));
    Effort { fidelity, queries, price }
}

/// The mean of [`queries_of_seeds`].
fn queries_needed(trials: &[Trial], is_enough: impl Fn(&Point) -> bool) -> Option<Estimate> {
    estimate(queries_of_seeds(trials, is_enough).into_iter().map(|queries| queries as f64))
}

/// The queries at the first point of a curve that is good enough, for each seed that got there.
pub fn queries_of_seeds(trials: &[Trial], is_enough: impl Fn(&Point) -> bool) -> Vec<usize> {
    let curves = trials.iter().filter(|trial| trial.error.is_none()).map(|trial| &trial.curve);
    curves.filter_map(|curve| Some(curve.iter().find(|point| is_enough(point))?.queries)).collect()
}

/// The mean of one value from each seed, with its margin. `None` if there are no values.
pub(super) fn estimate(values: impl IntoIterator<Item = f64>) -> Option<Estimate> {
    let values: Vec<f64> = values.into_iter().collect();
    Some(Estimate {
        mean: mean(values.iter().copied())?,
        margin: statistics::margin(&values),
        seeds: values.len(),
    })
}

/// What so many queries cost. `None` if no price was given.
pub(super) fn price_of(report: &Report, queries: f64) -> Option<f64> {
    Some(queries * report.price?)
}

/// The scoring inputs that the target answered. Only these score a copy.
pub fn scoring_inputs(report: &Report) -> usize {
    report.scoring_queries.saturating_sub(report.scoring_refused)
}

/// Whether always giving the target's commonest answer already reaches the effort's fidelity.
pub fn is_reached_by_guessing(report: &Report, effort: &Effort) -> bool {
    effort.fidelity <= report.floor
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_queries_to_reach_an_accuracy_count_the_seeds_that_did() {
        let trial = |accuracies: [f64; 3]| {
            let point = |(accuracy, queries)| Point {
                queries,
                fidelity: 1.0,
                accuracy: Some(accuracy),
                ..Point::default()
            };
            let curve = accuracies.into_iter().zip([100, 200, 300]).map(point).collect();
            Trial { curve, ..Trial::default() }
        };
        let trials = [trial([0.5, 0.4, 0.9]), trial([0.1, 0.6, 0.7])];
        let queries_and_seeds = |accuracy: f64| {
            let queries = queries_needed(&trials, |point| point.accuracy >= Some(accuracy))?;
            Some((queries.mean, queries.seeds))
        };
        assert_eq!(queries_and_seeds(0.5), Some((150.0, 2)));
        assert_eq!(queries_and_seeds(0.8), Some((300.0, 1)));
        assert_eq!(queries_and_seeds(0.95), None);
    }
}
