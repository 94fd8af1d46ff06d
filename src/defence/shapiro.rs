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
    // The highest less the lowest, then the second highest less the second lowest, and so on.
    let spans = values.iter().rev().zip(&values).map(|(high, low)| high - low);
    let slope: f64 = weights(values.len()).into_iter().zip(spans).map(|(weight, span)| weight * span).sum();
    let count = values.len() as f64;
    Some(slope.powi(2) / (count * values.population_variance()))
}

/// The weights are antisymmetric, so the upper half is enough. The outermost comes first.
fn weights(value_count: usize) -> Vec<f64> {
    let count = value_count as f64;
    // Where each rank is expected to lie in a normal sample.
    let quantile = |rank: usize| -Normal::standard().inverse_cdf((rank as f64 + 0.625) / (count + 0.25));
    let quantiles: Vec<f64> = (0..value_count / 2).map(quantile).collect();

    let mut weights = Vec::with_capacity(quantiles.len());
    for (quantile, polynomial) in quantiles.iter().zip(CORRECTIONS) {
        let correction = polynomial.iter().rev().fold(0.0, |sum, term| (sum + term) / count.sqrt());
        weights.push(quantile / squares_of_both_halves(&quantiles).sqrt() + correction);
    }
    // The inner weights are scaled so that the squares of all add up to 1.
    let inner = &quantiles[CORRECTIONS.len()..];
    let scale = (squares_of_both_halves(inner) / (1.0 - squares_of_both_halves(&weights))).sqrt();
    weights.extend(inner.iter().map(|quantile| quantile / scale));
    weights
}

fn squares_of_both_halves(half: &[f64]) -> f64 {
    2.0 * half.iter().map(|value| value * value).sum::<f64>()
}
