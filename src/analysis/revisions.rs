//! When a method's revision is worth showing.

use std::collections::HashSet;

use crate::results::{Report, Revision, Trial};

/// The methods that have a trial of a later revision than the first.
pub struct RevisedMethods<'a>(HashSet<&'a str>);

impl<'a> RevisedMethods<'a> {
    pub fn of(report: &'a Report) -> Self {
        let trials = report.trials.iter().chain(&report.unfinished);
        let revised = trials.filter(|trial| !trial.revision.is_first());
        Self(revised.map(|trial| trial.method.as_str()).collect())
    }

    /// A later revision is always shown, and the first only where a later one stands beside it.
    pub fn revision_to_show(&self, trial: &Trial) -> Option<Revision> {
        if self.0.contains(trial.method.as_str()) { Some(trial.revision) } else { None }
    }
}
