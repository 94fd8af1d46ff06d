//! The blocks in Burn's own operations, for a GPU. Sequences of like length are padded to one.

use std::cmp::Reverse;
use std::ops::Range;

use burn::tensor::activation::{gelu, softmax};
use burn::tensor::{Device, Tensor};

use super::{Block, Design};
use crate::model::nn::{tensor, transfer};

/// With their padding, this many tokens go through the blocks together.
pub const TOKENS_AT_A_TIME: usize = 4096;
/// Added to a token's attention to padding, this leaves none.
const MASKED: f32 = -1e9;

pub(super) struct Linear {
    /// `[outputs, inputs]`
    weight: Tensor<2>,
    /// `[1, outputs]`
    bias: Tensor<2>,
}

/// Both tensors are `[1, width]`.
pub(super) struct Norm {
    scale: Tensor<2>,
    shift: Tensor<2>,
    epsilon: f32,
}

impl Linear {
    pub fn new(super::Linear { weight, bias }: super::Linear, device: &Device) -> Self {
        let inputs = weight.len() / bias.len();
        Self { weight: transfer::on(tensor::matrix(weight, inputs), device), bias: row(bias, device) }
    }

    fn apply(&self, rows: Tensor<2>) -> Tensor<2> {
        rows.matmul(self.weight.clone().transpose()) + self.bias.clone()
    }
}

impl Norm {
    pub fn new(super::Norm { scale, shift, epsilon }: super::Norm, device: &Device) -> Self {
        Self { scale: row(scale, device), shift: row(shift, device), epsilon }
    }

    fn apply(&self, rows: Tensor<2>) -> Tensor<2> {
        let centred = rows.clone() - rows.mean_dim(1);
        let deviation = (centred.clone().square().mean_dim(1) + self.epsilon).sqrt();
        centred / deviation * self.scale.clone() + self.shift.clone()
    }
}

fn row(values: Vec<f32>, device: &Device) -> Tensor<2> {
    transfer::on(tensor::vector(values).unsqueeze(), device)
}

/// As [`Transformer::run`](super::Transformer::run).
pub(super) fn run(
    blocks: &[Block<Linear, Norm>],
    design: Design,
    tokens: &[f32],
    lengths: &[usize],
    depths: &[usize],
) -> Vec<Vec<f32>> {
    let mut spans: Vec<Range<usize>> = Vec::new();
    for length in lengths {
        let start = spans.last().map_or(0, |span| span.end);
        spans.push(start..start + length * design.width);
    }
    spans.sort_by_key(|span| Reverse(span.len()));

    let mut outputs = vec![vec![0.0; tokens.len()]; depths.len()];
    let mut rest = &spans[..];
    while let Some(longest) = rest.first().map(Range::len) {
        let count = (TOKENS_AT_A_TIME * design.width / longest).clamp(1, rest.len());
        let alike = rest.split_off(..count).expect("there are so many");
        let sequences: Vec<&[f32]> = alike.iter().map(|span| &tokens[span.clone()]).collect();
        let padded = run_padded(blocks, design, &sequences, depths);
        for (output, padded) in outputs.iter_mut().zip(padded.chunks(count * longest)) {
            for (span, padded) in alike.iter().zip(padded.chunks(longest)) {
                output[span.clone()].copy_from_slice(&padded[..span.len()]);
            }
        }
    }
    outputs
}

/// The first of `sequences` is the longest. It gives `[depths, sequences, that length, width]`.
fn run_padded(
    blocks: &[Block<Linear, Norm>],
    design: Design,
    sequences: &[&[f32]],
    depths: &[usize],
) -> Vec<f32> {
    let length = sequences[0].len() / design.width;
    let (mut padded, mut mask) = (Vec::new(), Vec::new());
    for sequence in sequences {
        mask.extend((0..length).map(|at| if at * design.width < sequence.len() { 0.0 } else { MASKED }));
        padded.extend_from_slice(sequence);
        padded.resize(mask.len() * design.width, 0.0);
    }
    let mut tokens = tensor::matrix(padded, design.width);
    let mut mask = tensor::matrix(mask, length);
    transfer::upload([&mut tokens, &mut mask], &blocks[0].up.bias.device());

    let mut outputs = Vec::new();
    for (block, done) in blocks.iter().zip(1..) {
        let attention =
            |tokens| block.attention_output.apply(attend(design, block.projection.apply(tokens), &mask));
        let dense = |tokens| block.down.apply(gelu(block.up.apply(tokens)));
        let halves: [&dyn Fn(Tensor<2>) -> Tensor<2>; 2] = [&attention, &dense];
        for (half, norm) in halves.into_iter().zip(&block.norms) {
            tokens = if design.norms_first {
                tokens.clone() + half(norm.apply(tokens))
            } else {
                norm.apply(tokens.clone() + half(tokens))
            };
        }
        outputs.extend(depths.iter().filter(|&&depth| depth == done).map(|_| tokens.clone()));
    }
    tensor::values(Tensor::cat(outputs, 0))
}

/// From `[tokens, 3 × width]` to `[tokens, width]`. `mask` is `[sequences, length]`.
fn attend(Design { width, heads, .. }: Design, projected: Tensor<2>, mask: &Tensor<2>) -> Tensor<2> {
    let [sequences, length] = mask.dims();
    let head_width = width / heads;
    // Each is [sequences, heads, length, head width].
    let [queries, keys, values] = [0, 1, 2].map(|part| {
        projected
            .clone()
            .narrow(1, part * width, width)
            .reshape([sequences, length, heads, head_width])
            .swap_dims(1, 2)
    });
    let scores = queries.matmul(keys.transpose()) / (head_width as f32).sqrt();
    let weights = softmax(scores + mask.clone().reshape([sequences, 1, 1, length]), 3);
    weights.matmul(values).swap_dims(1, 2).reshape([sequences * length, width])
}
