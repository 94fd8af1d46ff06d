//! Max and average pooling. The compiler turns the loops over channels into vector instructions.

use std::ops::Range;

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use rayon::prelude::*;

use super::buffer::Buffer;
use super::graph::{self, Adjoint, Operand};
use super::simd::{Isa, vectorised};
use crate::{Pool, Size};

/// In place of a winner, where ReLU let no pixel of the window through.
const NOBODY: f32 = -1.0;

#[derive(Debug)]
struct Pooled {
    input: Size,
    windows: Vec<Vec<usize>>,
    /// For each largest value, which pixel of its window had it. That spares reading the input again.
    winners: Option<FlexTensor>,
}

/// For each output pixel, where the pixels of its window start.
fn windows(pool: Pool, input: Size) -> Vec<Vec<usize>> {
    let spans = |length: usize| -> Vec<Range<usize>> {
        match pool {
            Pool::Max { kernel, .. } => (0..=length - kernel).step_by(2).map(|at| at..at + kernel).collect(),
            Pool::Average { side } => {
                (0..side).map(|at| at * length / side..((at + 1) * length).div_ceil(side)).collect()
            }
        }
    };
    let mut windows = Vec::new();
    for rows in spans(input.height) {
        for columns in spans(input.width) {
            let pixels =
                rows.clone().flat_map(|row| columns.clone().map(move |column| row * input.width + column));
            windows.push(pixels.map(|pixel| pixel * input.channels).collect());
        }
    }
    windows
}

pub fn apply(pool: Pool, input: Size, x: Tensor<2>) -> Tensor<2> {
    let batch = x.dims()[0];
    let x = Operand::new(x);
    let mut this = Pooled { input, windows: windows(pool, input), winners: None };
    let length = this.output_length();
    let mut y = Buffer::dirty(batch * length);
    let images = y.par_chunks_mut(length).zip(x.values().par_chunks(input.values()));
    if let Pool::Max { relu, .. } = pool {
        let least = if relu { 0.0 } else { f32::NEG_INFINITY };
        let mut winners = Buffer::dirty(batch * length);
        images.zip(winners.par_chunks_mut(length)).for_each(|((y, x), winners)| {
            vectorised!(Isa::widest(), |_simd| this.largest(least, x, y, winners));
        });
        this.winners = Some(graph::matrix(winners, batch));
    } else {
        images.for_each(|(y, x)| this.means(x, y));
    }
    graph::record([x], graph::matrix(y, batch), this)
}

impl Pooled {
    fn output_length(&self) -> usize {
        self.windows.len() * self.input.channels
    }

    /// On a tie the first pixel wins.
    #[inline(always)]
    fn largest(&self, least: f32, x: &[f32], y: &mut [f32], winners: &mut [f32]) {
        let channels = self.input.channels;
        for ((y, winners), window) in
            y.chunks_mut(channels).zip(winners.chunks_mut(channels)).zip(&self.windows)
        {
            y.fill(least);
            winners.fill(NOBODY);
            for (number, &pixel) in window.iter().enumerate() {
                for ((y, winner), &x) in y.iter_mut().zip(&mut *winners).zip(&x[pixel..]) {
                    (*y, *winner) = if x > *y { (x, number as f32) } else { (*y, *winner) };
                }
            }
        }
    }

    fn means(&self, x: &[f32], y: &mut [f32]) {
        for (y, window) in y.chunks_mut(self.input.channels).zip(&self.windows) {
            y.fill(0.0);
            for &pixel in window {
                y.iter_mut().zip(&x[pixel..]).for_each(|(y, &x)| *y += x / window.len() as f32);
            }
        }
    }

    #[inline(always)]
    fn back_to_winners(&self, upstream: &[f32], winners: &[f32], of_x: &mut [f32]) {
        let channels = self.input.channels;
        for ((upstream, winners), window) in
            upstream.chunks(channels).zip(winners.chunks(channels)).zip(&self.windows)
        {
            for (number, &pixel) in window.iter().enumerate() {
                for ((of_x, &upstream), &winner) in of_x[pixel..].iter_mut().zip(upstream).zip(winners) {
                    *of_x += if winner == number as f32 { upstream } else { 0.0 };
                }
            }
        }
    }

    fn back_to_all(&self, upstream: &[f32], of_x: &mut [f32]) {
        for (upstream, window) in upstream.chunks(self.input.channels).zip(&self.windows) {
            for &pixel in window {
                let pairs = of_x[pixel..].iter_mut().zip(upstream);
                pairs.for_each(|(of_x, upstream)| *of_x += upstream / window.len() as f32);
            }
        }
    }
}

impl Adjoint<1> for Pooled {
    fn gradients(self, [x]: [&[f32]; 1], upstream: &[f32], _: [bool; 1]) -> [Option<Buffer>; 1] {
        let length = self.output_length();
        let mut of_x = Buffer::dirty(x.len());
        let images = of_x.par_chunks_mut(self.input.values()).zip(upstream.par_chunks(length));
        images.enumerate().for_each(|(image, (of_x, upstream))| {
            of_x.fill(0.0);
            match &self.winners {
                Some(winners) => {
                    let winners = &winners.storage::<f32>()[image * length..][..length];
                    vectorised!(Isa::widest(), |_simd| self.back_to_winners(upstream, winners, of_x));
                }
                None => self.back_to_all(upstream, of_x),
            }
        });
        [Some(of_x)]
    }
}
