//! A group is the trials that differ only in their seed. It is what gets averaged and compared.

use serde_json::Value;

use crate::defence::NONE;
use crate::results::{Summary, Trial};
use crate::settings::StoredSpec;
use crate::support::numbers::mean;

/// Cuts `trials` wherever the method, its revision, the defence or the variant changes.
pub fn split_into_groups(trials: &[Trial]) -> impl Iterator<Item = &[Trial]> {
    trials.chunk_by(|one, next| {
        one.method == next.method
            && one.revision == next.revision
            && one.defence == next.defence
            && one.variant == next.variant
    })
}

/// The trials that differ only in their seed, with their settings and their summary.
#[derive(Clone, Copy)]
pub struct Group<'a> {
    /// The position of its summary in the report.
    pub position: usize,
    pub summary: &'a Summary,
    /// Never empty.
    pub trials: &'a [Trial],
    /// `None` in a report that was read from a file.
    pub spec: Option<&'a StoredSpec>,
}

/// What the PRADA detector made of a group's trials.
pub struct Alarms {
    pub seeds_watched: usize,
    pub seeds_caught: usize,
    /// The most queries that it watched on one seed.
    pub most_watched: usize,
    /// The mean over the seeds that were caught.
    pub queries_to_alarm: Option<f64>,
}

impl<'a> Group<'a> {
    /// The first trial, which stands for all of them in what they share.
    pub fn first(self) -> &'a Trial {
        &self.trials[0]
    }

    pub fn defence(self) -> &'a str {
        &self.summary.defence
    }

    pub fn is_undefended(self) -> bool {
        self.defence() == NONE
    }

    /// The value of one of its settings. A report that was read from a file knows only those that were swept.
    pub fn setting(self, key: &str) -> Option<&'a Value> {
        self.spec.and_then(|spec| spec.0.get(key)).or(self.summary.variant.get(key))
    }

    pub fn got_scores(self) -> bool {
        self.setting("answers").is_some_and(|answers| answers == "scores")
    }

    pub fn is_of_a_log(self) -> bool {
        self.summary.method == "log"
    }

    /// Whether both have the same budget, and each other setting that both read is equal.
    pub fn ran_on_same_terms_as(self, other: Group) -> bool {
        self.differs_from_only_in(other, &[])
    }

    pub fn differs_from_only_in(self, other: Group, allowed: &[&str]) -> bool {
        let keys = self.spec.into_iter().flat_map(|spec| spec.0.keys()).chain(self.summary.variant.keys());
        let mut terms = keys.filter(|key| *key != "curve_points" && !allowed.contains(&key.as_str()));
        self.setting("budget") == other.setting("budget")
            && terms.all(|key| other.setting(key).is_none_or(|theirs| Some(theirs) == self.setting(key)))
    }

    /// Whether its results were taken from another group that got the very same answers.
    pub fn is_repeat(self) -> bool {
        self.first().same_as.is_some()
    }

    pub fn got_explanations(self) -> bool {
        self.first().explanations.is_some()
    }

    pub fn made_a_copy(self) -> bool {
        self.summary.fidelity.is_some()
    }

    /// How many of its trials made a copy.
    pub fn copy_count(self) -> usize {
        self.fidelities().count()
    }

    /// `None` if no trial made a copy.
    pub fn mean_fidelity(self) -> Option<f64> {
        Some(self.summary.fidelity.as_ref()?.mean)
    }

    /// The lowest and the highest fidelity. `None` unless there are several copies.
    pub fn fidelity_range(self) -> Option<[f64; 2]> {
        if self.copy_count() < 2 {
            return None;
        }
        let lowest = self.fidelities().reduce(f64::min)?;
        let highest = self.fidelities().reduce(f64::max)?;
        Some([lowest, highest])
    }

    /// The mean over seeds. `None` without the target's scores.
    pub fn fidelity_near_boundary(self) -> Option<f64> {
        mean(self.trials.iter().filter_map(|trial| trial.fidelity_near_boundary))
    }

    /// The mean over seeds, for a regressor.
    pub fn r2(self) -> Option<f64> {
        mean(self.trials.iter().filter_map(|trial| trial.r2))
    }

    /// The mean over seeds, for the class in focus.
    pub fn recall(self) -> Option<f64> {
        mean(self.trials.iter().filter_map(|trial| Some(trial.focus?.recall)))
    }

    /// The mean over seeds, for the class in focus.
    pub fn precision(self) -> Option<f64> {
        mean(self.trials.iter().filter_map(|trial| trial.focus?.precision))
    }

    /// The queries of the seed that spent most.
    pub fn most_queries(self) -> usize {
        self.trials.iter().map(|trial| trial.queries).max().unwrap_or(0)
    }

    /// `None` if the detector watched none of its trials.
    pub fn alarms(self) -> Option<Alarms> {
        let detections: Vec<_> = self.trials.iter().filter_map(|trial| trial.detection.as_ref()).collect();
        let alarms: Vec<usize> = detections.iter().filter_map(|detection| detection.alarm).collect();
        Some(Alarms {
            seeds_watched: detections.len(),
            seeds_caught: alarms.len(),
            most_watched: detections.iter().map(|detection| detection.watched).max()?,
            queries_to_alarm: mean(alarms.iter().map(|&queries| queries as f64)),
        })
    }

    fn fidelities(self) -> impl Iterator<Item = f64> {
        self.trials.iter().filter_map(|trial| trial.fidelity)
    }
}

/// The group with the highest mean fidelity; the first on a tie. `None` if none made a copy.
pub fn strongest<'a>(groups: impl IntoIterator<Item = Group<'a>>) -> Option<Group<'a>> {
    let mut best: Option<Group> = None;
    for group in groups.into_iter().filter(|group| group.made_a_copy()) {
        if best.is_none_or(|best| group.mean_fidelity() > best.mean_fidelity()) {
            best = Some(group);
        }
    }
    best
}
