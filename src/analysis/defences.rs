//! What each defence takes from a copier, and what it costs honest callers.

use serde_json::{Map, Value};

use super::comparisons;
use super::explanations::{MeanQuality, mean_quality};
use super::group::{self, Group};
use super::{Findings, is_noticeable};
use crate::defence::{Defence, NONE};
use crate::results::{Protection, Trial};
use crate::score::Cost;
use crate::support::numbers::mean;

/// A group under a defence, and the undefended group that it is set against.
#[derive(Clone, Copy)]
pub(super) struct Contrast<'a> {
    pub undefended: Group<'a>,
    pub defended: Group<'a>,
}

/// The defences in the report's order, `none` among them.
pub(super) fn names<'a>(findings: &Findings<'a>) -> Vec<&'a str> {
    let mut names: Vec<&str> = findings.groups().map(Group::defence).collect();
    names.dedup();
    names
}

/// For each defence, the strongest group under it, and the strongest without it on the same terms.
pub(super) fn contrasts<'a>(findings: &Findings<'a>) -> Vec<Contrast<'a>> {
    let defences = names(findings).into_iter().filter(|&name| name != NONE);
    defences.filter_map(|defence| contrast(findings, defence)).collect()
}

fn contrast<'a>(findings: &Findings<'a>, defence: &str) -> Option<Contrast<'a>> {
    let with_a_copy: Vec<Group> = findings.under(defence).filter(|group| group.made_a_copy()).collect();
    let defended = group::strongest(with_a_copy.iter().copied())?;
    // A method that never met the defence would make it look better than it is.
    let also_ran_under_it = |&group: &Group| with_a_copy.iter().any(|&defended| is_alike(group, defended));
    let rivals = findings.undefended().filter(|&group| differ_only_in_defence(group, defended));
    Some(Contrast { undefended: group::strongest(rivals.filter(also_ran_under_it))?, defended })
}

/// Their methods may differ too, since a copier takes its best. Under a defence on scores it may ignore those,
/// or try to undo it.
pub(super) fn differ_only_in_defence(one: Group, other: Group) -> bool {
    let may_ignore_scores = |group: Group| {
        !group.got_scores() && Defence::parse(group.defence()).is_ok_and(|defence| defence.is_on_scores())
    };
    let allowed: &[&str] = if may_ignore_scores(one) || may_ignore_scores(other) {
        &["recovery", "answers"]
    } else {
        &["recovery"]
    };
    one.differs_from_only_in(other, allowed)
}

/// Whether two groups differ at most in their defence, in what the answers reveal, and in what the copier does about the defence.
fn is_alike(one: Group, other: Group) -> bool {
    let one = one.first();
    let other = other.first();
    one.method == other.method
        && one.revision == other.revision
        && variant_apart_from_defence(one) == variant_apart_from_defence(other)
}

fn variant_apart_from_defence(trial: &Trial) -> Map<String, Value> {
    let mut variant = trial.variant.clone();
    variant.remove("answers");
    variant.remove("recovery");
    variant
}

/// What each defence buys and costs. The report's comparisons must be filled in.
pub(super) fn protections(findings: &Findings) -> Vec<Protection> {
    contrasts(findings).into_iter().map(|contrast| protection(findings, contrast)).collect()
}

fn protection(findings: &Findings, contrast: Contrast) -> Protection {
    let defence = contrast.defended.defence();
    let benefit = benefit(contrast, findings.report.floor);
    let is_clear = is_noticeable(benefit)
        && !leaves_a_mark(defence)
        && comparisons::is_clearly_ahead(findings, contrast.undefended, contrast.defended)
        && is_complete(findings, defence);
    let [without, with] = explanation_quality(findings, defence).unwrap_or_default();
    Protection {
        defence: defence.into(),
        strongest: contrast.defended.position,
        against: contrast.undefended.position,
        benefit,
        is_clear,
        cost: mean_cost(contrast.defended.trials),
        validity: both(without.validity, with.validity),
        proximity: both(without.proximity, with.proximity),
    }
}

/// The fidelity that the defence takes away. None below the floor counts, since a copier can always guess.
fn benefit(contrast: Contrast, floor: f64) -> f64 {
    match (contrast.undefended.mean_fidelity(), contrast.defended.mean_fidelity()) {
        (Some(without), Some(with)) => without.max(floor) - with.max(floor),
        _ => 0.0,
    }
}

/// A trial that is still to end, or that diverged, might have made the strongest copy.
fn is_complete(findings: &Findings, defence: &str) -> bool {
    let mut trials = findings.under(defence).flat_map(|group| group.trials);
    findings.is_finished() && trials.all(|trial| trial.error.is_none())
}

/// The counterfactuals' quality without the defence and under it, if it is a defence on explanations.
fn explanation_quality(findings: &Findings, defence: &str) -> Option<[MeanQuality; 2]> {
    if !Defence::parse(defence).ok()?.is_on_explanations() {
        return None;
    }
    let explained: Vec<Group> = findings.under(defence).filter(|group| group.got_explanations()).collect();
    // The method `counterfactual` asks about ordinary rows, as honest callers do.
    let like_honest_callers = explained.iter().find(|group| group.summary.method == "counterfactual");
    let &defended = like_honest_callers.or(explained.first())?;
    let undefended = findings.undefended().find(|&group| is_alike(group, defended))?;
    Some([mean_quality(undefended), mean_quality(defended)])
}

fn both(without: Option<f64>, with: Option<f64>) -> Option<[f64; 2]> {
    Some([without?, with?])
}

fn mean_cost(trials: &[Trial]) -> Option<Cost> {
    let costs: Vec<&Cost> = trials.iter().filter_map(|trial| trial.cost.as_ref()).collect();
    Some(Cost {
        labels_changed: mean(costs.iter().map(|cost| cost.labels_changed))?,
        accuracy: mean(costs.iter().filter_map(|cost| cost.accuracy)),
        distortion: mean(costs.iter().map(|cost| cost.distortion))?,
        largest_distortion: costs.iter().map(|cost| cost.largest_distortion).reduce(f64::max)?,
    })
}

/// Whether a defence helps.
pub enum Helps {
    /// Some trials are still to end.
    TooEarly,
    /// It is there to prove copying, and not to prevent it.
    ToProve,
    Yes,
    No,
    /// It takes something from the copier, but that may be chance.
    NotClearly,
}

pub fn helps(findings: &Findings, protection: &Protection) -> Helps {
    if !findings.is_finished() {
        Helps::TooEarly
    } else if leaves_a_mark(&protection.defence) {
        Helps::ToProve
    } else if protection.is_clear {
        Helps::Yes
    } else if is_noticeable(protection.benefit) {
        Helps::NotClearly
    } else {
        Helps::No
    }
}

/// The defence that takes most from a copier, among the clear ones if there are any.
/// `None` until every trial has ended.
pub fn best<'a>(findings: &Findings<'a>) -> Option<&'a Protection> {
    if !findings.is_finished() {
        return None;
    }
    let rank = |protection: &Protection| (protection.is_clear, protection.benefit);
    let helpful = findings.report.defences.iter().filter(|protection| is_noticeable(protection.benefit));
    let helpful = helpful.filter(|protection| !leaves_a_mark(&protection.defence));
    helpful.reduce(|best, next| if rank(next) > rank(best) { next } else { best })
}

/// The defences that take nothing from a copier, and are not there to prove copying.
pub fn useless<'a>(findings: &Findings<'a>) -> Vec<&'a Protection> {
    let is_useless =
        |protection: &&Protection| !is_noticeable(protection.benefit) && !leaves_a_mark(&protection.defence);
    findings.report.defences.iter().filter(is_useless).collect()
}

/// Such a defence costs a copy some fidelity only because the copy has learned the mark.
pub fn leaves_a_mark(defence: &str) -> bool {
    Defence::parse(defence).is_ok_and(|defence| defence.leaves_a_mark())
}
