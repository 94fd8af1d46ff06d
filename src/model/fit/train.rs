//! Training a reference target on labelled data.

use std::collections::BTreeSet;
use std::path::Path;

use super::network::{Examples, Fitting, Rows};
use super::recipe;
use super::table::{Learner, Samples};
use crate::Result;
use crate::data::{Augment, Dataset, Inputs};
use crate::error::refuse;
use crate::model::nn::{loss, stored};
use crate::model::{Arch, Input, Model, Network, device};
use crate::support::access::Access;
use crate::support::checkpoint::Checkpoint;
use crate::support::progress::Progress;
use crate::support::{files, memory, names, rng};

const MAX_CLASSES: usize = 1000;

pub struct Training<'a> {
    pub arch: &'a Arch,
    pub fit: recipe::Options,
    pub seed: u64,
    pub device: device::DeviceChoice,
    /// In seconds.
    pub checkpoint_every: f64,
}

/// Trains a model and saves it as `out`. It goes on from a checkpoint beside that, if there is one.
pub fn train(data: &Dataset, source: &Path, training: &Training, out: &Path) -> Result<Model> {
    let Some(labels) = &data.labels else {
        refuse!(
            "training needs labels; name a table's label column with --label, or give images with their labels"
        );
    };
    let classes = classes_of(labels).map_err(|cause| crate::Error::in_file(source, cause))?;
    let class_of = |label: &String| {
        classes.iter().position(|class| class == tidy(label)).expect("the classes came from the labels")
    };
    let targets = loss::one_hot(&labels.iter().map(class_of).collect::<Vec<_>>(), classes.len());
    if let Inputs::Table(table) = &data.inputs {
        table.trimmings()?.iter().for_each(|trimming| tracing::warn!("{trimming}"));
    }
    let input = Input::of(&data.inputs);
    let arch = match (training.arch, &data.inputs) {
        (Arch::Auto, Inputs::Table(_)) => Arch::Mlp(Vec::new()).resolve(&input)?,
        (arch, _) => arch.resolve(&input)?,
    };
    let recipe = training.fit.recipe(&input);
    let device = training.device.open(data.inputs.kind())?;
    let layers = arch.layers(input.shape(), classes.len());
    let network = Network::training_memory(input.shape(), &layers, recipe.batch.min(labels.len()));
    let fits = |rows: usize| memory::how_many_fit(network + rows, "use a smaller --arch or fit.batch");
    let samples;
    let rows = match &data.inputs {
        Inputs::Images(images) => fits(0).map(|_| Rows::Images(images))?,
        Inputs::Table(_) if recipe.augment != Augment::None => {
            refuse!("--augment is for images; leave it out")
        }
        Inputs::Table(_) => {
            fits(4 * size_of::<f32>() * labels.len() * input.shape().values())?;
            samples =
                Samples::plain(input.clone(), classes.clone(), input.encode(&data.inputs)?, targets.clone());
            Rows::Table(&samples)
        }
    };
    let examples = Examples { input: &input, classes: &classes, rows, targets: &targets };
    files::check_writable(out)?;
    if let (Rows::Table(samples), false) = (&examples.rows, matches!(arch, Arch::Mlp(_))) {
        let learner = Learner { recipe, device: &device, seed: training.seed };
        let model = learner.fit(&learner.choose(&arch.candidates(), samples)?, samples)?;
        return model.save(out, Access::Shared).map(|()| model);
    }

    let work = (data.fingerprint(), &input, &arch, format!("{recipe:?}"), training.seed);
    let checkpoint = Checkpoint::new(out.with_extension("checkpoint"), &work, training.checkpoint_every);
    let (mut fitting, mut rng) = stored::restore(&checkpoint, &device).unwrap_or_else(|| {
        let mut rng = rng::seeded(training.seed, "train");
        (Fitting::new(&arch, &examples, &recipe, &device, &mut rng), rng)
    });
    if fitting.epochs_left < recipe.epochs {
        tracing::info!("going on from the checkpoint after epoch {}", recipe.epochs - fitting.epochs_left);
    }
    let progress = Progress::new(format!("training {arch}"), 1);
    while fitting.epochs_left > 0 {
        fitting.epoch(&examples, &recipe, &mut rng, &|done| progress.set(0, done))?;
        checkpoint.save_if_due(&(&fitting, &rng))?;
    }
    let model = fitting.into_model(&examples);
    model.save(out, Access::Shared)?;
    checkpoint.discard();
    Ok(model)
}

/// The distinct labels in order.
fn classes_of(labels: &[String]) -> Result<Vec<String>> {
    let mut classes =
        Vec::from_iter(labels.iter().map(|label| tidy(label).to_owned()).collect::<BTreeSet<_>>());
    match &classes[..] {
        [only] => refuse!("every label is {only:?}, and training needs at least two classes"),
        many if many.len() > MAX_CLASSES => {
            refuse!(
                "the labels have more than {MAX_CLASSES} classes; check that --label names the right column"
            )
        }
        _ => names::sort(&mut classes),
    }
    if let Some([one, other]) = names::lookalikes(classes.iter().map(String::as_str)) {
        tracing::warn!("the labels have both {one:?} and {other:?}, which count as different classes");
    }
    Ok(classes)
}

/// Spreadsheets and pandas write the class 1 as 1.0.
fn tidy(label: &str) -> &str {
    label.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(label)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn classes_merge_by_value_but_never_by_case() {
        let labels = ["a", "10", "A", "9.0", "9", "a"].map(String::from);
        assert_eq!(classes_of(&labels).unwrap(), ["9", "10", "A", "a"]);
    }
}
