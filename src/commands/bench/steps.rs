//! Timing single training steps. `benches/twin.py` has the same ones in PyTorch.

use std::time::Instant;

use burn::tensor::activation::log_softmax;
use burn::tensor::{Device, Distribution, Tensor};
use mimetry_kernels::{self as kernels, Conv, Norm, Rule, Size, Step, Sweep};

use super::median;
use crate::{Error, Result};

const WARM_UP: usize = 3;
const SECONDS_MEASURED: f64 = 2.0;

/// From a batch and the parameters to the loss.
type Forward = Box<dyn Fn(Tensor<2>, &[Tensor<1>]) -> Tensor<1>>;

struct Training {
    batch: Tensor<2>,
    /// A block inside a network passes a gradient back. A first layer does not.
    has_input_gradient: bool,
    parameter_lengths: Vec<usize>,
    forward: Forward,
}

fn random<const D: usize>(shape: [usize; D], device: &Device) -> Tensor<D> {
    Tensor::random(shape, Distribution::Uniform(-0.1, 0.1), device)
}

fn lenet(device: &Device) -> Training {
    let targets = random([250, 10], device) + 0.1;
    let forward = move |mut x: Tensor<2>, parameters: &[Tensor<1>]| {
        let mut parameters = parameters.iter().cloned();
        let mut next = || parameters.next().expect("the lengths are listed");
        for (side, inputs, channels) in [(28, 1, 16), (14, 16, 32)] {
            let input = Size { height: side, width: side, channels: inputs };
            x = Conv { input, channels, kernel: 5, sweep: Sweep::same(5) }.apply(x, next(), next());
            x = Norm { input: Size { channels, ..input }, slope: 0.0, pool: true }
                .apply(x, next(), next(), None)
                .0;
        }
        let logits = kernels::linear(kernels::transpose(x, 49), next(), next(), false);
        (log_softmax(logits, 1) * targets.clone()).sum_dim(1).neg().mean()
    };
    let parameter_lengths = vec![400, 16, 16, 16, 12_800, 32, 32, 32, 15_680, 10];
    Training {
        batch: random([250, 784], device),
        has_input_gradient: false,
        parameter_lengths,
        forward: Box::new(forward),
    }
}

fn block(channels: usize, side: usize, device: &Device) -> Training {
    let (input, no_bias) = (Size { height: side, width: side, channels }, Tensor::zeros([channels], device));
    let forward = move |x: Tensor<2>, parameters: &[Tensor<1>]| {
        let mut y = x.clone();
        for (layer, slope) in parameters.chunks(3).zip([0.0, 1.0]) {
            y = Conv { input, channels, kernel: 3, sweep: Sweep::same(3) }.apply(
                y,
                layer[0].clone(),
                no_bias.clone(),
            );
            y = Norm { input, slope, pool: false }.apply(y, layer[1].clone(), layer[2].clone(), None).0;
        }
        kernels::add_relu(y, x).mean()
    };
    Training {
        batch: random([64, side * side * channels], device),
        has_input_gradient: true,
        parameter_lengths: [9 * channels * channels, channels, channels].repeat(2),
        forward: Box::new(forward),
    }
}

fn median_seconds(device: &Device, mut work: impl FnMut()) -> Result<f64> {
    let mut seconds: Vec<f64> = Vec::new();
    while seconds.iter().skip(WARM_UP).sum::<f64>() < SECONDS_MEASURED {
        let start = Instant::now();
        work();
        device.sync().map_err(|cause| Error::Input(format!("the device failed: {cause}")))?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    Ok(median(seconds.split_off(WARM_UP)))
}

pub fn lenet_seconds(device: &Device) -> Result<f64> {
    step_seconds(lenet(device), device)
}

pub fn block_seconds(channels: usize, side: usize, device: &Device) -> Result<f64> {
    step_seconds(block(channels, side, device), device)
}

fn step_seconds(work: Training, device: &Device) -> Result<f64> {
    let mut parameters: Vec<Tensor<1>> =
        work.parameter_lengths.iter().map(|&length| random([length], device)).collect();
    let mut moments: Vec<_> = parameters.iter().map(|parameter| vec![parameter.zeros_like()]).collect();
    let step = Step { rule: Rule::Sgd { momentum: 0.9, decay: 5e-4 }, rate: 0.01, l1: 0.0, number: 1 };
    median_seconds(device, move || {
        let tracked: Vec<Tensor<1>> =
            parameters.drain(..).map(|each| each.autodiff().require_grad()).collect();
        let batch = work.batch.clone().autodiff().set_require_grad(work.has_input_gradient);
        let mut gradients = (work.forward)(batch, &tracked).backward();
        for (parameter, moments) in tracked.into_iter().zip(&mut moments) {
            let gradient = parameter.grad_remove(&mut gradients).expect("every parameter is used");
            parameters.push(step.apply(parameter.without_autodiff(), gradient, moments));
        }
    })
}

/// A 1×1 convolution is a plain matrix product. This one has 2 · 2048³ operations, as the twin's has.
pub fn product_seconds(device: &Device) -> Result<f64> {
    let conv = Conv {
        input: Size { height: 16, width: 16, channels: 512 },
        channels: 512,
        kernel: 1,
        sweep: Sweep::same(1),
    };
    let (x, weight, bias) =
        (random([128, 256 * 512], device), random([512 * 512], device), random([512], device));
    let mut kept = None;
    median_seconds(device, move || drop(kept.replace(conv.apply(x.clone(), weight.clone(), bias.clone()))))
}
