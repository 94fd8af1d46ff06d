//! Training a reference target on labelled data.

use super::fit::{self, Examples};
use super::{Arch, Input, Model, loss};
use crate::Result;
use crate::data::Dataset;
use crate::error::refuse;
use crate::support::progress::Progress;
use crate::support::{names, rng};

const MAX_CLASSES: usize = 1000;

pub fn train(data: &Dataset, arch: &Arch, options: &fit::Options, seed: u64) -> Result<Model> {
    let Some(labels) = &data.labels else {
        refuse!("training needs labels; name a table's label column with --label, or add the IDX label file");
    };
    let classes = classes_of(labels)?;
    let class_of =
        |label: &String| names::find_level(&classes, label).expect("the classes came from the labels");
    let targets = loss::one_hot(&labels.iter().map(class_of).collect::<Vec<_>>(), classes.len());
    let input = Input::of(&data.inputs);
    let arch = arch.resolve(&input)?;
    let encoded = input.encode(&data.inputs)?;

    let progress = Progress::new(format!("training {arch}"), 1);
    let examples = Examples { input: &input, classes: &classes, encoded: &encoded, targets: &targets };
    fit::fit(&arch, &examples, options, &mut rng::seeded(seed, "train"), &|done| progress.set(0, done))
}

/// The distinct labels in order, with `1.0` taken as `1`.
fn classes_of(labels: &[String]) -> Result<Vec<String>> {
    let mut classes: Vec<String> = Vec::new();
    for label in labels {
        if names::find_level(&classes, label).is_none() {
            classes.push(
                label.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(label).into(),
            );
        }
        if classes.len() > MAX_CLASSES {
            refuse!(
                "the labels have more than {MAX_CLASSES} classes; check that --label names the right column"
            );
        }
    }
    if let [only] = &classes[..] {
        refuse!("every label is {only:?}, and training needs at least two classes");
    }
    names::sort(&mut classes);
    Ok(classes)
}
