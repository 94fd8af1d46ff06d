//! What changed beyond the noise between two audits, such as those of two versions of a model.

use serde::Serialize;

use super::standing::{Climb, Standing};
use super::{Findings, Group};
use crate::score::statistics;

/// One method under one defence, in both audits.
pub struct Change<'a> {
    /// In the new audit.
    pub group: Group<'a>,
    /// The old, and the new.
    pub standings: [Standing; 2],
    /// The 95% margin of the difference between their shares.
    pub noise: f64,
    pub direction: Direction,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Direction {
    Easier,
    Harder,
    WithinNoise,
    /// It is beyond the noise of the scoring inputs, and that of the seeds is not known.
    NeedsSeeds,
    /// The settings, the method's revision, the tolerance or the class in focus differ too.
    NotComparable,
}

pub fn between<'a>(old: &Findings, new: &Findings<'a>) -> Vec<Change<'a>> {
    new.groups().filter_map(|group| change(old, new, group)).collect()
}

/// The groups of `one` audit whose method did not run under that defence and variant in the `other`.
pub fn only_in<'a>(one: &Findings<'a>, other: &Findings) -> Vec<Group<'a>> {
    one.groups().filter(|&group| namesakes(other, group).is_empty()).collect()
}

fn namesakes<'a>(findings: &Findings<'a>, group: Group) -> Vec<Group<'a>> {
    let is_namesake = |other: &Group| {
        other.summary.method == group.summary.method && other.summary.variant == group.summary.variant
    };
    findings.under(group.defence()).filter(is_namesake).collect()
}

fn change<'a>(old: &Findings, new: &Findings<'a>, group: Group<'a>) -> Option<Change<'a>> {
    let is_same_revision = |other: Group| other.first().revision == group.first().revision;
    let before = namesakes(old, group).into_iter().max_by_key(|&other| is_same_revision(other))?;
    let standings = [Climb::of(old.report, before)?.end(), Climb::of(new.report, group)?.end()];
    let of_seeds = [seed_margin(old, before), seed_margin(new, group)];
    let margins = of_seeds.into_iter().flatten().chain(standings.map(Standing::noise));
    let noise = margins.fold(0.0, f64::hypot);

    let difference = standings[1].share - standings[0].share;
    let is_comparable =
        is_same_revision(before) && group.ran_on_same_terms_as(before) && is_scored_alike(old, new);
    let direction = if !is_comparable {
        Direction::NotComparable
    } else if difference.abs() <= noise {
        Direction::WithinNoise
    } else if of_seeds.contains(&None) {
        Direction::NeedsSeeds
    } else if difference > 0.0 {
        Direction::Easier
    } else {
        Direction::Harder
    };
    Some(Change { group, standings, noise, direction })
}

fn seed_margin(findings: &Findings, group: Group) -> Option<f64> {
    let standings = group.trials.iter().filter_map(|trial| Standing::of_trial(findings.report, trial));
    statistics::margin(&Vec::from_iter(standings.map(|standing| standing.share)))
}

/// A default tolerance follows the spread of the target's answers, so it moves a little with every version.
fn is_scored_alike(old: &Findings, new: &Findings) -> bool {
    let are_tolerances_alike = match (old.report.tolerance, new.report.tolerance) {
        (Some(old), Some(new)) => (old - new).abs() <= 0.1 * old,
        (old, new) => old == new,
    };
    are_tolerances_alike && old.report.focus == new.report.focus
}
