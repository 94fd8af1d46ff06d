//! Batch norm, activation and max pooling in one operation.
//!
//! Only the input is kept. The backward pass works out again which values were active and which won
//! their window, for that is cheaper than reading it from memory.

use burn::backend::Flex;
use burn::tensor::Tensor;
use pulp::Simd;
use rayon::prelude::*;

use super::TASK_VALUES;
use super::buffer::Buffer;
use super::graph::{self, Adjoint, Operand, contiguous};
use super::simd::{Isa, Vector, vectorised};
use crate::{Norm, Statistics};

#[derive(Debug)]
struct Normalised {
    norm: Norm,
    by_batch: bool,
    /// Each of these has one value a channel. Before the activation, x becomes `x · gain + offset`.
    mean: Vec<f32>,
    inverse_deviation: Vec<f32>,
    gain: Vec<f32>,
    offset: Vec<f32>,
    /// For each output pixel, where its window starts in an image.
    windows: Vec<usize>,
    /// The pixels of an odd last row or column, which no window covers.
    uncovered: Vec<usize>,
}

/// Runs a method that is generic over the pixels in a window, with the right instructions.
macro_rules! over_windows {
    ($this:ident.$method:ident($($argument:expr),*)) => {{
let channels = $this.norm.input.channels;
let row = $this.norm.input.width * $this.norm.input.channels;
        vectorised!(Isa::dividing(channels), |simd| match $this.norm.pool {
            true => $this.$method(simd, [0, channels, row, row + channels], $($argument),*),
            false => $this.$method(simd, [0], $($argument),*),
        })
    }};
}

pub fn apply(
    norm: Norm,
    x: Tensor<2>,
    scale: Tensor<1>,
    shift: Tensor<1>,
    given: Option<Statistics>,
) -> (Tensor<2>, Statistics) {
    let batch = x.dims()[0];
    let operands = [Operand::new(x), Operand::new(scale), Operand::new(shift)];
    let [x, scale, shift] = operands.each_ref().map(Operand::values);
    assert_eq!(x.len(), batch * norm.input.values());
    let by_batch = given.is_none();
    let used = given.unwrap_or_else(|| statistics(norm, x));
    let this = Normalised::new(norm, by_batch, &used, scale, shift);

    let mut y = Buffer::dirty(batch * norm.output().values());
    let (x_task, y_task) = task_lengths(norm);
    y.par_chunks_mut(y_task).zip(x.par_chunks(x_task)).for_each(|(y, x)| over_windows!(this.forward(x, y)));
    (graph::record(operands, graph::matrix(y, batch), this), used)
}

/// The values of a few whole images, before and after pooling.
fn task_lengths(norm: Norm) -> (usize, usize) {
    let images = TASK_VALUES.div_ceil(norm.input.values());
    (images * norm.input.values(), images * norm.output().values())
}

/// Each task sums the distances from its first pixel, so that a large mean does not swamp the variance.
fn statistics(norm: Norm, x: &[f32]) -> Statistics {
    let channels = norm.input.channels;
    let tasks: Vec<&[f32]> = x.chunks(TASK_VALUES.next_multiple_of(channels)).collect();
    let sum = |x: &&[f32]| vectorised!(Isa::dividing(channels), |simd| sums_from_first(simd, x, channels));
    let sums: Vec<Vec<f32>> = tasks.par_iter().map(sum).collect();

    let mut means = Buffer::dirty(channels);
    let mut variances = Buffer::dirty(channels);
    for channel in 0..channels {
        let origin = f64::from(x[channel]);
        let mut total = 0.0;
        let mut squares = 0.0;
        for (task, sums) in tasks.iter().zip(&sums) {
            let count = (task.len() / channels) as f64;
            let first = f64::from(task[channel]) - origin;
            let sum = f64::from(sums[channel]);
            let square = f64::from(sums[channels + channel]);
            total += sum + count * first;
            squares += square + 2.0 * first * sum + count * first * first;
        }
        let count = (x.len() / channels) as f64;
        means[channel] = (origin + total / count) as f32;
        variances[channel] = (squares / count - (total / count).powi(2)).abs() as f32;
    }
    let vector = |values: Buffer| Tensor::from_primitive::<Flex>(values.into_tensor([channels].into()));
    Statistics { mean: vector(means), variance: vector(variances) }
}

/// Each channel's sum of distances, and then its sum of their squares.
#[inline(always)]
fn sums_from_first<S: Simd>(simd: S, x: &[f32], channels: usize) -> Vec<f32> {
    let mut sums = vec![0.0; 2 * channels];
    for channel in (0..channels).step_by(S::F32_LANES) {
        let first = Vector::load(simd, x, channel);
        let [mut sum, mut square] = [Vector::splat(simd, 0.0); 2];
        for pixel in x.chunks_exact(channels) {
            let distance = Vector::load(simd, pixel, channel) - first;
            (sum, square) = (sum + distance, distance.mul_add(distance, square));
        }
        sum.store(&mut sums, channel);
        square.store(&mut sums, channels + channel);
    }
    sums
}

/// The constants of one vector of channels.
#[derive(Clone, Copy)]
struct Lanes<S: Simd> {
    simd: S,
    mean: Vector<S>,
    gain: Vector<S>,
    offset: Vector<S>,
    slope: Vector<S>,
}

impl<S: Simd> Lanes<S> {
    /// A window's values less the mean, and the gradient that reaches each from the output's.
    #[inline(always)]
    fn route<const W: usize>(
        self,
        x: &[f32],
        at: usize,
        window: [usize; W],
        of_output: Vector<S>,
    ) -> [[Vector<S>; W]; 2] {
        let zero = Vector::splat(self.simd, 0.0);
        let [mut centred, mut upstream, mut normalised] = [[zero; W]; 3];
        let mut top = Vector::splat(self.simd, f32::NEG_INFINITY);
        for pixel in 0..W {
            let x = Vector::load(self.simd, x, at + window[pixel]);
            (centred[pixel], normalised[pixel]) = (x - self.mean, x.mul_add(self.gain, self.offset));
            top = top.max(normalised[pixel]);
        }
        // The first pixel that is not below the top takes all of the gradient.
        let mut unclaimed = top.if_above(zero, of_output, of_output * self.slope);
        for pixel in 0..W {
            upstream[pixel] = top.if_above(normalised[pixel], zero, unclaimed);
            unclaimed = top.if_above(normalised[pixel], unclaimed, zero);
        }
        [centred, upstream]
    }
}

impl Normalised {
    fn new(norm: Norm, by_batch: bool, statistics: &Statistics, scale: &[f32], shift: &[f32]) -> Self {
        let mean: Vec<f32> = contiguous(statistics.mean.clone()).storage().to_vec();
        let inverse = |variance: &f32| (variance + Norm::EPSILON as f32).sqrt().recip();
        let inverse_deviation: Vec<f32> =
            contiguous(statistics.variance.clone()).storage().iter().map(inverse).collect();
        let gain: Vec<f32> =
            scale.iter().zip(&inverse_deviation).map(|(scale, inverse)| scale * inverse).collect();
        let offset =
            shift.iter().zip(&mean).zip(&gain).map(|((shift, mean), gain)| shift - mean * gain).collect();

        let side = 1 + usize::from(norm.pool);
        let output = norm.output();
        let mut windows = Vec::new();
        let mut uncovered = Vec::new();
        for row in 0..norm.input.height {
            for column in 0..norm.input.width {
                let at = (row * norm.input.width + column) * norm.input.channels;
                if row >= side * output.height || column >= side * output.width {
                    uncovered.push(at);
                } else if !norm.pool || (row | column) & 1 == 0 {
                    windows.push(at);
                }
            }
        }
        Self { norm, by_batch, mean, inverse_deviation, gain, offset, windows, uncovered }
    }

    #[inline(always)]
    fn lanes<S: Simd>(&self, simd: S, channel: usize) -> Lanes<S> {
        Lanes {
            simd,
            mean: Vector::load(simd, &self.mean, channel),
            gain: Vector::load(simd, &self.gain, channel),
            offset: Vector::load(simd, &self.offset, channel),
            slope: Vector::splat(simd, self.norm.slope),
        }
    }

    /// The activation never falls, so it may follow the pooling.
    #[inline(always)]
    fn forward<S: Simd, const W: usize>(&self, simd: S, window: [usize; W], x: &[f32], y: &mut [f32]) {
        let channels = self.norm.input.channels;
        for (x, y) in x.chunks(self.norm.input.values()).zip(y.chunks_mut(self.norm.output().values())) {
            for (&start, y) in self.windows.iter().zip(y.chunks_exact_mut(channels)) {
                for channel in (0..channels).step_by(S::F32_LANES) {
                    let Lanes { gain, offset, slope, .. } = self.lanes(simd, channel);
                    let mut top = Vector::splat(simd, f32::NEG_INFINITY);
                    for pixel in window {
                        top = top.max(Vector::load(simd, x, start + pixel + channel).mul_add(gain, offset));
                    }
                    top.max(top * slope).store(y, channel);
                }
            }
        }
    }

    /// Each channel's sum of the gradients before the activation, and then of those times x − mean.
    #[inline(always)]
    fn gradient_sums<S: Simd, const W: usize>(
        &self,
        simd: S,
        window: [usize; W],
        x: &[f32],
        upstream: &[f32],
    ) -> Vec<f32> {
        let channels = self.norm.input.channels;
        let mut sums = vec![0.0; 2 * channels];
        for (x, upstream) in
            x.chunks(self.norm.input.values()).zip(upstream.chunks(self.norm.output().values()))
        {
            for channel in (0..channels).step_by(S::F32_LANES) {
                let lanes = self.lanes(simd, channel);
                let [mut plain, mut weighted] = [[Vector::splat(simd, 0.0); W]; 2];
                for (&start, upstream) in self.windows.iter().zip(upstream.chunks_exact(channels)) {
                    let [centred, upstream] =
                        lanes.route(x, start + channel, window, Vector::load(simd, upstream, channel));
                    for pixel in 0..W {
                        plain[pixel] = plain[pixel] + upstream[pixel];
                        weighted[pixel] = upstream[pixel].mul_add(centred[pixel], weighted[pixel]);
                    }
                }
                for pixel in 0..W {
                    plain[pixel].add_to(&mut sums, channel);
                    weighted[pixel].add_to(&mut sums, channels + channel);
                }
            }
        }
        sums
    }

    /// `feedback` is what reaches x through the batch's statistics: for each channel a constant,
    /// and then a factor on x − mean.
    #[inline(always)]
    fn backward<S: Simd, const W: usize>(
        &self,
        simd: S,
        window: [usize; W],
        x: &[f32],
        upstream: &[f32],
        feedback: &[f32],
        gradient: &mut [f32],
    ) {
        let channels = self.norm.input.channels;
        let length = self.norm.input.values();
        let images = x
            .chunks(length)
            .zip(gradient.chunks_mut(length))
            .zip(upstream.chunks(self.norm.output().values()));
        for ((x, gradient), upstream) in images {
            for (&start, upstream) in self.windows.iter().zip(upstream.chunks_exact(channels)) {
                for channel in (0..channels).step_by(S::F32_LANES) {
                    let lanes = self.lanes(simd, channel);
                    let at = start + channel;
                    let constant = Vector::load(simd, feedback, channel);
                    let factor = Vector::load(simd, feedback, channels + channel);
                    let [centred, upstream] =
                        lanes.route(x, at, window, Vector::load(simd, upstream, channel));
                    for pixel in 0..W {
                        upstream[pixel]
                            .mul_add(lanes.gain, centred[pixel].mul_add(factor, constant))
                            .store(gradient, at + window[pixel]);
                    }
                }
            }
            for &start in &self.uncovered {
                for (channel, mean) in self.mean.iter().enumerate() {
                    gradient[start + channel] =
                        (x[start + channel] - mean) * feedback[channels + channel] + feedback[channel];
                }
            }
        }
    }
}

impl Adjoint<3> for Normalised {
    fn gradients(self, [x, ..]: [&[f32]; 3], upstream: &[f32], needed: [bool; 3]) -> [Option<Buffer>; 3] {
        let channels = self.norm.input.channels;
        let (x_task, y_task) = task_lengths(self.norm);
        let tasks = || x.par_chunks(x_task).zip(upstream.par_chunks(y_task));
        let mut of_scale = Buffer::zeroed(channels);
        let mut of_shift = Buffer::zeroed(channels);
        if self.by_batch || needed[1] || needed[2] {
            let sums: Vec<Vec<f32>> =
                tasks().map(|(x, upstream)| over_windows!(self.gradient_sums(x, upstream))).collect();
            let total = |at: usize| sums.iter().map(|sums| f64::from(sums[at])).sum::<f64>() as f32;
            for channel in 0..channels {
                of_shift[channel] = total(channel);
                of_scale[channel] = total(channels + channel) * self.inverse_deviation[channel];
            }
        }

        let mut feedback = vec![0.0; 2 * channels];
        for channel in (0..channels).filter(|_| self.by_batch) {
            let share = -self.gain[channel] / (x.len() / channels) as f32;
            feedback[channel] = share * of_shift[channel];
            feedback[channels + channel] = share * of_scale[channel] * self.inverse_deviation[channel];
        }
        let of_x = needed[0].then(|| {
            let mut gradient = Buffer::dirty(x.len());
            tasks().zip(gradient.par_chunks_mut(x_task)).for_each(|((x, upstream), gradient)| {
                over_windows!(self.backward(x, upstream, &feedback, gradient));
            });
            gradient
        });
        [of_x, Some(of_scale), Some(of_shift)]
    }
}
