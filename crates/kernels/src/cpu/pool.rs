//! Max and average pooling. The compiler turns the loops over channels into vector instructions.

use std::ops::Range;

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use rayon::prelude::*;

use super::buffer::Buffer;
use super::graph::{self, Adjoint, Operand};
use crate::{Pool, Size};

#[derive(Debug)]
struct Pooled {
    pool: Pool,
    input: Size,
    windows: Vec<Vec<usize>>,
    output: FlexTensor,
}

/// For each output pixel, where the pixels of its window start.
fn windows(pool: Pool, input: Size) -> Vec<Vec<usize>> {
    let spans = |length: usize| -> Vec<Range<usize>> {
        match pool {
            Pool::Max { kernel } => (0..=length - kernel).step_by(2).map(|at| at..at + kernel).collect(),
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
    let windows = windows(pool, input);
    let length = windows.len() * input.channels;
    let mut y = Buffer::dirty(batch * length);
    y.par_chunks_mut(length).zip(x.values().par_chunks(input.values())).for_each(|(y, x)| {
        for (y, window) in y.chunks_mut(input.channels).zip(&windows) {
            y.fill(if let Pool::Max { .. } = pool { f32::NEG_INFINITY } else { 0.0 });
            for &pixel in window {
                let pairs = y.iter_mut().zip(&x[pixel..]);
                match pool {
                    Pool::Max { .. } => pairs.for_each(|(y, &x)| *y = y.max(x)),
                    Pool::Average { .. } => pairs.for_each(|(y, &x)| *y += x / window.len() as f32),
                }
            }
        }
    });
    let output = graph::matrix(y, batch);
    graph::record([x], output.clone(), Pooled { pool, input, windows, output })
}

impl Adjoint<1> for Pooled {
    fn gradients(self, [x]: [&[f32]; 1], upstream: &[f32], _: [bool; 1]) -> [Option<Buffer>; 1] {
        let channels = self.input.channels;
        let output = self.output.storage::<f32>();
        let mut of_x = Buffer::zeroed(x.len());
        let images = of_x.par_chunks_mut(self.input.values()).zip(x.par_chunks(self.input.values()));
        images.enumerate().for_each(|(image, (of_x, x))| {
            let mut unclaimed = vec![0.0; channels];
            for (window, index) in self.windows.iter().zip(image * self.windows.len()..) {
                unclaimed.copy_from_slice(&upstream[index * channels..][..channels]);
                for &pixel in window {
                    let pairs = of_x[pixel..].iter_mut().zip(&mut unclaimed);
                    if let Pool::Average { .. } = self.pool {
                        pairs.for_each(|(of_x, upstream)| *of_x += *upstream / window.len() as f32);
                        continue;
                    }
                    // On a tie the first pixel takes the whole gradient.
                    for ((of_x, upstream), (x, y)) in
                        pairs.zip(x[pixel..].iter().zip(&output[index * channels..]))
                    {
                        let claimed = if x == y { *upstream } else { 0.0 };
                        *of_x += claimed;
                        *upstream -= claimed;
                    }
                }
            }
        });
        [Some(of_x)]
    }
}
