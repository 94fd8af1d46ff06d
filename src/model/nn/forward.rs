//! Running a batch through a network. Neighbouring layers go to one kernel where there is one for them.

use burn::tensor::Tensor;
use burn::tensor::activation::{leaky_relu, relu};
use burn::tensor::module::interpolate;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};
use mimetry_kernels::{self as kernels, Conv, Norm, Pool, Size, Statistics, Sweep};
use rand::RngExt;

use super::layer::Parameter;
use super::network::Stage;
use super::tensor;
use crate::data::Shape;
use crate::model::{Filter, Layer, Network};
use crate::support::rng::Rng;

pub(crate) const LEAKY_SLOPE: f32 = 0.2;

#[derive(Clone, Copy)]
pub enum Mode {
    /// Batch norm uses its running statistics, and nothing is dropped.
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

struct Pass<'a> {
    mode: Mode,
    /// Kept only if a layer appends it.
    input: Option<Tensor<2>>,
    /// For each open residual block, the path that is not being run, channels-last.
    other_paths: Vec<Tensor<2>>,
    dropout: Option<&'a mut Rng>,
}

impl Network {
    /// Rows of `x` and of the result are ordered by channel, row and column.
    pub fn forward(&mut self, x: Tensor<2>, mode: Mode) -> Tensor<2> {
        let (mut batch, mut done) = (Batch::first(tensor::on(x, &self.device)), 0);
        let appends = self.stages.iter().any(|stage| stage.layer == Layer::AppendInput);
        let input = appends.then(|| batch.values.clone());
        let mut pass = Pass { mode, input, other_paths: Vec::new(), dropout: self.dropout.as_deref_mut() };
        while done < self.stages.len() {
            let taken;
            (batch, taken) = run_next(&mut self.stages[done..], batch, &mut pass);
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
fn run_next(stages: &mut [Stage], x: Batch, pass: &mut Pass) -> (Batch, usize) {
    let input = stages[0].input;
    let size = Size { height: input.height, width: input.width, channels: input.channels };
    let layer = |index: usize| stages.get(index).map(|stage| stage.layer);
    let convolve = |stage: &Stage, Filter { channels, kernel, .. }, sweep, x: Batch| {
        let weight = stage.parameters[0].values.clone();
        let no_bias = || Tensor::zeros([channels], &weight.device().without_autodiff());
        let bias = stage.parameters.get(1).map_or_else(no_bias, |bias| bias.values.clone());
        Batch::last(Conv { input: size, channels, kernel, sweep }.apply(x.into_last(input), weight, bias))
    };
    match (stages[0].layer, layer(1)) {
        (Layer::Upsample, Some(Layer::Conv(filter)))
            if filter.stride == 1 && 2 * filter.padding + 1 == filter.kernel =>
        {
            (convolve(&stages[1], filter, Sweep::Upsampled, x), 2)
        }
        (first @ (Layer::Conv(_) | Layer::ConvTranspose(_)), _) => {
            let (filter, sweep) = first.convolution().expect("it is one");
            (convolve(&stages[0], filter, sweep, x), 1)
        }
        (Layer::BatchNorm { .. }, next) => {
            let (slope, taken) = match next {
                Some(Layer::Relu) => (0.0, 2),
                Some(Layer::LeakyRelu) => (LEAKY_SLOPE, 2),
                _ => (1.0, 1),
            };
            let norm = Norm { input: size, slope, pool: layer(taken) == Some(Layer::POOL) };
            (
                Batch::last(normalise(norm, x.into_last(input), &mut stages[0].parameters, pass.mode)),
                taken + usize::from(norm.pool),
            )
        }
        (Layer::Linear { .. }, next) => {
            let [weight, bias] = [0, 1].map(|at| stages[0].parameters[at].values.clone());
            let then_relu = next == Some(Layer::Relu);
            (Batch::first(kernels::linear(x.values, weight, bias, then_relu)), 1 + usize::from(then_relu))
        }
        (Layer::Relu, _) => (Batch { values: relu(x.values), ..x }, 1),
        (Layer::LeakyRelu, _) => (Batch { values: leaky_relu(x.values, LEAKY_SLOPE.into()), ..x }, 1),
        (Layer::Tanh, _) => (Batch { values: x.values.tanh(), ..x }, 1),
        (Layer::Flatten | Layer::Unflatten { .. }, _) => (Batch::first(x.into_first(input)), 1),
        (Layer::MaxPool { kernel }, _) => {
            (Batch::last(Pool::Max { kernel }.apply(size, x.into_last(input))), 1)
        }
        (Layer::AveragePool { side }, _) => {
            (Batch::last(Pool::Average { side }.apply(size, x.into_last(input))), 1)
        }
        (Layer::Dropout, _) => match (pass.mode, &mut pass.dropout) {
            (Mode::Train { .. }, Some(rng)) => (Batch { values: drop_half(x.values, rng), ..x }, 1),
            _ => (x, 1),
        },
        (Layer::Upsample, _) => {
            let images = x.into_first(input).reshape([
                -1,
                size.channels as i64,
                size.height as i64,
                size.width as i64,
            ]);
            let doubled = InterpolateOptions::new(InterpolateMode::Nearest)
                .with_output_size([2 * input.height, 2 * input.width]);
            (Batch::first(interpolate(images, doubled).flatten(1, 3)), 1)
        }
        (Layer::AppendInput, _) => {
            (Batch::first(Tensor::cat(vec![x.values, pass.input.clone().expect("it was kept")], 1)), 1)
        }
        (Layer::Branch, _) => {
            let values = x.into_last(input);
            pass.other_paths.push(values.clone());
            (Batch::last(values), 1)
        }
        (Layer::Shortcut, _) => {
            let other = pass.other_paths.last_mut().expect("a block is open");
            (Batch::last(std::mem::replace(other, x.into_last(input))), 1)
        }
        (Layer::Join, _) => {
            let other = pass.other_paths.pop().expect("a block is open");
            (Batch::last(kernels::add_relu(other, x.into_last(input))), 1)
        }
    }
}

fn drop_half(x: Tensor<2>, rng: &mut Rng) -> Tensor<2> {
    let mask = (0..x.shape().num_elements()).map(|_| 2.0 * f32::from(rng.random::<bool>())).collect();
    tensor::beside(tensor::matrix(mask, x.dims()[1]), &x) * x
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
