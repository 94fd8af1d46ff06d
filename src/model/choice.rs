//! What `--copy` and `--arch` take: an architecture, or a way to settle on one.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::arch::{IMAGE_MLP, TABLE_MLP};
use super::{Arch, Input, Layer, Network};
use crate::Result;
use crate::data::Shape;
use crate::error::refuse;

const MAX_HIDDEN_LAYERS: usize = 16;
const MAX_UNITS: usize = 8192;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum CopyChoice {
    /// For a table, whichever family fits the answers best. For images, `cnn`, unless the method has its own.
    #[default]
    Auto,
    /// For a table, whichever of these fits the answers best.
    BestOf(Vec<CopyChoice>),
    /// `mlp` with no widths, which gets those of the paper for that kind of input.
    UsualMlp,
    Exactly(Arch),
}

/// The choices that are a single word.
const NAMED: [CopyChoice; 13] = [
    CopyChoice::Auto,
    CopyChoice::Exactly(Arch::Linear),
    CopyChoice::Exactly(Arch::LinearTanh),
    CopyChoice::Exactly(Arch::Trees),
    CopyChoice::UsualMlp,
    CopyChoice::Exactly(Arch::Lenet),
    CopyChoice::Exactly(Arch::Cnn),
    CopyChoice::Exactly(Arch::DeepCnn),
    CopyChoice::Exactly(Arch::Alexnet),
    CopyChoice::Exactly(Arch::Vgg16),
    CopyChoice::Exactly(Arch::Resnet18),
    CopyChoice::Exactly(Arch::Resnet34),
    CopyChoice::Exactly(Arch::Airbench),
];

impl CopyChoice {
    /// Fills in what `input` settles, and checks that the result can take it.
    pub fn resolve(&self, input: &Input) -> Result<Self> {
        match input {
            Input::Table(_) => self.for_tables(),
            Input::Image(shape) => self.for_images(*shape).map(Self::Exactly),
        }
    }

    fn for_tables(&self) -> Result<Self> {
        match self {
            Self::Auto => Ok(Self::Auto),
            Self::BestOf(each) => each.iter().map(Self::for_tables).collect::<Result<_>>().map(Self::BestOf),
            Self::UsualMlp => Ok(Self::Exactly(Arch::Mlp(TABLE_MLP.into()))),
            Self::Exactly(arch) if arch.takes_tables() => Ok(self.clone()),
            Self::Exactly(_) => {
                refuse!("{self} is for images; for a table, use mlp, linear, linear-tanh or trees")
            }
        }
    }

    /// The one architecture that it means for images of `shape`.
    pub fn for_images(&self, shape: Shape) -> Result<Arch> {
        let arch = match self {
            Self::Auto => Arch::Cnn,
            Self::UsualMlp => Arch::Mlp(IMAGE_MLP.into()),
            Self::Exactly(arch) if arch.takes_images() => arch.clone(),
            Self::Exactly(_) | Self::BestOf(_) => refuse!("{self} is for tables; for images, use cnn"),
        };
        if !arch.takes(shape) {
            refuse!("{arch} cannot take images of {shape}; use cnn or mlp");
        }
        Ok(arch)
    }

    /// The architectures that a model of a table may become.
    pub fn candidates(&self) -> Vec<Arch> {
        let usual_mlp = Arch::Mlp(TABLE_MLP.into());
        match self {
            Self::Auto => vec![Arch::LinearTanh, Arch::Linear, Arch::Trees, usual_mlp],
            Self::BestOf(each) => each.iter().flat_map(Self::candidates).collect(),
            Self::UsualMlp => vec![usual_mlp],
            Self::Exactly(arch) => vec![arch.clone()],
        }
    }

    /// The weights of the largest model that a resolved choice may become.
    pub fn parameter_count(&self, input: Shape, outputs: usize) -> usize {
        Network::parameter_count(input, &self.largest_layers(input, outputs))
    }

    /// Roughly the bytes that training that model takes.
    pub fn training_memory(&self, input: Shape, outputs: usize, batch: usize) -> usize {
        Network::training_memory(input, &self.largest_layers(input, outputs), batch)
    }

    fn largest_layers(&self, input: Shape, outputs: usize) -> Vec<Layer> {
        match self {
            Self::Auto if input.area() > 1 => Arch::DeepCnn.layers(input, outputs),
            Self::Auto | Self::UsualMlp => Arch::Mlp(TABLE_MLP.into()).layers(input, outputs),
            Self::Exactly(arch) => arch.layers(input, outputs),
            Self::BestOf(each) => each
                .iter()
                .map(|choice| choice.largest_layers(input, outputs))
                .max_by_key(|layers| Network::parameter_count(input, layers))
                .expect("there are some"),
        }
    }
}

impl TryFrom<String> for CopyChoice {
    type Error = String;

    fn try_from(typed: String) -> Result<Self, String> {
        let typed = typed.trim().to_lowercase();
        if typed.contains('/') {
            let each = typed.split('/').map(|one| Self::try_from(one.to_owned()));
            return each.collect::<Result<_, _>>().map(Self::BestOf);
        }
        match typed.strip_prefix("mlp:") {
            Some(widths) => parse_widths(widths).map(|hidden| Self::Exactly(Arch::Mlp(hidden))),
            None => parse_name(&typed),
        }
    }
}

fn parse_name(typed: &str) -> Result<CopyChoice, String> {
    let without_dashes = |name: &str| name.replace(['-', '_'], "");
    for choice in NAMED {
        if without_dashes(&choice.to_string()) == without_dashes(typed) {
            return Ok(choice);
        }
    }
    let names = NAMED.map(String::from).join(", ");
    Err(format!("expected {names}, or widths as in mlp:75,50"))
}

fn parse_widths(typed: &str) -> Result<Vec<usize>, String> {
    let parse = |width: &str| width.trim().parse().ok().filter(|width| (1..=MAX_UNITS).contains(width));
    match typed.split(',').map(parse).collect::<Option<Vec<usize>>>() {
        Some(hidden) if hidden.len() <= MAX_HIDDEN_LAYERS => Ok(hidden),
        _ => {
            Err(format!("expected up to {MAX_HIDDEN_LAYERS} widths from 1 to {MAX_UNITS}, such as mlp:75,50"))
        }
    }
}

impl From<CopyChoice> for String {
    fn from(choice: CopyChoice) -> Self {
        choice.to_string()
    }
}

impl fmt::Display for CopyChoice {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => formatter.write_str("auto"),
            Self::UsualMlp => formatter.write_str("mlp"),
            Self::Exactly(arch) => arch.fmt(formatter),
            Self::BestOf(each) => {
                let names: Vec<String> = each.iter().map(Self::to_string).collect();
                formatter.write_str(&names.join("/"))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choice(typed: &str) -> CopyChoice {
        CopyChoice::try_from(typed.to_owned()).unwrap()
    }

    #[test]
    fn a_choice_is_written_in_one_way_however_it_was_typed() {
        assert_eq!(choice(" Linear_Tanh/MLP/mlp:7, 3/auto").to_string(), "linear-tanh/mlp/mlp:7,3/auto");
    }

    #[test]
    fn the_kind_of_input_settles_what_was_left_open() {
        let shape = Shape { channels: 1, height: 28, width: 28 };
        assert_eq!(choice("auto").for_images(shape).unwrap(), Arch::Cnn);
        assert_eq!(choice("mlp").for_images(shape).unwrap().to_string(), "mlp:512,128");
        assert_eq!(choice("mlp/trees").for_tables().unwrap().to_string(), "mlp:75,50/trees");
        assert!(choice("mlp/cnn").for_images(shape).is_err());
        assert!(choice("mlp/cnn").for_tables().is_err());
    }
}
