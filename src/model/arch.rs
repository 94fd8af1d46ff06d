//! The architectures that a model can have.

use std::fmt;

use super::nn::blueprints;
use super::{Init, Layer, Network};
use crate::data::Shape;

/// The hidden layers of the counterfactual paper's network.
pub(super) const TABLE_MLP: [usize; 2] = [75, 50];
/// The hidden layers of the CaBaGE paper's.
pub const IMAGE_MLP: [usize; 2] = [512, 128];

/// One architecture, with nothing left open. What a user types is a [`CopyChoice`](super::CopyChoice).
#[derive(Clone, Debug, PartialEq)]
pub enum Arch {
    Linear,
    /// A linear term plus a few tanh units.
    LinearTanh,
    /// Boosted trees.
    Trees,
    /// With the widths of its hidden layers.
    Mlp(Vec<usize>),
    /// The LeNet of the IDEAL and CaBaGE papers, which is not LeNet-5.
    Lenet,
    /// Blocks of 32, 64 and then 128 channels, until no side is longer than 4.
    Cnn,
    /// That with every block but the first doubled.
    DeepCnn,
    /// One network for grey images and another for colour, as in those papers.
    Alexnet,
    Vgg16,
    Resnet18,
    Resnet34,
    /// Keller Jordan's, which learns small photographs quickly.
    Airbench,
}

impl Arch {
    /// Trees have no layers. For estimates of size, they get those of a network that is about as large.
    pub fn layers(&self, input: Shape, outputs: usize) -> Vec<Layer> {
        let mut layers = match self {
            Self::Trees => blueprints::mlp(&TABLE_MLP),
            Self::Linear => blueprints::mlp(&[]),
            Self::LinearTanh => blueprints::linear_tanh(),
            Self::Mlp(hidden) => blueprints::mlp(hidden),
            Self::Lenet => blueprints::lenet(),
            Self::Cnn => blueprints::cnn(input, 1),
            Self::DeepCnn => blueprints::cnn(input, 2),
            Self::Alexnet if input.channels == 1 => blueprints::grey_alexnet(),
            Self::Alexnet => blueprints::colour_alexnet(),
            Self::Vgg16 => blueprints::vgg16(input),
            Self::Resnet18 => blueprints::resnet([2, 2, 2, 2]),
            Self::Resnet34 => blueprints::resnet([3, 4, 6, 3]),
            Self::Airbench => blueprints::airbench(input),
        };
        layers.push(Layer::Linear { outputs });
        layers
    }

    /// How the weights of a classifier of images start.
    pub fn init(&self) -> Init {
        match self {
            Self::Vgg16 => Init::Vgg,
            Self::Resnet18 | Self::Resnet34 => Init::Resnet,
            Self::Airbench => Init::Identity,
            _ => Init::PyTorch,
        }
    }

    /// Whether its layers fit images of `shape`.
    pub fn takes(&self, shape: Shape) -> bool {
        Network::shapes(shape, &self.layers(shape, 1)).is_some()
    }

    pub(super) fn takes_tables(&self) -> bool {
        matches!(self, Self::Linear | Self::LinearTanh | Self::Trees | Self::Mlp(_))
    }

    pub(super) fn takes_images(&self) -> bool {
        !matches!(self, Self::LinearTanh | Self::Trees)
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Self::Mlp(hidden) => {
                let widths: Vec<String> = hidden.iter().map(usize::to_string).collect();
                return write!(formatter, "mlp:{}", widths.join(","));
            }
            Self::Linear => "linear",
            Self::LinearTanh => "linear-tanh",
            Self::Trees => "trees",
            Self::Lenet => "lenet",
            Self::Cnn => "cnn",
            Self::DeepCnn => "deep-cnn",
            Self::Alexnet => "alexnet",
            Self::Vgg16 => "vgg16",
            Self::Resnet18 => "resnet18",
            Self::Resnet34 => "resnet34",
            Self::Airbench => "airbench",
        };
        formatter.write_str(name)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn parameter_counts_are_those_of_the_cabage_paper() {
        for (arch, shape, expected) in [
            (Arch::Mlp(IMAGE_MLP.into()), "1x28x28", 468_874),
            (Arch::Lenet, "1x28x28", 29_034),
            (Arch::Alexnet, "1x28x28", 2_163_210),
            (Arch::Alexnet, "3x32x32", 912_778),
            (Arch::Vgg16, "3x32x32", 134_309_962),
            (Arch::Resnet18, "3x32x32", 11_173_962),
            (Arch::Resnet34, "3x32x32", 21_282_122),
        ] {
            let shape = Shape::try_from(shape.to_owned()).unwrap();
            assert_eq!(Network::parameter_count(shape, &arch.layers(shape, 10)), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(200))]

        #[test]
        fn cnn_takes_any_shape(channels in 1..5usize, height in 1..300usize, width in 1..300usize) {
            let shape = Shape { channels, height, width };
            for arch in [Arch::Cnn, Arch::DeepCnn] {
                let shapes = Network::shapes(shape, &arch.layers(shape, 7)).unwrap();
                prop_assert_eq!(shapes.last(), Some(&Shape::flat(7)));
            }
        }
    }
}
