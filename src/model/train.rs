//! Training a reference target on labelled data.

use std::collections::BTreeSet;

use super::fit::{self, Examples};
use super::{Arch, Input, Model, Network, device, loss};
use crate::Result;
use crate::data::Dataset;
use crate::error::refuse;
use crate::support::progress::Progress;
use crate::support::{memory, names, rng};

const MAX_CLASSES: usize = 1000;

pub fn train(
    data: &Dataset,
    arch: &Arch,
    options: &fit::Options,
    device: device::Choice,
    seed: u64,
) -> Result<Model> {
    let Some(labels) = &data.labels else {
        refuse!("training needs labels; name a table's label column with --label, or add the IDX label file");
    };
    let classes = classes_of(labels)?;
    let class_of = |label: &String| {
        classes.iter().position(|class| class == tidy(label)).expect("the classes came from the labels")
    };
    let targets = loss::one_hot(&labels.iter().map(class_of).collect::<Vec<_>>(), classes.len());
    let input = Input::of(&data.inputs);
    let arch = arch.resolve(&input)?;
    let device = device.open(data.inputs.kind())?;
    let network = Network::training_memory(
        input.shape(),
        &arch.layers(input.shape(), classes.len()),
        options.recipe(&input).batch.min(labels.len()),
    );
    memory::how_many_fit(
        network + size_of::<f32>() * labels.len() * input.shape().values(),
        "use a smaller --arch or fit.batch",
    )?;
    let encoded = input.encode(&data.inputs)?;

    let progress = Progress::new(format!("training {arch}"), 1);
    let examples = Examples { input: &input, classes: &classes, encoded: &encoded, targets: &targets };
    fit::fit(&arch, &examples, options, &device, &mut rng::seeded(seed, "train"), &|done| {
        progress.set(0, done)
    })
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
