//! Counterfactual explainers. They work for the model's owner, so they may see the model.

mod built_in;
mod distance;
mod genetic;
mod gradient;
mod hosted;
mod kdtree;
mod local;
mod nearest;
mod objective;
mod problem;
mod quality;
mod random;
mod remote;
mod space;
mod sparsity;

pub use built_in::{BuiltIn, UNAVAILABLE};
pub use hosted::{HostedExplainer, Proposer};
pub use local::{Background, Options};
pub use quality::{ExplanationQuality, QualityMetrics};
pub use space::{Allowed, Space};

use crate::Result;
use crate::data::Table;
use crate::error::refuse;

/// Says, for rows of a table, what would have changed the target's answer.
///
/// It keeps its own settings: `k`, `freeze` and `range` are those of the built-in explainers.
pub trait Explainer: Send + Sync {
    /// Finds counterfactuals for each of `rows`. The same rows and `seed` should give the same ones.
    ///
    /// # Errors
    /// Return [`Error::target`](crate::Error::target) if the explainer fails.
    /// A row that has no counterfactual is no error.
    fn explain(&self, rows: &Table, seed: u64) -> Result<Counterfactuals>;

    /// Text that changes whenever the counterfactuals might. An audit resumes only against the
    /// same one. It is stored, so it must hold no secret.
    fn fingerprint(&self) -> String;
}

/// Rows that the target classifies differently from the rows they explain.
#[derive(Clone, Debug, PartialEq)]
pub struct Counterfactuals {
    pub(crate) rows: Table,
    pub(crate) explained: Vec<usize>,
    pub(crate) labels: Vec<String>,
    /// How many rows the explainer put through the target to find them.
    pub(crate) evaluations: u64,
}

impl Counterfactuals {
    /// For each of `rows`, `explained` has the position of the row that it explains, and `labels`
    /// the target's answer to it.
    ///
    /// # Errors
    /// If the three differ in length.
    pub fn new(rows: Table, explained: Vec<usize>, labels: Vec<String>) -> Result<Self> {
        if explained.len() != rows.len() || labels.len() != rows.len() {
            refuse!("each counterfactual needs a label and the position of the row that it explains");
        }
        Ok(Self { rows, explained, labels, evaluations: 0 })
    }

    /// Those at the positions that `keeps` accepts, which it is asked about in order.
    pub(crate) fn only(&self, mut keeps: impl FnMut(usize) -> bool) -> Self {
        let kept: Vec<usize> = (0..self.rows.len()).filter(|&at| keeps(at)).collect();
        Self {
            explained: kept.iter().map(|&at| self.explained[at]).collect(),
            labels: kept.iter().map(|&at| self.labels[at].clone()).collect(),
            rows: self.rows.pick(kept),
            evaluations: self.evaluations,
        }
    }
}
