//! The space of tilts for one target and its data. Nothing here knows the key.
//!
//! 1. Take the rows nearest to the boundary, and their features in the columns that the target uses.
//! 2. Keep the leading principal components. They are the smoothest functions, which a copy learns first.
//! 3. Whiten them, so that every direction moves the boundary as far.
//! 4. Exclude two directions: the one that only sharpens the scores, and the one toward the true labels. Along the
//!    second, a key would gain or lose accuracy by luck, and a model that learned true labels would look tilted.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::boundary::{Answered, Place};
use super::features::{self, ColumnFeatures};
use super::{ClientId, Secret, columns, strength};
use crate::Result;
use crate::data::Inputs;
use crate::error::refuse;
use crate::support::names;
use crate::support::numbers::mean_and_deviation;
use crate::target::{Answers, Target, Threshold};

/// More directions allow a smaller p, and are harder to learn.
const DIRECTIONS: usize = 20;
const LEAST_DIRECTIONS: usize = 6;
/// For each class, where there are many.
const LEAST_COMPONENTS: usize = 8;
/// A component with a smaller share of the first one's variance rests on few rows.
const WEAKEST_COMPONENT: f64 = 0.003;
/// One row in so many counts as near the boundary.
const NEAR_EVERY: usize = 4;
pub const LEAST_ROWS: usize = 200;
const MOST_CLASSES: usize = 100;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Design {
    /// A regressor has none.
    pub classes: Vec<String>,
    /// Where the second of two classes begins, unless the top score decides.
    pub threshold: Option<f32>,
    /// Set for a regressor.
    pub(super) numbers: Option<NumberScale>,
    pub(super) columns: Vec<ColumnFeatures>,
    /// `[features]`
    pub(super) mean: Vec<f64>,
    /// `[components][features]`
    pub(super) components: Vec<Vec<f64>>,
    /// Orthonormal directions that no key has any part of: each `[outputs, components]`.
    excluded: Vec<Vec<f64>>,
    /// That of `watermark` without a value.
    pub strength: f64,
}

/// Positive numbers are tilted by a factor, so that they stay positive.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) struct NumberScale {
    pub is_log: bool,
    /// Of the target's numbers, or of their logarithms.
    pub deviation: f64,
}

impl NumberScale {
    fn of(numbers: &[f64]) -> Self {
        let plain = Self { is_log: numbers.iter().all(|&number| number > 0.0), deviation: 1.0 };
        let scaled: Vec<f64> = numbers.iter().map(|&number| plain.scaled(number)).collect();
        Self { deviation: mean_and_deviation(&scaled).1, ..plain }
    }

    /// In the unit of a tilt.
    pub fn scaled(self, number: f64) -> f64 {
        (if self.is_log { number.max(f64::MIN_POSITIVE).ln() } else { number }) / self.deviation
    }
}

impl Design {
    /// Adds the rows that the target is asked about to `queries`.
    pub fn fit(
        answered: &Answered,
        target: &dyn Target,
        threshold: Option<Threshold>,
        leave_out: &[String],
        queries: &mut usize,
    ) -> Result<Self> {
        check_suits(answered)?;
        let threshold = match threshold {
            Some(given) => Some(given.value()),
            None => answered.own_threshold()?,
        };
        let numbers = answered.answers.numbers().map(NumberScale::of);
        let places = answered.all_places(threshold);
        let near_count = if numbers.is_some() { places.len() } else { places.len() / NEAR_EVERY };
        let near = &places[..near_count.max(LEAST_ROWS)];

        let mut design = Self {
            classes: answered.answers.classes.clone(),
            threshold,
            numbers,
            columns: columns::choose(answered, near, leave_out, target, queries)?,
            mean: Vec::new(),
            components: Vec::new(),
            excluded: Vec::new(),
            strength: 0.0,
        };
        let near_inputs = answered.inputs.pick(near.iter().map(|place| place.row));
        if !design.columns.is_empty() {
            design.find_components(features::of(&design.columns, &near_inputs)?);
            design.exclude_directions(answered, near, &design.effects(&near_inputs, near)?);
        }
        if design.dimension() < LEAST_DIRECTIONS {
            refuse!(
                "the columns that the target uses vary in too few ways to carry a watermark ({} of the {LEAST_DIRECTIONS} needed); \
                 free text, dates and the columns of --leave-out do not count",
                design.dimension()
            );
        }
        design.strength = strength::usual(&design, answered, &places)?;
        Ok(design)
    }

    fn find_components(&mut self, mut features: DMatrix<f64>) {
        let scales: Vec<f64> = self
            .columns
            .iter()
            .flat_map(|column| std::iter::repeat_n(column.scale(), column.width()))
            .collect();
        // Centred on the very nearest rows, a tilt moves about as many into a class as out of it.
        let nearest = if self.numbers.is_some() {
            features.nrows()
        } else {
            (features.nrows() / 3).max(LEAST_ROWS * 3 / 4)
        };
        self.mean = features.rows(0, nearest).row_mean().iter().copied().collect();
        for ((mut feature, mean), scale) in features.column_iter_mut().zip(&self.mean).zip(&scales) {
            feature.apply(|value| *value = (*value - mean) * scale);
        }
        let eigen = (features.tr_mul(&features) / features.nrows() as f64).symmetric_eigen();
        let variances = &eigen.eigenvalues;
        let mut order: Vec<usize> = (0..variances.len()).collect();
        order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
        order.retain(|&component| variances[component] > WEAKEST_COMPONENT * variances.max());
        order.truncate((DIRECTIONS / self.free_outputs()).max(LEAST_COMPONENTS));
        let whitened = |component: usize| {
            let weights = eigen.eigenvectors.column(component);
            weights
                .iter()
                .zip(&scales)
                .map(|(weight, scale)| weight * scale / variances[component].sqrt())
                .collect()
        };
        self.components = order.into_iter().map(whitened).collect();
    }

    fn exclude_directions(&mut self, answered: &Answered, near: &[Place], effects: &DMatrix<f64>) {
        let values = near.iter().map(|place| self.scaled(place.value)).collect();
        for along in [Some(values), self.errors(answered, near)].into_iter().flatten() {
            let direction = self.allowed_part(effects.tr_mul(&DVector::from_vec(along)));
            self.excluded.extend(direction.try_normalize(1e-9).map(|unit| unit.as_slice().to_vec()));
        }
    }

    /// For each place, how far the truth lies from the target's answer. `None` without true labels.
    fn errors(&self, answered: &Answered, places: &[Place]) -> Option<Vec<f64>> {
        if let Some(scale) = self.numbers {
            let truth = answered.true_numbers()?;
            let error =
                |place: &Place| (scale.scaled(truth[place.row]) - scale.scaled(place.value)).clamp(-3.0, 3.0);
            return Some(places.iter().map(error).collect());
        }
        let truth = answered.true_classes()?;
        let error = |place: &Place| {
            let of = |class| {
                f64::from(truth[place.row] == Some(class)) - f64::from(answered.scores(place.row)[class])
            };
            place.pair.map_or(0.0, |[top, next]| of(top) - of(next))
        };
        Some(places.iter().map(error).collect())
    }

    /// A place's value in the unit of a tilt.
    pub(super) fn scaled(&self, value: f64) -> f64 {
        self.numbers.map_or(value, |scale| scale.scaled(value))
    }

    /// The logits, or the one number.
    pub(super) fn outputs(&self) -> usize {
        self.classes.len().max(1)
    }

    /// Adding the same to every logit changes nothing.
    pub(super) fn free_outputs(&self) -> usize {
        (self.outputs() - 1).max(1)
    }

    /// How many independent directions a key has.
    pub fn dimension(&self) -> usize {
        (self.free_outputs() * self.components.len()).saturating_sub(self.excluded.len())
    }

    /// `[components, features]`
    pub(super) fn component_matrix(&self) -> DMatrix<f64> {
        DMatrix::from_fn(self.components.len(), self.mean.len(), |row, column| self.components[row][column])
    }

    /// `[inputs, components]`
    pub(super) fn coordinates(&self, inputs: &Inputs) -> Result<DMatrix<f64>> {
        let mut features = features::of(&self.columns, inputs)?;
        features
            .column_iter_mut()
            .zip(&self.mean)
            .for_each(|(mut feature, mean)| feature.add_scalar_mut(-mean));
        Ok(features * self.component_matrix().transpose())
    }

    /// What each entry of a direction adds to the value of each of the `places`, which are those of `inputs`:
    /// `[places, outputs × components]`.
    pub(super) fn effects(&self, inputs: &Inputs, places: &[Place]) -> Result<DMatrix<f64>> {
        let coordinates = self.coordinates(inputs)?;
        let count = self.components.len();
        Ok(DMatrix::from_fn(places.len(), self.outputs() * count, |row, entry| {
            places[row].sign_of(entry / count) * coordinates[(row, entry % count)]
        }))
    }

    /// Projects `[outputs, components]` onto the space that keys lie in.
    pub(super) fn allowed_part(&self, direction: DVector<f64>) -> DVector<f64> {
        let mut by_output =
            DMatrix::from_column_slice(self.components.len(), self.outputs(), direction.as_slice());
        if self.outputs() > 1 {
            by_output.row_iter_mut().for_each(|mut component| component.add_scalar_mut(-component.mean()));
        }
        let mut allowed = DVector::from_column_slice(by_output.as_slice());
        for excluded in &self.excluded {
            let excluded = DVector::from_column_slice(excluded);
            allowed.axpy(-allowed.dot(&excluded), &excluded, 1.0);
        }
        allowed
    }

    /// A unit vector that is uniformly random in that space.
    pub(super) fn direction(&self, secret: &Secret, client: Option<&ClientId>) -> DVector<f64> {
        let normals = secret.normals(client, self.outputs() * self.components.len());
        self.allowed_part(DVector::from_vec(normals)).normalize()
    }

    pub fn column_names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }

    /// Where each of its columns is in these inputs.
    pub fn positions_in(&self, inputs: &Inputs) -> Result<Vec<usize>> {
        let Inputs::Table(table) = inputs else { return Ok(Vec::new()) };
        self.columns.iter().map(|column| table.schema().position(&column.name)).collect()
    }

    /// Refuses a target or data of another kind than it was fitted to.
    pub fn check(&self, answered: &Answered) -> Result<()> {
        self.check_answers(&answered.answers)?;
        features::of(&self.columns, &answered.inputs.pick([])).map(drop)
    }

    pub(super) fn check_answers(&self, answers: &Answers) -> Result<()> {
        if answers.scores.is_none() && answers.numbers.is_none() {
            refuse!("the watermark needs the target's scores, and it gives labels only");
        }
        if answers.classes != self.classes {
            let gives = |classes: &[String]| match classes {
                [] => "numbers".into(),
                _ => format!("the classes {}", names::list(classes)),
            };
            refuse!(
                "the key is for a target that gives {}, and this one gives {}; check --target, --classes and --key-file",
                gives(&self.classes),
                gives(&answers.classes)
            );
        }
        Ok(())
    }

    pub(super) fn check_leaves_out(&self, columns: &[String]) -> Result<(), String> {
        match columns.iter().find(|name| names::find_column(&self.column_names(), name).is_some()) {
            Some(name) => {
                Err(format!("this key uses the column {name:?}; to leave that out, name a new --key-file"))
            }
            None => Ok(()),
        }
    }

    /// Whether the sizes of a stored design fit together.
    pub fn is_whole(&self) -> bool {
        let features: usize = self.columns.iter().map(ColumnFeatures::width).sum();
        self.columns.iter().all(ColumnFeatures::is_whole)
            && self.mean.len() == features
            && self.components.iter().all(|component| component.len() == features)
            && self.excluded.iter().all(|direction| direction.len() == self.outputs() * self.components.len())
            && self.classes.len() != 1
            && self.classes.is_empty() == self.numbers.is_some()
            && (self.threshold.is_none() || self.classes.len() == 2)
            && self.dimension() >= LEAST_DIRECTIONS
    }
}

fn check_suits(answered: &Answered) -> Result<()> {
    let Answers { classes, scores, numbers, .. } = &answered.answers;
    if scores.is_none() && numbers.is_none() {
        refuse!("the watermark needs the target's scores, and it gives labels only");
    }
    if numbers.is_none() && !(2..=MOST_CLASSES).contains(&classes.len()) {
        refuse!("the watermark is for 2 to {MOST_CLASSES} classes, and the target has {}", classes.len());
    }
    if answered.len() < LEAST_ROWS {
        refuse!(
            "the watermark is fitted to at least {LEAST_ROWS} rows, and there are {}; give more",
            answered.len()
        );
    }
    Ok(())
}
