//! The filters that need nothing but one row of scores. They mean what ART's do.

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::support::rng::Rng;

/// The rest become zero, and nothing is scaled up.
pub fn top(scores: &[f32], count: usize) -> Vec<f32> {
    let mut order: Vec<usize> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    let mut kept = vec![0.0; scores.len()];
    order.into_iter().take(count).for_each(|class| kept[class] = scores[class]);
    kept
}

/// Halves go to the even digit. In 32 bits, as in NumPy, 0.35 is such a half.
pub fn round(scores: &[f32], decimals: i32) -> Vec<f32> {
    let scale = 10f32.powi(decimals);
    scores.iter().map(|score| (score * scale).round_ties_even() / scale).collect()
}

pub fn cutoff(scores: &[f32], least: f32) -> Vec<f32> {
    scores.iter().map(|&score| if score < least { 0.0 } else { score }).collect()
}

pub fn noise(scores: &[f32], deviation: f64, rng: &mut Rng) -> Vec<f32> {
    let noisy = |&score: &f32| (f64::from(score) + deviation * rng.sample::<f64, _>(StandardNormal)).max(0.0);
    normalised(scores.iter().map(noisy).collect())
}

/// Lee, Edwards, Molloy and Su, 2019; arXiv:1806.00054.
pub fn reverse_sigmoid(scores: &[f32], beta: f64, gamma: f64) -> Vec<f32> {
    let bent = |&score: &f32| {
        let clipped = f64::from(score).clamp(1e-9, 1.0 - 1e-9);
        let flattened = 1.0 / (1.0 + ((1.0 - clipped) / clipped).powf(gamma));
        (f64::from(score) - beta * (flattened - 0.5)).clamp(0.0, 1.0)
    };
    normalised(scores.iter().map(bent).collect())
}

/// A row that was clipped to nothing becomes even, where ART divides by zero.
fn normalised(weights: Vec<f64>) -> Vec<f32> {
    let (total, even) = (weights.iter().sum::<f64>(), 1.0 / weights.len() as f64);
    weights.iter().map(|weight| if total > 0.0 { weight / total } else { even } as f32).collect()
}
