//! The quality of some counterfactuals, in one line.

use super::figures::distance;
use crate::explain::ExplanationQuality;
use crate::support::numbers::{grouped, percent};
use crate::support::text::counted;

/// As in `40 counterfactuals: validity 100.0%, proximity 1.25`.
pub fn explanations_in_words(quality: &ExplanationQuality) -> String {
    let measures = [
        ("validity", quality.validity.map(percent)),
        ("proximity", quality.proximity.map(distance)),
        ("sparsity", quality.sparsity.map(percent)),
        ("diversity", quality.diversity.map(distance)),
        ("exact training rows", quality.training_rows.map(grouped)),
    ];
    let mut known = Vec::new();
    for (name, value) in measures {
        if let Some(value) = value {
            known.push(format!("{name} {value}"));
        }
    }
    let count = counted(quality.counterfactuals, "counterfactual", "counterfactuals");
    format!("{count}: {}", known.join(", "))
}
