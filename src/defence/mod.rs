//! What an owner can put between the target and its callers: filters on scores, curbs on
//! explanations, and a detector.

pub mod explanations;
mod mad;
mod modelguard;
pub mod prada;
pub mod scores;
mod shapiro;
mod spec;

use std::sync::{Mutex, OnceLock};

pub use explanations::ColumnLimits;
pub use modelguard::Centroid;
use rand::SeedableRng;
pub use spec::{Defence, NONE};

use self::mad::StandIn;
use self::modelguard::Centroids;
use self::spec::Filter;
use crate::data::{Inputs, Table};
use crate::explain::{Counterfactuals, Explainer};
use crate::model::nn::loss;
use crate::support::numbers::argmax;
use crate::support::rng::Rng;
use crate::support::threads::lock;
use crate::target::{Answers, Target};
use crate::{Error, Result};

/// A defence at work for one caller.
#[derive(Default)]
pub struct Guard {
    defence: Defence,
    limits: ColumnLimits,
    seed: u64,
    stand_in: OnceLock<StandIn>,
    centroids: Mutex<Centroids>,
}

impl Guard {
    pub fn new(defence: Defence, limits: ColumnLimits, seed: u64) -> Self {
        Self { defence, limits, seed, ..Self::default() }
    }

    pub fn defence(&self) -> &Defence {
        &self.defence
    }

    /// The answers that a caller gets who has made `before` queries, and what the guard came to remember.
    pub fn filter(
        &self,
        inputs: &Inputs,
        mut answers: Answers,
        before: usize,
    ) -> Result<(Answers, Vec<Centroid>)> {
        let mut remembered = Vec::new();
        if !self.defence.is_on_scores() || answers.len() == 0 {
            return Ok((answers, remembered));
        }
        let (rows, classes): (Vec<usize>, _) = (answers.answered().collect(), answers.classes.len());
        let Some(scores) = &mut answers.scores else {
            return Err(Error::target("it gave no scores for the defence to work on"));
        };
        for ((scores, label), row) in scores.chunks_mut(classes).zip(&mut answers.labels).zip(rows) {
            for &filter in &self.defence.filters {
                let top = if filter == Filter::Label { *label } else { argmax(scores) };
                let filtered = match filter {
                    Filter::Label => loss::one_hot(&[*label], classes),
                    Filter::Top(count) => scores::top(scores, count),
                    Filter::Round(decimals) => scores::round(scores, decimals),
                    Filter::Cutoff(least) => scores::cutoff(scores, least),
                    Filter::Noise { deviation, is_keyed: true } => {
                        scores::noise(scores, deviation, &mut self.rng(inputs.hash(row).as_bytes()))
                    }
                    Filter::Noise { deviation, is_keyed: false } => scores::noise(
                        scores,
                        deviation,
                        &mut self.rng(&((before + row) as u64).to_le_bytes()),
                    ),
                    Filter::ReverseSigmoid { beta, gamma } => scores::reverse_sigmoid(scores, beta, gamma),
                    Filter::Mad(budget) => {
                        let new = || StandIn::new(inputs, classes, &mut self.rng(b"stand-in"));
                        mad::poison(scores, &self.stand_in.get_or_init(new).opinion(inputs, row), budget)
                    }
                    Filter::ModelGuardW(budget) => modelguard::mislead(scores, budget),
                    Filter::ModelGuardS(radius) => {
                        lock(&self.centroids).quantise(scores, radius, &mut remembered)
                    }
                };
                // A true label beside the scores would undo the filter, so it follows them.
                if filtered[top] < filtered[argmax(&filtered)] {
                    *label = argmax(&filtered);
                }
                scores.copy_from_slice(&filtered);
            }
        }
        Ok((answers, remembered))
    }

    /// Takes back what an earlier run of this trial came to remember.
    pub fn remember(&self, centroids: &[Centroid]) {
        lock(&self.centroids).extend(centroids);
    }

    /// All that `explainer` finds, unless the defence would withhold it anyway.
    pub fn explain(&self, explainer: &dyn Explainer, rows: &Table, seed: u64) -> Result<Counterfactuals> {
        if self.defence.withholds_explanations() {
            Counterfactuals::new(rows.pick([]), Vec::new(), Vec::new())
        } else {
            explainer.explain(rows, seed)
        }
    }

    /// The counterfactuals that a caller gets. `answers` are the target's own to `rows`.
    pub fn curb(
        &self,
        target: &dyn Target,
        rows: &Table,
        answers: &Answers,
        found: Counterfactuals,
    ) -> Result<Counterfactuals> {
        let queries =
            explanations::Queries { guard: self, rows, labels: answers.each_label().collect(), target };
        self.defence.curbs.iter().try_fold(found, |found, curb| queries.apply(curb, found))
    }

    fn rng(&self, key: &[u8]) -> Rng {
        Rng::from_seed(blake3::derive_key("defence", &[&self.seed.to_le_bytes(), key].concat()))
    }
}

#[cfg(test)]
mod tests;
