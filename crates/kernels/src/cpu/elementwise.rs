//! Functions of each value of a slice. They have no branch and no call, so the compiler vectorises them.

use super::simd::{Isa, vectorised};

/// Exponents are cut to this size, so that no later product is subnormal, which is slow.
const LARGEST_EXPONENT: f32 = 40.0;

/// Replaces each value by its exponential. Values beyond ±40 count as that.
pub fn exp_each(values: &mut [f32]) {
    vectorised!(Isa::widest(), |_simd| for value in values.iter_mut() {
        *value = exp(*value);
    });
}

/// Replaces each value by its hyperbolic tangent.
pub fn tanh_each(values: &mut [f32]) {
    vectorised!(Isa::widest(), |_simd| for value in values.iter_mut() {
        *value = 1.0 - 2.0 / (exp(2.0 * *value) + 1.0);
    });
}

/// Replaces each logit by its probability, and writes ln(1 + exp(logit)) to `softplus`.
pub fn sigmoid_each(logits: &mut [f32], softplus: &mut [f32]) {
    vectorised!(Isa::widest(), |_simd| for (logit, softplus) in logits.iter_mut().zip(softplus.iter_mut()) {
        let small = exp(-logit.abs());
        let is_positive = *logit > 0.0;
        *softplus = ln_1p(small) + if is_positive { *logit } else { 0.0 };
        *logit = if is_positive { 1.0 } else { small } / (1.0 + small);
    });
}

/// The sum of the products, in an order that does not depend on the processor.
pub fn dot(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    let (a_blocks, a_rest) = a.as_chunks::<32>();
    let (b_blocks, b_rest) = b.as_chunks::<32>();
    let mut sums = [0.0; 32];
    vectorised!(Isa::widest(), |_simd| for (a, b) in a_blocks.iter().zip(b_blocks) {
        for lane in 0..32 {
            sums[lane] += a[lane] * b[lane];
        }
    });
    sums.iter().sum::<f32>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>()
}

/// Adds `factor` times each of `values` to `sums`.
pub fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    vectorised!(Isa::widest(), |_simd| for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    });
}

/// A power of two times the Taylor series of the rest.
#[inline(always)]
pub(super) fn exp(value: f32) -> f32 {
    // Adding this rounds to a whole number, and leaves that number in the lowest bits.
    const ROUNDER: f32 = 12_582_912.0;
    // ln 2 in two parts, of which the first has so few bits that its multiples are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let value = value.clamp(-LARGEST_EXPONENT, LARGEST_EXPONENT);
    let shifted = value * std::f32::consts::LOG2_E + ROUNDER;
    let whole = shifted - ROUNDER;
    let rest = value - whole * LN_2[0] - whole * LN_2[1];
    let mut series = 1.0 / 720.0;
    for coefficient in [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0] {
        series = series * rest + coefficient;
    }
    series * f32::from_bits(shifted.to_bits().wrapping_add(127) << 23)
}

/// For a value from 0 to 1, by the series of 2 artanh(value / (2 + value)).
#[inline(always)]
fn ln_1p(value: f32) -> f32 {
    let ratio = value / (2.0 + value);
    // Squaring a smaller ratio would give a subnormal number, and it adds nothing to the series.
    let square = if ratio > 1e-9 { ratio * ratio } else { 0.0 };
    let mut series = 1.0 / 13.0;
    for odd in [11.0, 9.0, 7.0, 5.0, 3.0, 1.0] {
        series = series * square + 1.0 / odd;
    }
    2.0 * ratio * series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_function_is_that_of_the_standard_library() {
        let values = Vec::from_iter((-3900..3900).map(|step| step as f32 / 100.0));
        let [mut exps, mut tanhs, mut sigmoids, mut softplus] = [(); 4].map(|()| values.clone());
        exp_each(&mut exps);
        tanh_each(&mut tanhs);
        sigmoid_each(&mut sigmoids, &mut softplus);
        for (at, value) in values.into_iter().map(f64::from).enumerate() {
            let ratios = [
                f64::from(exps[at]) / value.exp(),
                f64::from(tanhs[at]) - value.tanh() + 1.0,
                f64::from(sigmoids[at]) * (1.0 + (-value).exp()),
                f64::from(softplus[at]) / value.exp().ln_1p(),
            ];
            assert!(ratios.iter().all(|ratio| (ratio - 1.0).abs() < 1e-6), "{value}: {ratios:?}");
        }
    }

    #[test]
    fn a_dot_product_takes_in_whole_blocks_and_the_rest() {
        let mut numbers = Vec::from_iter((1..=70).map(|number| number as f32));
        // The sum of the squares is n (n + 1) (2n + 1) / 6.
        assert_eq!(dot(&numbers, &numbers), 116_795.0);
        add_scaled(&mut numbers, -2.0, &[1.0; 70]);
        assert_eq!([numbers[0], numbers[69]], [-1.0, 68.0]);
    }
}
