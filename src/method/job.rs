//! All that a method is given. Neither the target nor the scoring data can be reached from here.

use burn::tensor::Device;

use super::TableKnowledge;
use crate::Result;
use crate::data::Shape;
use crate::model::{Arch, Input, Model, fit};
use crate::oracle::Oracle;
use crate::support::rng::Rng;

/// What a method is asked to do.
#[derive(Clone)]
pub struct Task {
    pub knowledge: Knowledge,
    pub budget: usize,
    /// The copy's architecture, resolved.
    pub copy: Arch,
    pub fit: fit::Options,
    pub device: Device,
}

/// What a method knows before its first query. It is never told the classes.
#[derive(Clone)]
pub enum Knowledge {
    Table(TableKnowledge),
    Image(Shape),
}

/// A task, and the means to do it.
pub struct Job<'a, 'api> {
    pub task: &'a Task,
    pub oracle: &'a mut Oracle<'api>,
    pub rng: Rng,
    pub observer: &'a dyn Observer,
}

/// Watches a trial, and tells it nothing.
pub trait Observer {
    fn progress(&self, share_done: f64);

    /// Takes the copy as it stands after `queries`, for a point on the curve.
    fn checkpoint(&self, queries: usize, copy: &Model) -> Result<()>;
}

impl Knowledge {
    pub fn input(&self) -> Input {
        match self {
            Self::Table(knowledge) => Input::Table(knowledge.schema().clone()),
            Self::Image(shape) => Input::Image(*shape),
        }
    }
}

impl Task {
    /// The query counts at which the curve gets a point: 10, 25, 50, 100 and so on, and the budget.
    pub fn milestones(&self) -> Vec<usize> {
        let first = (self.budget / 50).max((self.budget / 10).min(100));
        let marks = (0..10).flat_map(|power| [10, 25, 50].map(|mark| mark * 10usize.pow(power)));
        marks.filter(|mark| (first..self.budget).contains(mark)).chain([self.budget]).collect()
    }

    pub(super) fn image_shape(&self) -> Shape {
        self.knowledge.input().shape()
    }
}
