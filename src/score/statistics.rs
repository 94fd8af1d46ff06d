//! Intervals and tests, over seeds and over scoring inputs.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::statistics::Statistics;

/// Half the width of the 95% interval of the mean, by Student's t. One value has none.
pub fn margin(values: &[f64]) -> Option<f64> {
    let degrees_of_freedom = values.len() as f64 - 1.0;
    let t = StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?.inverse_cdf(0.975);
    Some(t * variance_of_mean(values).sqrt())
}

/// Wilson's 95% interval for a `share` of `count` inputs.
pub fn wilson(share: f64, count: usize) -> [f64; 2] {
    let z = Normal::standard().inverse_cdf(0.975);
    // The interval is pulled toward a half by this weight, which fades as the inputs add up.
    let weight = z.powi(2) / count as f64;
    let centre = share + weight / 2.0;
    let half_width = (weight * share * (1.0 - share) + weight * weight / 4.0).sqrt();
    [centre - half_width, centre + half_width].map(|end| (end / (1.0 + weight)).clamp(0.0, 1.0))
}

/// Welch's two-sided test of equal means, as t and p. There is none without spread.
pub fn welch(first: &[f64], second: &[f64]) -> Option<(f64, f64)> {
    let variance = variance_of_mean(first) + variance_of_mean(second);
    // Equal values may leave a variance that is only rounding, and a single value leaves NaN.
    let has_spread = variance > 1e-24;
    if !has_spread {
        return None;
    }
    // By the Welch-Satterthwaite equation.
    let term = |values: &[f64]| variance_of_mean(values).powi(2) / (values.len() as f64 - 1.0);
    let degrees_of_freedom = variance.powi(2) / (term(first) + term(second));
    let t = (first.mean() - second.mean()) / variance.sqrt();
    let p = 2.0 * StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?.sf(t.abs());
    Some((t, p))
}

/// Holm's correction for making all these tests at once. The p-values keep their order.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut smallest_first: Vec<usize> = (0..p_values.len()).collect();
    smallest_first.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![0.0; p_values.len()];
    let mut highest_so_far = 0f64;
    for (rank, &test) in smallest_first.iter().enumerate() {
        let tests_left = p_values.len() - rank;
        highest_so_far = highest_so_far.max(tests_left as f64 * p_values[test]);
        adjusted[test] = highest_so_far.min(1.0);
    }
    adjusted
}

/// The square of the standard error.
fn variance_of_mean(values: &[f64]) -> f64 {
    values.variance() / values.len() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: [f64; 3] = [0.9412, 0.9533, 0.9391];
    const SECOND: [f64; 5] = [0.9123, 0.8807, 0.9355, 0.9018, 0.9240];

    /// From SciPy's `t.interval`, and `ttest_ind` with `equal_var=False`.
    #[test]
    fn the_interval_and_the_test_match_scipy() {
        let (t, p) = welch(&FIRST, &SECOND).unwrap();
        for (actual, expected) in [(margin(&FIRST).unwrap(), 0.01903947), (t, 3.23632909), (p, 0.02046547)] {
            assert!((actual - expected).abs() < 1e-7, "{actual}, not {expected}");
        }
    }

    #[test]
    fn one_seed_or_no_spread_gives_no_test() {
        assert_eq!((margin(&[0.5]), margin(&[0.5, 0.5])), (None, Some(0.0)));
        assert_eq!((welch(&[0.5], &SECOND), welch(&[0.1; 3], &[0.7; 3])), (None, None));
        assert!(welch(&[0.1135; 3], &SECOND).is_some());
    }

    /// From SciPy's `binomtest(k, n).proportion_ci(method="wilson")`.
    #[test]
    fn the_interval_over_inputs_matches_scipy() {
        let own = [wilson(0.961, 1000), wilson(0.0, 20), wilson(1.0, 20)].concat();
        let expected = [0.9471306896, 0.9713410391, 0.0, 0.1611251581, 0.8388748419, 1.0];
        assert!(own.iter().zip(expected).all(|(own, expected)| (own - expected).abs() < 1e-9), "{own:?}");
    }

    #[test]
    fn holms_correction_matches_a_hand_calculation() {
        assert_eq!(holm(&[0.25, 0.0625, 0.1875, 0.75]), [0.5625, 0.25, 0.5625, 0.75]);
    }
}
