//! Winograd's minimal filtering (Lavin and Gray, 2016), on tiles of 6×6.
//!
//! Tiles and weights are transformed to 36 points, multiplied point by point, and transformed back.
//! A 3×3 kernel gets 4×4 outputs a tile, with a quarter of the multiplications, and a 5×5 kernel gets
//! 2×2, with 0.36 of them. Every step is linear, so the backward pass runs the transposed steps.

mod points;
mod tiling;
mod transform;

use self::points::{POINTS, Points};
use self::tiling::Tiling;
use self::transform::{OfInput, OfOutput, OfWeights, SIDE};
use super::Scheme;
use crate::cpu::buffer::Buffer;
use crate::cpu::product::Start;
use crate::cpu::transpose;
use crate::{Conv, Size, Sweep};

pub fn saves_work(conv: Conv) -> bool {
    let tiles_along = |length: usize| length.div_ceil(SIDE + 1 - conv.kernel);
    matches!(conv.kernel, 3 | 5)
        && 3 * POINTS * tiles_along(conv.output().height) * tiles_along(conv.output().width)
            < 2 * conv.output().area() * conv.kernel.pow(2)
}

/// Tiles give `OUT` × `OUT` outputs of a kernel with side `KERNEL`.
pub struct Winograd<const OUT: usize, const KERNEL: usize> {
    input: Tiling<OfInput, SIDE>,
    output: Tiling<OfOutput, OUT>,
    inputs: usize,
    outputs: usize,
}

impl<const OUT: usize, const KERNEL: usize> Winograd<OUT, KERNEL> {
    pub fn new(conv: Conv) -> Self {
        let Sweep::Window { stride: 1, padding } = conv.sweep else { panic!("tiles need a stride of 1") };
        assert_eq!(conv.kernel, KERNEL);
        Self {
            input: Tiling::new(conv.input, conv.output(), OUT, padding),
            output: Tiling::new(conv.output(), conv.output(), OUT, 0),
            inputs: conv.input.channels,
            outputs: conv.channels,
        }
    }

    /// A kernel is an image of one tile.
    fn kernels(channels: usize) -> Tiling<OfWeights, KERNEL> {
        let kernel = Size { height: KERNEL, width: KERNEL, channels };
        Tiling::new(kernel, kernel, KERNEL, 0)
    }
}

impl<const OUT: usize, const KERNEL: usize> Scheme for Winograd<OUT, KERNEL> {
    type Weights = Points;

    /// Enough tiles that reading the weights costs no more than reading and writing the points.
    fn images_at_a_time(&self) -> usize {
        (2 * self.inputs * self.outputs / (self.inputs + self.outputs)).max(48).div_ceil(self.input.count())
    }

    fn forward_weights(&self, weight: &[f32]) -> Points {
        Self::kernels(self.outputs).to_points(&transpose::each(
            weight,
            self.outputs,
            self.inputs * KERNEL * KERNEL,
        ))
    }

    fn forward(&self, weights: &Points, bias: &[f32], x: &[f32], y: &mut [f32]) {
        let products = self.input.to_points(x).times(weights);
        self.output.to_images(&products, Some(bias), y);
    }

    fn backward_weights(&self, weight: &[f32]) -> Points {
        Self::kernels(self.inputs).to_points(&transpose::each(weight, self.inputs, KERNEL * KERNEL))
    }

    fn sums_length(&self) -> usize {
        Points::products_length(self.inputs, self.outputs)
    }

    fn backward(
        &self,
        x: &[f32],
        upstream: &[f32],
        of_x: Option<(&Points, &mut [f32])>,
        sums: Option<(Start, &mut [f32])>,
    ) {
        let of_products = self.output.to_points(upstream);
        if let Some((start, sums)) = sums {
            self.input.to_points(x).multiply(true, &of_products, start, sums);
        }
        if let Some((weights, of_x)) = of_x {
            self.input.to_images(&of_products.times(weights), None, of_x);
        }
    }

    fn weight_gradient(&self, sums: &[f32]) -> Buffer {
        let mut outputs_last = Buffer::dirty(self.inputs * KERNEL * KERNEL * self.outputs);
        Self::kernels(self.outputs).to_images(sums, None, &mut outputs_last);
        transpose::each(&outputs_last, self.inputs * KERNEL * KERNEL, self.outputs)
    }
}
