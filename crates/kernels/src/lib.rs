//! The operations that Mimetry's networks spend their time in, as a Burn extension.
//!
//! On the CPU each runs a tuned kernel with its own backward pass (`cpu/`). On any other device it
//! runs Burn's plain operations (`plain.rs`), which are also what the kernels are tested against.
//!
//! A batch is a matrix with one row an input. Images are channels-last: a row is ordered by image
//! row, column and channel. Parameters are flat, in PyTorch's order.
//!
//! Kernels use the current rayon pool. They split their work by the shapes alone and add the parts
//! in a fixed order, so no result depends on the number of threads.
//!
//! This crate serves Mimetry alone, and may change in any release.

#![warn(missing_docs)]

mod cpu;
mod heap;
mod plain;
#[cfg(test)]
mod tests;

use burn::backend::DispatchDevice;
use burn::tensor::Tensor;
pub use cpu::buffer::release_buffers;
pub use cpu::elementwise::{add_scaled, dot, exp_each, sigmoid_each, tanh_each};
pub use cpu::factor::Factor;
pub use cpu::simd::instruction_set;
pub use cpu::transformer::{attend, gelu_each, layer_norm};
pub use heap::trim_heap;
use serde::{Deserialize, Serialize};

/// The size of each image in a batch.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Size {
    pub height: usize,
    pub width: usize,
    pub channels: usize,
}

impl Size {
    fn area(self) -> usize {
        self.height * self.width
    }

    fn values(self) -> usize {
        self.area() * self.channels
    }
}

fn on_cpu<const D: usize>(tensor: &Tensor<D>) -> bool {
    matches!(tensor.device().without_autodiff().as_dispatch(), DispatchDevice::Flex(_))
}

/// A convolution with a square kernel.
#[derive(Clone, Copy, Debug)]
pub struct Conv {
    /// The size before any upsampling.
    pub input: Size,
    /// The channels of the output.
    pub channels: usize,
    /// The side of the kernel.
    pub kernel: usize,
    /// How the kernel moves over the image.
    pub sweep: Sweep,
}

/// How a kernel moves over an image.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the fields are PyTorch's")]
pub enum Sweep {
    /// As in PyTorch's `Conv2d`.
    Window { stride: usize, padding: usize },
    /// Both sides are doubled by nearest neighbour, and an odd kernel then keeps that size.
    Upsampled,
    /// As in PyTorch's `ConvTranspose2d`, whose weights have the input channel first.
    Transposed { stride: usize, padding: usize },
}

impl Sweep {
    /// The sweep with which an odd `kernel` keeps an image's size.
    pub fn same(kernel: usize) -> Self {
        Self::Window { stride: 1, padding: kernel / 2 }
    }

    /// What becomes of an image's `side`, if anything is left of it.
    pub fn side(self, side: usize, kernel: usize) -> Option<usize> {
        match self {
            Self::Window { stride, padding } => {
                Some((side + 2 * padding).checked_sub(kernel)?.checked_div(stride)? + 1)
            }
            Self::Upsampled => Some(2 * side),
            Self::Transposed { stride, padding } => ((side - 1) * stride + kernel).checked_sub(2 * padding),
        }
        .filter(|&side| side > 0)
    }
}

impl Conv {
    /// `weight` is ordered by output channel, input channel, row and column.
    pub fn apply(self, x: Tensor<2>, weight: Tensor<1>, bias: Tensor<1>) -> Tensor<2> {
        if on_cpu(&x) {
            cpu::conv::apply(self, cpu::conv::fastest(self), x, weight, bias)
        } else {
            plain::conv(self, x, weight, bias)
        }
    }

    fn output(self) -> Size {
        let side = |side| self.sweep.side(side, self.kernel).expect("the kernel fits the image");
        Size { height: side(self.input.height), width: side(self.input.width), channels: self.channels }
    }
}

/// Pooling on its own. [`Norm`] has the commonest kind built in.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Pool {
    /// The largest of each window, with stride 2, and then ReLU if `relu`.
    Max { kernel: usize, relu: bool },
    /// Means that fill a square image, as in PyTorch's `AdaptiveAvgPool2d`.
    Average { side: usize },
}

impl Pool {
    /// Pools images of size `input`.
    pub fn apply(self, input: Size, x: Tensor<2>) -> Tensor<2> {
        if on_cpu(&x) { cpu::pool::apply(self, input, x) } else { plain::pool(self, input, x) }
    }
}

/// Batch norm, then an activation, then perhaps pooling.
#[derive(Clone, Copy, Debug)]
pub struct Norm {
    /// The size before any pooling.
    pub input: Size,
    /// The activation's slope below zero: 0 for ReLU, 1 for none, and between for leaky ReLU.
    pub slope: f32,
    /// Whether 2×2 max pooling follows.
    pub pool: bool,
}

/// A mean and a biased variance for each channel.
#[derive(Clone)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Statistics {
    pub mean: Tensor<1>,
    pub variance: Tensor<1>,
}

impl Norm {
    const EPSILON: f64 = 1e-5;

    /// Normalises by the `given` statistics, or else by the batch's own. Returns those it used.
    pub fn apply(
        self,
        x: Tensor<2>,
        scale: Tensor<1>,
        shift: Tensor<1>,
        given: Option<Statistics>,
    ) -> (Tensor<2>, Statistics) {
        if on_cpu(&x) {
            cpu::norm::apply(self, x, scale, shift, given)
        } else {
            plain::norm(self, x, scale, shift, given)
        }
    }

    fn output(self) -> Size {
        let scale = 1 + usize::from(self.pool);
        Size { height: self.input.height / scale, width: self.input.width / scale, ..self.input }
    }
}

/// A linear layer, and then ReLU if `relu`. `weight` is ordered by output and then input.
pub fn linear(x: Tensor<2>, weight: Tensor<1>, bias: Tensor<1>, relu: bool) -> Tensor<2> {
    if on_cpu(&x) { cpu::linear::apply(x, weight, bias, relu) } else { plain::linear(x, weight, bias, relu) }
}

/// The end of a residual block: ReLU of the sum.
pub fn add_relu(x: Tensor<2>, shortcut: Tensor<2>) -> Tensor<2> {
    if on_cpu(&x) { cpu::residual::apply(x, shortcut) } else { plain::add_relu(x, shortcut) }
}

/// Takes each row as a matrix of `rows` rows, and transposes it. That moves channels first or last.
pub fn transpose(x: Tensor<2>, rows: usize) -> Tensor<2> {
    match x.dims()[1] {
        width if rows == 1 || rows == width => x,
        _ if on_cpu(&x) => cpu::transpose::apply(x, rows),
        _ => plain::transpose(x, rows),
    }
}

/// The coefficients of the polynomial in each of Newton and Schulz's steps, as Muon has them.
const NEWTON_SCHULZ: [f32; 3] = [3.4445, -4.775, 2.0315];
const NEWTON_SCHULZ_STEPS: usize = 5;
/// Keeps a matrix of zeros from being divided by its norm.
const LEAST_NORM: f32 = 1e-7;

/// A matrix of `rows` rows, with its singular values brought near to 1. That is the direction of Muon's step.
pub fn orthogonalise(matrix: Tensor<1>, rows: usize) -> Tensor<1> {
    if on_cpu(&matrix) { cpu::orthogonal::apply(matrix, rows) } else { plain::orthogonalise(matrix, rows) }
}

/// How an optimiser turns gradients into changes. Each is PyTorch's of that name.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Rule {
    /// Stochastic gradient descent.
    Sgd {
        /// The share of its velocity that a step keeps.
        momentum: f32,
        /// The weight decay.
        decay: f32,
    },
    /// The second beta is 0.999, and epsilon 1e-8.
    Adam {
        /// The first beta.
        momentum: f64,
    },
    /// With Keras's defaults: decay 0.9, epsilon 1e-7.
    RmsProp,
}

impl Rule {
    /// How many running means it keeps for each parameter.
    pub fn moments(self) -> usize {
        if matches!(self, Self::Adam { .. }) { 2 } else { 1 }
    }
}

/// One step of an optimiser.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// The update rule.
    pub rule: Rule,
    /// The learning rate.
    pub rate: f32,
    /// The weight in the loss of the parameter's absolute values.
    pub l1: f32,
    /// Which step this is, from 1.
    pub number: i32,
}

impl Step {
    /// Returns the changed `values`, and updates the rule's `moments`, which start at zero.
    pub fn apply(self, values: Tensor<1>, gradient: Tensor<1>, moments: &mut Vec<Tensor<1>>) -> Tensor<1> {
        if on_cpu(&values) {
            cpu::step::apply(self, values, gradient, moments)
        } else {
            plain::step(self, values, gradient, moments)
        }
    }

    /// Adam's rate and the factor on its mean square, which undo the moments' start at zero.
    fn adam_corrections(self, momentum: f64) -> (f32, f32) {
        let settled = |beta: f64| (1.0 - beta.powi(self.number)) as f32;
        (self.rate / settled(momentum), settled(0.999).recip())
    }
}
