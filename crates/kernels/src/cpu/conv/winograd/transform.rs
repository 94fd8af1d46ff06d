//! The three matrices that take a tile's side to six points: the values of a polynomial at 0, 1, −1,
//! 2, −2 and infinity.

use pulp::Simd;

use crate::cpu::simd::{Vector, unrolled};

pub const SIDE: usize = 6;
const PLACES: [f32; 5] = [0.0, 1.0, -1.0, 2.0, -2.0];

/// A matrix as a type, so that it is a constant wherever it is used, and its zeros and ones cost nothing.
pub trait Transform<const N: usize>: Sync {
    const TO_POINTS: [[f32; N]; SIDE];
}

pub struct OfInput;
pub struct OfWeights;
pub struct OfOutput;

impl Transform<SIDE> for OfInput {
    const TO_POINTS: [[f32; SIDE]; SIDE] = [
        [4.0, 0.0, -5.0, 0.0, 1.0, 0.0],
        [0.0, -4.0, -4.0, 1.0, 1.0, 0.0],
        [0.0, 4.0, -4.0, -1.0, 1.0, 0.0],
        [0.0, -2.0, -1.0, 2.0, 1.0, 0.0],
        [0.0, 2.0, -1.0, -2.0, 1.0, 0.0],
        [0.0, 4.0, 0.0, -5.0, 0.0, 1.0],
    ];
}

impl<const N: usize> Transform<N> for OfWeights {
    const TO_POINTS: [[f32; N]; SIDE] = evaluation([0.25, -1.0 / 6.0, -1.0 / 6.0, 1.0 / 24.0, 1.0 / 24.0]);
}

impl<const N: usize> Transform<N> for OfOutput {
    const TO_POINTS: [[f32; N]; SIDE] = evaluation([1.0; 5]);
}

/// Evaluates a polynomial with `N` terms at each place, times that place's scale.
const fn evaluation<const N: usize>(scales: [f32; 5]) -> [[f32; N]; SIDE] {
    let mut matrix = [[0.0; N]; SIDE];
    let mut at = 0;
    while at < PLACES.len() * N {
        let place = at / N;
        let term = at % N;
        matrix[place][term] = if term == 0 { scales[place] } else { matrix[place][term - 1] * PLACES[place] };
        at += 1;
    }
    matrix[SIDE - 1][N - 1] = 1.0;
    matrix
}

/// The matrix times `values`.
#[inline(always)]
pub fn to_points<S: Simd, T: Transform<N>, const N: usize>(
    simd: S,
    values: [Vector<S>; N],
) -> [Vector<S>; SIDE] {
    let mut points = [start_of_a_sum(simd); SIDE];
    unrolled!(for point in 0..SIDE {
        unrolled!(for at in 0..N {
            points[point] = add_multiple(simd, points[point], T::TO_POINTS[point][at], values[at]);
        });
    });
    points
}

/// The transposed matrix times `points`.
#[inline(always)]
pub fn from_points<S: Simd, T: Transform<N>, const N: usize>(
    simd: S,
    points: [Vector<S>; SIDE],
) -> [Vector<S>; N] {
    let mut values = [start_of_a_sum(simd); N];
    unrolled!(for at in 0..N {
        unrolled!(for point in 0..SIDE {
            values[at] = add_multiple(simd, values[at], T::TO_POINTS[point][at], points[point]);
        });
    });
    values
}

/// Adding to minus zero changes nothing, so the compiler drops that addition.
#[inline(always)]
fn start_of_a_sum<S: Simd>(simd: S) -> Vector<S> {
    Vector::splat(simd, -0.0)
}

#[inline(always)]
fn add_multiple<S: Simd>(simd: S, sum: Vector<S>, factor: f32, value: Vector<S>) -> Vector<S> {
    match factor {
        0.0 => sum,
        1.0 => sum + value,
        -1.0 => sum - value,
        _ => value.mul_add(Vector::splat(simd, factor), sum),
    }
}
