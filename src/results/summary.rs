//! What the seeds of one method say together.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Revision;
use super::trial::values_as_text;

/// The trials that differ only in their seed. Those without a copy are left out of its figures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// As in [`Trial`](crate::Trial).
    pub method: String,
    /// As in [`Trial`](crate::Trial).
    pub defence: String,
    /// As in [`Trial`](crate::Trial).
    pub(crate) variant: Map<String, Value>,
    /// The method's revision. `None` where all the method's trials in the report are of one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) revision: Option<Revision>,
    /// `None` if no trial made a copy.
    pub fidelity: Option<Estimate>,
    /// The 95% interval over the scoring inputs, for one copy with the mean fidelity.
    pub fidelity_interval: Option<[f64; 2]>,
    /// `None` if no trial made a copy, or if there are no true labels.
    pub accuracy: Option<Estimate>,
    /// For each of `Report::reach`, the queries at the first point of a curve with that accuracy.
    /// It counts only the seeds that got there, and is `None` if none did.
    pub(crate) queries_to_reach: Vec<Option<Estimate>>,
    /// The same for fidelities of 90, 95 and 99%.
    #[serde(default)]
    pub(crate) queries_to_fidelity: Vec<Effort>,
}

impl Summary {
    /// As [`Trial::variant`](crate::Trial::variant).
    pub fn variant(&self) -> impl Iterator<Item = (&str, String)> {
        values_as_text(&self.variant)
    }
}

/// What it takes to reach one fidelity.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Effort {
    /// The fidelity to be reached.
    pub fidelity: f64,
    /// The queries at the first point of a curve that has it, on the seeds that got there.
    pub queries: Option<Estimate>,
    /// What the mean of those queries costs, given the price of a query.
    pub price: Option<f64>,
}

/// A mean over seeds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// The 95% interval is the mean plus and minus this. One seed has none.
    pub margin: Option<f64>,
    /// How many seeds it rests on.
    pub seeds: usize,
}
