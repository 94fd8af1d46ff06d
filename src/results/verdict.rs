//! The verdict, and the gates that a CI job sets on it.

use serde::{Deserialize, Serialize};

use crate::method::Held;

/// How well the undefended target was copied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Verdict {
    /// How good the best copy is, or that the audit cannot tell.
    pub level: Level,
    /// The fewest queries at which any method reached the level. `None` if there is no copy.
    pub queries: Option<usize>,
    /// Why the model may be easier to copy than the figures show, each with its remedy. Only
    /// [`Level::NotAssessed`] and [`Level::Partly`] have any.
    pub reasons: Vec<String>,
    /// What those queries cost, given the price of one.
    pub price: Option<f64>,
    /// What real data the method held that needed the fewest.
    pub(crate) held: Option<Held>,
    /// The position of the summary with the best copy.
    pub(crate) summary: Option<usize>,
    /// That copy's fidelity, without the scoring inputs that a log or the training rows gave away.
    pub fidelity: Option<f64>,
}

/// From the least copied to the most, after the one that says nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Level {
    /// The figures are low, and the audit has not earned that.
    NotAssessed,
    /// No copy is much better than guessing.
    NotCopied,
    /// A copy closes a tenth of the gap between the floor and a perfect copy.
    Partly,
    /// It closes 60%.
    Well,
    /// It closes 90%.
    Exact,
}

impl Level {
    /// The levels of a copy, each with the share of the gap at which it begins.
    pub(crate) const OF_COPIES: [(Self, f64); 3] =
        [(Self::Partly, 0.1), (Self::Well, 0.6), (Self::Exact, 0.9)];

    pub(crate) fn of(share: f64) -> Self {
        // 0.95 over a floor of 0.5 is 0.8999999999999999 of the gap.
        let reached = Self::OF_COPIES.into_iter().rfind(|&(_, least)| share + 1e-9 >= least);
        reached.map_or(Self::NotCopied, |(level, _)| level)
    }

    /// As `report.json` has it.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::NotAssessed => "not_assessed",
            Self::NotCopied => "not_copied",
            Self::Partly => "partly",
            Self::Well => "well",
            Self::Exact => "exact",
        }
    }
}

/// Something that the audit noticed of its target or its data, which the trials' figures do not show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "detail", rename_all = "snake_case")]
pub enum Sign {
    /// The service changed its answers during the latest run.
    Changed,
    AskedWrongly(String),
    /// What no copy could see of the inputs, and the remedy.
    Unseen(String),
    /// The answers in the log are not those that the target gives.
    LogDisagrees,
}

/// `--fail-at` or `--fail-above`, and what came of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    /// The flag and its value, as in `fail-at well`.
    pub name: String,
    pub outcome: Outcome,
    pub message: String,
}

/// The later one decides the exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Passed,
    NotAssessed,
    Failed,
}
