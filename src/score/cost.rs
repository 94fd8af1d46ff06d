//! What a defence on scores does to honest callers.

use serde::{Deserialize, Serialize};

use super::{Scorer, share};
use crate::Result;
use crate::defence::Guard;
use crate::support::numbers::{l1_distance, mean};

/// What a defence does to the answers that the scoring inputs get.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Cost {
    /// The share that get another label.
    pub labels_changed: f64,
    /// The defended target's accuracy, if there are true labels.
    pub accuracy: Option<f64>,
    /// The mean L1 distance between the scores given and the true ones, from 0 to 2.
    pub distortion: f64,
    /// The largest such distance.
    pub largest_distortion: f64,
}

impl Scorer {
    /// Passes the answers that the target has already given through a `guard` that has seen nothing yet.
    pub fn cost(&self, guard: &Guard) -> Result<Option<Cost>> {
        let Some(honest) = &self.scored else { return Ok(None) };
        let (given, _) = guard.filter(&self.inputs, honest.clone(), 0)?;
        let distances: Vec<f64> =
            honest.score_rows().zip(given.score_rows()).map(|(a, b)| l1_distance(a, b)).collect();
        Ok(Some(Cost {
            labels_changed: share(given.labels().zip(&self.answers).map(|(given, own)| given != own))
                .unwrap_or(0.0),
            accuracy: self
                .truth
                .as_ref()
                .and_then(|truth| share(given.labels().zip(truth).map(|(given, truth)| given == truth))),
            largest_distortion: distances.iter().copied().fold(0.0, f64::max),
            distortion: mean(distances).unwrap_or(0.0),
        }))
    }
}
