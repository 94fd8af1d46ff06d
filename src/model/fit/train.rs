//! Training a reference target on labelled data.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use burn::tensor::Device;

use super::network::{Fitting, TrainingSet};
use super::recipe::{FitOptions, Recipe, RecipeName};
use super::samples::Samples;
use super::table::{Examples, TableFitter};
use super::targets::Targets;
use crate::data::{Augment, Dataset, Inputs};
use crate::error::refuse;
use crate::model::device::DeviceChoice;
use crate::model::nn::{loss, stored};
use crate::model::{Arch, CopyChoice, Input, Model, Output, View, ViewName, Views};
use crate::support::access::Access;
use crate::support::checkpoint::Checkpoint;
use crate::support::progress::Progress;
use crate::support::{files, memory, names, rng};
use crate::{Error, Result};

const MAX_CLASSES: usize = 1000;

pub struct Training<'a> {
    pub arch: &'a CopyChoice,
    pub fit: FitOptions,
    pub seed: u64,
    pub device: DeviceChoice,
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
    let classes = classes_of(labels).map_err(|cause| Error::in_file(source, cause))?;
    let class_of = |label: &String| {
        classes.iter().position(|class| class == tidy(label)).expect("the classes came from the labels")
    };
    let positions: Vec<usize> = labels.iter().map(class_of).collect();
    let targets = loss::one_hot(&positions, classes.len()); // [rows, classes]
    if let Inputs::Table(table) = &data.inputs {
        for trimming in table.trimmings(&table.model_schema())? {
            tracing::warn!("{trimming}");
        }
    }

    let input = Input::of(&data.inputs);
    let choice = match (&input, training.arch) {
        (Input::Table(_), CopyChoice::Auto) => CopyChoice::UsualMlp.resolve(&input)?,
        (Input::Table(_) | Input::Image(_), choice) => choice.resolve(&input)?,
    };
    let mut options = training.fit.clone();
    if choice == CopyChoice::Exactly(Arch::Airbench) {
        options.recipe.get_or_insert(RecipeName::Airbench);
    }
    let mut recipe = options.recipe(&input);
    // The gradient explainer can follow only the range view.
    recipe.view.get_or_insert(ViewName::Range);
    let device = training.device.open(data.inputs.kind())?;
    let network_bytes = choice.training_memory(input.shape(), classes.len(), recipe.batch.min(labels.len()));
    let check_memory = |data_bytes: usize| {
        memory::how_many_fit(network_bytes + data_bytes, "use a smaller --arch or fit.batch")
    };
    let run = NetworkRun {
        data,
        input: &input,
        classes: &classes,
        training,
        recipe: &recipe,
        device: &device,
        out,
    };

    match &data.inputs {
        Inputs::Images(images) => {
            check_memory(0)?;
            files::check_writable(out)?;
            let set = TrainingSet::Images { images, classes: &classes, targets: &targets };
            run.train_and_save(&choice.for_images(images.shape)?, &set)
        }
        Inputs::Table(table) => {
            training.fit.check_for_a_table()?;
            if recipe.augment != Augment::None {
                refuse!("--augment is for images; leave it out");
            }
            check_memory(4 * size_of::<f32>() * labels.len() * input.shape().values())?;
            files::check_writable(out)?;
            let schema = table.model_schema();
            let targets = Targets::plain(
                Output::Classes(classes.clone()),
                targets.into_iter().map(f64::from).collect(),
            );
            if let (CopyChoice::Exactly(mlp @ Arch::Mlp(_)), Some(ViewName::Range)) = (&choice, recipe.view) {
                let view = Arc::new(View::range(&schema));
                let samples = Samples { view, encoded: Arc::new(schema.encode(table)?), targets };
                return run.train_and_save(mlp, &TrainingSet::Table(&samples));
            }
            let examples = Examples { cells: schema.cells_of(table)?, targets };
            let views = Views::new(schema, table.clone());
            let fitter = TableFitter { views: &views, recipe: &recipe, device: &device, seed: training.seed };
            let model = fitter.fit(&fitter.select(&choice, &examples)?.blend, &examples)?;
            model.save(out, Access::Shared)?;
            Ok(model)
        }
    }
}

/// The training of a single network, which can take long enough to need checkpoints and a progress bar.
struct NetworkRun<'a> {
    data: &'a Dataset,
    input: &'a Input,
    classes: &'a [String],
    training: &'a Training<'a>,
    recipe: &'a Recipe,
    device: &'a Device,
    out: &'a Path,
}

impl NetworkRun<'_> {
    fn train_and_save(&self, arch: &Arch, set: &TrainingSet) -> Result<Model> {
        let Self { data, input, classes, training, recipe, device, out } = *self;
        let work = (data.fingerprint(), input, arch.to_string(), format!("{recipe:?}"), training.seed);
        let checkpoint = Checkpoint::new(out.with_extension("checkpoint"), &work, training.checkpoint_every);
        let (mut fitting, mut rng) = stored::restore(&checkpoint, device).unwrap_or_else(|| {
            let mut rng = rng::seeded(training.seed, "train");
            (Fitting::new(arch, set, recipe, device, &mut rng), rng)
        });
        if fitting.epochs_left < recipe.epochs {
            tracing::info!(
                "going on from the checkpoint after epoch {}",
                recipe.epochs - fitting.epochs_left
            );
        }
        let progress = Progress::new(format!("training {arch}"), 1);
        while fitting.epochs_left > 0 {
            fitting.epoch(set, recipe, &mut rng, &|done| progress.set(0, done))?;
            checkpoint.save_if_due(&(&fitting, &rng))?;
        }
        let model = Model::of(input.clone(), classes.to_vec(), vec![fitting.into_network()]);
        model.save(out, Access::Shared)?;
        checkpoint.discard();
        Ok(model)
    }
}

/// The distinct labels in order.
fn classes_of(labels: &[String]) -> Result<Vec<String>> {
    let distinct: BTreeSet<&str> = labels.iter().map(|label| tidy(label)).collect();
    let mut classes: Vec<String> = distinct.into_iter().map(String::from).collect();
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
