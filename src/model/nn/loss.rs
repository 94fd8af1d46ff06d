//! Losses. Each takes logits and targets of `[batch, classes]`, and gives `[batch, 1]`.

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;

use super::transfer;

/// Stands in for a probability of zero, which a target may give and a logarithm cannot take.
const SMALLEST_PROBABILITY: f32 = 1e-12;

/// Cross-entropy against probabilities, which may be one-hot.
pub fn cross_entropy(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    (transfer::beside(targets, &logits) * log_softmax(logits, 1)).sum_dim(1).neg()
}

pub fn squared_error(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    (transfer::beside(targets, &logits) - logits).square().mean_dim(1)
}

pub fn absolute_error(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    (transfer::beside(targets, &logits) - logits).abs().mean_dim(1)
}

/// Turns one row of probabilities into the logits behind them, with a mean of zero.
pub fn to_pseudo_logits(row: &mut [f32]) {
    for value in row.iter_mut() {
        *value = value.max(SMALLEST_PROBABILITY).ln();
    }
    let mean = row.iter().sum::<f32>() / row.len() as f32;
    for value in row {
        *value -= mean;
    }
}

/// `[labels, classes]`.
pub fn one_hot(labels: &[usize], classes: usize) -> Vec<f32> {
    labels.iter().flat_map(|&label| (0..classes).map(move |class| f32::from(class == label))).collect()
}

/// Spreads the share `smoothing` of each row of `targets` evenly over its classes.
pub fn smooth(targets: &mut [f32], classes: usize, smoothing: f32) {
    for share in targets {
        *share += smoothing * (1.0 / classes as f32 - *share);
    }
}

/// A model of tables has a single sigmoid output for two classes.
pub fn outputs_for(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}
