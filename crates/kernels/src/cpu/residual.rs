//! ReLU of a sum, in one pass.

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;
use rayon::prelude::*;

use super::TASK_VALUES;
use super::buffer::Buffer;
use super::graph::{self, Adjoint, Operand};

#[derive(Debug)]
struct AddRelu(FlexTensor);

pub fn apply(x: Tensor<2>, shortcut: Tensor<2>) -> Tensor<2> {
    assert_eq!(x.dims(), shortcut.dims());
    let batch = x.dims()[0];
    let operands = [Operand::new(x), Operand::new(shortcut)];
    let sum =
        combine(operands[0].values(), operands[1].values(), |a, b| if a + b < 0.0 { 0.0 } else { a + b });
    let y = graph::matrix(sum, batch);
    graph::record(operands, y.clone(), AddRelu(y))
}

impl Adjoint<2> for AddRelu {
    fn gradients(self, _: [&[f32]; 2], upstream: &[f32], needed: [bool; 2]) -> [Option<Buffer>; 2] {
        needed.map(|needed| needed.then(|| where_active(upstream, self.0.storage())))
    }
}

/// The gradients that pass back through a ReLU with this `output`.
pub fn where_active(upstream: &[f32], output: &[f32]) -> Buffer {
    combine(upstream, output, |gradient, output| if output > 0.0 { gradient } else { 0.0 })
}

fn combine(a: &[f32], b: &[f32], rule: impl Fn(f32, f32) -> f32 + Sync) -> Buffer {
    let mut result = Buffer::dirty(a.len());
    let tasks =
        result.par_chunks_mut(TASK_VALUES).zip(a.par_chunks(TASK_VALUES)).zip(b.par_chunks(TASK_VALUES));
    tasks.for_each(|((result, a), b)| {
        result.iter_mut().zip(a).zip(b).for_each(|((result, &a), &b)| *result = rule(a, b))
    });
    result
}
