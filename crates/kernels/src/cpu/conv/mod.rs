//! Convolution. Three schemes turn it into matrix products, each for the shapes that suit it.
//! This file picks one, and runs it over a batch a few images at a time, so that its working
//! memory stays in the cache.

mod direct;
mod taps;
mod winograd;

use burn::tensor::Tensor;
use rayon::prelude::*;

use super::buffer::Buffer;
use super::graph::{self, Adjoint, Operand};
use super::product::Start;
use super::simd::add_rows;
use crate::{Conv, Sweep};

/// The most partial sums of a weight gradient, and so the most threads that work on one.
const MAX_SHARES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Choice {
    Direct,
    Taps,
    Winograd,
}

pub fn fastest(conv: Conv) -> Choice {
    let inputs = conv.input.channels;
    let outputs = conv.channels;
    match conv.sweep {
        Sweep::Upsampled | Sweep::Transposed { .. } => Choice::Taps,
        Sweep::Window { stride: 1, .. } if outputs < inputs.min(8) => Choice::Taps,
        Sweep::Window { stride: 1, .. } if inputs.min(outputs) >= 16 && winograd::saves_work(conv) => {
            Choice::Winograd
        }
        Sweep::Window { .. } => Choice::Direct,
    }
}

/// One way to convolve a few images, with its backward pass.
trait Scheme: Sync {
    /// The weights as the products take them.
    type Weights: Sync;

    fn images_at_a_time(&self) -> usize;
    fn forward_weights(&self, weight: &[f32]) -> Self::Weights;
    fn forward(&self, weights: &Self::Weights, bias: &[f32], x: &[f32], y: &mut [f32]);

    fn backward_weights(&self, weight: &[f32]) -> Self::Weights;
    /// The length of a weight gradient in the scheme's own form.
    fn sums_length(&self) -> usize;
    /// Sets the input's gradient, and the weights' on top of a start, where each is needed.
    fn backward(
        &self,
        x: &[f32],
        upstream: &[f32],
        of_x: Option<(&Self::Weights, &mut [f32])>,
        sums: Option<(Start, &mut [f32])>,
    );
    /// The weights' gradient in their own order.
    fn weight_gradient(&self, sums: &[f32]) -> Buffer;
}

macro_rules! with_scheme {
    ($conv:expr, $choice:expr, $function:ident($($argument:expr),*)) => {
        match ($choice, $conv.kernel) {
            (Choice::Direct, _) => $function(&direct::Direct::new($conv), $conv, $($argument),*),
            (Choice::Taps, _) => $function(&taps::Taps::new($conv), $conv, $($argument),*),
            (Choice::Winograd, 3) => $function(&winograd::Winograd::<4, 3>::new($conv), $conv, $($argument),*),
            (Choice::Winograd, _) => $function(&winograd::Winograd::<2, 5>::new($conv), $conv, $($argument),*),
        }
    };
}

#[derive(Debug)]
struct Convolved(Conv, Choice);

pub fn apply(conv: Conv, choice: Choice, x: Tensor<2>, weight: Tensor<1>, bias: Tensor<1>) -> Tensor<2> {
    let [batch, width] = x.dims();
    assert_eq!(width, conv.input.values());
    let operands = [Operand::new(x), Operand::new(weight), Operand::new(bias)];
    let y = with_scheme!(conv, choice, forward(operands.each_ref().map(Operand::values)));
    graph::record(operands, graph::matrix(y, batch), Convolved(conv, choice))
}

impl Adjoint<3> for Convolved {
    fn gradients(self, inputs: [&[f32]; 3], upstream: &[f32], needed: [bool; 3]) -> [Option<Buffer>; 3] {
        with_scheme!(self.0, self.1, backward(inputs, upstream, needed))
    }
}

fn forward(scheme: &impl Scheme, conv: Conv, [x, weight, bias]: [&[f32]; 3]) -> Buffer {
    let weights = scheme.forward_weights(weight);
    let images = scheme.images_at_a_time();
    let mut y = Buffer::dirty(x.len() / conv.input.values() * conv.output().values());
    let pieces =
        y.par_chunks_mut(images * conv.output().values()).zip(x.par_chunks(images * conv.input.values()));
    pieces.for_each(|(y, x)| scheme.forward(&weights, bias, x, y));
    y
}

/// A few images in the backward pass, with the place for their gradient if it is needed.
struct Piece<'a> {
    x: &'a [f32],
    upstream: &'a [f32],
    of_x: Option<&'a mut [f32]>,
}

fn backward(
    scheme: &impl Scheme,
    conv: Conv,
    [x, weight, _]: [&[f32]; 3],
    upstream: &[f32],
    needed: [bool; 3],
) -> [Option<Buffer>; 3] {
    let weights = needed[0].then(|| scheme.backward_weights(weight));
    let mut of_x = needed[0].then(|| Buffer::dirty(x.len()));
    let x_piece = scheme.images_at_a_time() * conv.input.values();
    let y_piece = scheme.images_at_a_time() * conv.output().values();
    let mut places = of_x.as_mut().map(|of_x| of_x.chunks_mut(x_piece));
    let piece = |(x, upstream)| Piece { x, upstream, of_x: places.as_mut().and_then(Iterator::next) };
    let mut pieces: Vec<Piece> = x.chunks(x_piece).zip(upstream.chunks(y_piece)).map(piece).collect();

    // Each share sums its own pieces, and must have enough of them to pay for its sums.
    let share = pieces.len().div_ceil((pieces.len() / 8).next_power_of_two().min(MAX_SHARES));
    let sum_share = |pieces: &mut [Piece]| {
        let mut sums = [
            needed[1].then(|| Buffer::dirty(scheme.sums_length())),
            needed[2].then(|| Buffer::zeroed(conv.channels)),
        ];
        for (index, Piece { x, upstream, of_x }) in pieces.iter_mut().enumerate() {
            let start = if index == 0 { Start::Zero } else { Start::Output };
            scheme.backward(
                x,
                upstream,
                weights.as_ref().zip(of_x.take()),
                sums[0].as_deref_mut().map(|sums| (start, sums)),
            );
            if let Some(of_bias) = &mut sums[1] {
                add_rows(of_bias, upstream);
            }
        }
        sums
    };
    let mut shares = pieces.par_chunks_mut(share).map(sum_share).collect::<Vec<_>>().into_iter();
    let mut totals = shares.next().expect("a batch has an image");
    for share in shares {
        totals
            .iter_mut()
            .flatten()
            .zip(share.iter().flatten())
            .for_each(|(total, share)| add_rows(total, share));
    }
    let [sums, of_bias] = totals;
    [of_x, sums.map(|sums| scheme.weight_gradient(&sums)), of_bias]
}
