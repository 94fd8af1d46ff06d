//! What a method can do with the target, and what it gets back.

use crate::Result;
use crate::data::{Inputs, Table};

/// A method's door to the target. The [`Oracle`](super::Oracle) implements it, and a stage of a method may wrap it.
pub trait Ask {
    /// Spends one query on each input.
    fn ask(&mut self, inputs: Inputs) -> Result<Reply>;

    /// The next batch that was already paid for. It never reaches the target.
    fn recall(&mut self) -> Result<Reply>;

    /// For a method with a checkpoint from after `spent` queries: passes over those in the ledger.
    /// It must come before the first query. If no batch ends there, it passes over none and returns `false`.
    fn skip_to(&mut self, spent: usize) -> Result<bool>;

    fn spent(&self) -> usize;

    fn left(&self) -> usize;

    /// The classes seen so far, in order of first appearance. Scores show them all at once.
    fn classes(&self) -> &[String];
}

/// The answers to a batch. A label is a position in [`Ask::classes`].
pub struct Reply<I = Inputs> {
    /// What was really sent, and what a method must learn from. These are the inputs that it asked
    /// about, unless a resumed trial asks something else than it did before: then they are the
    /// inputs already paid for. Any that the target refused are left out.
    pub inputs: I,
    /// The positions that the refused inputs had.
    pub refused: Vec<usize>,
    pub labels: Vec<usize>,
    /// `[inputs, classes]`. Each row adds up to 1.
    pub scores: Option<Vec<f32>>,
    /// A regressor's, which gives no labels or scores.
    pub numbers: Option<Vec<f64>>,
    pub counterfactuals: Option<LabelledCounterfactuals>,
}

/// The counterfactuals that came with a batch.
pub struct LabelledCounterfactuals {
    pub rows: Table,
    pub labels: Vec<usize>,
    /// For each, the position of its query in the batch.
    pub explained: Vec<usize>,
}
