//! `mimetry train`

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::flags::CommonFlags;
use super::{Exit, output};
use crate::Result;
use crate::commands::train::train;
use crate::model::CopyChoice;

#[derive(Args, Serialize)]
pub struct TrainFlags {
    /// Where to save the model. Run again after an interruption, training goes on from its checkpoint
    #[arg(long, value_name = "M.safetensors")]
    #[serde(skip)]
    out: PathBuf,
    /// mlp, mlp:75,50, linear, linear-tanh, trees, lenet, cnn, deep-cnn, alexnet, vgg16, resnet18, resnet34, airbench, or auto, which is mlp for tables and cnn for images
    #[arg(long, value_name = "ARCH", default_value = "auto", value_parser = |typed: &str| CopyChoice::try_from(typed.to_owned()))]
    #[serde(skip)]
    arch: CopyChoice,
    /// Passes over the data [default: 100 for tables, 5 for images, 8 with airbench]
    #[arg(long, value_name = "N")]
    #[serde(rename = "fit.epochs")]
    epochs: Option<String>,
    /// How a network learns: quickly, as in the papers, or for images as in airbench [default: paper for tables, quick for images, airbench for that architecture]
    #[arg(long, value_name = "quick|paper|airbench")]
    #[serde(rename = "fit.recipe")]
    recipe: Option<String>,
    /// Change each image at random: flip, shift, or shift-flip, which is what the bare flag means
    #[arg(long, value_name = "HOW", num_args = 0..=1, default_missing_value = "shift-flip")]
    #[serde(rename = "fit.augment")]
    augment: Option<String>,
    /// The source of all randomness
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[serde(skip)]
    seed: u64,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl TrainFlags {
    pub fn run(self) -> Result<Exit> {
        output::print(train(&self.common.config(&self)?, &self.arch, self.seed, &self.out)?)?;
        Ok(Exit::Done)
    }
}
