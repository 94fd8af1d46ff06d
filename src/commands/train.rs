//! Training a reference target.

use std::path::Path;

use crate::data::{self, InputSpec, Inputs, Part};
use crate::error::refuse;
use crate::model::{self, CopyChoice};
use crate::settings::options::AuditOptions;
use crate::support::numbers::{grouped, percent};
use crate::support::threads;
use crate::{Result, Settings, score};

/// Saves the model as `out`, and says how good it is.
pub fn train(settings: &Settings, arch: &CopyChoice, seed: u64, out: &Path) -> Result<String> {
    let options: AuditOptions = settings.read();
    if out.extension().is_none_or(|extension| extension != "safetensors") {
        refuse!("--out must end in .safetensors");
    }
    let load = |part, wanted| data::load(options.data()?, part, &settings.for_data(), &wanted);
    let training = load(Part::Train, InputSpec::All)?;
    let test = match &training.inputs {
        Inputs::Images(images) => load(Part::Test, InputSpec::Images(images.shape.into()))?,
        Inputs::Table(_) => load(Part::Test, InputSpec::All)?,
    };

    let (model, accuracy) = threads::with(options.threads(), || {
        let model = model::train(&training, options.data()?, &settings.training(arch, seed), out)?;
        score::accuracy(&model, &test).map(|accuracy| (model, accuracy))
    })?;
    let part = if test.inputs == training.inputs { "training" } else { "test" };
    let quality = accuracy.map_or(String::new(), |accuracy| {
        format!("Its accuracy on the {} {part} inputs is {}\n", grouped(test.inputs.len()), percent(accuracy))
    });
    Ok(format!("Saved a model of {} classes as {}\n{quality}", model.classes.len(), out.display()))
}
