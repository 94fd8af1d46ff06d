//! All that is computed from the trials. It gives figures and judgements, and `report` puts them into words.
//!
//! [`analyse`] fills in the parts of a [`Report`] that are stored. What is only shown is computed on demand
//! from [`Findings`].

pub mod caveats;
pub mod changes;
pub mod clients;
pub mod comparisons;
pub mod curves;
pub mod defences;
mod doubts;
pub mod explanations;
mod findings;
mod focus;
mod group;
pub mod marks;
pub mod quotas;
mod revisions;
pub mod standing;
pub mod summaries;
#[cfg(test)]
mod tests;
pub mod verdict;

use std::collections::BTreeMap;

pub use findings::Findings;
pub use focus::rare_class;
pub use group::{Group, split_into_groups};

use crate::results::{Report, SpecsByTrial, Trial};
use crate::settings::StoredSpec;

/// Fills in all that follows from the trials. `specs` has their settings, by the trials' names.
///
/// Trials that differ only in their seed must stand next to each other in the report.
pub fn analyse(report: &mut Report, specs: &BTreeMap<String, StoredSpec>) {
    report.specs = SpecsByTrial(specs.clone());
    refresh(report);
}

/// Analyses a report again, with the settings that it has kept, since its trials may have been edited.
pub fn refresh(report: &mut Report) {
    // Each step reads what the steps before it have filled in.
    focus::fill_in(report);
    report.summaries = summaries::summarise(report);
    report.comparisons = comparisons::compare(&Findings::of(report));
    report.defences = defences::protections(&Findings::of(report));
    report.explanations_add = explanations::gain(&Findings::of(report));
    report.verdict = Some(verdict::judge(&Findings::of(report)));
}

/// Under the defences that `counts` accepts, the seeds with the highest mean fidelity, and that mean.
pub fn strongest(report: &Report, counts: impl Fn(&str) -> bool) -> Option<(&[Trial], f64)> {
    let findings = Findings::of(report);
    let best = group::strongest(findings.groups().filter(|group| counts(group.defence())))?;
    Some((best.trials, best.mean_fidelity()?))
}

/// The trial that the page takes its examples from.
pub fn featured(report: &Report) -> Option<&Trial> {
    Findings::of(report).featured()
}

/// Whether a difference in fidelity is large enough to read as more than 0.0 points.
pub fn is_noticeable(difference: f64) -> bool {
    difference >= 0.0005
}
