//! What explanations give away, and how good they are.

use serde::{Deserialize, Serialize};

use super::figures::distance;
use super::{Report, Trial};
use crate::defence::NONE;
use crate::explain::ExplanationQuality;
use crate::support::numbers::{grouped, percent};
use crate::support::text::counted;

/// The best method with explanations against the best without, on the same terms and with no more queries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Gain {
    /// A position in [`Report::summaries`].
    pub with: usize,
    /// Another.
    pub without: usize,
    /// The first mean fidelity less the second.
    pub fidelity: f64,
}

impl Report {
    pub(super) fn gain(&self) -> Option<Gain> {
        let firsts: Vec<&Trial> = self.groups().map(|trials| &trials[0]).collect();
        let best = |counts: &dyn Fn(&Trial) -> bool| {
            let at = self.best_of(self.under(NONE).filter(|&at| counts(firsts[at])))?;
            Some((at, self.mean(at)?))
        };
        let (with, better) = best(&|trial| trial.explanations.is_some())?;
        let (without, worse) = best(&|trial| {
            trial.explanations.is_none()
                && trial.queries <= firsts[with].queries
                && trial
                    .variant
                    .iter()
                    .all(|(key, value)| firsts[with].variant.get(key).is_none_or(|own| own == value))
        })?;
        Some(Gain { with, without, fidelity: better - worse })
    }
}

pub fn explanations_in_words(given: &ExplanationQuality) -> String {
    let measures = [
        ("validity", given.validity.map(percent)),
        ("proximity", given.proximity.map(distance)),
        ("sparsity", given.sparsity.map(percent)),
        ("diversity", given.diversity.map(distance)),
        ("exact training rows", given.training_rows.map(grouped)),
    ];
    let measures: Vec<String> =
        measures.into_iter().filter_map(|(name, value)| Some(format!("{name} {}", value?))).collect();
    format!(
        "{}: {}",
        counted(given.counterfactuals, "counterfactual", "counterfactuals"),
        measures.join(", ")
    )
}
