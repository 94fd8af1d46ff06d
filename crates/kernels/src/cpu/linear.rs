//! A linear layer with its ReLU.

use burn::backend::flex::FlexTensor;
use burn::tensor::Tensor;

use super::buffer::Buffer;
use super::graph::{self, Adjoint, Operand};
use super::product::{Left, Offsets, Right, Start, multiply};
use super::simd::add_rows;

#[derive(Debug)]
struct Linear {
    /// Kept where ReLU follows, to tell which units were active.
    rectified: Option<FlexTensor>,
}

pub fn apply(x: Tensor<2>, weight: Tensor<1>, bias: Tensor<1>, relu: bool) -> Tensor<2> {
    let [batch, inputs] = x.dims();
    let [outputs] = bias.dims();
    let operands = [Operand::new(x), Operand::new(weight), Operand::new(bias)];
    let [x, weight, bias] = operands.each_ref().map(Operand::values);
    let columns = &Offsets::every(1, inputs);
    let x = Left { values: x, rows: &Offsets::every(inputs, batch), columns };
    let weight = Left { values: weight, rows: &Offsets::every(inputs, outputs), columns };

    let mut y = Buffer::dirty(batch * outputs);
    // One side must be transposed: the weights, or else the batch and the result. The smaller is.
    if outputs * inputs <= batch * (inputs + outputs) {
        multiply(x, &Right::gathered(weight.transposed()), Start::Bias(bias), &mut y);
    } else {
        let mut transposed = Buffer::dirty(y.len());
        multiply(weight, &Right::gathered(x.transposed()), Start::Zero, &mut transposed);
        for (row, y) in y.chunks_mut(outputs).enumerate() {
            y.iter_mut()
                .zip(transposed.chunks_exact(batch))
                .zip(bias)
                .for_each(|((y, unit), bias)| *y = unit[row] + bias);
        }
    }
    if relu {
        y.iter_mut().for_each(|y| *y = if *y < 0.0 { 0.0 } else { *y });
    }
    let y = graph::matrix(y, batch);
    graph::record(operands, y.clone(), Linear { rectified: relu.then_some(y) })
}

impl Adjoint<3> for Linear {
    fn gradients(
        self,
        [x, weight, bias]: [&[f32]; 3],
        upstream: &[f32],
        needed: [bool; 3],
    ) -> [Option<Buffer>; 3] {
        let outputs = bias.len();
        let inputs = weight.len() / bias.len();
        let batch = upstream.len() / bias.len();
        let passed = self.rectified.map(|y| super::residual::where_active(upstream, y.storage()));
        let values = passed.as_deref().unwrap_or(upstream);
        let upstream =
            Left { values, rows: &Offsets::every(outputs, batch), columns: &Offsets::every(1, outputs) };
        let product = |left: Left, right: &[f32], length: usize| {
            let mut gradient = Buffer::dirty(length);
            multiply(
                left,
                &Right::rows(right, right.len() / inputs, inputs, inputs),
                Start::Zero,
                &mut gradient,
            );
            gradient
        };
        [
            needed[0].then(|| product(upstream, weight, x.len())),
            needed[1].then(|| product(upstream.transposed(), x, weight.len())),
            needed[2].then(|| {
                let mut gradient = Buffer::zeroed(outputs);
                add_rows(&mut gradient, values);
                gradient
            }),
        ]
    }
}
