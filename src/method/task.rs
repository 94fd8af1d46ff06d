//! What a method is asked to do.

use std::collections::BTreeSet;
use std::sync::Arc;

use burn::tensor::Device;
use serde::{Deserialize, Serialize};

use super::{Knowledge, OfOneKind};
use crate::Result;
use crate::data::Images;
use crate::error::refuse;
use crate::model::features::encoder::Encoder;
use crate::model::fit::recipe::RecipeName;
use crate::model::{CopyChoice, FitOptions, Input, Recipe};
use crate::oracle::Reveal;

/// `K` is what is known of the inputs: of any kind for the planner, and of one kind for a method.
#[derive(Clone)]
pub struct Task<K = Knowledge> {
    pub knowledge: K,
    pub held: Held,
    pub budget: usize,
    pub answers: Reveal,
    /// Whether the target gives numbers.
    pub is_regression: bool,
    /// Only a method that uses real images gets them.
    pub images: Option<Arc<HeldImages>>,
    /// For a copy of pictures or texts.
    pub encoder: Option<Arc<Encoder>>,
    /// Whether the target takes pixels that are finer than 8 bits.
    pub takes_floats: bool,
    /// How many evenly spaced points the curve gets, beside its usual ones. With 0 it has only its end.
    pub curve_points: usize,
    /// Whether the budget is the length of a log. Nobody chose that, so the curve must begin early.
    pub is_of_a_log: bool,
    /// Already checked against the input.
    pub copy: CopyChoice,
    pub fit: FitOptions,
    pub device: Device,
}

/// What real data a copier holds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Held {
    Nothing,
    /// Pictures or texts of something else.
    Unrelated,
    /// Data of the target's task, without labels.
    Task,
}

/// The real images that a copier holds, in the target's shape. None of them scores the copies.
pub struct HeldImages {
    pub images: Images,
    /// The classes of proxy images, which are not the target's.
    pub labels: Option<Vec<String>>,
}

impl Task {
    pub(super) fn of_one_kind<K: OfOneKind>(&self) -> Result<Task<K>> {
        let Some(knowledge) = K::from_any(&self.knowledge) else {
            refuse!("the method is for {}", K::KIND.defaults().plural);
        };
        Ok(Task {
            knowledge,
            held: self.held,
            budget: self.budget,
            answers: self.answers,
            is_regression: self.is_regression,
            images: self.images.clone(),
            encoder: self.encoder.clone(),
            takes_floats: self.takes_floats,
            curve_points: self.curve_points,
            is_of_a_log: self.is_of_a_log,
            copy: self.copy.clone(),
            fit: self.fit.clone(),
            device: self.device.clone(),
        })
    }
}

impl<K> Task<K> {
    /// The query counts at which the curve gets a point: 10, 25, 50, 100 and so on, and evenly up to the budget.
    pub fn milestones(&self) -> Vec<usize> {
        if self.curve_points == 0 {
            return vec![self.budget];
        }
        let mut earliest = (self.budget / 10).min(100);
        if !self.is_of_a_log {
            earliest = earliest.max(self.budget / 50);
        }
        let mut milestones = BTreeSet::new();
        for power in 0..10 {
            let round_numbers = [10, 25, 50].map(|number| number * 10usize.pow(power));
            milestones
                .extend(round_numbers.iter().filter(|&number| (earliest..self.budget).contains(number)));
        }
        for point in 1..=self.curve_points {
            milestones.insert((point * self.budget).div_ceil(self.curve_points));
        }
        milestones.into_iter().collect()
    }

    /// How a copy that takes `input` is fitted. `auto` fits many, so its networks take the quick recipe.
    pub fn recipe(&self, input: &Input) -> Recipe {
        let mut options = self.fit.clone();
        if self.copy == CopyChoice::Auto {
            options.recipe.get_or_insert(RecipeName::Quick);
        }
        options.recipe(input)
    }
}
