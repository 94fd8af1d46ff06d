//! The Shapiro-Wilk statistic, with Royston's (1992) approximation of its weights.

use statrs::distribution::{ContinuousCDF, Normal};
use statrs::statistics::Statistics;

/// Polynomials in 1/√n, from the first power up, that correct the two outermost weights.
const CORRECTIONS: [[f64; 5]; 2] = [
    [0.221157, -0.147981, -2.071190, 4.434685, -2.706056],
    [0.042981, -0.293762, -1.752461, 5.682633, -3.582633],
];

/// W is near 1 for a normal sample. Fewer than six values, or equal ones, have none.
pub fn statistic(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    if values.len() < 6 || values.first() == values.last() {
        return None;
    }
    let count = values.len() as f64;
    // The weights are antisymmetric, so the upper half is enough. The outermost comes first.
    let expected = |rank: usize| -Normal::standard().inverse_cdf((rank as f64 + 0.625) / (count + 0.25));
    let scores: Vec<f64> = (0..values.len() / 2).map(expected).collect();
    let square = |scores: &[f64]| 2.0 * scores.iter().map(|score| score * score).sum::<f64>();
    let outer = [0, 1].map(|rank| {
        let correction = CORRECTIONS[rank].iter().rev().fold(0.0, |sum, term| (sum + term) / count.sqrt());
        scores[rank] / square(&scores).sqrt() + correction
    });
    let scale = (square(&scores[2..]) / (1.0 - square(&outer))).sqrt();
    let weights = outer.into_iter().chain(scores[2..].iter().map(|score| score / scale));
    let spans = values.iter().rev().zip(&values).map(|(high, low)| high - low);
    let slope: f64 = weights.zip(spans).map(|(weight, span)| weight * span).sum();
    Some(slope.powi(2) / (count * values.population_variance()))
}
