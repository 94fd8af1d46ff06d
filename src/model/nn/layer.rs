//! The layers that networks are made of. Each means what PyTorch's layer of that name means.

use burn::tensor::Tensor;
use mimetry_kernels::Sweep;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::{stored, tensor};
use crate::data::Shape;
use crate::support::rng::Rng;

/// Bounds the kernels, strides and paddings in a damaged file.
const MAX_REACH: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "layer", rename_all = "snake_case")]
pub enum Layer {
    Linear {
        outputs: usize,
    },
    Conv(Filter),
    ConvTranspose(Filter),
    /// `affine` adds a learned scale and shift.
    BatchNorm {
        affine: bool,
    },
    Relu,
    LeakyRelu,
    Tanh,
    /// With stride 2.
    MaxPool {
        kernel: usize,
    },
    /// Adaptive, to a square of this side.
    AveragePool {
        side: usize,
    },
    /// Drops half the values.
    Dropout,
    /// Doubles both sides by nearest neighbour.
    Upsample,
    Flatten,
    Unflatten {
        shape: Shape,
    },
    /// Opens a residual block. The layers that follow are its main path.
    Branch,
    /// The layers that follow start again from the block's input.
    Shortcut,
    /// Closes the block, with ReLU of the sum of its two paths.
    Join,
    /// Appends the network's flat input to flat values.
    AppendInput,
}

/// The filter of a convolution. `channels` are those of its output.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Filter {
    pub channels: usize,
    pub kernel: usize,
    pub stride: usize,
    pub padding: usize,
    pub bias: bool,
}

impl Filter {
    /// An odd `kernel` with a bias, padded so that the image keeps its size.
    pub fn same(channels: usize, kernel: usize) -> Self {
        Self { channels, kernel, stride: 1, padding: kernel / 2, bias: true }
    }
}

/// How weights and biases start.
#[derive(Clone, Copy)]
pub enum Init {
    /// Both uniform within 1/√fan-in.
    PyTorch,
    /// As `PyTorch`, but the first filters of a convolution each pass one channel on unchanged.
    Identity,
    /// Glorot-uniform weights and zero biases, as in Keras.
    Glorot,
    /// As `PyTorch`, but convolutions are normal with variance 2/fan-out.
    Resnet,
    /// Convolutions as for `Resnet`, linear weights normal with deviation 0.01, and zero biases.
    Vgg,
    /// Weights and scales normal with deviation 0.02, and zero biases.
    Gan,
}

/// One of a layer's tensors, kept flat so that optimisers and files treat all alike.
#[derive(Clone, Serialize, Deserialize)]
pub struct Parameter {
    pub role: Role,
    #[serde(with = "stored")]
    pub values: Tensor<1>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Weight,
    Bias,
    Scale,
    Shift,
    RunningMean,
    RunningVariance,
}

impl Role {
    pub fn is_learned(self) -> bool {
        !matches!(self, Self::RunningMean | Self::RunningVariance)
    }

    /// Its name in PyTorch, and in our files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Weight | Self::Scale => "weight",
            Self::Bias | Self::Shift => "bias",
            Self::RunningMean => "running_mean",
            Self::RunningVariance => "running_var",
        }
    }
}

impl Layer {
    pub const NORM: Self = Self::BatchNorm { affine: true };
    pub const POOL: Self = Self::MaxPool { kernel: 2 };

    /// The filter of a convolution of either kind, and how it moves.
    pub fn convolution(self) -> Option<(Filter, Sweep)> {
        match self {
            Self::Conv(filter @ Filter { stride, padding, .. }) => {
                Some((filter, Sweep::Window { stride, padding }))
            }
            Self::ConvTranspose(filter @ Filter { stride, padding, .. }) => {
                Some((filter, Sweep::Transposed { stride, padding }))
            }
            _ => None,
        }
    }

    /// The shape that it makes of `input`, or `None` if it cannot take that.
    pub fn output(self, input: Shape) -> Option<Shape> {
        let Shape { channels, height, width } = input;
        let swept = |channels, kernel: usize, sweep: Sweep| {
            let side = |side| sweep.side(side, kernel).filter(|_| kernel > 0);
            Some(Shape { channels, height: side(height)?, width: side(width)? })
        };
        let output = match self {
            Self::Linear { .. } if input.area() != 1 => return None,
            Self::Linear { outputs } => Shape::flat(outputs),
            Self::Conv(filter) | Self::ConvTranspose(filter) => {
                let reach = filter.kernel.max(filter.stride).max(filter.padding);
                if reach > MAX_REACH || filter.stride == 0 {
                    return None;
                }
                let (_, sweep) = self.convolution()?;
                swept(filter.channels, filter.kernel, sweep)?
            }
            Self::BatchNorm { .. } | Self::Relu | Self::LeakyRelu | Self::Tanh | Self::Dropout => input,
            // `Network::shapes` follows the paths that meet here.
            Self::Branch | Self::Shortcut | Self::Join | Self::AppendInput => input,
            Self::MaxPool { kernel } => swept(channels, kernel, Sweep::Window { stride: 2, padding: 0 })?,
            Self::AveragePool { side } if side > MAX_REACH => return None,
            Self::AveragePool { side } => Shape { channels, height: side, width: side },
            Self::Upsample => Shape { channels, height: height * 2, width: width * 2 },
            Self::Flatten => Shape::flat(input.values()),
            Self::Unflatten { shape } if input != Shape::flat(shape.values()) => return None,
            Self::Unflatten { shape } => shape,
        };
        // The bound keeps the sizes in a damaged file from overflowing.
        let values = output.channels.saturating_mul(output.area());
        if (1..1 << 31).contains(&values) { Some(output) } else { None }
    }

    /// The role and dimensions of each of its tensors.
    pub fn tensors(self, input: Shape) -> Vec<(Role, Vec<usize>)> {
        let per_channel = |roles: &[Role]| roles.iter().map(|&role| (role, vec![input.channels])).collect();
        let of_filter = |filter: Filter, [first, second]: [usize; 2]| {
            let mut tensors = vec![(Role::Weight, vec![first, second, filter.kernel, filter.kernel])];
            if filter.bias {
                tensors.push((Role::Bias, vec![filter.channels]));
            }
            tensors
        };
        match self {
            Self::Linear { outputs } => {
                vec![(Role::Weight, vec![outputs, input.channels]), (Role::Bias, vec![outputs])]
            }
            Self::Conv(filter) => of_filter(filter, [filter.channels, input.channels]),
            Self::ConvTranspose(filter) => of_filter(filter, [input.channels, filter.channels]),
            Self::BatchNorm { affine: false } => per_channel(&[Role::RunningMean, Role::RunningVariance]),
            Self::BatchNorm { affine: true } => {
                per_channel(&[Role::RunningMean, Role::RunningVariance, Role::Scale, Role::Shift])
            }
            _ => Vec::new(),
        }
    }

    pub fn initialise(self, input: Shape, init: Init, rng: &mut Rng) -> Vec<Parameter> {
        let tensors = self.tensors(input);
        let Some((_, weight_dimensions)) = tensors.first() else { return Vec::new() };
        let fan_in = weight_dimensions[1..].iter().product::<usize>() as f32;
        let kernel_area: usize = weight_dimensions.iter().skip(2).product();
        let fan_out = (weight_dimensions[0] * kernel_area) as f32;
        let draw = |(role, dimensions): &(Role, Vec<usize>)| {
            let count = dimensions.iter().product();
            let uniform =
                |bound: f32, rng: &mut Rng| (0..count).map(|_| rng.random_range(-bound..bound)).collect();
            let normal = |mean: f32, deviation: f32, rng: &mut Rng| {
                (0..count).map(|_| mean + deviation * rng.sample::<f32, _>(StandardNormal)).collect()
            };
            let values = match (role, init) {
                (Role::Weight, Init::Resnet | Init::Vgg) if self.convolution().is_some() => {
                    normal(0.0, (2.0 / fan_out).sqrt(), rng)
                }
                (Role::Weight, Init::Identity) if kernel_area % 2 == 1 && self.convolution().is_some() => {
                    let mut weights: Vec<f32> = uniform(fan_in.sqrt().recip(), rng);
                    for (channel, filter) in
                        weights.chunks_mut(fan_in as usize).take(input.channels).enumerate()
                    {
                        filter.fill(0.0);
                        filter[channel * kernel_area + kernel_area / 2] = 1.0;
                    }
                    weights
                }
                (Role::Weight | Role::Bias, Init::PyTorch | Init::Identity | Init::Resnet) => {
                    uniform(fan_in.sqrt().recip(), rng)
                }
                (Role::Weight, Init::Glorot) => uniform((6.0 / (fan_in + fan_out)).sqrt(), rng),
                (Role::Weight, Init::Vgg) => normal(0.0, 0.01, rng),
                (Role::Weight, Init::Gan) => normal(0.0, 0.02, rng),
                (Role::Scale, Init::Gan) => normal(1.0, 0.02, rng),
                (Role::Scale | Role::RunningVariance, _) => vec![1.0; count],
                (Role::Bias | Role::Shift | Role::RunningMean, _) => vec![0.0; count],
            };
            Parameter { role: *role, values: tensor::vector(values) }
        };
        tensors.iter().map(draw).collect()
    }
}
