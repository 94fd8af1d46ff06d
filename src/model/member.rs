//! One voter of a model.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::features::View;
use super::nn::tensor;
use super::{Network, Output, Trees};

/// Inputs pass through a network this many at a time. The size is fixed, so that sums are too.
pub(super) const CHUNK: usize = 250;

#[derive(Clone)]
pub struct Member {
    /// The features that it sees of a table. One of images sees the pixels.
    pub view: Option<Arc<View>>,
    pub function: Function,
    pub readout: Readout,
    /// Its share of the vote. Those of a model add up to 1.
    pub weight: f64,
}

#[derive(Clone)]
pub enum Function {
    Network(Network),
    Trees(Trees),
}

/// What is done to each output of a function, to make it a logit or a number.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Readout {
    pub scale: f64,
    pub shift: f64,
    /// Whether the result so far is the number's logarithm.
    pub is_log: bool,
}

impl Member {
    /// Where its view is among those of its model.
    pub fn position_among(&self, views: &[&Arc<View>]) -> usize {
        let own = self.view.as_ref().expect("a member of a table's model has a view");
        views.iter().position(|view| Arc::ptr_eq(view, own)).expect("they are its model's views")
    }
}

impl Readout {
    pub const PLAIN: Self = Self { scale: 1.0, shift: 0.0, is_log: false };
    /// A logarithm counts as at most this many deviations above the mean, so that an outlier gets a finite number.
    pub const HIGHEST_OUTPUT: f64 = 10.0;

    fn apply(self, output: f32) -> f64 {
        let scaled = |output: f64| output * self.scale + self.shift;
        if self.is_log {
            scaled(f64::from(output).min(Self::HIGHEST_OUTPUT)).exp()
        } else {
            scaled(output.into())
        }
    }

    /// From `[rows, outputs]` to the probabilities of each class, or to numbers.
    pub fn answers(self, outputs: &[f32], rows: usize, output: &Output) -> Vec<f64> {
        let Output::Classes(classes) = output else {
            return outputs.iter().map(|&output| self.apply(output)).collect();
        };
        let mut logits = Vec::with_capacity(rows * classes.len());
        for row in outputs.chunks(outputs.len() / rows) {
            let start = logits.len();
            // A single output for two classes is the logit of the second.
            logits.resize(start + classes.len() - row.len(), 0.0);
            logits.extend(row.iter().map(|&output| self.apply(output) as f32));
            let top = logits[start..].iter().copied().fold(f32::MIN, f32::max);
            logits[start..].iter_mut().for_each(|logit| *logit -= top);
        }
        let odds: Vec<f32> = logits.into_iter().map(f32::exp).collect();
        let mut probabilities = Vec::with_capacity(odds.len());
        for row in odds.chunks(classes.len()) {
            let total: f32 = row.iter().sum();
            probabilities.extend(row.iter().map(|odds| f64::from(odds / total)));
        }
        probabilities
    }
}

impl Function {
    /// From `[rows, features]` to `[rows, outputs]`.
    pub fn outputs(&self, encoded: &[f32], features: usize) -> Vec<f32> {
        match self {
            Self::Network(network) => {
                let of_chunk =
                    |chunk: &[f32]| tensor::values(network.eval(tensor::matrix(chunk.to_vec(), features)));
                encoded.chunks(CHUNK * features).flat_map(of_chunk).collect()
            }
            Self::Trees(trees) => trees.outputs_of(encoded, features),
        }
    }
}
