//! `linear` and `linear-tanh`, fitted by L-BFGS on centred features.
//!
//! The parameters come in two parts. The first has a row of weights for each tanh unit and then for each
//! output, each row ending in its bias: `[units + outputs, features + 1]`. The head has the weights from
//! the units to the outputs: `[outputs, units]`.

use basin::{CostFunction, Executor, FirstOrderState, Gradient, Lbfgs};
use mimetry_kernels::{Factor, add_scaled, dot, tanh_each};
use rand::RngExt;

use super::loss::Loss;
use super::samples::Samples;
use crate::data::Shape;
use crate::model::{Arch, Network};
use crate::support::cancel;
use crate::support::rng::Rng;
use crate::{Error, Result};

const MOST_STEPS: u64 = 200;
/// A fit that only shows which features matter needs fewer.
const SCOUTING_STEPS: u64 = 40;
/// A reweighted feature is scaled by its weight to this power. A half would be the lasso, and more is sparser.
const SPARSITY: f32 = 0.75;
/// The search ends once a step takes less than this share off the loss.
const LEAST_GAIN: f64 = 1e-5;
/// How many steps L-BFGS remembers.
const MEMORY: usize = 6;
/// A feature that varies less than this is constant, and is not scaled up.
const LEAST_DEVIATION: f32 = 1e-4;

pub struct Smooth {
    pub units: usize,
    /// The penalty on squared weights, beside the summed loss.
    pub l2: f64,
    /// How often the features are rescaled by their weights in a trial fit. Those that do not matter then fade.
    pub reweightings: usize,
}

/// A feature is taken as its distance from `mean`, times `factor`.
struct Scaling {
    mean: f32,
    factor: f32,
}

impl Smooth {
    pub fn fit(&self, samples: &Samples, rng: &mut Rng) -> Result<Network> {
        let mut scalings = scalings(samples);
        let at_first: Vec<f32> = scalings.iter().map(|scaling| scaling.factor).collect();
        for _ in 0..self.reweightings {
            let parameters = self.solve(samples, &scalings, SCOUTING_STEPS, rng)?;
            let mut sizes = self.sizes_by_feature(samples, &parameters);
            for ((size, scaling), at_first) in sizes.iter_mut().zip(&scalings).zip(&at_first) {
                *size = (*size * scaling.factor / at_first).powf(SPARSITY);
            }
            // The features that matter most keep about the scale that they had.
            let squares: Vec<f32> = sizes.iter().map(|size| size * size).collect();
            let typical = (dot(&squares, &squares) / squares.iter().sum::<f32>()).sqrt();
            if !typical.is_normal() {
                break;
            }
            for ((scaling, size), at_first) in scalings.iter_mut().zip(sizes).zip(&at_first) {
                scaling.factor = at_first * (size / typical).max(1e-4);
            }
        }
        let network = self.to_network(samples, &scalings, &self.solve(samples, &scalings, MOST_STEPS, rng)?);
        Network::check_finite([&network])?;
        Ok(network)
    }

    fn solve(&self, samples: &Samples, scalings: &[Scaling], steps: u64, rng: &mut Rng) -> Result<Vec<f32>> {
        let (units, features, outputs) = (self.units, samples.features(), samples.outputs());
        let mut rows = Vec::with_capacity(samples.len() * (features + 1));
        for row in samples.encoded.chunks(features) {
            rows.extend(row.iter().zip(scalings).map(|(value, by)| (value - by.mean) * by.factor));
            rows.push(1.0);
        }

        let mut start = Vec::new();
        let reach = 1.0 / (features as f64).sqrt();
        start.extend((0..units * (features + 1)).map(|_| rng.random_range(-reach..reach)));
        start.resize((units + outputs) * (features + 1), 0.0);
        start.extend((0..outputs * units).map(|_| rng.random_range(-0.1..0.1)));

        let mut penalties = vec![self.l2 as f32; start.len()];
        for output in 0..outputs {
            let its_bias = (units + output) * (features + 1) + features;
            penalties[its_bias] = 0.0;
        }

        let objective = Objective {
            loss: Loss::new(&samples.targets),
            units,
            outputs,
            columns: Factor::transposed(&rows, features + 1),
            rows: Factor::new(&rows, samples.len()),
            penalties,
        };
        drop(rows);
        let solver = Lbfgs::new().with_m_capacity(MEMORY).with_relative_cost_change_tolerance(LEAST_GAIN);
        match Executor::new(objective, solver, FirstOrderState::new(start)).max_iter(steps).run() {
            Ok(solution) => Ok(solution.param().iter().map(|&value| value as f32).collect()),
            Err(_) => cancel::check().and(Err(Error::Diverged)),
        }
    }

    /// The root of the summed squares of each feature's weights.
    fn sizes_by_feature(&self, samples: &Samples, parameters: &[f32]) -> Vec<f32> {
        let mut squares = vec![0.0; samples.features()];
        for row in parameters.chunks(samples.features() + 1).take(self.units + samples.outputs()) {
            squares.iter_mut().zip(row).for_each(|(sum, weight)| *sum += weight * weight);
        }
        squares.into_iter().map(f32::sqrt).collect()
    }

    /// The same function of features that are not centred or scaled.
    fn to_network(&self, samples: &Samples, scalings: &[Scaling], parameters: &[f32]) -> Network {
        let (units, features, outputs) = (self.units, samples.features(), samples.outputs());
        let (first, head) = parameters.split_at((units + outputs) * (features + 1));

        let mut weights = Vec::new(); // [units + outputs][features]
        let mut biases = Vec::new(); // [units + outputs]
        for row in first.chunks(features + 1) {
            let unscaled: Vec<f32> =
                row.iter().zip(scalings).map(|(weight, by)| weight * by.factor).collect();
            let shift: f32 = unscaled.iter().zip(scalings).map(|(weight, by)| weight * by.mean).sum();
            weights.push(unscaled);
            biases.push(row[features] - shift);
        }

        // The network has a layer of units, and then one that sees both those and the features.
        let mut values = weights[..units].concat();
        values.extend(&biases[..units]);
        for output in 0..outputs {
            values.extend(&head[output * units..][..units]);
            values.extend(&weights[units + output]);
        }
        values.extend(&biases[units..]);
        let arch = if units > 0 { Arch::LinearTanh } else { Arch::Linear };
        let shape = Shape::flat(features);
        Network::with_values(shape, &arch.layers(shape, outputs), &values)
    }
}

/// Centres each feature. Numbers that their view has only scaled by their range are also standardised.
fn scalings(samples: &Samples) -> Vec<Scaling> {
    let features = samples.features();
    let share = 1.0 / samples.len() as f32;
    let mut means = vec![0.0; features];
    for row in samples.encoded.chunks(features) {
        add_scaled(&mut means, share, row);
    }
    let mut variances = vec![0.0; features];
    for row in samples.encoded.chunks(features) {
        for ((variance, value), mean) in variances.iter_mut().zip(row).zip(&means) {
            *variance += share * (value - mean) * (value - mean);
        }
    }
    let scaling = |((mean, variance), is_unstandardised): ((f32, f32), bool)| {
        let deviation = variance.sqrt();
        Scaling {
            mean,
            factor: if is_unstandardised && deviation > LEAST_DEVIATION { 1.0 / deviation } else { 1.0 },
        }
    };
    means.into_iter().zip(variances).zip(samples.view.unstandardised()).map(scaling).collect()
}

struct Objective {
    loss: Loss,
    units: usize,
    outputs: usize,
    /// The scaled rows with a 1 after each: `[rows, features + 1]`.
    rows: Factor,
    /// Their transpose.
    columns: Factor,
    /// The L2 penalty of each parameter.
    penalties: Vec<f32>,
}

impl Objective {
    /// The penalised loss, and its gradient.
    fn evaluate(&self, parameters: &[f64]) -> Result<(f64, Vec<f64>)> {
        cancel::check()?;
        let values: Vec<f32> = parameters.iter().map(|&value| value as f32).collect();
        let (first, head) = values.split_at(values.len() - self.outputs * self.units);

        // Forward. On the way back, each of these values is replaced by its gradient.
        let mut activations = self.columns.after(first, None); // [units + outputs, rows]
        let rows = activations.len() / (self.units + self.outputs);
        let (units, logits) = activations.split_at_mut(self.units * rows);
        tanh_each(units);
        for (output, logits) in logits.chunks_mut(rows).enumerate() {
            for (unit, &weight) in units.chunks(rows).zip(&head[output * self.units..]) {
                add_scaled(logits, weight, unit);
            }
        }
        let loss = self.loss.to_gradient(logits);

        // Backward.
        let mut head_gradient = vec![0.0; head.len()]; // [outputs, units]
        for (index, unit) in units.chunks_mut(rows).enumerate() {
            let mut unit_gradient = vec![0.0; rows];
            for (output, logit_gradient) in logits.chunks(rows).enumerate() {
                let weight = output * self.units + index;
                head_gradient[weight] = dot(logit_gradient, unit);
                add_scaled(&mut unit_gradient, head[weight], logit_gradient);
            }
            for (value, gradient) in unit.iter_mut().zip(unit_gradient) {
                *value = gradient * (1.0 - *value * *value);
            }
        }
        let mut gradient = self.rows.after(&activations, None); // [units + outputs, features + 1]
        gradient.extend(head_gradient);

        let pulls: Vec<f32> =
            values.iter().zip(&self.penalties).map(|(value, penalty)| value * penalty).collect();
        add_scaled(&mut gradient, 1.0, &pulls);
        Ok((loss + f64::from(dot(&pulls, &values)) / 2.0, gradient.into_iter().map(f64::from).collect()))
    }
}

impl CostFunction for Objective {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Error;

    fn cost(&self, parameters: &Vec<f64>) -> Result<f64> {
        let (loss, _) = self.evaluate(parameters)?;
        Ok(loss)
    }
}

impl Gradient for Objective {
    type Gradient = Vec<f64>;

    fn gradient(&self, parameters: &Vec<f64>) -> Result<Vec<f64>> {
        let (_, gradient) = self.evaluate(parameters)?;
        Ok(gradient)
    }

    fn cost_and_gradient(&self, parameters: &Vec<f64>) -> Result<(f64, Vec<f64>)> {
        self.evaluate(parameters)
    }

    fn cost_and_gradient_into(&self, parameters: &Vec<f64>, out: &mut Vec<f64>) -> Result<f64> {
        let (loss, gradient) = self.evaluate(parameters)?;
        *out = gradient;
        Ok(loss)
    }
}
