//! Each operation in Burn's own terms, for any device.

use burn::tensor::Tensor;
use burn::tensor::activation::{leaky_relu, relu};
use burn::tensor::module::{
    self, adaptive_avg_pool2d, batch_norm, batch_norm_train, conv_transpose2d, conv2d, max_pool2d,
};
use burn::tensor::ops::{ConvOptions, ConvTransposeOptions, MaxPoolOptions};

use crate::{
    Conv, LEAST_NORM, NEWTON_SCHULZ, NEWTON_SCHULZ_STEPS, Norm, Pool, Rule, Size, Statistics, Step, Sweep,
};

fn channels_first(x: Tensor<2>, size: Size) -> Tensor<4> {
    let batch = x.dims()[0];
    x.reshape([batch, size.height, size.width, size.channels]).permute([0, 3, 1, 2])
}

fn channels_last(x: Tensor<4>) -> Tensor<2> {
    x.permute([0, 2, 3, 1]).flatten(1, 3)
}

pub fn conv(conv: Conv, x: Tensor<2>, weight: Tensor<1>, bias: Tensor<1>) -> Tensor<2> {
    let Size { height, width, channels } = conv.input;
    let side = conv.kernel;
    match conv.sweep {
        Sweep::Window { stride, padding } => {
            let weight = weight.reshape([conv.channels, channels, side, side]);
            let options = ConvOptions::new([stride; 2], [padding; 2], [1, 1], 1);
            channels_last(conv2d(channels_first(x, conv.input), weight, Some(bias), options))
        }
        Sweep::Upsampled => {
            let batch = x.dims()[0];
            let input = Size { channels, ..conv.output() };
            let rows = x.reshape([batch * height, 1, width, 1, channels]);
            let doubled =
                rows.expand([batch * height, 2, width, 2, channels]).reshape([batch, input.values()]);
            self::conv(Conv { input, sweep: Sweep::same(side), ..conv }, doubled, weight, bias)
        }
        Sweep::Transposed { stride, padding } => {
            let weight = weight.reshape([channels, conv.channels, side, side]);
            let options = ConvTransposeOptions::new([stride; 2], [padding; 2], [0, 0], [1, 1], 1);
            channels_last(conv_transpose2d(channels_first(x, conv.input), weight, Some(bias), options))
        }
    }
}

pub fn pool(pool: Pool, input: Size, x: Tensor<2>) -> Tensor<2> {
    let x = channels_first(x, input);
    channels_last(match pool {
        Pool::Max { kernel, relu: then_relu } => {
            let largest = max_pool2d(x, MaxPoolOptions::new([kernel; 2]).with_stride([2, 2]));
            if then_relu { relu(largest) } else { largest }
        }
        Pool::Average { side } => adaptive_avg_pool2d(x, [side; 2]),
    })
}

pub fn norm(
    norm: Norm,
    x: Tensor<2>,
    scale: Tensor<1>,
    shift: Tensor<1>,
    given: Option<Statistics>,
) -> (Tensor<2>, Statistics) {
    let x = channels_first(x, norm.input);
    let (x, used) = match given {
        Some(given) => {
            (batch_norm(x, scale, shift, given.mean.clone(), given.variance.clone(), Norm::EPSILON), given)
        }
        None => {
            let result = batch_norm_train(x, scale, shift, Norm::EPSILON);
            (
                result.output,
                Statistics {
                    mean: result.mean.without_autodiff(),
                    variance: result.variance.without_autodiff(),
                },
            )
        }
    };
    let x = match norm.slope {
        0.0 => relu(x),
        1.0 => x,
        slope => leaky_relu(x, slope.into()),
    };
    (
        channels_last(if norm.pool {
            max_pool2d(x, MaxPoolOptions::new([2, 2]).with_stride([2, 2]))
        } else {
            x
        }),
        used,
    )
}

pub fn linear(x: Tensor<2>, weight: Tensor<1>, bias: Tensor<1>, then_relu: bool) -> Tensor<2> {
    let weight = weight.reshape([bias.dims()[0], x.dims()[1]]).transpose();
    let y = module::linear(x, weight, Some(bias));
    if then_relu { relu(y) } else { y }
}

pub fn add_relu(x: Tensor<2>, shortcut: Tensor<2>) -> Tensor<2> {
    relu(x + shortcut)
}

pub fn transpose(x: Tensor<2>, rows: usize) -> Tensor<2> {
    let [batch, width] = x.dims();
    x.reshape([batch, rows, width / rows]).swap_dims(1, 2).reshape([batch, width])
}

pub fn orthogonalise(matrix: Tensor<1>, rows: usize) -> Tensor<1> {
    let columns = matrix.dims()[0] / rows;
    let to_wide = |matrix: Tensor<2>| if rows > columns { matrix.transpose() } else { matrix };
    let norm = matrix.clone().square().sum().sqrt().clamp_min(LEAST_NORM);
    let mut wide = to_wide((matrix / norm).reshape([rows, columns]));
    let [constant, linear, square] = NEWTON_SCHULZ;
    for _ in 0..NEWTON_SCHULZ_STEPS {
        let gram = wide.clone().matmul(wide.clone().transpose());
        let polynomial = gram.clone() * linear + gram.clone().matmul(gram) * square;
        wide = wide.clone() * constant + polynomial.matmul(wide);
    }
    to_wide(wide).flatten(0, 1)
}

pub fn step(step: Step, values: Tensor<1>, mut gradient: Tensor<1>, moments: &mut [Tensor<1>]) -> Tensor<1> {
    if step.l1 > 0.0 {
        gradient = gradient + values.clone().sign() * step.l1;
    }
    let mut update = |moment: usize, keep: f32, addition: Tensor<1>| {
        moments[moment] = moments[moment].clone() * keep + addition;
        moments[moment].clone()
    };
    let change = match step.rule {
        Rule::Sgd { momentum, decay } => update(0, momentum, gradient + values.clone() * decay) * step.rate,
        Rule::RmsProp => {
            gradient.clone() / (update(0, 0.9, gradient.square() * 0.1).sqrt() + 1e-7) * step.rate
        }
        Rule::Adam { momentum } => {
            let (rate, correction) = step.adam_corrections(momentum);
            let mean = update(0, momentum as f32, gradient.clone() * (1.0 - momentum));
            mean / ((update(1, 0.999, gradient.square() * 0.001) * correction).sqrt() + 1e-8) * rate
        }
    };
    values - change
}
