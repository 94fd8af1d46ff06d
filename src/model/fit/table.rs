//! Fitting each family of model to a table, and choosing among them by cross-validation.

use burn::tensor::Device;
use rayon::prelude::*;

use super::network::{Fitting, TrainingSet};
use super::recipe::{FOLDS, Recipe};
use super::samples::{Samples, Treatment};
use super::{boosting, smooth};
use crate::Result;
use crate::model::nn::blueprints::TANH_UNITS;
use crate::model::{Arch, Model};
use crate::support::numbers::argmax;
use crate::support::rng;

/// Counterfactuals must cut the held-out error to this share, since a smaller gain is mostly chance.
const CLEAR_GAIN: f64 = 0.9;
/// Larger samples are fitted one fold at a time, so that their memory does not grow with the threads.
const MOST_VALUES_SIDE_BY_SIDE: usize = 4_000_000;

pub struct TableFitter<'a> {
    pub recipe: &'a Recipe,
    pub device: &'a Device,
    pub seed: u64,
}

impl TableFitter<'_> {
    pub fn fit(&self, arch: &Arch, samples: &Samples) -> Result<Model> {
        let is_ignored =
            |row: usize| samples.treatment == Treatment::Ignored && samples.is_counterfactual(row);
        let without_ignored;
        let samples = if (0..samples.len()).any(is_ignored) {
            without_ignored = samples.only(|row| !is_ignored(row));
            &without_ignored
        } else {
            samples
        };
        let recipe = self.recipe;
        let rng = &mut rng::seeded(self.seed, "fit");
        let model_of = |networks| Model::of(samples.input(), samples.classes.clone(), networks);
        Ok(match arch {
            Arch::Linear => model_of(vec![smooth::fit(samples, 0, recipe.l2, rng)?]),
            Arch::LinearTanh => model_of(vec![smooth::fit(samples, TANH_UNITS, recipe.l2, rng)?]),
            Arch::Trees => model_of(Vec::new()).with_trees(boosting::fit(samples, recipe, rng)?),
            _ => {
                let set = TrainingSet::Table(samples);
                let mut fitting = Fitting::new(arch, &set, recipe, self.device, rng);
                while fitting.epochs_left > 0 {
                    fitting.epoch(&set, recipe, rng, &|_| {})?;
                }
                fitting.into_model(&set)
            }
        })
    }

    /// The candidate that best predicts held-out samples; the first on a tie.
    pub fn choose(&self, candidates: &[Arch], samples: &Samples) -> Result<Arch> {
        if let [only] = candidates {
            return Ok(only.clone());
        }
        let mut errors = Vec::new();
        for arch in candidates {
            errors.push(self.held_out_error(arch, samples)?);
        }
        let best = (0..errors.len()).min_by(|&a, &b| errors[a].total_cmp(&errors[b]));
        Ok(candidates[best.expect("there is a candidate")].clone())
    }

    /// Whether `arch` predicts held-out samples clearly better if it learns the counterfactuals too.
    pub fn counterfactuals_help(&self, arch: &Arch, samples: &Samples) -> Result<bool> {
        let ignoring_them = Samples { treatment: Treatment::Ignored, ..samples.clone() };
        let error_with = self.held_out_error(arch, samples)?;
        let error_without = self.held_out_error(arch, &ignoring_them)?;
        Ok(error_with < CLEAR_GAIN * error_without)
    }

    /// The squared error of the probabilities, summed over the folds.
    /// Unlike the log loss, one confident mistake cannot swamp it.
    fn held_out_error(&self, arch: &Arch, samples: &Samples) -> Result<f64> {
        let mut queries_by_class = vec![0; samples.classes.len()];
        for row in (0..samples.len()).filter(|&row| !samples.is_counterfactual(row)) {
            queries_by_class[argmax(samples.target(row))] += 1;
        }
        // Counterfactuals are not like real rows, so they are scored only while a class has too few queries.
        let scores_counterfactuals = queries_by_class.iter().any(|&count| count <= FOLDS);

        let error_of_fold = |fold: usize| {
            // A query and its counterfactuals stay in one fold, or each would give the others away.
            let is_held_out = |row: usize| samples.origins[row].query % FOLDS == fold;
            let is_scored = |row: usize| scores_counterfactuals || !samples.is_counterfactual(row);
            let training = samples.only(|row| !is_held_out(row));
            let held_out = samples.only(|row| is_held_out(row) && is_scored(row));
            if training.len() == 0 || held_out.len() == 0 {
                return Ok(0.0);
            }
            let predicted = self.fit(arch, &training)?.probabilities_of_encoded(&held_out.encoded)?;
            let pairs = predicted.iter().zip(&held_out.targets);
            Ok(pairs.map(|(predicted, target)| f64::from(predicted - target).powi(2)).sum())
        };
        let folds = 0..self.recipe.folds;
        let errors: Vec<f64> = if samples.encoded.len() > MOST_VALUES_SIDE_BY_SIDE {
            folds.map(error_of_fold).inspect(|_| mimetry_kernels::trim_heap()).collect::<Result<_>>()?
        } else {
            folds.into_par_iter().map(error_of_fold).collect::<Result<_>>()?
        };
        Ok(errors.iter().sum())
    }
}
