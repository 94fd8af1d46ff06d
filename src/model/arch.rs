//! The named architectures.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::nn::blueprints;
use super::{Init, Input, Layer, Network};
use crate::Result;
use crate::data::Shape;
use crate::error::refuse;

const MAX_HIDDEN_LAYERS: usize = 16;
const MAX_UNITS: usize = 8192;
/// That of the counterfactual paper.
const TABLE_MLP: [usize; 2] = [75, 50];

/// What `--arch` and `--copy` name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Arch {
    /// A copy of a table becomes whichever family fits the answers best.
    #[default]
    Auto,
    /// Likewise, among these.
    BestOf(Vec<Arch>),
    Linear,
    /// A linear term plus a few tanh units.
    LinearTanh,
    /// Boosted.
    Trees,
    /// The widths of the hidden layers. With none given, those of the paper for that kind of input.
    Mlp(Vec<usize>),
    /// The LeNet of the IDEAL and CaBaGE papers, which is not LeNet-5.
    Lenet,
    /// Blocks of 32, 64 and then 128 channels, until no side is longer than 4.
    Cnn,
    /// One network for grey images and another for colour, as in those papers.
    Alexnet,
    Vgg16,
    Resnet18,
    Resnet34,
}

pub type CopyChoice = Arch;

impl CopyChoice {
    /// The weights of the largest model that it may become.
    pub fn parameter_count(&self, input: Shape, outputs: usize) -> usize {
        Network::parameter_count(input, &self.layers(input, outputs))
    }
}

const NAMES: [(&str, Arch); 11] = [
    ("auto", Arch::Auto),
    ("linear", Arch::Linear),
    ("linear-tanh", Arch::LinearTanh),
    ("trees", Arch::Trees),
    ("mlp", Arch::Mlp(Vec::new())),
    ("lenet", Arch::Lenet),
    ("cnn", Arch::Cnn),
    ("alexnet", Arch::Alexnet),
    ("vgg16", Arch::Vgg16),
    ("resnet18", Arch::Resnet18),
    ("resnet34", Arch::Resnet34),
];

impl Arch {
    /// Fills in what was left open, and checks that the result can take `input`.
    pub fn resolve(&self, input: &Input) -> Result<Self> {
        let resolved = match (self, input) {
            (Self::Mlp(hidden), _) if !hidden.is_empty() => self.clone(),
            (Self::Mlp(_), Input::Table(_)) => Self::Mlp(TABLE_MLP.into()),
            (Self::BestOf(each), Input::Table(_)) => {
                Self::BestOf(each.iter().map(|arch| arch.resolve(input)).collect::<Result<_>>()?)
            }
            (Self::Auto | Self::Linear | Self::LinearTanh | Self::Trees, Input::Table(_)) => self.clone(),
            (_, Input::Table(_)) => {
                refuse!("{self} is for images; for a table, use mlp, linear, linear-tanh or trees")
            }
            (Self::Mlp(_), Input::Image(_)) => Self::Mlp(vec![512, 128]),
            (Self::Auto, Input::Image(_)) => Self::Cnn,
            (Self::BestOf(_) | Self::LinearTanh | Self::Trees, Input::Image(_)) => {
                refuse!("{self} is for tables; for images, use cnn")
            }
            (_, Input::Image(_)) => self.clone(),
        };
        let shape = input.shape();
        if Network::shapes(shape, &resolved.layers(shape, 1)).is_none() {
            refuse!("{resolved} cannot take images of {shape}; use cnn or mlp");
        }
        Ok(resolved)
    }

    /// What a resolved architecture may become.
    pub fn candidates(&self) -> Vec<Self> {
        match self {
            Self::Auto => vec![Self::LinearTanh, Self::Linear, Self::Trees, Self::Mlp(TABLE_MLP.into())],
            Self::BestOf(each) => each.iter().flat_map(Self::candidates).collect(),
            one => vec![one.clone()],
        }
    }

    /// The layers of a resolved architecture. For what is no single network, those of one about as large.
    pub fn layers(&self, input: Shape, outputs: usize) -> Vec<Layer> {
        let mut layers = match self {
            Self::Auto | Self::Trees => blueprints::mlp(&TABLE_MLP),
            Self::BestOf(each) => {
                let layers = each.iter().map(|arch| arch.layers(input, outputs));
                return layers
                    .max_by_key(|layers| Network::parameter_count(input, layers))
                    .expect("there are some");
            }
            Self::Linear => blueprints::mlp(&[]),
            Self::LinearTanh => blueprints::linear_tanh(),
            Self::Mlp(hidden) => blueprints::mlp(hidden),
            Self::Lenet => blueprints::lenet(),
            Self::Cnn => blueprints::cnn(input),
            Self::Alexnet if input.channels == 1 => blueprints::grey_alexnet(),
            Self::Alexnet => blueprints::colour_alexnet(),
            Self::Vgg16 => blueprints::vgg16(input),
            Self::Resnet18 => blueprints::resnet([2, 2, 2, 2]),
            Self::Resnet34 => blueprints::resnet([3, 4, 6, 3]),
        };
        layers.push(Layer::Linear { outputs });
        layers
    }

    /// How a classifier of images starts.
    pub fn init(&self) -> Init {
        match self {
            Self::Vgg16 => Init::Vgg,
            Self::Resnet18 | Self::Resnet34 => Init::Resnet,
            _ => Init::PyTorch,
        }
    }
}

impl TryFrom<String> for Arch {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let typed = typed.trim().to_lowercase();
        if typed.contains('/') {
            let each = typed.split('/').map(|one| Self::try_from(one.to_owned()));
            return each.collect::<Result<_, _>>().map(Self::BestOf);
        }
        let Some(widths) = typed.strip_prefix("mlp:") else {
            let bare = |name: &str| name.replace(['-', '_'], "");
            let named = NAMES.into_iter().find(|(name, _)| bare(name) == bare(&typed));
            let names = NAMES.map(|(name, _)| name).join(", ");
            return named.map(|(_, arch)| arch).ok_or(format!("expected {names}, or widths as in mlp:75,50"));
        };
        let width = |width: &str| width.trim().parse().ok().filter(|width| (1..=MAX_UNITS).contains(width));
        let hidden: Option<Vec<usize>> = widths.split(',').map(width).collect();
        hidden.filter(|hidden| hidden.len() <= MAX_HIDDEN_LAYERS).map(Self::Mlp).ok_or(format!(
            "expected up to {MAX_HIDDEN_LAYERS} widths from 1 to {MAX_UNITS}, such as mlp:75,50"
        ))
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.to_string()
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mlp(hidden) if !hidden.is_empty() => {
                write!(formatter, "mlp:{}", hidden.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
            }
            Self::BestOf(each) => {
                formatter.write_str(&each.iter().map(Self::to_string).collect::<Vec<_>>().join("/"))
            }
            _ => formatter.write_str(NAMES.iter().find(|(_, arch)| arch == self).expect("each has a name").0),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn parameter_counts_are_those_of_the_cabage_paper() {
        for (arch, shape, expected) in [
            (Arch::Mlp(Vec::new()), "1x28x28", 468_874),
            (Arch::Lenet, "1x28x28", 29_034),
            (Arch::Alexnet, "1x28x28", 2_163_210),
            (Arch::Alexnet, "3x32x32", 912_778),
            (Arch::Vgg16, "3x32x32", 134_309_962),
            (Arch::Resnet18, "3x32x32", 11_173_962),
            (Arch::Resnet34, "3x32x32", 21_282_122),
        ] {
            let shape = Shape::try_from(shape.to_owned()).unwrap();
            let layers = arch.resolve(&Input::Image(shape)).unwrap().layers(shape, 10);
            assert_eq!(Network::parameter_count(shape, &layers), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(200))]

        #[test]
        fn cnn_takes_any_shape(channels in 1..5usize, height in 1..300usize, width in 1..300usize) {
            let shape = Shape { channels, height, width };
            let shapes = Network::shapes(shape, &Arch::Cnn.layers(shape, 7)).unwrap();
            prop_assert_eq!(shapes.last(), Some(&Shape::flat(7)));
        }
    }
}
