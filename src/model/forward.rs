//! Running a batch through a network. Neighbouring layers go to one kernel where there is one for them.

use burn::tensor::Tensor;
use burn::tensor::activation::{leaky_relu, relu};
use burn::tensor::module::{interpolate, max_pool2d};
use burn::tensor::ops::{InterpolateMode, InterpolateOptions, MaxPoolOptions};
use mimetry_kernels::{self as kernels, Conv, Norm, Size, Statistics};

use super::layer::Parameter;
use super::network::Stage;
use super::{Layer, Network, tensor};
use crate::data::Shape;

const LEAKY_SLOPE: f32 = 0.2;

#[derive(Clone, Copy)]
pub enum Mode {
    /// Batch norm uses its running statistics.
    Eval,
    /// Batch norm uses the batch's statistics, and moves the running ones toward them by `momentum`.
    Train { momentum: f64 },
}

impl Mode {
    pub const TRAIN: Self = Self::Train { momentum: 0.1 };
}

/// One row an input. Kernels take images channels-last; everything else has PyTorch's order.
struct Batch {
    values: Tensor<2>,
    channels_last: bool,
}

impl Batch {
    fn first(values: Tensor<2>) -> Self {
        Self { values, channels_last: false }
    }

    fn last(values: Tensor<2>) -> Self {
        Self { values, channels_last: true }
    }

    fn into_first(self, shape: Shape) -> Tensor<2> {
        if self.channels_last { kernels::transpose(self.values, shape.area()) } else { self.values }
    }

    fn into_last(self, shape: Shape) -> Tensor<2> {
        if self.channels_last { self.values } else { kernels::transpose(self.values, shape.channels) }
    }
}

impl Network {
    /// Rows of `x` and of the result are ordered by channel, row and column.
    pub fn forward(&mut self, x: Tensor<2>, mode: Mode) -> Tensor<2> {
        let (mut batch, mut done) = (Batch::first(tensor::on(x, &self.device)), 0);
        while done < self.stages.len() {
            let taken;
            (batch, taken) = run_next(&mut self.stages[done..], batch, mode);
            done += taken;
        }
        let last = self.stages.last().expect("a network has a layer");
        batch.into_first(last.layer.output(last.input).expect("the layers fit"))
    }

    pub fn eval(&self, x: Tensor<2>) -> Tensor<2> {
        self.clone().forward(x, Mode::Eval)
    }
}

/// Runs the first of `stages` and those that fuse with it, and says how many that was.
fn run_next(stages: &mut [Stage], x: Batch, mode: Mode) -> (Batch, usize) {
    let input = stages[0].input;
    let size = Size { height: input.height, width: input.width, channels: input.channels };
    let layer = |index: usize| stages.get(index).map(|stage| stage.layer);
    let weight_and_bias = |index: usize| [0, 1].map(|at| stages[index].parameters[at].values.clone());
    let images = |x: Batch| {
        x.into_first(input).reshape([-1, input.channels as i64, input.height as i64, input.width as i64])
    };
    match (stages[0].layer, layer(1)) {
        (first @ Layer::Conv { channels, kernel }, _)
        | (first @ Layer::Upsample, Some(Layer::Conv { channels, kernel })) => {
            let upsample = first == Layer::Upsample;
            let [weight, bias] = weight_and_bias(upsample.into());
            let y = Conv { input: size, channels, kernel, upsample }.apply(x.into_last(input), weight, bias);
            (Batch::last(y), 1 + usize::from(upsample))
        }
        (Layer::BatchNorm { .. }, next) => {
            let (slope, taken) = match next {
                Some(Layer::Relu) => (0.0, 2),
                Some(Layer::LeakyRelu) => (LEAKY_SLOPE, 2),
                _ => (1.0, 1),
            };
            let norm = Norm { input: size, slope, pool: layer(taken) == Some(Layer::MaxPool) };
            (
                Batch::last(normalise(norm, x.into_last(input), &mut stages[0].parameters, mode)),
                taken + usize::from(norm.pool),
            )
        }
        (Layer::Linear { .. }, next) => {
            let ([weight, bias], then_relu) = (weight_and_bias(0), next == Some(Layer::Relu));
            (Batch::first(kernels::linear(x.values, weight, bias, then_relu)), 1 + usize::from(then_relu))
        }
        (Layer::Relu, _) => (Batch { values: relu(x.values), ..x }, 1),
        (Layer::LeakyRelu, _) => (Batch { values: leaky_relu(x.values, LEAKY_SLOPE.into()), ..x }, 1),
        (Layer::Tanh, _) => (Batch { values: x.values.tanh(), ..x }, 1),
        (Layer::Flatten | Layer::Unflatten { .. }, _) => (Batch::first(x.into_first(input)), 1),
        (Layer::MaxPool, _) => (
            Batch::first(
                max_pool2d(images(x), MaxPoolOptions::new([2, 2]).with_stride([2, 2])).flatten(1, 3),
            ),
            1,
        ),
        (Layer::Upsample, _) => {
            let doubled = InterpolateOptions::new(InterpolateMode::Nearest)
                .with_output_size([2 * input.height, 2 * input.width]);
            (Batch::first(interpolate(images(x), doubled).flatten(1, 3)), 1)
        }
    }
}

/// Burn's own module accumulates the biased variance, where PyTorch takes the unbiased.
fn normalise(norm: Norm, x: Tensor<2>, parameters: &mut [Parameter], mode: Mode) -> Tensor<2> {
    let [mean, variance, affine @ ..] = parameters else { unreachable!("batch norm has its statistics") };
    let (scale, shift) = match affine {
        [scale, shift] => (scale.values.clone(), shift.values.clone()),
        _ => (mean.values.ones_like(), mean.values.zeros_like()),
    };
    let Mode::Train { momentum } = mode else {
        let running = Statistics { mean: mean.values.clone(), variance: variance.values.clone() };
        return norm.apply(x, scale, shift, Some(running)).0;
    };
    let count = (x.shape().num_elements() / norm.input.channels) as f64;
    let (y, batch) = norm.apply(x, scale, shift, None);
    let unbiased = batch.variance * (count / (count - 1.0).max(1.0));
    for (running, current) in [(mean, batch.mean), (variance, unbiased)] {
        running.values = running.values.clone() * (1.0 - momentum) + current * momentum;
    }
    y
}
