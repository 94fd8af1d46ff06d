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
    /// The share that get another label, or a number beyond the tolerance.
    pub labels_changed: f64,
    /// The defended target's accuracy, if there are true labels.
    pub accuracy: Option<f64>,
    /// The mean L1 distance between the scores given and the true ones, from 0 to 2. Or that between the numbers.
    pub distortion: f64,
    /// The largest such distance.
    pub largest_distortion: f64,
}

impl Scorer {
    /// Passes the answers that the target has already given through a `guard` that has seen nothing yet.
    /// `None` if the target gave no scores.
    pub fn cost(&self, guard: &Guard) -> Result<Option<Cost>> {
        if let Some(numbers) = &self.numbers {
            let defended = guard.defend_scores(&self.inputs, self.target_answers(), 0)?.answers;
            let defended = defended.numbers.unwrap_or_default();
            let distances =
                defended.iter().zip(&numbers.answers).map(|(with, without)| (with - without).abs());
            return Ok(Some(Cost {
                labels_changed: share(numbers.agree_with(&defended).into_iter().map(|agrees| !agrees))
                    .unwrap_or(0.0),
                accuracy: None,
                largest_distortion: distances.clone().fold(0.0, f64::max),
                distortion: mean(distances).unwrap_or(0.0),
            }));
        }
        let Some(undefended) = &self.answers_with_scores else { return Ok(None) };
        let defended = guard.defend_scores(&self.inputs, undefended.clone(), 0)?.answers;
        let score_pairs = undefended.score_rows().zip(defended.score_rows());
        let distances: Vec<f64> = score_pairs.map(|(without, with)| l1_distance(without, with)).collect();
        let is_changed = defended.labels().zip(&self.answers).map(|(with, without)| with != without);
        Ok(Some(Cost {
            labels_changed: share(is_changed).unwrap_or(0.0),
            accuracy: self.accuracy_of(defended.labels()),
            largest_distortion: distances.iter().copied().fold(0.0, f64::max),
            distortion: mean(distances).unwrap_or(0.0),
        }))
    }
}
