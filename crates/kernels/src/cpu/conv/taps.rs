//! Convolution tap by tap: multiply every pixel by the weights of every tap, and then let each output
//! add up the products that its taps land on.
//!
//! After upsampling, four taps land on copies of one pixel and share its product. So this takes a
//! quarter of the multiplications, exactly, and the enlarged image never exists. It also suits a
//! last layer, whose taps fill a vector where its few channels would not. A transposed convolution
//! is this by definition.

use pulp::Simd;

use super::Scheme;
use crate::cpu::buffer::Buffer;
use crate::cpu::product::{Left, Offsets, Right, Start, multiply};
use crate::cpu::simd::{Isa, Vector, vectorised};
use crate::{Conv, Sweep};

pub struct Taps {
    conv: Conv,
    /// The products of one pixel: by tap and then output channel, filled up to whole vectors.
    width: usize,
    /// For each output pixel in turn, where its products start among those of an image.
    sources: Vec<usize>,
    /// Where each output pixel's part of `sources` starts, and then where the last ends.
    bounds: Vec<usize>,
}

/// The input position that a tap of the output position `at` lands on, along one axis.
fn landing(conv: Conv, at: usize, tap: usize) -> Option<usize> {
    match conv.sweep {
        Sweep::Window { stride, padding } => (at * stride + tap).checked_sub(padding),
        Sweep::Upsampled => Some((at + tap).checked_sub(conv.kernel / 2)? / 2),
        Sweep::Transposed { stride, padding } => {
            Some((at + padding).checked_sub(tap).filter(|spread| spread.is_multiple_of(stride))? / stride)
        }
    }
}

impl Taps {
    pub fn new(conv: Conv) -> Self {
        let output = conv.output();
        let side = conv.kernel;
        let width = (side * side * conv.channels).next_multiple_of(Isa::widest().lanes());
        // For each output position along one axis: the taps that land inside, with their input positions.
        let landings = |outputs: usize, inputs: usize| -> Vec<Vec<(usize, usize)>> {
            let inside = |at, tap| Some((tap, landing(conv, at, tap).filter(|&input| input < inputs)?));
            (0..outputs).map(|at| (0..side).filter_map(|tap| inside(at, tap)).collect()).collect()
        };
        let mut sources = Vec::new();
        let mut bounds = vec![0];
        let columns = landings(output.width, conv.input.width);
        for rows in landings(output.height, conv.input.height) {
            for columns in &columns {
                for &(tap_row, row) in &rows {
                    let source = |&(tap, column): &(usize, usize)| {
                        (row * conv.input.width + column) * width + (tap_row * side + tap) * conv.channels
                    };
                    sources.extend(columns.iter().map(source));
                }
                bounds.push(sources.len());
            }
        }
        Self { conv, width, sources, bounds }
    }

    /// Where the weights of an input channel start, and where a product's weight lies from there.
    /// The filling repeats a weight: nothing reads its products, and their gradients are zero.
    fn weight_offsets(&self) -> (Offsets, Offsets) {
        let taps = self.conv.kernel.pow(2);
        let inputs = self.conv.input.channels;
        let outputs = self.conv.channels;
        let (input_step, output_step) = match self.conv.sweep {
            Sweep::Transposed { .. } => (outputs * taps, taps),
            _ => (taps, inputs * taps),
        };
        let products = (0..self.width).map(|at| at % outputs * output_step + (at / outputs).min(taps - 1));
        (Offsets::every(input_step, inputs), Offsets::new(products))
    }

    #[inline(always)]
    fn gather<S: Simd>(&self, simd: S, products: &[f32], bias: &[f32], y: &mut [f32]) {
        for (y, bounds) in y.chunks_exact_mut(bias.len()).zip(self.bounds.windows(2)) {
            for channel in (0..bias.len()).step_by(S::F32_LANES) {
                let mut sum = Vector::load(simd, bias, channel);
                for source in &self.sources[bounds[0]..bounds[1]] {
                    sum = sum + Vector::load(simd, products, source + channel);
                }
                sum.store(y, channel);
            }
        }
    }

    #[inline(always)]
    fn scatter<S: Simd>(&self, simd: S, upstream: &[f32], products: &mut [f32]) {
        for (upstream, bounds) in upstream.chunks_exact(self.conv.channels).zip(self.bounds.windows(2)) {
            for channel in (0..upstream.len()).step_by(S::F32_LANES) {
                let gradient = Vector::load(simd, upstream, channel);
                for source in &self.sources[bounds[0]..bounds[1]] {
                    gradient.add_to(products, source + channel);
                }
            }
        }
    }
}

impl Scheme for Taps {
    type Weights = Right<'static>;

    fn images_at_a_time(&self) -> usize {
        96usize.div_ceil(self.conv.input.area())
    }

    fn forward_weights(&self, weight: &[f32]) -> Self::Weights {
        let (rows, columns) = &self.weight_offsets();
        Right::gathered(Left { values: weight, rows, columns })
    }

    fn forward(&self, weights: &Self::Weights, bias: &[f32], x: &[f32], y: &mut [f32]) {
        let inputs = self.conv.input.channels;
        let pixels = x.len() / self.conv.input.channels;
        let mut products = Buffer::dirty(pixels * self.width);
        let x =
            Left { values: x, rows: &Offsets::every(inputs, pixels), columns: &Offsets::every(1, inputs) };
        multiply(x, weights, Start::Zero, &mut products);
        for (products, y) in products
            .chunks(self.conv.input.area() * self.width)
            .zip(y.chunks_mut(self.conv.output().values()))
        {
            vectorised!(Isa::dividing(self.conv.channels), |simd| self.gather(simd, products, bias, y));
        }
    }

    fn backward_weights(&self, weight: &[f32]) -> Self::Weights {
        let (columns, rows) = &self.weight_offsets();
        Right::gathered(Left { values: weight, rows, columns })
    }

    fn sums_length(&self) -> usize {
        self.conv.input.channels * self.width
    }

    fn backward(
        &self,
        x: &[f32],
        upstream: &[f32],
        of_x: Option<(&Self::Weights, &mut [f32])>,
        sums: Option<(Start, &mut [f32])>,
    ) {
        let inputs = self.conv.input.channels;
        let pixels = x.len() / self.conv.input.channels;
        let mut of_products = Buffer::zeroed(pixels * self.width);
        let images = of_products.chunks_mut(self.conv.input.area() * self.width);
        for (of_products, upstream) in images.zip(upstream.chunks(self.conv.output().values())) {
            vectorised!(Isa::dividing(self.conv.channels), |simd| self.scatter(simd, upstream, of_products));
        }
        if let Some((start, sums)) = sums {
            let x = Left {
                values: x,
                rows: &Offsets::every(inputs, pixels),
                columns: &Offsets::every(1, inputs),
            };
            multiply(x.transposed(), &Right::rows(&of_products, pixels, self.width, self.width), start, sums);
        }
        if let Some((weights, of_x)) = of_x {
            let rows = &Offsets::every(self.width, pixels);
            let columns = &Offsets::every(1, self.width);
            multiply(Left { values: &of_products, rows, columns }, weights, Start::Zero, of_x);
        }
    }

    fn weight_gradient(&self, sums: &[f32]) -> Buffer {
        let (inputs, products) = self.weight_offsets();
        let used = self.conv.kernel.pow(2) * self.conv.channels;
        let mut gradient = Buffer::dirty(self.conv.input.channels * used);
        for (sums, &input) in sums.chunks(self.width).zip(inputs.as_slice()) {
            let from_input = &mut gradient[input..];
            sums[..used].iter().zip(products.as_slice()).for_each(|(&sum, &at)| from_input[at] = sum);
        }
        gradient
    }
}
