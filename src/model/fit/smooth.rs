//! `linear` and `linear-tanh`, fitted by L-BFGS on standardised inputs.
//!
//! The parameters are a row of weights for each tanh unit and then for each output, each row ending in its
//! bias, and last the weights from the units to the outputs.

use std::convert::Infallible;

use basin::{CostFunction, Executor, FirstOrderState, Gradient, Lbfgs};
use mimetry_kernels::Factor;
use rand::RngExt;

use super::table::Samples;
use crate::data::Domain;
use crate::model::{Arch, Input, Network};
use crate::support::rng::Rng;
use crate::{Error, Result};

const MOST_STEPS: u64 = 200;

struct Objective<'a> {
    samples: &'a Samples,
    units: usize,
    /// The standardised rows with a 1 after each, and their transpose.
    rows: Factor,
    columns: Factor,
    /// The L2 penalty of each parameter.
    penalties: Vec<f64>,
}

pub fn fit(samples: &Samples, units: usize, l2: f64, rng: &mut Rng) -> Result<Network> {
    let (width, outputs, scales) = (samples.width(), samples.outputs(), scales(samples));
    let standardised = |row: &[f32]| {
        Vec::from_iter(
            row.iter().zip(&scales).map(|(value, (mean, scale))| (value - mean) / scale).chain([1.0]),
        )
    };
    let rows: Vec<f32> = samples.encoded.chunks(width).flat_map(standardised).collect();
    let (mut start, mut penalties) = (Vec::new(), Vec::new());
    let reach = 1.0 / (width as f64).sqrt();
    for _ in 0..units {
        start.extend((0..=width).map(|_| rng.random_range(-reach..reach)));
        penalties.extend((0..=width).map(|_| l2));
    }
    // The outputs' biases go free.
    penalties.extend((0..outputs).flat_map(|_| (0..=width).map(|at| if at < width { l2 } else { 0.0 })));
    start.resize(penalties.len(), 0.0);
    start.extend((0..outputs * units).map(|_| rng.random_range(-0.1..0.1)));
    penalties.resize(start.len(), l2);

    let (columns, rows) = (Factor::transposed(&rows, width + 1), Factor::new(&rows, samples.len()));
    let objective = Objective { samples, units, rows, columns, penalties };
    let search = Executor::new(objective, Lbfgs::new(), FirstOrderState::new(start));
    let found = search.max_iter(MOST_STEPS).run().map_err(|_| Error::Diverged)?;
    let network = network(samples, units, &scales, found.param());
    network.check_finite().map(|()| network)
}

/// The mean and scale of each encoded column. Levels keep their scale, or a rare one would weigh the most.
fn scales(samples: &Samples) -> Vec<(f32, f32)> {
    let Input::Table(schema) = &samples.input else { unreachable!("samples are of tables") };
    let is_number = schema.columns.iter().flat_map(|column| {
        (0..column.domain.encoded_width())
            .map(|at| at == 0 && matches!(column.domain, Domain::Numeric { .. }))
    });
    let (width, count) = (samples.width(), samples.len() as f32);
    let scale = |(column, is_number): (usize, bool)| {
        let values = || samples.encoded[column..].iter().step_by(width);
        let mean = values().sum::<f32>() / count;
        let deviation = (values().map(|value| (value - mean).powi(2)).sum::<f32>() / count).sqrt();
        (mean, if is_number && deviation > 1e-4 { deviation } else { 1.0 })
    };
    is_number.enumerate().map(scale).collect()
}

/// The same function of rows that are encoded but not standardised.
fn network(samples: &Samples, units: usize, scales: &[(f32, f32)], parameters: &[f64]) -> Network {
    let (width, outputs) = (samples.width(), samples.outputs());
    let parameters: Vec<f32> = parameters.iter().map(|&value| value as f32).collect();
    let (first, head) = parameters.split_at((units + outputs) * (width + 1));
    let unscaled = |row: &[f32]| {
        let weights: Vec<f32> = row.iter().zip(scales).map(|(weight, (_, scale))| weight / scale).collect();
        let shift: f32 = weights.iter().zip(scales).map(|(weight, (mean, _))| weight * mean).sum();
        (weights, row[width] - shift)
    };
    let (weights, biases): (Vec<Vec<f32>>, Vec<f32>) = first.chunks(width + 1).map(unscaled).unzip();
    let mut values = [&weights[..units].concat(), &biases[..units]].concat();
    for output in 0..outputs {
        values.extend(head[output * units..][..units].iter().chain(&weights[units + output]));
    }
    values.extend(&biases[units..]);
    let (arch, shape) = (if units > 0 { Arch::LinearTanh } else { Arch::Linear }, samples.input.shape());
    Network::with_values(shape, &arch.layers(shape, outputs), &values)
}

impl Objective<'_> {
    fn evaluate(&self, parameters: &[f64]) -> (f64, Vec<f64>) {
        let (count, outputs) = (self.samples.len(), self.samples.outputs());
        let values: Vec<f32> = parameters.iter().map(|&value| value as f32).collect();
        let (first, head) = values.split_at(values.len() - outputs * self.units);

        // A line for each unit and output holds its value for every sample, and later its slope.
        let mut lines = self.columns.after(first, None);
        let (units, logits) = lines.split_at_mut(self.units * count);
        units.iter_mut().for_each(|unit| *unit = 1.0 - 2.0 / ((2.0 * *unit).exp() + 1.0));
        for (output, logits) in logits.chunks_mut(count).enumerate() {
            for (unit, &weight) in units.chunks(count).zip(&head[output * self.units..]) {
                add_scaled(logits, weight, unit);
            }
        }

        let (mut loss, mut own) = (0.0, vec![0.0; outputs]);
        for sample in 0..count {
            own.iter_mut().enumerate().for_each(|(output, own)| *own = logits[output * count + sample]);
            loss += f64::from(self.samples.loss_and_slopes(sample, &mut own));
            own.iter().enumerate().for_each(|(output, &slope)| logits[output * count + sample] = slope);
        }

        let mut of_head = vec![0.0; head.len()];
        for (index, unit) in units.chunks_mut(count).enumerate() {
            let mut passed = vec![0.0; count];
            for (output, slopes) in logits.chunks(count).enumerate() {
                of_head[output * self.units + index] = slopes.iter().zip(&*unit).map(|(a, b)| a * b).sum();
                add_scaled(&mut passed, head[output * self.units + index], slopes);
            }
            unit.iter_mut().zip(passed).for_each(|(unit, passed)| *unit = passed * (1.0 - *unit * *unit));
        }
        let slopes = self.rows.after(&lines, None).into_iter().chain(of_head);
        let penalised = |((slope, value), penalty): ((f32, &f64), &f64)| {
            loss += penalty * value * value / 2.0;
            f64::from(slope) + penalty * value
        };
        let gradient = slopes.zip(parameters).zip(&self.penalties).map(penalised).collect();
        (loss, gradient)
    }
}

fn add_scaled(sums: &mut [f32], factor: f32, values: &[f32]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

impl CostFunction for Objective<'_> {
    type Param = Vec<f64>;
    type Output = f64;
    type Error = Infallible;

    fn cost(&self, parameters: &Vec<f64>) -> Result<f64, Infallible> {
        Ok(self.evaluate(parameters).0)
    }
}

impl Gradient for Objective<'_> {
    type Gradient = Vec<f64>;

    fn gradient(&self, parameters: &Vec<f64>) -> Result<Vec<f64>, Infallible> {
        Ok(self.evaluate(parameters).1)
    }

    fn cost_and_gradient(&self, parameters: &Vec<f64>) -> Result<(f64, Vec<f64>), Infallible> {
        Ok(self.evaluate(parameters))
    }

    fn cost_and_gradient_into(
        &self,
        parameters: &Vec<f64>,
        gradient: &mut Vec<f64>,
    ) -> Result<f64, Infallible> {
        let loss;
        (loss, *gradient) = self.evaluate(parameters);
        Ok(loss)
    }
}
