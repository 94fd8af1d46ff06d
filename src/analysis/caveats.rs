//! What weakens a group's figures.

use super::Group;
use crate::results::{Report, Trial};
use crate::support::numbers::mean;

/// A fidelity that falls by more than this on the unseen inputs owes much to those that were seen.
const MUCH_LOWER: f64 = 0.02;

/// A method owes much of its fidelity to scoring inputs that it also asked about.
pub enum Memorising {
    SawAll,
    SawSome { fidelity_unseen: f64 },
}

pub fn memorising(group: Group) -> Option<Memorising> {
    let fidelity = group.mean_fidelity()?;
    let Some(fidelity_unseen) = mean(group.trials.iter().filter_map(|trial| trial.fidelity_unseen)) else {
        return Some(Memorising::SawAll);
    };
    if fidelity - fidelity_unseen > MUCH_LOWER { Some(Memorising::SawSome { fidelity_unseen }) } else { None }
}

/// The classes that the group's worst seed came to know, if those are fewer than the target gave.
pub fn too_few_classes(report: &Report, group: Group) -> Option<usize> {
    let with_a_copy = group.trials.iter().filter(|trial| trial.error.is_none());
    let fewest = with_a_copy.map(|trial| trial.classes_found).min()?;
    if fewest < report.classes.len() { Some(fewest) } else { None }
}

/// Some of a group's queries, added up over its seeds.
pub struct QueryCount {
    pub count: usize,
    pub out_of: usize,
}

/// The queries that the target refused, if there are any.
pub fn refused(group: Group) -> Option<QueryCount> {
    count_queries(group, |trial| trial.refused)
}

/// The queries for which the explainer found nothing, if there are any.
pub fn unexplained(group: Group) -> Option<QueryCount> {
    count_queries(group, |trial| trial.explanations.as_ref().map_or(0, |quality| quality.unexplained))
}

fn count_queries(group: Group, count_in: impl Fn(&Trial) -> usize) -> Option<QueryCount> {
    let count = group.trials.iter().map(count_in).sum();
    let out_of = group.trials.iter().map(|trial| trial.queries).sum();
    if count > 0 { Some(QueryCount { count, out_of }) } else { None }
}
