//! When a method's revision is worth showing.

use std::collections::{HashMap, HashSet};

use crate::results::{Report, Revision, Trial};

/// The methods whose trials are of several revisions.
pub struct RevisedMethods<'a>(HashSet<&'a str>);

impl<'a> RevisedMethods<'a> {
    pub fn of(report: &'a Report) -> Self {
        let mut first_seen = HashMap::new();
        let trials = report.trials.iter().chain(&report.unfinished);
        let revised = trials
            .filter(|trial| *first_seen.entry(&trial.method).or_insert(trial.revision) != trial.revision);
        Self(revised.map(|trial| trial.method.as_str()).collect())
    }

    /// A revision is shown only where another stands beside it.
    pub fn revision_to_show(&self, trial: &Trial) -> Option<Revision> {
        if self.0.contains(trial.method.as_str()) { Some(trial.revision) } else { None }
    }
}
