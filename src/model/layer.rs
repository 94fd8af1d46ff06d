//! The layers that networks are made of. Each means what PyTorch's layer of that name means.

use burn::tensor::Tensor;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::tensor;
use crate::data::Shape;
use crate::support::rng::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "layer", rename_all = "snake_case")]
pub enum Layer {
    Linear {
        outputs: usize,
    },
    /// An odd `kernel`, padded so that the image keeps its size.
    Conv {
        channels: usize,
        kernel: usize,
    },
    /// `affine` adds a learned scale and shift.
    BatchNorm {
        affine: bool,
    },
    Relu,
    LeakyRelu,
    Tanh,
    /// 2×2, stride 2.
    MaxPool,
    /// Doubles both sides by nearest neighbour.
    Upsample,
    Flatten,
    Unflatten {
        shape: Shape,
    },
}

/// How weights and biases start.
#[derive(Clone, Copy)]
pub enum Init {
    /// Both uniform within 1/√fan-in.
    PyTorch,
    /// Glorot-uniform weights and zero biases, as in Keras.
    Glorot,
}

/// One of a layer's tensors, kept flat so that optimisers and files treat all alike.
#[derive(Clone)]
pub struct Parameter {
    pub role: Role,
    pub values: Tensor<1>,
}

#[derive(Clone, Copy, PartialEq)]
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
    /// The shape that it makes of `input`, or `None` if it cannot take that.
    pub fn output(self, input: Shape) -> Option<Shape> {
        let Shape { channels, height, width } = input;
        let output = match self {
            Self::Linear { outputs } => (input.area() == 1).then_some(Shape::flat(outputs))?,
            Self::Conv { channels, kernel } => (kernel % 2 == 1).then_some(Shape { channels, ..input })?,
            Self::BatchNorm { .. } | Self::Relu | Self::LeakyRelu | Self::Tanh => input,
            Self::MaxPool => Shape { channels, height: height / 2, width: width / 2 },
            Self::Upsample => Shape { channels, height: height * 2, width: width * 2 },
            Self::Flatten => Shape::flat(input.values()),
            Self::Unflatten { shape } => (input == Shape::flat(shape.values())).then_some(shape)?,
        };
        // The bound keeps the sizes in a damaged file from overflowing.
        (1..1 << 31).contains(&output.channels.saturating_mul(output.area())).then_some(output)
    }

    /// The role and dimensions of each of its tensors.
    pub fn tensors(self, input: Shape) -> Vec<(Role, Vec<usize>)> {
        let per_channel = |roles: &[Role]| roles.iter().map(|&role| (role, vec![input.channels])).collect();
        match self {
            Self::Linear { outputs } => {
                vec![(Role::Weight, vec![outputs, input.channels]), (Role::Bias, vec![outputs])]
            }
            Self::Conv { channels, kernel } => {
                vec![
                    (Role::Weight, vec![channels, input.channels, kernel, kernel]),
                    (Role::Bias, vec![channels]),
                ]
            }
            Self::BatchNorm { affine: false } => per_channel(&[Role::RunningMean, Role::RunningVariance]),
            Self::BatchNorm { affine: true } => {
                per_channel(&[Role::RunningMean, Role::RunningVariance, Role::Scale, Role::Shift])
            }
            _ => Vec::new(),
        }
    }

    pub fn initialise(self, input: Shape, init: Init, rng: &mut Rng) -> Vec<Parameter> {
        let tensors = self.tensors(input);
        let Some((_, first)) = tensors.first() else { return Vec::new() };
        let fan_in = first[1..].iter().product::<usize>() as f32;
        let fan_out = (first[0] * first.iter().skip(2).product::<usize>()) as f32;
        let draw = |(role, dimensions): &(Role, Vec<usize>)| {
            let count = dimensions.iter().product();
            let mut uniform = |bound: f32| (0..count).map(|_| rng.random_range(-bound..bound)).collect();
            let values = match (role, init) {
                (Role::Weight | Role::Bias, Init::PyTorch) => uniform(fan_in.sqrt().recip()),
                (Role::Weight, Init::Glorot) => uniform((6.0 / (fan_in + fan_out)).sqrt()),
                (Role::Scale | Role::RunningVariance, _) => vec![1.0; count],
                (Role::Bias | Role::Shift | Role::RunningMean, _) => vec![0.0; count],
            };
            Parameter { role: *role, values: tensor::vector(values) }
        };
        tensors.iter().map(draw).collect()
    }
}
