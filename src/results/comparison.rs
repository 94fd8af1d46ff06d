//! Summaries set against each other. Each is named by its position in `Report::summaries`.

use serde::{Deserialize, Serialize};

use crate::score::Cost;

/// Welch's t-test between two summaries: two methods under one defence, or the strongest under two.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The position of one summary.
    pub first: usize,
    /// The position of the other.
    pub second: usize,
    /// `fidelity` or `accuracy`.
    pub measure: String,
    /// The first mean less the second.
    pub difference: f64,
    /// The test statistic.
    pub t: f64,
    /// Its two-sided p-value.
    pub p: f64,
    /// The p-value with Holm's correction for its family: the methods under one defence, each defence
    /// against none, or the defences against each other.
    pub p_adjusted: f64,
}

/// The strongest copy under a defence, against the strongest without it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Protection {
    /// The defence, as it was typed.
    pub defence: String,
    /// The position of the strongest summary under it, on scores or on labels alone.
    pub strongest: usize,
    /// The position of the strongest undefended one on the same terms, among the methods that also ran under it.
    pub against: usize,
    /// The mean fidelity that the defence takes away, down to the floor: a copier can always guess.
    pub benefit: f64,
    /// Whether that is beyond chance: by the corrected test or, where the seeds allow none, because the
    /// intervals over the scoring inputs lie apart. Never while trials are still to run, if one diverged,
    /// or for a defence that is there to leave a mark.
    pub is_clear: bool,
    /// What a defence on scores does to honest callers, as the mean over seeds.
    pub cost: Option<Cost>,
    /// The counterfactuals' validity without the defence and under it, if it changes them.
    pub validity: Option<[f64; 2]>,
    /// Likewise their proximity, unless none are left.
    pub proximity: Option<[f64; 2]>,
}

/// The best method with explanations against the best without, on the same terms and with the same budget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gain {
    /// The position of the best summary with explanations.
    pub with: usize,
    /// The position of the best one without.
    pub without: usize,
    /// The first mean fidelity less the second.
    pub fidelity: f64,
    /// Whether that is above zero beyond chance, as for [`Protection::is_clear`].
    #[serde(default)]
    pub is_clear: bool,
}
