//! `linear` and `linear-tanh`, fitted by L-BFGS on standardised inputs.
//!
//! The parameters come in two parts. The first has a row of weights for each tanh unit and then for each
//! output, each row ending in its bias: `[units + outputs, features + 1]`. The head has the weights from
//! the units to the outputs: `[outputs, units]`.

use basin::{CostFunction, Executor, FirstOrderState, Gradient, Lbfgs};
use mimetry_kernels::Factor;
use rand::RngExt;

use super::samples::Samples;
use crate::data::Shape;
use crate::model::features::columns::{self, Standardiser};
use crate::model::{Arch, Network};
use crate::support::cancel;
use crate::support::rng::Rng;
use crate::{Error, Result};

const MOST_STEPS: u64 = 200;

struct Objective<'a> {
    samples: &'a Samples,
    units: usize,
    /// The standardised rows with a 1 after each: `[rows, features + 1]`.
    rows: Factor,
    /// Their transpose.
    columns: Factor,
    /// The L2 penalty of each parameter.
    penalties: Vec<f64>,
}

pub fn fit(samples: &Samples, units: usize, l2: f64, rng: &mut Rng) -> Result<Network> {
    let features = samples.features();
    let outputs = samples.outputs();
    let standardisers = columns::standardisers(&samples.schema, &samples.encoded);
    let mut rows = Vec::with_capacity(samples.len() * (features + 1));
    for row in samples.encoded.chunks(features) {
        rows.extend(row.iter().zip(&standardisers).map(|(value, by)| (value - by.mean) / by.scale));
        rows.push(1.0);
    }

    let mut start = Vec::new();
    let reach = 1.0 / (features as f64).sqrt();
    start.extend((0..units * (features + 1)).map(|_| rng.random_range(-reach..reach)));
    start.resize((units + outputs) * (features + 1), 0.0);
    start.extend((0..outputs * units).map(|_| rng.random_range(-0.1..0.1)));

    let mut penalties = vec![l2; start.len()];
    for output in 0..outputs {
        let its_bias = (units + output) * (features + 1) + features;
        penalties[its_bias] = 0.0;
    }

    let objective = Objective {
        samples,
        units,
        columns: Factor::transposed(&rows, features + 1),
        rows: Factor::new(&rows, samples.len()),
        penalties,
    };
    let search = Executor::new(objective, Lbfgs::new(), FirstOrderState::new(start));
    let Ok(solution) = search.max_iter(MOST_STEPS).run() else {
        cancel::check()?;
        return Err(Error::Diverged);
    };
    let network = to_network(samples, units, &standardisers, solution.param());
    network.check_finite()?;
    Ok(network)
}

/// The same function of rows that are encoded but not standardised.
fn to_network(
    samples: &Samples,
    units: usize,
    standardisers: &[Standardiser],
    parameters: &[f64],
) -> Network {
    let features = samples.features();
    let outputs = samples.outputs();
    let parameters: Vec<f32> = parameters.iter().map(|&value| value as f32).collect();
    let (first, head) = parameters.split_at((units + outputs) * (features + 1));

    let mut weights = Vec::new(); // [units + outputs][features]
    let mut biases = Vec::new(); // [units + outputs]
    for row in first.chunks(features + 1) {
        let unscaled: Vec<f32> =
            row.iter().zip(standardisers).map(|(weight, by)| weight / by.scale).collect();
        let shift: f32 = unscaled.iter().zip(standardisers).map(|(weight, by)| weight * by.mean).sum();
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

impl Objective<'_> {
    /// The penalised loss, and its gradient.
    fn evaluate(&self, parameters: &[f64]) -> Result<(f64, Vec<f64>)> {
        cancel::check()?;
        let rows = self.samples.len();
        let outputs = self.samples.outputs();
        let values: Vec<f32> = parameters.iter().map(|&value| value as f32).collect();
        let (first, head) = values.split_at(values.len() - outputs * self.units);

        // Forward. On the way back, each of these values is replaced by its gradient.
        let mut activations = self.columns.after(first, None); // [units + outputs, rows]
        let (units, logits) = activations.split_at_mut(self.units * rows);
        for unit in units.iter_mut() {
            *unit = tanh(*unit);
        }
        for (output, logits) in logits.chunks_mut(rows).enumerate() {
            for (unit, &weight) in units.chunks(rows).zip(&head[output * self.units..]) {
                add_scaled(logits, weight, unit);
            }
        }

        let mut loss = 0.0;
        let mut of_one_row = vec![0.0; outputs];
        for row in 0..rows {
            for (output, logit) in of_one_row.iter_mut().enumerate() {
                *logit = logits[output * rows + row];
            }
            loss += f64::from(self.samples.loss_and_gradient(row, &mut of_one_row));
            for (output, &gradient) in of_one_row.iter().enumerate() {
                logits[output * rows + row] = gradient;
            }
        }

        // Backward.
        let mut head_gradient = vec![0.0; head.len()]; // [outputs, units]
        for (index, unit) in units.chunks_mut(rows).enumerate() {
            let mut unit_gradient = vec![0.0; rows];
            for (output, logit_gradient) in logits.chunks(rows).enumerate() {
                let weight = output * self.units + index;
                head_gradient[weight] = logit_gradient.iter().zip(&*unit).map(|(a, b)| a * b).sum();
                add_scaled(&mut unit_gradient, head[weight], logit_gradient);
            }
            for (value, gradient) in unit.iter_mut().zip(unit_gradient) {
                *value = gradient * (1.0 - *value * *value);
            }
        }
        let first_gradient = self.rows.after(&activations, None); // [units + outputs, features + 1]

        let mut gradient: Vec<f64> = first_gradient.into_iter().chain(head_gradient).map(f64::from).collect();
        for ((gradient, value), penalty) in gradient.iter_mut().zip(parameters).zip(&self.penalties) {
            loss += penalty * value * value / 2.0;
            *gradient += penalty * value;
        }
        Ok((loss, gradient))
    }
}

fn tanh(value: f32) -> f32 {
    1.0 - 2.0 / ((2.0 * value).exp() + 1.0)
}

fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += factor * value;
    }
}

impl CostFunction for Objective<'_> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Error;

    fn cost(&self, parameters: &Vec<f64>) -> Result<f64> {
        let (loss, _) = self.evaluate(parameters)?;
        Ok(loss)
    }
}

impl Gradient for Objective<'_> {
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
