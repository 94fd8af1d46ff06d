//! The blocks on the CPU's kernels. Sequences lie one after another, with no padding.

use mimetry_kernels::{Factor, add_scaled, attend, gelu_each};

use super::{Block, Design, Linear};

/// A linear layer whose weights are laid out for the matrix product.
pub struct Packed {
    weight: Factor,
    bias: Vec<f32>,
}

impl From<Linear> for Packed {
    fn from(Linear { weight, bias }: Linear) -> Self {
        Self { weight: Factor::transposed(&weight, weight.len() / bias.len()), bias }
    }
}

impl Packed {
    pub fn apply(&self, rows: &[f32], outputs: &mut Vec<f32>) {
        self.weight.write_after(rows, Some(&self.bias), outputs);
    }
}

/// As [`Transformer::run`](super::Transformer::run).
pub(super) fn run(
    blocks: &[Block<Packed, super::Norm>],
    design: Design,
    mut tokens: Vec<f32>,
    lengths: &[usize],
    depths: &[usize],
) -> Vec<Vec<f32>> {
    let (mut narrow, mut wide, mut change) = (tokens.clone(), Vec::new(), Vec::new());
    let mut outputs = Vec::new();
    for (block, done) in blocks.iter().zip(1..) {
        for (half, norm) in block.norms.iter().enumerate() {
            narrow.copy_from_slice(&tokens);
            if design.norms_first {
                norm.apply(&mut narrow);
            }
            if half == 0 {
                block.projection.apply(&narrow, &mut wide);
                attend_each(design, &wide, lengths, &mut narrow);
                block.attention_output.apply(&narrow, &mut change);
            } else {
                block.up.apply(&narrow, &mut wide);
                gelu_each(&mut wide);
                block.down.apply(&wide, &mut change);
            }
            add_scaled(&mut tokens, 1.0, &change);
            if !design.norms_first {
                norm.apply(&mut tokens);
            }
        }
        outputs.extend(depths.iter().filter(|&&depth| depth == done).map(|_| tokens.clone()));
    }
    outputs
}

fn attend_each(
    Design { width, heads, .. }: Design,
    projected: &[f32],
    lengths: &[usize],
    output: &mut [f32],
) {
    let mut start = 0;
    for length in lengths {
        let end = start + length * width;
        attend(&projected[3 * start..3 * end], width, heads, &mut output[start..end]);
        start = end;
    }
}
