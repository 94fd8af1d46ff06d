//! Fidelity against queries, averaged over seeds.

use std::collections::BTreeMap;

use super::summaries::estimate;
use crate::results::{Estimate, Trial};

pub struct MeanPoint {
    /// At least 1, so that it has a place on a logarithmic axis.
    pub queries: usize,
    /// Over the seeds that have a point at so many queries.
    pub fidelity: Estimate,
}

/// The curve of trials that differ only in their seed, without those that diverged.
pub fn mean_curve(trials: &[Trial]) -> Vec<MeanPoint> {
    let mut fidelities_by_queries: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    for trial in trials.iter().filter(|trial| trial.error.is_none()) {
        for point in &trial.curve {
            fidelities_by_queries.entry(point.queries.max(1)).or_default().push(point.fidelity);
        }
    }
    let mut curve = Vec::new();
    for (queries, fidelities) in fidelities_by_queries {
        if let Some(fidelity) = estimate(fidelities) {
            curve.push(MeanPoint { queries, fidelity });
        }
    }
    curve
}
