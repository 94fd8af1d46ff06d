//! All that is computed from the trials.

use std::collections::BTreeMap;

use crate::results::{Report, Trial};
use crate::settings::StoredSpec;

/// Fills in all that follows from the trials. `specs` has their settings, by the trials' names.
pub fn analyse(report: &mut Report, _specs: &BTreeMap<String, StoredSpec>) {
    report.summarise();
}

/// Under the defences that `counts` accepts, the seeds with the highest mean fidelity, and that mean.
pub fn strongest(report: &Report, counts: impl Fn(&str) -> bool) -> Option<(&[Trial], f64)> {
    report.strongest(counts)
}

/// The trial that the page takes its examples from.
pub fn featured(report: &Report) -> Option<&Trial> {
    report.featured()
}
