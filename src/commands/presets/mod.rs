//! The papers' experiments. A preset is a settings file in `presets/`, and the rows to run it on.

mod cabage;
mod counterfactual;
pub mod targets;

use crate::data::Shape;

pub fn all() -> impl Iterator<Item = &'static Preset> {
    cabage::PRESETS.iter().chain(counterfactual::PRESETS)
}

pub struct Preset {
    /// Tables and figures that come from the same runs.
    pub names: &'static [&'static str],
    pub about: &'static str,
    /// The text of its settings file.
    pub settings: &'static str,
    pub rows: &'static [Row],
}

/// A target, and the settings that the paper uses against it.
#[derive(Clone, Copy)]
pub struct Row {
    pub name: &'static str,
    pub data: DataSet,
    /// The target's architecture.
    pub target: &'static str,
    pub settings: &'static [(&'static str, &'static str)],
}

/// A public data set.
#[derive(Clone, Copy)]
pub struct DataSet {
    /// The name of its folder or file.
    pub name: &'static str,
    /// The queries that the paper spends in one trial.
    pub budget: &'static str,
    /// How many of its inputs score the copies.
    pub scoring: usize,
    pub contents: Contents,
}

#[derive(Clone, Copy)]
pub enum Contents {
    /// `augment` is how its targets are trained.
    Images {
        shape: Shape,
        augment: &'static str,
    },
    Table {
        label: &'static str,
        columns: usize,
    },
}

/// The copy has the target's architecture, unless `settings` say otherwise.
const fn row(
    name: &'static str,
    data: DataSet,
    target: &'static str,
    settings: &'static [(&'static str, &'static str)],
) -> Row {
    Row { name, data, target, settings }
}

macro_rules! preset {
    ($file:literal, $names:expr, $about:literal, $rows:expr) => {
        Preset {
            names: &$names,
            about: $about,
            settings: include_str!(concat!("../../../presets/", $file)),
            rows: $rows,
        }
    };
}
use preset;
