//! MAD, or prediction poisoning (Orekondy, Schiele and Fritz, 2020; arXiv:1906.10908).
//!
//! It bends the scores p so that a copy's gradient points as far as it can from the true one. For a copy
//! whose last layer is linear and whose scores are f, the gradient toward v is a multiple of f − v. So the
//! worst class is the one whose f − v has the lowest cosine with f − p, and p moves toward that.

use rand::RngExt;

use crate::data::{Inputs, Value};
use crate::model::nn::loss;
use crate::support::numbers::{l1_distance, softmax};
use crate::support::rng::Rng;

/// An untrained linear classifier, which stands in for the copy.
pub struct Surrogate {
    /// `[classes, features]`
    weights: Vec<f32>,
}

impl Surrogate {
    /// It takes inputs of the same size as `inputs`.
    pub fn new(inputs: &Inputs, classes: usize, rng: &mut Rng) -> Self {
        let feature_count = features(inputs, 0).len();
        let bound = (feature_count as f32).sqrt().recip();
        Self { weights: (0..classes * feature_count).map(|_| rng.random_range(-bound..bound)).collect() }
    }

    /// `[classes]`, for one of the inputs.
    pub fn probabilities(&self, inputs: &Inputs, row: usize) -> Vec<f32> {
        let features = features(inputs, row);
        let logit =
            |weights: &[f32]| weights.iter().zip(&features).map(|(weight, value)| weight * value).sum();
        let logits: Vec<f32> = self.weights.chunks(features.len()).map(logit).collect();
        softmax(&logits)
    }
}

/// One input as small numbers. They come from the input alone, since a served target need not tell its
/// ranges or levels.
fn features(inputs: &Inputs, row: usize) -> Vec<f32> {
    match inputs {
        Inputs::Images(images) => {
            images.image(row).iter().map(|&byte| f32::from(byte) / 127.5 - 1.0).collect()
        }
        Inputs::Table(table) => {
            let feature = |column| match table.value(row, column) {
                Value::Number(number) => (number.asinh() / 10.0) as f32,
                Value::Level(level) => f32::from(blake3::hash(level.as_bytes()).as_bytes()[0]) / 255.0,
                Value::Missing => 0.0,
            };
            (0..table.width()).map(feature).collect()
        }
    }
}

/// Moves `scores` toward the worst class, by an L1 distance of at most `max_distortion`.
///
/// `surrogate` has the surrogate's probabilities. Both are `[classes]`.
pub fn poison(scores: &[f32], surrogate: &[f32], max_distortion: f64) -> Vec<f32> {
    let one_hot = loss::one_hot(&[worst_class(scores, surrogate)], scores.len());
    let share = (max_distortion / (l1_distance(scores, &one_hot) + 1e-7)).min(1.0) as f32;
    scores.iter().zip(one_hot).map(|(score, goal)| (1.0 - share) * score + share * goal).collect()
}

/// The class whose one-hot scores v give the lowest cosine between f − v and f − p.
fn worst_class(scores: &[f32], surrogate: &[f32]) -> usize {
    let f: Vec<f64> = surrogate.iter().copied().map(f64::from).collect();
    let true_gradient: Vec<f64> = f.iter().zip(scores).map(|(f, &p)| f - f64::from(p)).collect();
    let f_dot_gradient = dot(&f, &true_gradient);
    let f_squared = dot(&f, &f);
    // The length of the true gradient is the same for every class, and is left out.
    let cosine = |class: usize| {
        let squared_length = f_squared - 2.0 * f[class] + 1.0;
        (f_dot_gradient - true_gradient[class]) / squared_length.max(1e-30).sqrt()
    };
    (0..scores.len()).min_by(|&a, &b| cosine(a).total_cmp(&cosine(b))).unwrap_or(0)
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}
