//! Fitting each family of model to a table, and choosing among them by cross-validation.

use burn::tensor::Device;
use rayon::prelude::*;

use super::network::{Examples, Fitting, Rows};
use super::recipe::{FOLDS, Recipe};
pub use super::samples::{Origin, Samples, Treatment};
use super::{boosting, smooth};
use crate::Result;
use crate::model::nn::blueprints::TANH_UNITS;
use crate::model::{Arch, Model};
use crate::support::numbers::argmax;
use crate::support::rng;

/// Counterfactuals must cut the held-out error to this share, since a smaller gain is mostly chance.
const CLEAR_GAIN: f64 = 0.9;

pub struct Learner<'a> {
    pub recipe: Recipe,
    pub device: &'a Device,
    pub seed: u64,
}

impl Learner<'_> {
    /// Fits one of [`Arch::candidates`].
    pub fn fit(&self, arch: &Arch, samples: &Samples) -> Result<Model> {
        let samples = &samples
            .only(|row| samples.treatment != Treatment::Ignored || !samples.origins[row].is_counterfactual);
        let (recipe, rng) = (&self.recipe, &mut rng::seeded(self.seed, "fit"));
        let of = |networks| Model::of(samples.input.clone(), samples.classes.clone(), networks);
        Ok(match arch {
            Arch::Linear => of(vec![smooth::fit(samples, 0, recipe.l2, rng)?]),
            Arch::LinearTanh => of(vec![smooth::fit(samples, TANH_UNITS, recipe.l2, rng)?]),
            Arch::Trees => Model { trees: Some(boosting::fit(samples, recipe, rng)), ..of(Vec::new()) },
            _ => {
                let Samples { input, classes, targets, .. } = samples;
                let examples = Examples { input, classes, rows: Rows::Table(samples), targets };
                let mut fitting = Fitting::new(arch, &examples, recipe, self.device, rng);
                while fitting.epochs_left > 0 {
                    fitting.epoch(&examples, recipe, rng, &|_| {})?;
                }
                fitting.into_model(&examples)
            }
        })
    }

    /// The candidate that best predicts held-out samples; the first on a tie.
    pub fn choose(&self, candidates: &[Arch], samples: &Samples) -> Result<Arch> {
        let errors = match candidates {
            [_] => vec![0.0],
            _ => candidates.iter().map(|arch| self.held_out_error(arch, samples)).collect::<Result<_>>()?,
        };
        let best = (0..errors.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b]));
        Ok(candidates[best.expect("there is a candidate")].clone())
    }

    /// Whether `arch` clearly predicts held-out samples better for learning their counterfactuals.
    pub fn counterfactuals_help(&self, arch: &Arch, samples: &Samples) -> Result<bool> {
        let without = Samples { treatment: Treatment::Ignored, ..samples.clone() };
        Ok(self.held_out_error(arch, samples)? < CLEAR_GAIN * self.held_out_error(arch, &without)?)
    }

    /// The squared error of the probabilities, summed over folds. Unlike the log loss, one confident mistake
    /// cannot swamp it. A query and its counterfactuals stay in one fold, or each would give the others away.
    /// Counterfactuals are not like real rows, so they are judged only while a class has too few queries.
    fn held_out_error(&self, arch: &Arch, samples: &Samples) -> Result<f64> {
        let mut queries = vec![0; samples.classes.len()];
        for row in (0..samples.len()).filter(|&row| !samples.origins[row].is_counterfactual) {
            queries[argmax(samples.target(row))] += 1;
        }
        let has_queries = queries.iter().all(|&count| count > FOLDS);
        let of_fold = |fold: usize| {
            let is_held_out = |row: usize| samples.origins[row].query % FOLDS == fold;
            let is_judged =
                |row: usize| is_held_out(row) && !(has_queries && samples.origins[row].is_counterfactual);
            let (rest, held_out) = (samples.only(|row| !is_held_out(row)), samples.only(is_judged));
            if rest.len() == 0 || held_out.len() == 0 {
                return Ok(0.0);
            }
            let given = self.fit(arch, &rest)?.of_encoded(&held_out.encoded)?;
            Ok(given
                .iter()
                .zip(&held_out.targets)
                .map(|(given, target)| f64::from(given - target).powi(2))
                .sum())
        };
        let errors: Vec<f64> = (0..self.recipe.folds).into_par_iter().map(of_fold).collect::<Result<_>>()?;
        Ok(errors.iter().sum())
    }
}
