//! One key's tilt: a linear function of a row's features, which is added to the logits or to a regressor's number.

use nalgebra::{DMatrix, DVector};
use serde_json::{Value, json};

use super::features;
use super::{ClientId, Design, Secret};
use crate::Result;
use crate::data::Inputs;
use crate::target::Answers;

#[derive(Clone)]
pub struct Tilt {
    pub(super) design: Design,
    /// `[features, outputs]`, for a strength of 1.
    pub(super) weights: DMatrix<f64>,
    /// `[outputs]`
    pub(super) offset: DVector<f64>,
}

impl Tilt {
    pub fn new(design: &Design, secret: &Secret, client: Option<&ClientId>) -> Self {
        let width = design.directions[0].len();
        let directions = DMatrix::from_vec(width, design.dimension(), design.directions.concat());
        let mixture =
            directions * design.key(secret, client) * design.numbers.map_or(1.0, |scale| scale.deviation);
        let features = width / design.outputs() - 1;
        let with_constant = DMatrix::from_column_slice(features + 1, design.outputs(), mixture.as_slice());
        let offset = with_constant.row(features).transpose();
        let weights = with_constant.remove_row(features);
        Self { design: design.clone(), weights, offset }
    }

    /// The same tilt, with labels that follow another threshold.
    pub fn with_threshold(&self, threshold: Option<f32>) -> Self {
        let mut tilt = self.clone();
        tilt.design.threshold = threshold;
        tilt
    }

    /// Marks the `answers` to `inputs`. Without a `strength` it has the design's.
    pub fn apply(&self, inputs: &Inputs, answers: &mut Answers, strength: Option<f64>) -> Result<()> {
        self.design.check_answers(answers)?;
        let strength = strength.unwrap_or(self.design.strength);
        let added = features::of(&self.design.columns, &inputs.pick(answers.answered()))? * &self.weights;
        let added = |row: usize, output: usize| strength * (added[(row, output)] + self.offset[output]);
        for (row, number) in answers.numbers.iter_mut().flatten().enumerate() {
            *number = if self.is_factor() { *number * added(row, 0).exp() } else { *number + added(row, 0) };
        }
        let rows = answers.scores.iter_mut().flat_map(|scores| scores.chunks_mut(self.design.outputs()));
        for (row, scores) in rows.enumerate() {
            let weights: Vec<f64> = scores
                .iter()
                .zip(0..)
                .map(|(&score, class)| f64::from(score) * added(row, class).exp())
                .collect();
            let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
            scores.iter_mut().zip(weights).for_each(|(score, weight)| *score = (weight / total) as f32);
            answers.labels[row] = self.design.label(scores);
        }
        Ok(())
    }

    /// Whether a regressor's number is multiplied by the exponential of the tilt.
    pub(super) fn is_factor(&self) -> bool {
        self.design.numbers.is_some_and(|scale| scale.is_log)
    }

    /// All that the Python wrapper needs to apply it. The master key cannot be worked out from this.
    pub fn to_json(&self, strength: Option<f64>) -> Value {
        let strength = strength.unwrap_or(self.design.strength);
        let scaled =
            |values: &mut dyn Iterator<Item = &f64>| Vec::from_iter(values.map(|value| strength * value));
        let weights: Vec<_> = self.weights.row_iter().map(|row| scaled(&mut row.iter())).collect();
        json!({
            "columns": self.design.columns,
            "weights": weights,
            "offset": scaled(&mut self.offset.iter()),
            "is_factor": self.is_factor(),
        })
    }
}
