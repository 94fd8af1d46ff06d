//! `mimetry train`

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::Exit;
use super::flags::CommonFlags;
use super::output;
use crate::audit::AuditOptions;
use crate::data::{self, Inputs, Part, Wanted};
use crate::error::refuse;
use crate::model::{self, Arch};
use crate::support::numbers::{grouped, percent};
use crate::support::threads;
use crate::{Result, score};

#[derive(Args, Serialize)]
pub struct Train {
    /// Where to save the model. Run again after an interruption, training goes on from its checkpoint
    #[arg(long, value_name = "M.safetensors")]
    #[serde(skip)]
    out: PathBuf,
    /// mlp, mlp:75,50, linear, linear-tanh, trees, lenet, cnn, alexnet, vgg16, resnet18, resnet34, or auto, which is mlp for tables and cnn for images
    #[arg(long, value_name = "ARCH", default_value = "auto", value_parser = |typed: &str| Arch::try_from(typed.to_owned()))]
    #[serde(skip)]
    arch: Arch,
    /// Passes over the data [default: 100 for tables, 5 for images]
    #[arg(long, value_name = "N")]
    #[serde(rename = "fit.epochs")]
    epochs: Option<String>,
    /// How a network learns: quickly, or as in the papers [default: paper for tables, quick for images]
    #[arg(long, value_name = "quick|paper")]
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

impl Train {
    pub fn run(self) -> Result<Exit> {
        let settings = self.common.settings(&self)?;
        let options: AuditOptions = settings.read();
        if self.out.extension().is_none_or(|extension| extension != "safetensors") {
            refuse!("--out must end in .safetensors");
        }
        let load = |part, wanted| data::load(options.data()?, part, &settings.read(), &wanted);
        let training = load(Part::Train, Wanted::All)?;
        let test = match &training.inputs {
            Inputs::Images(images) => load(Part::Test, Wanted::Images(images.shape.into()))?,
            Inputs::Table(_) => load(Part::Test, Wanted::All)?,
        };

        let (model, accuracy) = threads::with(options.threads(), || {
            let model = model::train(&training, &settings.training(&self.arch, self.seed), &self.out)?;
            score::accuracy(&model, &test).map(|accuracy| (model, accuracy))
        })?;
        output::print(format_args!(
            "Saved a model of {} classes as {}\n",
            model.classes.len(),
            self.out.display()
        ))?;
        if let Some(accuracy) = accuracy {
            let part = if test.inputs == training.inputs { "training" } else { "test" };
            output::print(format_args!(
                "Its accuracy on the {} {part} inputs is {}\n",
                grouped(test.inputs.len()),
                percent(accuracy)
            ))?;
        }
        Ok(Exit::Done)
    }
}
