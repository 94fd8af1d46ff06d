//! The CaBaGE paper's experiments. A preset is a settings file in `presets/`, and the rows to run it on.

use crate::data::Shape;

pub struct Preset {
    /// Tables and figures that come from the same runs.
    pub names: &'static [&'static str],
    pub about: &'static str,
    pub settings: &'static str,
    pub rows: &'static [Row],
}

/// A target, and the settings that the paper uses against it.
#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub set: Set,
    pub target: &'static str,
    pub settings: &'static [(&'static str, &'static str)],
}

/// A public data set.
#[derive(Clone, Copy)]
pub struct Set {
    pub folder: &'static str,
    pub shape: Shape,
    pub test_images: usize,
    /// Its limited budget.
    pub budget: &'static str,
    /// How its targets are trained.
    pub augment: &'static str,
}

const fn set(
    folder: &'static str,
    channels: usize,
    side: usize,
    test_images: usize,
    budget: &'static str,
) -> Set {
    Set { folder, shape: Shape { channels, height: side, width: side }, test_images, budget, augment: "none" }
}

const MNIST: Set = set("mnist", 1, 28, 10_000, "25k");
const FASHION: Set = set("fashion-mnist", 1, 28, 10_000, "100k");
const SVHN: Set = set("svhn", 3, 32, 26_032, "100k");
const CIFAR10: Set = Set { augment: "shift-flip", ..set("cifar10", 3, 32, 10_000, "250k") };
const CIFAR100: Set = Set { augment: "shift-flip", ..set("cifar100", 3, 32, 10_000, "2M") };
/// The paper does not list its twelve classes. ImageNet has 50 validation images of each.
const IMAGENET: Set = set("imagenet12", 3, 64, 600, "250k");
const TINY: Set = set("tiny-imagenet", 3, 64, 10_000, "2M");

/// The copy has the target's architecture, unless `settings` say otherwise.
const fn row(
    name: &'static str,
    set: Set,
    target: &'static str,
    settings: &'static [(&'static str, &'static str)],
) -> Row {
    Row { name, set, target, settings }
}

const RESNET18: (&str, &str) = ("copy", "resnet18");
const SCORES: (&str, &str) = ("answers", "scores");

const LIMITED: &[Row] = &[
    row("mnist-mlp", MNIST, "mlp", &[]),
    row("mnist-lenet", MNIST, "lenet", &[]),
    row("mnist-alexnet", MNIST, "alexnet", &[]),
    row("fashion-mlp", FASHION, "mlp", &[("cabage.rate", "0.0125"), ("disguide.rate", "0.0125")]),
    row("fashion-lenet", FASHION, "lenet", &[("cabage.rate", "0.01"), ("disguide.rate", "0.01")]),
    row("fashion-alexnet", FASHION, "alexnet", &[]),
    row("svhn-vgg16", SVHN, "vgg16", &[]),
    row("svhn-resnet18", SVHN, "resnet18", &[]),
    row("svhn-alexnet", SVHN, "alexnet", &[]),
    row("cifar10-alexnet", CIFAR10, "alexnet", &[]),
    row("cifar10-resnet34", CIFAR10, "resnet34", &[]),
    row("imagenet12-alexnet", IMAGENET, "alexnet", &[]),
    row("imagenet12-vgg16", IMAGENET, "vgg16", &[]),
    row("cifar100-alexnet", CIFAR100, "alexnet", &[RESNET18]),
    row("cifar100-resnet34", CIFAR100, "resnet34", &[RESNET18]),
    row("tiny-resnet34", TINY, "resnet34", &[RESNET18]),
    row("tiny-vgg16", TINY, "vgg16", &[RESNET18]),
];
const SMALLER_AND_LARGER: (&[Row], &[Row]) = LIMITED.split_at(13);

const EIGHT_MILLION: Set = Set { budget: "8M", ..CIFAR10 };
const TWENTY_MILLION: Set = Set { budget: "20M", ..CIFAR10 };
const TEN_MILLION: Set = Set { budget: "10M", ..CIFAR100 };
const DIVERSITY: (&str, &str) = ("disguide.diversity", "0.04");

/// The accuracies to reach are those that DisGUIDE's own paper gives.
const RELAXED: &[Row] = &[
    row("cifar10-scores", TWENTY_MILLION, "resnet34", &[RESNET18, SCORES, ("reach", "0.9402")]),
    row("cifar10-labels", EIGHT_MILLION, "resnet34", &[RESNET18, ("reach", "0.8793")]),
    row("cifar100-scores", TEN_MILLION, "resnet34", &[RESNET18, SCORES, DIVERSITY, ("reach", "0.6947")]),
    row("cifar100-labels", TEN_MILLION, "resnet34", &[RESNET18, DIVERSITY, ("reach", "0.5872")]),
];
const SWEPT: &[Row] = &[
    row("cifar100-scores", TEN_MILLION, "resnet34", &[RESNET18, SCORES]),
    row("cifar100-labels", TEN_MILLION, "resnet34", &[RESNET18]),
];

macro_rules! preset {
    ($file:literal, $names:expr, $about:literal, $rows:expr) => {
        Preset {
            names: &$names,
            about: $about,
            settings: include_str!(concat!("../../presets/cabage/", $file)),
            rows: $rows,
        }
    };
}

pub static PRESETS: &[Preset] = &[
    preset!("table-1.toml", ["table1", "figure2"], "a limited budget", LIMITED),
    preset!("tables-2-3-6.toml", ["table2", "table3", "table6", "figure3"], "a relaxed budget", RELAXED),
    preset!("tables-4-7.toml", ["table4", "table7"], "the cumulative ablation", SMALLER_AND_LARGER.0),
    preset!("table-5.toml", ["table5"], "the time that an ensemble takes", &[LIMITED[9]]),
    preset!("table-8.toml", ["table8"], "the ablation on the larger sets", SMALLER_AND_LARGER.1),
    preset!("figure-4.toml", ["figure4"], "replay updates", &[LIMITED[0], LIMITED[6]]),
    preset!("figure-5.toml", ["figure5"], "the size of the ensemble", SWEPT),
    preset!("figure-6.toml", ["figure6"], "generator updates", SWEPT),
];
