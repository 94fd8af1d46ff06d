//! Moving channels first or last.

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::TASK_VALUES;
use super::buffer::Buffer;
use super::graph::{self, Adjoint, Operand};

#[derive(Debug)]
struct Transpose {
    rows: usize,
    columns: usize,
}

pub fn apply(x: Tensor<2>, rows: usize) -> Tensor<2> {
    let [batch, width] = x.dims();
    let x = Operand::new(x);
    let columns = width / rows;
    let y = graph::matrix(each(x.values(), rows, columns), batch);
    graph::record([x], y, Transpose { rows, columns })
}

impl Adjoint<1> for Transpose {
    fn gradients(self, _: [&[f32]; 1], upstream: &[f32], _: [bool; 1]) -> [Option<Buffer>; 1] {
        [Some(each(upstream, self.columns, self.rows))]
    }
}

/// Transposes each consecutive `rows` × `columns` matrix.
pub fn each(values: &[f32], rows: usize, columns: usize) -> Buffer {
    // This many columns at a time read whole cache lines.
    const STRIP: usize = 16;
    let mut result = Buffer::dirty(values.len());
    let matrices = result.par_chunks_mut(rows * columns).zip(values.par_chunks(rows * columns));
    matrices.with_min_len(TASK_VALUES.div_ceil(rows * columns)).for_each(|(result, matrix)| {
        let strips =
            result.par_chunks_mut(STRIP * rows).enumerate().with_min_len(TASK_VALUES.div_ceil(STRIP * rows));
        strips.for_each(|(strip, result)| {
            for (column, result) in (strip * STRIP..).zip(result.chunks_mut(rows)) {
                result
                    .iter_mut()
                    .zip(matrix.chunks_exact(columns))
                    .for_each(|(value, row)| *value = row[column]);
            }
        });
    });
    result
}
