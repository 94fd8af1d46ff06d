//! What each defence takes from a copier, and what it costs honest callers.

use serde::{Deserialize, Serialize};

use super::{Report, Summary, Trial};
use crate::defence::{Defence, NONE};
use crate::explain::ExplanationQuality;
use crate::score::Cost;
use crate::support::numbers::mean;

const SIGNIFICANT: f64 = 0.05;
/// A smaller benefit would read as 0.0 points.
pub const LEAST_BENEFIT: f64 = 0.0005;

/// The strongest copy under a defence, against the strongest without it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Protection {
    /// As it was typed.
    pub defence: String,
    /// The position in [`Report::summaries`] of the strongest under it, on scores or on labels alone.
    pub strongest: usize,
    /// That of the strongest undefended one, among the methods and variants that also ran under it.
    pub against: usize,
    /// The mean fidelity that the defence takes away, down to the floor: a copier can always guess.
    pub benefit: f64,
    /// Whether that is beyond chance: by the corrected test or, where the seeds allow none, because the
    /// intervals over the scoring inputs lie apart. Never while trials are still to run, or if one diverged.
    pub is_clear: bool,
    /// The mean over seeds, for a defence on scores.
    pub cost: Option<Cost>,
    /// The counterfactuals' validity without the defence and under it, if it changes them.
    pub validity: Option<[f64; 2]>,
    /// Likewise their proximity, unless none are left.
    pub proximity: Option<[f64; 2]>,
}

impl Report {
    /// The strongest summary without `defence`, and the strongest under it.
    pub(super) fn contest(&self, defence: &str) -> Option<(usize, usize)> {
        let made_a_copy = || self.under(defence).filter(|&own| self.mean(own).is_some());
        let also_ran =
            |&at: &usize| made_a_copy().any(|own| is_alike(&self.summaries[at], &self.summaries[own]));
        self.best_of(self.under(NONE).filter(also_ran))
            .zip(self.best_of(self.under(defence)))
            .filter(|_| defence != NONE)
    }

    fn has_no_spread(&self, summary: usize) -> bool {
        self.summaries[summary]
            .fidelity
            .as_ref()
            .and_then(|each| each.margin)
            .is_none_or(|margin| margin == 0.0)
    }

    pub(super) fn protection(&self, against: usize, strongest: usize) -> Protection {
        let defence = &self.summaries[strongest].defence;
        let benefit = self
            .mean(against)
            .zip(self.mean(strongest))
            .map_or(0.0, |(without, with)| without.max(self.floor) - with.max(self.floor));
        let [without, with] =
            [against, strongest].map(|at| self.summaries[at].fidelity_interval.unwrap_or_default());
        let is_beyond_chance = match self.comparison(against, strongest, "fidelity") {
            Some(test) => test.p_adjusted < SIGNIFICANT,
            None => [against, strongest].into_iter().all(|at| self.has_no_spread(at)) && with[1] < without[0],
        };
        // A trial that diverged might have made the strongest copy.
        let is_complete = self.missing() == 0
            && self.under(defence).flat_map(|at| self.group(at)).all(|trial| trial.error.is_none());
        // `counterfactual` asks about ordinary rows, as honest callers do.
        let explained = self.under(defence).filter(|&at| self.group(at)[0].explanations.is_some());
        let explained =
            explained.min_by_key(|&at| self.summaries[at].method != "counterfactual").and_then(|at| {
                let own =
                    self.under(NONE).find(|&own| is_alike(&self.summaries[own], &self.summaries[at]))?;
                Some([self.group(own), self.group(at)])
            });
        let is_on_explanations = Defence::parse(defence).is_ok_and(|defence| defence.is_on_explanations());
        let both = |measure: fn(&ExplanationQuality) -> Option<f64>| {
            let [without, with] =
                explained.filter(|_| is_on_explanations)?.map(|trials| quality(trials, measure));
            Some([without?, with?])
        };
        Protection {
            defence: defence.clone(),
            strongest,
            against,
            benefit,
            is_clear: benefit >= LEAST_BENEFIT && is_beyond_chance && is_complete,
            cost: mean_cost(self.group(strongest)),
            validity: both(|given| given.validity),
            proximity: both(|given| given.proximity),
        }
    }
}

/// Whether two differ at most in their defence and in what the answers reveal.
fn is_alike(one: &Summary, other: &Summary) -> bool {
    let settings = |summary: &'_ Summary| {
        let mut variant = summary.variant.clone();
        variant.remove("answers");
        variant
    };
    one.method == other.method && settings(one) == settings(other)
}

/// The mean over seeds of one measure of their counterfactuals.
pub fn quality(trials: &[Trial], measure: impl Fn(&ExplanationQuality) -> Option<f64>) -> Option<f64> {
    mean(trials.iter().filter_map(|trial| measure(trial.explanations.as_ref()?)))
}

fn mean_cost(trials: &[Trial]) -> Option<Cost> {
    let costs = || trials.iter().filter_map(|trial| trial.cost.as_ref());
    Some(Cost {
        labels_changed: mean(costs().map(|cost| cost.labels_changed))?,
        accuracy: mean(costs().filter_map(|cost| cost.accuracy)),
        distortion: mean(costs().map(|cost| cost.distortion))?,
        largest_distortion: costs().map(|cost| cost.largest_distortion).reduce(f64::max)?,
    })
}
