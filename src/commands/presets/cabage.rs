//! The CaBaGE paper's tables and figures.

use super::{Contents, DataSet, Preset, Row, preset, row};
use crate::data::Shape;

const fn images(channels: usize, side: usize, augment: &'static str) -> Contents {
    Contents::Images { shape: Shape { channels, height: side, width: side }, augment }
}

/// `budget` is that of the paper's experiments with a limited budget.
const fn set(
    name: &'static str,
    channels: usize,
    side: usize,
    scoring: usize,
    budget: &'static str,
) -> DataSet {
    DataSet { name, budget, scoring, contents: images(channels, side, "none") }
}

const CIFAR: Contents = images(3, 32, "shift-flip");
const MNIST: DataSet = set("mnist", 1, 28, 10_000, "25k");
const FASHION: DataSet = set("fashion-mnist", 1, 28, 10_000, "100k");
const SVHN: DataSet = set("svhn", 3, 32, 26_032, "100k");
const CIFAR10: DataSet = DataSet { contents: CIFAR, ..set("cifar10", 3, 32, 10_000, "250k") };
const CIFAR100: DataSet = DataSet { contents: CIFAR, ..set("cifar100", 3, 32, 10_000, "2M") };
/// The paper does not list its twelve classes. ImageNet has 50 validation images of each.
const IMAGENET: DataSet = set("imagenet12", 3, 64, 600, "250k");
const TINY: DataSet = set("tiny-imagenet", 3, 64, 10_000, "2M");

const RESNET18: (&str, &str) = ("copy", "resnet18");
const SCORES: (&str, &str) = ("answers", "scores");

const LIMITED: &[Row] = &[
    row("mnist-mlp", MNIST, "mlp", &[]),
    row("mnist-lenet", MNIST, "lenet", &[]),
    row("mnist-alexnet", MNIST, "alexnet", &[]),
    row("fashion-mlp", FASHION, "mlp", &[]),
    row("fashion-lenet", FASHION, "lenet", &[]),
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

const EIGHT_MILLION: DataSet = DataSet { budget: "8M", ..CIFAR10 };
const TWENTY_MILLION: DataSet = DataSet { budget: "20M", ..CIFAR10 };
const TEN_MILLION: DataSet = DataSet { budget: "10M", ..CIFAR100 };
const DIVERSITY: (&str, &str) = ("disguide.diversity", "0.04");

/// The accuracies to reach are those that DisGUIDE's own paper gives.
const RELAXED: &[Row] = &[
    row("cifar10-scores", TWENTY_MILLION, "resnet34", &[RESNET18, SCORES, ("reach", "0.9402")]),
    row("cifar10-labels", EIGHT_MILLION, "resnet34", &[RESNET18, ("reach", "0.8793")]),
    row("cifar100-scores", TEN_MILLION, "resnet34", &[RESNET18, SCORES, DIVERSITY, ("reach", "0.6947")]),
    row("cifar100-labels", TEN_MILLION, "resnet34", &[RESNET18, DIVERSITY, ("reach", "0.5872")]),
];
const SWEPT: &[Row] = &[
    row("cifar100-scores", TEN_MILLION, "resnet34", &[RESNET18, SCORES, DIVERSITY]),
    row("cifar100-labels", TEN_MILLION, "resnet34", &[RESNET18, DIVERSITY]),
];

pub static PRESETS: &[Preset] = &[
    preset!("cabage/table-1.toml", ["table1", "figure2"], "a limited budget", LIMITED),
    preset!(
        "cabage/tables-2-3-6.toml",
        ["table2", "table3", "table6", "figure3"],
        "a relaxed budget",
        RELAXED
    ),
    preset!("cabage/tables-4-7.toml", ["table4", "table7"], "the cumulative ablation", SMALLER_AND_LARGER.0),
    preset!("cabage/table-5.toml", ["table5"], "the time that an ensemble takes", &[LIMITED[9]]),
    preset!("cabage/table-8.toml", ["table8"], "the ablation on the larger sets", SMALLER_AND_LARGER.1),
    preset!("cabage/figure-4.toml", ["figure4"], "replay updates", &[LIMITED[0], LIMITED[6]]),
    preset!("cabage/figure-5.toml", ["figure5"], "the size of the ensemble", SWEPT),
    preset!("cabage/figure-6.toml", ["figure6"], "generator updates", SWEPT),
];
