//! How well the undefended target can be copied.

use super::{Findings, Group, summaries};

pub enum Verdict<'a> {
    /// The target gave this class to every scoring input, so fidelity says nothing.
    OneClass(&'a str),
    /// No trial made a copy.
    NoCopy,
    /// Only trials under a defence made a copy.
    NoUndefendedCopy,
    Measured(BestCopy<'a>),
}

/// The strongest undefended group, and what it means.
pub struct BestCopy<'a> {
    pub group: Group<'a>,
    pub level: Level,
    /// The mean over seeds.
    pub fidelity: f64,
    /// How much of the way from the floor to a perfect copy it goes. Below the floor, this is negative.
    pub gap_closed: f64,
    pub queries: usize,
    /// What those queries cost, if a price was given.
    pub price: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Level {
    Exact,
    Well,
    Partly,
    NotCopied,
}

impl Level {
    fn of(gap_closed: f64) -> Self {
        match gap_closed {
            0.9.. => Self::Exact,
            0.6.. => Self::Well,
            0.1.. => Self::Partly,
            _ => Self::NotCopied,
        }
    }
}

pub fn verdict<'a>(findings: &Findings<'a>) -> Verdict<'a> {
    if let [only] = &findings.report.classes[..] {
        return Verdict::OneClass(only);
    }
    match best_copy(findings) {
        Some(best) => Verdict::Measured(best),
        None if findings.groups().any(Group::made_a_copy) => Verdict::NoUndefendedCopy,
        None => Verdict::NoCopy,
    }
}

fn best_copy<'a>(findings: &Findings<'a>) -> Option<BestCopy<'a>> {
    let group = findings.strongest_undefended()?;
    let fidelity = group.mean_fidelity()?;
    let floor = findings.report.floor;
    let gap_closed = (fidelity - floor) / (1.0 - floor);
    let queries = group.most_queries();
    let price = summaries::price_of(findings.report, queries as f64);
    Some(BestCopy { group, level: Level::of(gap_closed), fidelity, gap_closed, queries, price })
}
