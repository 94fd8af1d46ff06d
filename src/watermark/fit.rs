//! Fitting a design to a target and the owner's rows. Nothing here knows the key.
//!
//! 1. Take the rows nearest to the boundary, and their features in the columns that the target uses.
//! 2. A tilt adds a weighted sum of those to each logit. Keep the leading principal components of what that does to
//!    the rows' margins. They are the smoothest functions on the busiest boundaries, which a copy learns first.
//! 3. Whiten them, so that every direction moves the boundary as far.
//! 4. Exclude two directions: the one that only sharpens the scores, and the one toward the true labels. Along the
//!    second, a key would gain or lose accuracy by luck, and a model that learned true labels would look tilted.

use nalgebra::{DMatrix, DVector};

use super::boundary::{Answered, Place};
use super::design::{Design, LEAST_DIRECTIONS, NumberScale};
use super::{columns, features, strength};
use crate::Result;
use crate::data::Inputs;
use crate::error::refuse;
use crate::target::{Answers, Target, Threshold};

/// More directions allow a smaller p, and are harder to learn. Several boundaries have room for more.
const DIRECTIONS: usize = 20;
const DIRECTIONS_OF_MANY_CLASSES: usize = 28;
/// The features are first reduced to so many components, for each output and for all together.
const MOST_COMPONENTS: usize = 30;
const MOST_COMPONENTS_IN_ALL: usize = 600;
/// A component with a smaller share of the first one's variance rests on few rows.
const WEAKEST_COMPONENT: f64 = 0.003;
/// One row in so many counts as near the boundary.
const NEAR_EVERY: usize = 4;
pub const LEAST_ROWS: usize = 200;
const MOST_CLASSES: usize = 100;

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
            directions: Vec::new(),
            strength: 0.0,
        };
        let near_inputs = answered.inputs.pick(near.iter().map(|place| place.row));
        if !design.columns.is_empty() {
            design.set_directions(&design.leading_directions(&near_inputs, near)?);
            let values = near.iter().map(|place| design.scaled(place.value)).collect();
            for along in [Some(values), design.errors(answered, near)].into_iter().flatten() {
                design.exclude(design.effects(&near_inputs, near)?.tr_mul(&DVector::from_vec(along)));
            }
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

    /// `[outputs × (features + 1), directions]`
    fn leading_directions(&self, inputs: &Inputs, near: &[Place]) -> Result<DMatrix<f64>> {
        let outputs = self.outputs();
        let (smooth, coordinates) = self.smooth_functions(inputs)?;
        let (features, count) = smooth.shape();
        let signs = DMatrix::from_fn(near.len(), outputs, |row, output| near[row].sign_of(output));
        let effects = DMatrix::from_fn(near.len(), outputs * count, |row, entry| {
            signs[(row, entry / count)] * coordinates[(row, entry % count)]
        });

        // With these constants, a tilt moves about as many of the very nearest rows into a class as out of it.
        let nearest =
            if self.numbers.is_some() { near.len() } else { (near.len() / 3).max(LEAST_ROWS * 3 / 4) };
        let nearest_signs = signs.rows(0, nearest);
        let gram = nearest_signs.tr_mul(&nearest_signs) + DMatrix::identity(outputs, outputs) * 1e-3;
        let shifts = nearest_signs.tr_mul(&effects.rows(0, nearest));
        let constants = -gram.cholesky().expect("it is positive definite").solve(&shifts); // [outputs, entries]

        let wanted = if outputs > 2 { DIRECTIONS_OF_MANY_CLASSES } else { DIRECTIONS };
        let (mut leading, variances) = principal_components(&(effects + &signs * &constants), wanted);
        leading
            .column_iter_mut()
            .zip(variances)
            .for_each(|(mut direction, variance)| direction /= variance.sqrt());
        let mut directions = DMatrix::zeros(outputs * (features + 1), leading.ncols());
        for output in 0..outputs {
            let start = output * (features + 1);
            directions.rows_mut(start, features).copy_from(&(&smooth * leading.rows(output * count, count)));
            directions.row_mut(start + features).copy_from(&(constants.row(output) * &leading));
        }
        Ok(directions)
    }

    /// The features' own principal components, `[features, components]`, and their values for the inputs.
    fn smooth_functions(&self, inputs: &Inputs) -> Result<(DMatrix<f64>, DMatrix<f64>)> {
        let features = features::of(&self.columns, inputs)?;
        let scales =
            self.columns.iter().flat_map(|column| std::iter::repeat_n(column.scale(), column.width()));
        let scales = DMatrix::from_diagonal(&DVector::from_vec(scales.collect()));
        let mut centred = &features * &scales;
        centred.column_iter_mut().for_each(|mut feature| feature.add_scalar_mut(-feature.mean()));
        let count = MOST_COMPONENTS.min(MOST_COMPONENTS_IN_ALL / self.outputs());
        let functions = scales * principal_components(&centred, count).0;
        let values = features * &functions;
        Ok((functions, values))
    }

    fn set_directions(&mut self, columns: &DMatrix<f64>) {
        self.directions =
            columns.column_iter().map(|direction| direction.iter().copied().collect()).collect();
    }

    /// Keeps the directions that are at right angles to this mixture of them.
    fn exclude(&mut self, mixture: DVector<f64>) {
        let count = self.dimension();
        let Some(unit) = mixture.try_normalize(1e-9).filter(|_| count > 1) else { return };
        let projection = DMatrix::identity(count, count) - &unit * unit.transpose();
        let directions = DMatrix::from_vec(self.directions[0].len(), count, self.directions.concat());
        self.set_directions(&(directions * principal_components(&projection, count - 1).0));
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
}

/// At most `count` as columns of length 1, the strongest first, and the mean square of the rows along each.
fn principal_components(rows: &DMatrix<f64>, count: usize) -> (DMatrix<f64>, Vec<f64>) {
    let eigen = (rows.transpose() * rows / rows.nrows() as f64).symmetric_eigen();
    let variances = &eigen.eigenvalues;
    let mut order: Vec<usize> = (0..variances.len()).collect();
    order.sort_by(|&a, &b| variances[b].total_cmp(&variances[a]));
    order.retain(|&component| variances[component] > (WEAKEST_COMPONENT * variances.max()).max(1e-12));
    order.truncate(count);
    (eigen.eigenvectors.select_columns(&order), order.iter().map(|&component| variances[component]).collect())
}

/// Refuses what no watermark can be fitted to or checked on.
pub fn check_suits(answered: &Answered) -> Result<()> {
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
