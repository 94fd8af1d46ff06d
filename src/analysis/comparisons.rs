//! Tests of whether two groups differ by more than their seeds do.

use super::group::{self, Group};
use super::{Findings, defences, is_noticeable};
use crate::results::{Comparison, Trial};
use crate::score::statistics;
use crate::support::numbers::mean;

/// With more groups than this, each is compared only with the strongest.
const MOST_IN_PAIRS: usize = 20;
/// A corrected p-value below this is beyond chance.
const SIGNIFICANT: f64 = 0.05;

/// What two groups are compared in.
#[derive(Clone, Copy)]
pub enum Measure {
    Fidelity,
    Accuracy,
}

impl Measure {
    /// As `report.json` has it.
    fn name(self) -> &'static str {
        match self {
            Self::Fidelity => "fidelity",
            Self::Accuracy => "accuracy",
        }
    }

    fn of(self, trial: &Trial) -> Option<f64> {
        match self {
            Self::Fidelity => trial.fidelity,
            Self::Accuracy => trial.accuracy,
        }
    }

    /// One value for each seed that has one.
    fn values(self, group: Group) -> Vec<f64> {
        group.trials.iter().filter_map(|trial| self.of(trial)).collect()
    }
}

/// The pairs whose p-values are corrected together.
type Family<'a> = Vec<[Group<'a>; 2]>;

/// All the tests of a report.
pub(super) fn compare(findings: &Findings) -> Vec<Comparison> {
    let families = families(findings);
    let mut comparisons = Vec::new();
    for measure in [Measure::Fidelity, Measure::Accuracy] {
        for family in &families {
            comparisons.extend(test_family(family, measure));
        }
    }
    comparisons
}

/// The methods under each defence, then the defences against each other, then each defence against none.
fn families<'a>(findings: &Findings<'a>) -> Vec<Family<'a>> {
    let mut families = Vec::new();
    for defence in defences::names(findings) {
        let methods: Vec<Group> = findings.under(defence).collect();
        let are_rivals = |one: Group, other: Group| {
            one.summary.method != other.summary.method
                && one.setting("recovery") == other.setting("recovery")
                && one.ran_on_same_terms_as(other)
        };
        families.push(pairs(&methods, are_rivals));
    }
    let contrasts = defences::contrasts(findings);
    let defended: Vec<Group> = contrasts.iter().map(|contrast| contrast.defended).collect();
    families.push(pairs(&defended, defences::differ_only_in_defence));
    families.push(contrasts.iter().map(|contrast| [contrast.undefended, contrast.defended]).collect());
    families
}

fn pairs<'a>(groups: &[Group<'a>], may_be_compared: impl Fn(Group, Group) -> bool) -> Family<'a> {
    let strongest = group::strongest(groups.iter().copied());
    let is_strongest = |group: Group| strongest.is_some_and(|best| best.position == group.position);
    let mut pairs = Vec::new();
    for (at, &first) in groups.iter().enumerate() {
        for &second in &groups[at + 1..] {
            let is_wanted = groups.len() <= MOST_IN_PAIRS || is_strongest(first) || is_strongest(second);
            if is_wanted && may_be_compared(first, second) {
                pairs.push([first, second]);
            }
        }
    }
    pairs
}

fn test_family(family: &Family, measure: Measure) -> Vec<Comparison> {
    let mut tests: Vec<Comparison> = family.iter().filter_map(|&pair| test_pair(pair, measure)).collect();
    let p_values: Vec<f64> = tests.iter().map(|test| test.p).collect();
    for (test, p_adjusted) in tests.iter_mut().zip(statistics::holm(&p_values)) {
        test.p_adjusted = p_adjusted;
    }
    tests
}

/// The test with no correction yet. `None` where the seeds are too few or all alike.
fn test_pair([first, second]: [Group; 2], measure: Measure) -> Option<Comparison> {
    let first_values = measure.values(first);
    let second_values = measure.values(second);
    let (t, p) = statistics::welch(&first_values, &second_values)?;
    Some(Comparison {
        first: first.position,
        second: second.position,
        measure: measure.name().into(),
        difference: mean(first_values)? - mean(second_values)?,
        t,
        p,
        p_adjusted: p,
    })
}

/// The report's test between two groups, given in either order.
pub fn between<'a>(
    findings: &Findings<'a>,
    one: Group,
    other: Group,
    measure: Measure,
) -> Option<&'a Comparison> {
    let first = one.position.min(other.position);
    let second = one.position.max(other.position);
    let mut tests = findings.report.comparisons.iter();
    tests.find(|test| test.first == first && test.second == second && test.measure == measure.name())
}

/// Whether the `leader` has a higher fidelity than the `other`, beyond chance.
pub fn is_clearly_ahead(findings: &Findings, leader: Group, other: Group) -> bool {
    let (Some(own), Some(theirs)) = (&leader.summary.fidelity, &other.summary.fidelity) else { return false };
    if !is_noticeable(own.mean - theirs.mean) {
        return false;
    }
    let test = between(findings, leader, other, Measure::Fidelity).cloned();
    if let Some(test) = test.or_else(|| test_pair([leader, other], Measure::Fidelity)) {
        return test.p_adjusted < SIGNIFICANT;
    }
    // Where the seeds allow no test, the intervals over the scoring inputs must lie apart.
    let [own_lowest, _] = leader.summary.fidelity_interval.unwrap_or_default();
    let [_, their_highest] = other.summary.fidelity_interval.unwrap_or_default();
    [own, theirs].iter().all(|each| each.margin.is_none_or(|margin| margin == 0.0))
        && their_highest < own_lowest
}

/// How far one group is ahead of another.
pub struct Lead {
    pub difference: f64,
    pub p_adjusted: f64,
}

/// `None` if the two were not tested.
pub fn lead(findings: &Findings, leader: Group, other: Group, measure: Measure) -> Option<Lead> {
    let test = between(findings, leader, other, measure)?;
    let difference = if test.first == leader.position { test.difference } else { -test.difference };
    Some(Lead { difference, p_adjusted: test.p_adjusted })
}
