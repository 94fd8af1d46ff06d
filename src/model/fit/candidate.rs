//! One way to learn a table: an architecture on a view.

use burn::tensor::Device;

use super::boosting::Boosting;
use super::network::{Fitting, TrainingSet};
use super::recipe::Recipe;
use super::samples::Samples;
use super::smooth::Smooth;
use super::targets::Form;
use crate::Result;
use crate::model::nn::blueprints::TANH_UNITS;
use crate::model::{Arch, Function, ViewName};
use crate::support::rng;

/// A firm candidate's penalty is this many times the usual one.
const FIRMNESS: f64 = 30.0;
const REWEIGHTINGS: usize = 2;

#[derive(Clone, Debug, PartialEq)]
pub struct Candidate {
    pub arch: Arch,
    pub view: ViewName,
    pub(super) variant: Variant,
    pub(super) form: Form,
}

/// What a candidate expects of the target, where it departs from the recipe.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Variant {
    Usual,
    /// That no smooth model fits it exactly, so that the weights are better kept small.
    Firm,
    /// That few features matter.
    Sparse,
    /// That the features act apart, so that trees may be half as deep.
    Shallow,
    /// That many act together, so that trees must be deeper.
    Deep,
}

impl Candidate {
    pub(super) fn new(arch: Arch, view: ViewName) -> Self {
        Self { arch, view, variant: Variant::Usual, form: Form::Given }
    }

    pub(super) fn with(self, variant: Variant) -> Self {
        Self { variant, ..self }
    }

    pub(super) fn learn(
        &self,
        samples: &Samples,
        recipe: &Recipe,
        device: &Device,
        seed: u64,
    ) -> Result<Function> {
        let rng = &mut rng::seeded(seed, "fit");
        let smooth = |units: usize| Smooth {
            units,
            l2: if self.variant == Variant::Firm { FIRMNESS * recipe.l2 } else { recipe.l2 },
            reweightings: if self.variant == Variant::Sparse { REWEIGHTINGS } else { 0 },
        };
        let usual = Boosting::usual(recipe.trees, recipe.depth, &samples.targets.output);
        let boosting = match self.variant {
            Variant::Shallow => Boosting { depth: usual.depth.div_ceil(2), ..usual },
            Variant::Deep if samples.outputs() > 1 => Boosting { depth: usual.depth + 2, ..usual },
            Variant::Deep => {
                Boosting { depth: usual.depth + 2, trees: 2 * usual.trees, rate: usual.rate / 2.0, ..usual }
            }
            Variant::Usual | Variant::Firm | Variant::Sparse => usual,
        };
        Ok(match &self.arch {
            Arch::Linear => Function::Network(smooth(0).fit(samples, rng)?),
            Arch::LinearTanh => Function::Network(smooth(TANH_UNITS).fit(samples, rng)?),
            Arch::Trees => Function::Trees(boosting.fit(samples, rng)?),
            arch => {
                let set = TrainingSet::Table(samples);
                let mut fitting = Fitting::new(arch, &set, recipe, device, rng);
                while fitting.epochs_left > 0 {
                    fitting.epoch(&set, recipe, rng, &|_| {})?;
                }
                Function::Network(fitting.into_network())
            }
        })
    }
}
