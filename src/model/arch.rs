//! The named architectures.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Input, Layer, Network};
use crate::Result;
use crate::data::Shape;
use crate::error::refuse;

const MAX_HIDDEN_LAYERS: usize = 16;
const MAX_UNITS: usize = 8192;

/// What `--arch` and `--copy` name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum Arch {
    #[default]
    Auto,
    /// The widths of the hidden layers. With none given, those of the paper for that kind of input.
    Mlp(Vec<usize>),
    /// The LeNet of the IDEAL and CaBaGE papers, which is not LeNet-5.
    Lenet,
    /// Blocks of 32, 64 and then 128 channels, until no side is longer than 4.
    Cnn,
}

impl Arch {
    /// Fills in what was left open, and checks that the result can take `input`.
    pub fn resolve(&self, input: &Input) -> Result<Self> {
        let resolved = match (self, input) {
            (Self::Mlp(hidden), _) if !hidden.is_empty() => self.clone(),
            (Self::Auto | Self::Mlp(_), Input::Table(_)) => Self::Mlp(vec![75, 50]),
            (Self::Mlp(_), Input::Image(_)) => Self::Mlp(vec![512, 128]),
            (Self::Auto | Self::Cnn, Input::Image(_)) => Self::Cnn,
            (Self::Lenet, Input::Image(_)) => Self::Lenet,
            (Self::Lenet | Self::Cnn, Input::Table(_)) => {
                refuse!("{self} is for images; for a table, use mlp")
            }
        };
        let shape = input.shape();
        if Network::shapes(shape, &resolved.layers(shape, 1)).is_none() {
            refuse!("{resolved} cannot take images as small as {shape}; use cnn or mlp");
        }
        Ok(resolved)
    }

    /// The layers of a resolved architecture.
    pub fn layers(&self, input: Shape, outputs: usize) -> Vec<Layer> {
        let block = |channels, kernel| {
            [Layer::Conv { channels, kernel }, Layer::BatchNorm { affine: true }, Layer::Relu]
        };
        let mut layers = Vec::new();
        match self {
            Self::Auto => unreachable!("the architecture was resolved"),
            Self::Mlp(_) => {}
            Self::Lenet => {
                for channels in [16, 32] {
                    layers.extend(block(channels, 5));
                    layers.push(Layer::MaxPool);
                }
            }
            Self::Cnn => {
                let (mut height, mut width) = (input.height, input.width);
                for channels in [32, 64].into_iter().chain(std::iter::repeat(128)) {
                    layers.extend(block(channels, 3));
                    if height.min(width) >= 2 {
                        layers.push(Layer::MaxPool);
                        (height, width) = (height / 2, width / 2);
                    }
                    if height.max(width) <= 4 || height.min(width) < 2 {
                        break;
                    }
                }
            }
        }
        layers.push(Layer::Flatten);
        if let Self::Mlp(hidden) = self {
            layers.extend(hidden.iter().flat_map(|&outputs| [Layer::Linear { outputs }, Layer::Relu]));
        }
        layers.push(Layer::Linear { outputs });
        layers
    }
}

impl TryFrom<String> for Arch {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        match typed.trim().to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "mlp" => Ok(Self::Mlp(Vec::new())),
            "lenet" => Ok(Self::Lenet),
            "cnn" => Ok(Self::Cnn),
            other => {
                let widths =
                    other.strip_prefix("mlp:").ok_or("expected auto, mlp, mlp:75,50, lenet or cnn")?;
                let width =
                    |width: &str| width.trim().parse().ok().filter(|width| (1..=MAX_UNITS).contains(width));
                let hidden: Option<Vec<usize>> = widths.split(',').map(width).collect();
                hidden.filter(|hidden| hidden.len() <= MAX_HIDDEN_LAYERS).map(Self::Mlp).ok_or(format!(
                    "expected up to {MAX_HIDDEN_LAYERS} widths from 1 to {MAX_UNITS}, such as mlp:75,50"
                ))
            }
        }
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
            Self::Auto => formatter.write_str("auto"),
            Self::Lenet => formatter.write_str("lenet"),
            Self::Cnn => formatter.write_str("cnn"),
            Self::Mlp(hidden) if hidden.is_empty() => formatter.write_str("mlp"),
            Self::Mlp(hidden) => {
                write!(formatter, "mlp:{}", hidden.iter().map(usize::to_string).collect::<Vec<_>>().join(","))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn parameter_counts_are_those_of_the_cabage_paper() {
        let mnist = Shape { channels: 1, height: 28, width: 28 };
        for (arch, expected) in [(Arch::Lenet, 29_034), (Arch::Mlp(Vec::new()), 468_874)] {
            let layers = arch.resolve(&Input::Image(mnist)).unwrap().layers(mnist, 10);
            assert_eq!(Network::parameter_count(mnist, &layers), expected);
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
