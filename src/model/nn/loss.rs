//! Losses, with one value for each row of a batch.

use burn::tensor::Tensor;
use burn::tensor::activation::log_softmax;

use super::tensor;

/// Stands in for a probability of zero, which a target may give and a logarithm cannot take.
const SMALLEST_PROBABILITY: f32 = 1e-12;

/// Cross-entropy against probabilities, which may be one-hot.
pub fn cross_entropy(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    (tensor::beside(targets, &logits) * log_softmax(logits, 1)).sum_dim(1).neg()
}

pub fn squared_error(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    (tensor::beside(targets, &logits) - logits).square().mean_dim(1)
}

pub fn absolute_error(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<2> {
    (tensor::beside(targets, &logits) - logits).abs().mean_dim(1)
}

/// The logits behind one row of probabilities, up to their mean.
pub fn pseudo_logits(probabilities: &[f32]) -> Vec<f32> {
    let logs: Vec<f32> = probabilities.iter().map(|value| value.max(SMALLEST_PROBABILITY).ln()).collect();
    let mean = logs.iter().sum::<f32>() / logs.len() as f32;
    logs.iter().map(|log| log - mean).collect()
}

pub fn one_hot(labels: &[usize], classes: usize) -> Vec<f32> {
    labels.iter().flat_map(|&label| (0..classes).map(move |class| f32::from(class == label))).collect()
}

/// A model of tables has a single sigmoid output for two classes.
pub fn outputs_for(classes: usize) -> usize {
    if classes == 2 { 1 } else { classes }
}

/// Turns the single sigmoid output of a two-class network into the two logits that mean the same.
pub fn one_logit_a_class(outputs: Tensor<2>, classes: usize) -> Tensor<2> {
    if outputs.dims()[1] == classes { outputs } else { Tensor::cat(vec![outputs.zeros_like(), outputs], 1) }
}
