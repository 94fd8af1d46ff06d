//! MAD, or prediction poisoning (Orekondy, Schiele and Fritz, 2020; arXiv:1906.10908).
//!
//! It bends the scores p so that a copy's gradient points as far as it can from the true one. For a copy
//! whose last layer is linear and whose scores are f, the gradient toward v is a multiple of f − v. So the
//! worst class is the one whose f − v has the lowest cosine with f − p, and p moves toward that.

use rand::RngExt;

use crate::data::{Inputs, Value};
use crate::support::numbers::{l1_distance, softmax};
use crate::support::rng::Rng;

/// An untrained linear classifier, which stands in for the copy.
pub struct StandIn {
    /// Class by class.
    weights: Vec<f32>,
}

impl StandIn {
    pub fn new(like: &Inputs, classes: usize, rng: &mut Rng) -> Self {
        let width = features(like, 0).len();
        let bound = (width as f32).sqrt().recip();
        Self { weights: (0..classes * width).map(|_| rng.random_range(-bound..bound)).collect() }
    }

    pub fn opinion(&self, inputs: &Inputs, row: usize) -> Vec<f32> {
        let features = features(inputs, row);
        let logit =
            |weights: &[f32]| weights.iter().zip(&features).map(|(weight, value)| weight * value).sum();
        softmax(&self.weights.chunks(features.len()).map(logit).collect::<Vec<_>>())
    }
}

/// They come from the input alone, since a served target need not tell its ranges or levels.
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

/// `budget` bounds the L1 distance from `scores`.
pub fn poison(scores: &[f32], opinion: &[f32], budget: f64) -> Vec<f32> {
    let opinion: Vec<f64> = opinion.iter().copied().map(f64::from).collect();
    let honest: Vec<f64> = opinion.iter().zip(scores).map(|(own, &score)| own - f64::from(score)).collect();
    let dot = |other: &[f64]| opinion.iter().zip(other).map(|(a, b)| a * b).sum::<f64>();
    let (along, square) = (dot(&honest), dot(&opinion));
    // The length of f − p is the same for every class, and is left out.
    let cosine =
        |class: usize| (along - honest[class]) / (square - 2.0 * opinion[class] + 1.0).max(1e-30).sqrt();
    let worst = (0..scores.len()).min_by(|&a, &b| cosine(a).total_cmp(&cosine(b))).unwrap_or(0);

    let corner = crate::model::nn::loss::one_hot(&[worst], scores.len());
    let share = (budget / (l1_distance(scores, &corner) + 1e-7)).min(1.0) as f32;
    scores.iter().zip(corner).map(|(score, corner)| (1.0 - share) * score + share * corner).collect()
}
