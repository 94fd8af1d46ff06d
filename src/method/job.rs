//! All that a method is given. Neither the target nor the scoring data can be reached from here.

use std::fmt::Display;

use super::{Knowledge, OfOneKind, Task};
use crate::Result;
use crate::error::refuse;
use crate::model::Model;
use crate::model::fit::blend::Blend;
use crate::oracle::{Ask, Reply};
use crate::support::checkpoint::Checkpoint;
use crate::support::rng::Rng;

/// A task, and the means to do it.
pub struct Job<'a, K = Knowledge> {
    pub task: &'a Task<K>,
    pub oracle: &'a mut dyn Ask,
    /// Only a method that uses the class count gets it. The classes' names are never told.
    pub class_count: Option<usize>,
    pub rng: Rng,
    pub checkpoint: &'a Checkpoint,
    pub observer: &'a dyn Observer,
}

impl<K: OfOneKind> Job<'_, K> {
    /// Spends one query on each input.
    pub fn ask(&mut self, queries: K::Queries) -> Result<Reply<K::Queries>> {
        Self::of_one_kind(self.oracle.ask(K::to_inputs(queries))?)
    }

    /// The next batch that was already paid for. It never reaches the target.
    pub fn recall(&mut self) -> Result<Reply<K::Queries>> {
        Self::of_one_kind(self.oracle.recall()?)
    }

    fn of_one_kind(reply: Reply) -> Result<Reply<K::Queries>> {
        let Reply { inputs, refused, labels, scores, numbers, counterfactuals } = reply;
        let Some(inputs) = K::from_inputs(inputs) else {
            refuse!("the trial's ledger does not hold {}; use a new --out", K::KIND.defaults().plural);
        };
        Ok(Reply { inputs, refused, labels, scores, numbers, counterfactuals })
    }

    pub fn share_spent(&self) -> f64 {
        self.oracle.spent() as f64 / self.task.budget as f64
    }

    /// `wanted` queries, or as many as the budget has left.
    pub fn affordable(&self, wanted: usize) -> usize {
        wanted.min(self.oracle.left())
    }
}

/// Watches a trial, and tells it nothing.
pub trait Observer {
    fn progress(&self, share_done: f64);

    /// Takes the copy as it stands after `queries`, for a point on the curve.
    fn point(&self, queries: usize, copy: &Model) -> Result<()>;

    /// Takes the architecture of the copy, where the method chose it, and the blend that it leads.
    fn chose(&self, copy: &dyn Display, blend: Option<&Blend>);

    /// Takes something that a reader of the result must know.
    fn note(&self, note: &str);

    /// The method's own processor time so far, which a checkpoint carries over to the next run.
    fn seconds(&self) -> f64;

    fn set_seconds(&self, seconds: f64);
}
