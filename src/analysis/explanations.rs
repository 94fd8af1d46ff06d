//! What explanations give away, and how good they are.

use super::Findings;
use super::group::{self, Group};
use crate::explain::ExplanationQuality;
use crate::results::Gain;
use crate::support::numbers::mean;

/// The strongest undefended group with explanations, against the strongest without that it may be compared with.
pub(super) fn gain(findings: &Findings) -> Option<Gain> {
    let with = group::strongest(findings.undefended().filter(|group| group.got_explanations()))?;
    let is_comparable = |&group: &Group| {
        let spent_no_more = group.first().queries <= with.first().queries;
        !group.got_explanations() && spent_no_more && ran_on_same_terms(group, with)
    };
    let without = group::strongest(findings.undefended().filter(is_comparable))?;
    Some(Gain {
        with: with.position,
        without: without.position,
        fidelity: with.mean_fidelity()? - without.mean_fidelity()?,
    })
}

/// The settings show differences that were never swept, as between two runs in one folder. The variants
/// keep the budgets of a sweep apart, and are all that a report has if it was read from a file.
fn ran_on_same_terms(one: Group, other: Group) -> bool {
    if let (Some(own), Some(theirs)) = (one.spec, other.spec)
        && !own.has_same_terms_as(theirs)
    {
        return false;
    }
    let their_variant = &other.summary.variant;
    one.summary.variant.iter().all(|(key, own)| their_variant.get(key).is_none_or(|theirs| theirs == own))
}

/// The measures of [`ExplanationQuality`], as means over a group's seeds.
#[derive(Default)]
pub struct MeanQuality {
    pub validity: Option<f64>,
    pub proximity: Option<f64>,
    pub sparsity: Option<f64>,
    pub diversity: Option<f64>,
    /// The share of the counterfactuals that are exact training rows.
    pub training_rows: Option<f64>,
}

pub fn mean_quality(group: Group) -> MeanQuality {
    let qualities = || group.trials.iter().filter_map(|trial| trial.explanations.as_ref());
    MeanQuality {
        validity: mean(qualities().filter_map(|quality| quality.validity)),
        proximity: mean(qualities().filter_map(|quality| quality.proximity)),
        sparsity: mean(qualities().filter_map(|quality| quality.sparsity)),
        diversity: mean(qualities().filter_map(|quality| quality.diversity)),
        training_rows: mean(qualities().filter_map(share_of_training_rows)),
    }
}

fn share_of_training_rows(quality: &ExplanationQuality) -> Option<f64> {
    Some(quality.training_rows? as f64 / quality.counterfactuals.max(1) as f64)
}
