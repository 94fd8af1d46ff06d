//! What explanations and scores give away, and how good the explanations are.

use super::group::{self, Group};
use super::{Findings, comparisons};
use crate::explain::ExplanationQuality;
use crate::results::Gain;
use crate::support::numbers::mean;

/// The strongest undefended group with explanations, against the strongest without that it may be compared with.
pub(super) fn gain(findings: &Findings) -> Option<Gain> {
    let with = group::strongest(findings.undefended().filter(|group| group.got_explanations()))?;
    let is_comparable = |&group: &Group| !group.got_explanations() && group.ran_on_same_terms_as(with);
    gain_over_the_best(findings, with, findings.undefended().filter(is_comparable))
}

/// Likewise for scores. The groups without them come from a sweep, or ran on labels alone under a defence.
pub fn gain_from_scores(findings: &Findings) -> Option<Gain> {
    let with = group::strongest(findings.undefended().filter(|group| group.got_scores()))?;
    let is_comparable = |&group: &Group| {
        let got_true_labels = group.is_undefended()
            || group
                .trials
                .iter()
                .all(|trial| trial.cost.as_ref().is_some_and(|cost| cost.labels_changed == 0.0));
        let got_labels = group.setting("answers").is_some_and(|answers| answers == "label");
        got_labels && got_true_labels && group.differs_from_only_in(with, &["answers"])
    };
    gain_over_the_best(findings, with, findings.groups().filter(is_comparable))
}

fn gain_over_the_best<'a>(
    findings: &Findings,
    with: Group,
    others: impl Iterator<Item = Group<'a>>,
) -> Option<Gain> {
    let without = group::strongest(others)?;
    Some(Gain {
        with: with.position,
        without: without.position,
        fidelity: with.mean_fidelity()? - without.mean_fidelity()?,
        is_clear: comparisons::is_clearly_ahead(findings, with, without),
    })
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
