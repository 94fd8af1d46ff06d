//! The space of tilts for one target and its data, as a key file stores it. `fit` makes one.

use nalgebra::{DMatrix, DVector, DVectorView};
use serde::{Deserialize, Serialize};

use super::boundary::{Answered, Place};
use super::features::{self, ColumnFeatures};
use super::{ClientId, Secret};
use crate::Result;
use crate::data::Inputs;
use crate::error::refuse;
use crate::support::names;
use crate::support::numbers::{argmax, mean_and_deviation};
use crate::target::{Answers, Threshold};

pub(super) const LEAST_DIRECTIONS: usize = 6;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Design {
    /// A regressor has none.
    pub classes: Vec<String>,
    /// Where the second of two classes begins, unless the top score decides.
    pub threshold: Option<f32>,
    /// Set for a regressor.
    pub(super) numbers: Option<NumberScale>,
    pub(super) columns: Vec<ColumnFeatures>,
    /// Each has the weights of a function, `[outputs, features + 1]`, with the constant last. Near the boundary
    /// their effects on the margin are uncorrelated, and have a variance of 1.
    pub(super) directions: Vec<Vec<f64>>,
    /// That of `watermark` without a value.
    pub strength: f64,
}

/// Positive numbers are tilted by a factor, so that they stay positive.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct NumberScale {
    pub is_log: bool,
    /// Of the target's numbers, or of their logarithms.
    pub deviation: f64,
}

impl NumberScale {
    pub fn of(numbers: &[f64]) -> Self {
        let plain = Self { is_log: numbers.iter().all(|&number| number > 0.0), deviation: 1.0 };
        let scaled: Vec<f64> = numbers.iter().map(|&number| plain.scaled(number)).collect();
        Self { deviation: mean_and_deviation(&scaled).1, ..plain }
    }

    /// In the unit of a tilt.
    pub fn scaled(self, number: f64) -> f64 {
        (if self.is_log { number.max(f64::MIN_POSITIVE).ln() } else { number }) / self.deviation
    }
}

impl Design {
    /// A place's value in the unit of a tilt.
    pub(super) fn scaled(&self, value: f64) -> f64 {
        self.numbers.map_or(value, |scale| scale.scaled(value))
    }

    pub(super) fn label(&self, scores: &[f32]) -> usize {
        self.threshold.map_or_else(|| argmax(scores), |threshold| usize::from(scores[1] >= threshold))
    }

    /// The logits, or the one number.
    pub(super) fn outputs(&self) -> usize {
        self.classes.len().max(1)
    }

    /// How many independent directions a key has.
    pub fn dimension(&self) -> usize {
        self.directions.len()
    }

    /// What each direction adds to the value of each of the `places`, which are those of `inputs`: `[places, directions]`.
    pub(super) fn effects(&self, inputs: &Inputs, places: &[Place]) -> Result<DMatrix<f64>> {
        let features = features::with_constant(&self.columns, inputs)?.transpose(); // [features + 1, places]
        let width = features.nrows();
        Ok(DMatrix::from_fn(places.len(), self.dimension(), |row, direction| {
            let added_to = |output: usize| {
                DVectorView::from(&self.directions[direction][output * width..][..width])
                    .dot(&features.column(row))
            };
            places[row].pair.map_or_else(|| added_to(0), |[top, next]| added_to(top) - added_to(next))
        }))
    }

    /// A uniformly random unit vector, with a weight for each direction.
    pub(super) fn key(&self, secret: &Secret, client: Option<&ClientId>) -> DVector<f64> {
        DVector::from_vec(secret.normals(client, self.dimension())).normalize()
    }

    pub fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// Where each of its columns is in these inputs.
    pub fn positions_in(&self, inputs: &Inputs) -> Result<Vec<usize>> {
        let Inputs::Table(table) = inputs else { return Ok(Vec::new()) };
        self.columns.iter().map(|column| table.schema().position(&column.name)).collect()
    }

    /// Refuses a target or data of another kind than it was fitted to.
    pub fn check(&self, answered: &Answered) -> Result<()> {
        self.check_answers(&answered.answers)?;
        features::of(&self.columns, &answered.inputs.pick([])).map(drop)
    }

    /// Refuses to mark a target that decides at another threshold than the key's, since marked labels follow that.
    pub fn check_threshold(&self, answered: &Answered, given: Option<Threshold>) -> Result<()> {
        if self.classes.len() != 2 {
            return Ok(());
        }
        let own = self.threshold.unwrap_or(0.5);
        let labels = &answered.answers.labels;
        let strays = |&(scores, &label): &(&[f32], &usize)| {
            (scores[1] - own).abs() > 1e-5 && usize::from(scores[1] > own) != label
        };
        let stray = answered.answers.score_rows().zip(labels).filter(strays).count();
        let of_second: usize = labels.iter().sum();
        // A threshold that was worked out from other rows may be off by a few of these.
        let allowed = 2 + of_second.min(labels.len() - of_second) / 20;
        if given.map_or(stray > allowed, |given| given.value() != own) {
            refuse!(
                "the key is for a decision at the score {own}, and the target decides elsewhere; \
                 give the --threshold that the key was made with, or name a new --key-file"
            );
        }
        Ok(())
    }

    pub(super) fn check_answers(&self, answers: &Answers) -> Result<()> {
        if answers.scores.is_none() && answers.numbers.is_none() {
            refuse!("the watermark needs the target's scores, and it gives labels only");
        }
        if answers.classes != self.classes {
            let gives = |classes: &[String]| match classes {
                [] => "numbers".into(),
                _ => format!("the classes {}", names::list(classes)),
            };
            refuse!(
                "the key is for a target that gives {}, and this one gives {}; check --target, --classes and --key-file",
                gives(&self.classes),
                gives(&answers.classes)
            );
        }
        Ok(())
    }

    pub(super) fn check_leaves_out(&self, columns: &[String]) -> Result<(), String> {
        match columns.iter().find(|name| names::find_column(&self.column_names(), name).is_some()) {
            Some(name) => {
                Err(format!("this key uses the column {name:?}; to leave that out, name a new --key-file"))
            }
            None => Ok(()),
        }
    }

    /// Whether the sizes of a stored design fit together.
    pub fn is_whole(&self) -> bool {
        let features: usize = self.columns.iter().map(ColumnFeatures::width).sum();
        self.columns.iter().all(ColumnFeatures::is_whole)
            && self.directions.iter().all(|direction| direction.len() == self.outputs() * (features + 1))
            && self.classes.len() != 1
            && self.classes.is_empty() == self.numbers.is_some()
            && (self.threshold.is_none() || self.classes.len() == 2)
            && self.dimension() >= LEAST_DIRECTIONS
    }
}
