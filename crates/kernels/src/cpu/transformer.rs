//! What a transformer needs beside matrix products, forward only and on plain slices.

use super::elementwise::{dot, exp, exp_each};
use super::product::{Left, Offsets, Right, Start, multiply};
use super::simd::{Isa, vectorised};

/// As PyTorch's `LayerNorm`, on each row of `values`. A row is as long as `scale`.
pub fn layer_norm(values: &mut [f32], scale: &[f32], shift: &[f32], epsilon: f32) {
    let ones = vec![1.0; scale.len()];
    for row in values.chunks_exact_mut(scale.len()) {
        let mean = dot(row, &ones) / scale.len() as f32;
        row.iter_mut().for_each(|value| *value -= mean);
        let factor = (dot(row, row) / scale.len() as f32 + epsilon).sqrt().recip();
        for ((value, scale), shift) in row.iter_mut().zip(scale).zip(shift) {
            *value = *value * factor * scale + shift;
        }
    }
}

/// The exact GELU, with the error function of Abramowitz and Stegun (7.1.26).
pub fn gelu_each(values: &mut [f32]) {
    vectorised!(Isa::widest(), |_simd| for value in values.iter_mut() {
        let distance = value.abs() * std::f32::consts::FRAC_1_SQRT_2;
        let ratio = 1.0 / (1.0 + 0.327_591_1 * distance);
        let mut series = 1.061_405_4;
        for coefficient in [-1.453_152_1, 1.421_413_8, -0.284_496_72, 0.254_829_6] {
            series = series * ratio + coefficient;
        }
        let tail = 0.5 * series * ratio * exp(-distance * distance);
        *value *= if *value > 0.0 { 1.0 - tail } else { tail };
    });
}

/// Self-attention within one sequence. `projected` is `[tokens, 3, width]`, with each token's query, key
/// and value. `output` is `[tokens, width]`.
pub fn attend(projected: &[f32], width: usize, heads: usize, output: &mut [f32]) {
    let tokens = output.len() / width;
    let head_width = width / heads;
    let scale = (head_width as f32).sqrt().recip();
    let (by_token, in_head) = (&Offsets::every(3 * width, tokens), &Offsets::every(1, head_width));
    let (rows, columns) = (&Offsets::every(tokens, tokens), &Offsets::every(1, tokens));
    let ones = vec![1.0; tokens];
    let mut weights = vec![0.0; tokens * tokens];
    let mut mixed = vec![0.0; tokens * head_width];
    for first in (0..width).step_by(head_width) {
        let part = |number: usize| &projected[number * width + first..];
        let queries = Left { values: part(0), rows: by_token, columns: in_head };
        let keys = Right::gathered(Left { values: part(1), rows: in_head, columns: by_token });
        multiply(queries, &keys, Start::Zero, &mut weights);
        for row in weights.chunks_exact_mut(tokens) {
            let top = row.iter().copied().fold(f32::MIN, f32::max);
            row.iter_mut().for_each(|weight| *weight = (*weight - top) * scale);
        }
        exp_each(&mut weights);

        let values = Right::packed_rows(part(2), tokens, head_width, 3 * width);
        multiply(Left { values: &weights, rows, columns }, &values, Start::Zero, &mut mixed);
        let each_token = output.chunks_exact_mut(width).zip(mixed.chunks_exact(head_width));
        for ((output, mixed), weights) in each_token.zip(weights.chunks_exact(tokens)) {
            let share = dot(weights, &ones).recip();
            output[first..].iter_mut().zip(mixed).for_each(|(output, mixed)| *output = mixed * share);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_close(got: &[f32], expected: &[f32]) {
        assert!(got.iter().zip(expected).all(|(a, b)| (a - b).abs() < 2e-6), "{got:?}");
    }

    #[test]
    fn gelu_is_the_value_times_its_normal_probability() {
        let mut values = [-30.0, -2.0, -1.0, 0.0, 1.0, 30.0];
        gelu_each(&mut values);
        assert_close(&values, &[0.0, -0.045_500_26, -0.158_655_25, 0.0, 0.841_344_8, 30.0]);
    }

    #[test]
    fn each_row_is_standardised_and_then_scaled() {
        let mut values = [1.0, 3.0, 10.0, -10.0];
        layer_norm(&mut values, &[2.0, 1.0], &[0.0, 5.0], 0.0);
        assert_close(&values, &[-2.0, 6.0, 2.0, 4.0]);
    }

    #[test]
    fn each_head_mixes_its_own_values() {
        // In the first head, the first token weighs the second by 3 to 1. All other weights are even.
        let projected = [[3f32.ln(), 0.0, 0.0, 0.0, 4.0, 10.0], [0.0, 0.0, 1.0, 1.0, 8.0, 20.0]];
        let mut output = [0.0; 4];
        attend(projected.as_flattened(), 2, 2, &mut output);
        assert_close(&output, &[7.0, 15.0, 6.0, 15.0]);
    }
}
