//! Running a batch through a network. Neighbouring layers go to one kernel where there is one for them.

use burn::tensor::Tensor;
use burn::tensor::activation::{leaky_relu, relu};
use burn::tensor::module::interpolate;
use burn::tensor::ops::{InterpolateMode, InterpolateOptions};
use mimetry_kernels::{self as kernels, Conv, Norm, Pool, Size, Statistics, Sweep};
use rand::RngExt;

use super::layer::Parameter;
use super::network::Stage;
use super::{tensor, transfer};
use crate::data::Shape;
use crate::model::{Filter, Layer, Network};
use crate::support::rng::Rng;

pub(in crate::model) const LEAKY_SLOPE: f32 = 0.2;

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

/// `[batch, values]`. Kernels take images channels-last; everything else has PyTorch's order.
struct Activations {
    values: Tensor<2>,
    channels_last: bool,
}

impl Activations {
    fn channels_first(values: Tensor<2>) -> Self {
        Self { values, channels_last: false }
    }

    fn channels_last(values: Tensor<2>) -> Self {
        Self { values, channels_last: true }
    }

    fn into_channels_first(self, shape: Shape) -> Tensor<2> {
        if self.channels_last { kernels::transpose(self.values, shape.area()) } else { self.values }
    }

    fn into_channels_last(self, shape: Shape) -> Tensor<2> {
        if self.channels_last { self.values } else { kernels::transpose(self.values, shape.channels) }
    }
}

/// What one forward pass carries from layer to layer, beside the activations.
struct Pass<'a> {
    mode: Mode,
    /// Kept only if a layer appends it.
    input: Option<Tensor<2>>,
    /// For each open residual block, the path that is not being run, channels-last.
    other_paths: Vec<Tensor<2>>,
    dropout: Option<&'a mut Rng>,
}

impl Network {
    /// From `[batch, inputs]` to `[batch, outputs]`. The rows of both are ordered by channel, row and column.
    pub fn forward(&mut self, x: Tensor<2>, mode: Mode) -> Tensor<2> {
        let mut x = Activations::channels_first(transfer::on(x, &self.device));
        let appends_input = self.stages.iter().any(|stage| stage.layer == Layer::AppendInput);
        let input = appends_input.then(|| x.values.clone());
        let mut pass = Pass { mode, input, other_paths: Vec::new(), dropout: self.dropout.as_deref_mut() };
        let mut done = 0;
        while done < self.stages.len() {
            let (next, stages_run) = run_fused(&mut self.stages[done..], x, &mut pass);
            x = next;
            done += stages_run;
        }
        let last = self.stages.last().expect("a network has a layer");
        x.into_channels_first(last.layer.output(last.input).expect("the layers fit"))
    }

    pub fn eval(&self, x: Tensor<2>) -> Tensor<2> {
        self.clone().forward(x, Mode::Eval)
    }
}

/// Runs the first of `stages` and those that fuse with it, and says how many that was.
fn run_fused(stages: &mut [Stage], x: Activations, pass: &mut Pass) -> (Activations, usize) {
    let input = stages[0].input;
    let layer = |index: usize| stages.get(index).map(|stage| stage.layer);
    match (stages[0].layer, layer(1)) {
        (Layer::Upsample, Some(Layer::Conv(filter)))
            if filter.stride == 1 && 2 * filter.padding + 1 == filter.kernel =>
        {
            (convolve(x, input, filter, Sweep::Upsampled, &stages[1].parameters), 2)
        }
        (Layer::BatchNorm { .. }, next) => {
            let (slope, with_activation) = match next {
                Some(Layer::Relu) => (0.0, 2),
                Some(Layer::LeakyRelu) => (LEAKY_SLOPE, 2),
                _ => (1.0, 1),
            };
            let pool = layer(with_activation) == Some(Layer::POOL);
            let norm = Norm { input: to_size(input), slope, pool };
            let y = normalise(norm, x.into_channels_last(input), &mut stages[0].parameters, pass.mode);
            (Activations::channels_last(y), with_activation + usize::from(pool))
        }
        (Layer::MaxPool { kernel }, next) => {
            let relu = next == Some(Layer::Relu);
            (pool(Pool::Max { kernel, relu }, x, input), 1 + usize::from(relu))
        }
        (Layer::Linear { .. }, next) => {
            let [weight, bias] = [0, 1].map(|at| stages[0].parameters[at].values.clone());
            let then_relu = next == Some(Layer::Relu);
            let y = kernels::linear(x.values, weight, bias, then_relu);
            (Activations::channels_first(y), 1 + usize::from(then_relu))
        }
        _ => (run_alone(&stages[0], x, pass), 1),
    }
}

fn run_alone(stage: &Stage, x: Activations, pass: &mut Pass) -> Activations {
    let input = stage.input;
    match stage.layer {
        Layer::BatchNorm { .. } | Layer::MaxPool { .. } | Layer::Linear { .. } => {
            unreachable!("`run_fused` runs these")
        }
        Layer::Conv(_) | Layer::ConvTranspose(_) => {
            let (filter, sweep) = stage.layer.convolution().expect("it is a convolution");
            convolve(x, input, filter, sweep, &stage.parameters)
        }
        Layer::Relu => Activations { values: relu(x.values), ..x },
        Layer::LeakyRelu => Activations { values: leaky_relu(x.values, LEAKY_SLOPE.into()), ..x },
        Layer::Tanh => Activations { values: x.values.tanh(), ..x },
        Layer::Flatten | Layer::Unflatten { .. } => Activations::channels_first(x.into_channels_first(input)),
        Layer::AveragePool { side } => pool(Pool::Average { side }, x, input),
        Layer::Dropout => match (pass.mode, &mut pass.dropout) {
            (Mode::Train { .. }, Some(rng)) => Activations { values: drop_half(x.values, rng), ..x },
            _ => x,
        },
        Layer::Upsample => Activations::channels_first(upsample(x.into_channels_first(input), input)),
        Layer::AppendInput => {
            let network_input = pass.input.clone().expect("it was kept");
            Activations::channels_first(Tensor::cat(vec![x.values, network_input], 1))
        }
        Layer::Branch => {
            let values = x.into_channels_last(input);
            pass.other_paths.push(values.clone());
            Activations::channels_last(values)
        }
        Layer::Shortcut => {
            let other = pass.other_paths.last_mut().expect("a block is open");
            Activations::channels_last(std::mem::replace(other, x.into_channels_last(input)))
        }
        Layer::Join => {
            let other = pass.other_paths.pop().expect("a block is open");
            Activations::channels_last(kernels::add_relu(other, x.into_channels_last(input)))
        }
    }
}

fn to_size(Shape { channels, height, width }: Shape) -> Size {
    Size { height, width, channels }
}

fn pool(pool: Pool, x: Activations, input: Shape) -> Activations {
    Activations::channels_last(pool.apply(to_size(input), x.into_channels_last(input)))
}

fn convolve(
    x: Activations,
    input: Shape,
    filter: Filter,
    sweep: Sweep,
    parameters: &[Parameter],
) -> Activations {
    let Filter { channels, kernel, .. } = filter;
    let weight = parameters[0].values.clone();
    let bias = match parameters.get(1) {
        Some(bias) => bias.values.clone(),
        None => Tensor::zeros([channels], &weight.device().without_autodiff()),
    };
    let conv = Conv { input: to_size(input), channels, kernel, sweep };
    Activations::channels_last(conv.apply(x.into_channels_last(input), weight, bias))
}

/// Doubles both sides of images that are channels-first.
fn upsample(x: Tensor<2>, Shape { channels, height, width }: Shape) -> Tensor<2> {
    let images = x.reshape([-1, channels as i64, height as i64, width as i64]); // [batch, channels, height, width]
    let doubled = InterpolateOptions::new(InterpolateMode::Nearest).with_output_size([2 * height, 2 * width]);
    interpolate(images, doubled).flatten(1, 3)
}

fn drop_half(x: Tensor<2>, rng: &mut Rng) -> Tensor<2> {
    let mask = (0..x.shape().num_elements()).map(|_| 2.0 * f32::from(rng.random::<bool>())).collect();
    transfer::beside(tensor::matrix(mask, x.dims()[1]), &x) * x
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
