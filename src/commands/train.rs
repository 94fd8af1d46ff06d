//! Training a reference target.

use std::path::Path;

use crate::data::{self, InputSpec, Inputs, Part};
use crate::error::refuse;
use crate::model::{self, CopyChoice};
use crate::settings::Config;
use crate::support::numbers::{grouped, percent};
use crate::support::threads;
use crate::{Result, score};

/// Saves the model as `out`, and says how good it is.
pub fn train(config: &Config, arch: &CopyChoice, seed: u64, out: &Path) -> Result<String> {
    if out.extension().is_none_or(|extension| extension != "safetensors") {
        refuse!("--out must end in .safetensors");
    }
    if config.target.form.is_regression() {
        refuse!("`train` makes classifiers only; leave out the setting task");
    }
    let path = config.audit.data()?;
    let training = data::load(path, Part::Train, &config.data, &InputSpec::All)?;
    let like_training = match &training.inputs {
        Inputs::Images(images) => InputSpec::Images(images.shape.into()),
        Inputs::Table(_) => InputSpec::All,
    };
    let test = data::load(path, Part::Test, &config.data, &like_training)?;

    let (model, accuracy) = threads::with(config.run.threads(), || {
        let model = model::train(&training, path, &config.training(arch, seed), out)?;
        let accuracy = score::accuracy(&model, &test)?;
        Ok((model, accuracy))
    })?;
    let mut summary = format!(
        "Saved a model of {} classes as {}
",
        model.classes().len(),
        out.display()
    );
    if let Some(accuracy) = accuracy {
        let part = if test.inputs == training.inputs { "training" } else { "test" };
        let count = grouped(test.inputs.len());
        summary += &format!(
            "Its accuracy on the {count} {part} inputs is {}
",
            percent(accuracy)
        );
    }
    Ok(summary)
}
