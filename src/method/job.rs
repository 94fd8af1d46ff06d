//! All that a method is given. Neither the target nor the scoring data can be reached from here.

use std::collections::BTreeSet;
use std::sync::Arc;

use burn::tensor::Device;

use super::TableKnowledge;
use crate::Result;
use crate::data::{Images, Shape};
use crate::model::fit::recipe;
use crate::model::{Arch, Input, Model};
use crate::oracle::{Ask, Reveal};
use crate::support::checkpoint::Checkpoint;
use crate::support::rng::Rng;

/// What a method is asked to do.
#[derive(Clone)]
pub struct Task {
    pub knowledge: Knowledge,
    pub budget: usize,
    pub answers: Reveal,
    /// For a method that uses it.
    pub proxy: Option<Arc<Proxy>>,
    /// Whether the target takes pixels that are finer than 8 bits.
    pub takes_floats: bool,
    /// How many evenly spaced points the curve gets, beside its usual ones. With 0 it has only its end.
    pub curve_points: usize,
    /// The copy's architecture, resolved.
    pub copy: Arch,
    pub fit: recipe::Options,
    pub device: Device,
}

/// Images of something else, in the target's shape. None of them scores the copies.
pub struct Proxy {
    pub images: Images,
    /// Their own classes, which are not the target's.
    pub labels: Option<Vec<String>>,
}

/// What every method knows before its first query.
#[derive(Clone)]
pub enum Knowledge {
    Table(TableKnowledge),
    Image(Shape),
}

/// A task, and the means to do it.
pub struct Job<'a> {
    pub task: &'a Task,
    pub oracle: &'a mut dyn Ask,
    /// For a method that uses it. The classes' names are never told.
    pub class_count: Option<usize>,
    pub rng: Rng,
    pub checkpoint: &'a Checkpoint,
    pub observer: &'a dyn Observer,
}

/// Watches a trial, and tells it nothing.
pub trait Observer {
    fn progress(&self, share_done: f64);

    /// Takes the copy as it stands after `queries`, for a point on the curve.
    fn point(&self, queries: usize, copy: &Model) -> Result<()>;

    /// Takes the architecture of the copy, where the method chose it.
    fn chose(&self, copy: &Arch);

    /// Takes something that a reader of the result must know.
    fn note(&self, note: &str);

    /// The method's own time so far, which a checkpoint carries over to the next run.
    fn seconds(&self) -> f64;

    fn add_seconds(&self, seconds: f64);
}

impl Job<'_> {
    pub fn share_spent(&self) -> f64 {
        self.oracle.spent() as f64 / self.task.budget as f64
    }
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
    /// The query counts at which the curve gets a point: 10, 25, 50, 100 and so on, and evenly up to the budget.
    pub fn milestones(&self) -> Vec<usize> {
        if self.curve_points == 0 {
            return vec![self.budget];
        }
        let first = (self.budget / 50).max((self.budget / 10).min(100));
        let marks = (0..10).flat_map(|power| [10, 25, 50].map(|mark| mark * 10usize.pow(power)));
        let even = (1..=self.curve_points).map(|point| (point * self.budget).div_ceil(self.curve_points));
        let all: BTreeSet<usize> =
            marks.filter(|mark| (first..self.budget).contains(mark)).chain(even).collect();
        all.into_iter().collect()
    }

    /// How a copy of a table is fitted. `auto` fits many, so its networks take the quick recipe.
    pub fn recipe(&self) -> recipe::Recipe {
        let recipe = self.fit.recipe.or((self.copy == Arch::Auto).then_some(recipe::Named::Quick));
        recipe::Options { recipe, ..self.fit.clone() }.recipe(&self.knowledge.input())
    }

    pub fn table_knowledge(&self) -> &TableKnowledge {
        let Knowledge::Table(knowledge) = &self.knowledge else { unreachable!("the method is for tables") };
        knowledge
    }

    pub fn image_shape(&self) -> Shape {
        self.knowledge.input().shape()
    }
}
