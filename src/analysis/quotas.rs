//! How many queries a client may be allowed before it holds enough for a copy.
//!
//! A method plans for its whole budget, and would do better at a point of its curve if it had to stop there.
//! So a point on the way shows only that a quota must be no higher, and it takes a whole trial to show that one holds.

use std::collections::BTreeMap;

use super::standing::Climb;
use super::{Findings, doubts, verdict};
use crate::results::{Level, Report};

#[derive(Debug, PartialEq)]
pub struct Quota {
    /// The level that it is to prevent.
    pub level: Level,
    /// The fewest queries that reached that level, if any did.
    pub enough: Option<usize>,
    pub limit: Limit,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Limit {
    /// Every method had this budget or more, and ended below the level on every seed.
    Held(usize),
    /// Every method was below the level at this point of its curve.
    AtMost(usize),
    /// A method had the level at its first point.
    NoneFound,
}

impl Limit {
    pub fn queries(self) -> Option<usize> {
        match self {
            Self::Held(queries) | Self::AtMost(queries) => Some(queries),
            Self::NoneFound => None,
        }
    }
}

/// The highest level comes first. A quota that follows from another is left out.
pub fn quotas(findings: &Findings) -> Vec<Quota> {
    let climbs = findings.climbs();
    let levels = Level::OF_COPIES.into_iter().rev().map(|(level, _)| level);
    let reached = levels.filter(|&level| level <= findings.verdict().level);
    let mut quotas = Vec::from_iter(against_the_next_level(findings, &climbs));
    for quota in reached.filter_map(|level| against(findings, &climbs, level)) {
        match quotas.last_mut().filter(|higher| higher.limit == quota.limit) {
            Some(_) if quota.limit == Limit::NoneFound => {}
            Some(higher) => *higher = quota,
            None => quotas.push(quota),
        }
    }
    quotas
}

/// That the budget kept every method below a level is a low figure, and must be earned like any other.
fn against_the_next_level(findings: &Findings, climbs: &[Climb]) -> Option<Quota> {
    let (level, _) = Level::OF_COPIES.into_iter().find(|&(level, _)| level > findings.verdict().level)?;
    let budget = largest_budget_below(findings.report, climbs, level, usize::MAX)?;
    let is_earned = doubts::reasons(findings, findings.best().as_ref()).is_empty();
    is_earned.then_some(Quota { level, enough: None, limit: Limit::Held(budget) })
}

fn against(findings: &Findings, climbs: &[Climb], level: Level) -> Option<Quota> {
    let enough = verdict::fewest_queries(findings.report, climbs, level)?;
    let held = largest_budget_below(findings.report, climbs, level, enough).map(Limit::Held);
    let limit = held.or_else(|| last_point_below(climbs, enough).map(Limit::AtMost));
    Some(Quota { level, enough: Some(enough), limit: limit.unwrap_or(Limit::NoneFound) })
}

/// The most queries under `enough` that every method was given as its whole budget, with no seed reaching `level`.
fn largest_budget_below(report: &Report, climbs: &[Climb], level: Level, enough: usize) -> Option<usize> {
    if climbs.iter().all(|climb| climb.group.is_of_a_log()) {
        return None;
    }
    let mut by_method: BTreeMap<&str, Option<usize>> = BTreeMap::new();
    for climb in climbs.iter().filter(|climb| !climb.group.is_of_a_log()) {
        let budget = Some(climb.group.most_queries())
            .filter(|&queries| queries < enough && !climb.has_a_seed_at(report, level));
        let largest = by_method.entry(&climb.group.summary.method).or_default();
        *largest = budget.max(*largest);
    }
    by_method.into_values().min().flatten()
}

/// A group with a single point, as `pool` has, says nothing of fewer queries.
fn last_point_below(climbs: &[Climb], enough: usize) -> Option<usize> {
    let curves = climbs.iter().filter(|climb| climb.points.len() > 1);
    let last =
        |climb: &Climb| climb.points.iter().map(|&(queries, _)| queries).rfind(|&queries| queries < enough);
    curves.map(last).min().flatten()
}
