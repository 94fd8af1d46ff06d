//! The test for a watermark.
//!
//! 1. Ask the suspect about the rows nearest to the unmarked boundary.
//! 2. Explain its labels as far as the unmarked margin and the reference copies can, by logistic regression.
//! 3. Regress what is left on the design's directions, by one Newton step. That is the suspect's own tilt.
//! 4. Take its cosine c with the key. None of the steps before has seen the key, and the key is uniform on a sphere
//!    of d dimensions. So for an innocent model, (1 + c) / 2 follows Beta((d − 1)/2, (d − 1)/2) exactly.
//!
//! For a regressor, the regressions are linear.

use nalgebra::{DMatrix, DVector};
use statrs::distribution::{Beta, ContinuousCDF};

use super::boundary::{Answered, Place};
use super::{ClientId, Design, Secret, references};
use crate::Result;
use crate::data::Inputs;
use crate::support::names;
use crate::target::Answers;

/// A watermark counts as found below this p.
pub const LEVEL: f64 = 0.01;
/// Beyond this, the copy's own errors limit the test, and not the number of rows.
pub const USUAL_QUERIES: usize = 2000;
const LEAST_ANSWERS: usize = 100;
/// The penalty on the tilt, as a share of its mean curvature.
const RIDGE: f64 = 1.0;
/// The penalty on the other weights, which keeps them finite where they explain every label.
const SLIGHT_RIDGE: f64 = 0.01;
const NEWTON_STEPS: usize = 12;

pub struct Verifier {
    design: Design,
    /// What the suspect is to be asked about.
    pub inputs: Inputs,
    places: Vec<Place>,
    /// What may explain a label without any key: `[places, covariates]`.
    covariates: DMatrix<f64>,
    /// `[places, directions]`
    effects: DMatrix<f64>,
}

/// The direction in which a suspect departs from the unmarked target.
pub struct Departure<'a> {
    design: &'a Design,
    /// `None` if it does not depart at all.
    direction: Option<DVector<f64>>,
}

impl Verifier {
    pub fn new(design: &Design, answered: &Answered, queries: usize) -> Result<Self> {
        design.check(answered)?;
        let mut places = answered.places(design.threshold);
        places.truncate(queries);
        let inputs = answered.inputs.pick(places.iter().map(|place| place.row));
        let effects = design.effects(&inputs, &places)?;

        let mut columns = vec![Vec::from_iter(places.iter().map(|place| design.scaled(place.value)))];
        if places.len() >= LEAST_ANSWERS {
            columns.extend(references::values(design, answered, &places)?);
        }
        columns.extend(
            (0..design.outputs()).map(|output| places.iter().map(|place| place.sign_of(output)).collect()),
        );
        let covariates = DMatrix::from_fn(places.len(), columns.len(), |row, column| columns[column][row]);
        Ok(Self { design: design.clone(), inputs, places, covariates, effects })
    }

    /// The rows of the [`Answered`] that [`inputs`](Self::inputs) has.
    pub fn rows(&self) -> impl Iterator<Item = usize> {
        self.places.iter().map(|place| place.row)
    }

    /// From the suspect's `answers` to [`inputs`](Self::inputs). The error says why nothing can be told.
    pub fn measure(&self, answers: &Answers) -> Result<Departure<'_>, String> {
        let (rows, outcomes): (Vec<usize>, Vec<f64>) = self.outcomes(answers).into_iter().unzip();
        if rows.len() < LEAST_ANSWERS {
            return Err(format!(
                "the test needs {LEAST_ANSWERS} distinct rows that get one of the target's two likeliest classes, or a number, and has {}",
                rows.len()
            ));
        }
        let mut texts = answers.texts();
        if texts.next().is_some_and(|first| texts.all(|text| text == first)) {
            return Err("the suspect gave every row the same answer".into());
        }
        let covariates = self.covariates.select_rows(&rows);
        let outcomes = DVector::from_vec(outcomes);
        let is_logistic = self.design.numbers.is_none();
        let is_the_target = outcomes.iter().all(|&outcome| outcome == f64::from(is_logistic));
        let tilt = own_tilt(&covariates, &self.effects.select_rows(&rows), &outcomes, is_logistic);
        let direction = tilt.filter(|_| !is_the_target).and_then(|tilt| tilt.try_normalize(0.0));
        Ok(Departure { design: &self.design, direction })
    }

    /// For each usable answer its position, and whether it is the target's class or how far it lies above its number.
    fn outcomes(&self, answers: &Answers) -> Vec<(usize, f64)> {
        if let Some(numbers) = answers.numbers().filter(|_| self.design.numbers.is_some()) {
            let difference = |(row, &number): (usize, &f64)| {
                let difference = self.design.scaled(number) - self.design.scaled(self.places[row].value);
                // One wild number must not decide the test.
                (row, difference.clamp(-0.5, 0.5))
            };
            return answers.answered().zip(numbers).map(difference).collect();
        }
        let classes = names::find_levels(&self.design.classes, &answers.classes);
        let outcome = |(row, &label): (usize, &usize)| {
            let rank = self.places[row].pair?.iter().position(|&class| Some(class) == classes[label])?;
            Some((row, f64::from(rank == 0)))
        };
        answers.answered().zip(&answers.labels).filter_map(outcome).collect()
    }
}

impl Departure<'_> {
    /// The share of all keys that would fit the suspect at least as well as this one.
    pub fn p(&self, secret: &Secret, client: Option<&ClientId>) -> f64 {
        let Some(direction) = &self.direction else { return 1.0 };
        p_of_cosine(direction.dot(&self.design.key(secret, client)), self.design.dimension())
    }
}

pub(super) fn p_of_cosine(cosine: f64, dimension: usize) -> f64 {
    let shape = (dimension as f64 - 1.0) / 2.0;
    let beta = Beta::new(shape, shape).expect("a design has several directions");
    // The distribution is symmetric, and its lower tail keeps more digits.
    beta.cdf((1.0 - cosine) / 2.0).max(f64::MIN_POSITIVE)
}

/// The weights of the `effects`, beside those of the `covariates`. `None` if the sums leave the finite numbers.
fn own_tilt(
    covariates: &DMatrix<f64>,
    effects: &DMatrix<f64>,
    outcomes: &DVector<f64>,
    is_logistic: bool,
) -> Option<DVector<f64>> {
    let (known, sought) = (covariates.ncols(), effects.ncols());
    let mut fit =
        Regression { columns: covariates.clone(), outcomes, is_logistic, weights: DVector::zeros(known) };
    for _ in 0..NEWTON_STEPS {
        fit.step(&DVector::repeat(known, SLIGHT_RIDGE))?;
    }
    let ridge = RIDGE * effects.map(|effect| effect * effect).tr_mul(&fit.means_and_curvatures().1).mean();
    fit.columns.resize_horizontally_mut(known + sought, 0.0);
    fit.columns.columns_mut(known, sought).copy_from(effects);
    fit.weights.resize_vertically_mut(known + sought, 0.0);
    fit.step(&DVector::from_fn(
        known + sought,
        |column, _| if column < known { SLIGHT_RIDGE } else { ridge },
    ))?;
    let tilt = fit.weights.rows(known, sought).into_owned();
    tilt.iter().all(|weight| weight.is_finite()).then_some(tilt)
}

struct Regression<'a> {
    columns: DMatrix<f64>,
    outcomes: &'a DVector<f64>,
    is_logistic: bool,
    weights: DVector<f64>,
}

impl Regression<'_> {
    fn means_and_curvatures(&self) -> (DVector<f64>, DVector<f64>) {
        let sums = &self.columns * &self.weights;
        if !self.is_logistic {
            return (sums, DVector::repeat(self.outcomes.len(), 1.0));
        }
        let means = sums.map(|logit| 1.0 / (1.0 + (-logit).exp()));
        let curvatures = means.map(|mean| mean * (1.0 - mean));
        (means, curvatures)
    }

    fn step(&mut self, penalties: &DVector<f64>) -> Option<()> {
        let (means, curvatures) = self.means_and_curvatures();
        let gradient = self.columns.tr_mul(&(self.outcomes - means)) - penalties.component_mul(&self.weights);
        let mut weighted = self.columns.clone();
        weighted.column_iter_mut().for_each(|mut column| column.component_mul_assign(&curvatures));
        let hessian = self.columns.transpose() * weighted + DMatrix::from_diagonal(penalties);
        self.weights += hessian.cholesky()?.solve(&gradient);
        Some(())
    }
}
