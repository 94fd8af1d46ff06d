//! How far a model's outputs are from the targets of a table: cross-entropy, or half the squared error.
//!
//! Outputs come as `[outputs, rows]`, so that the work runs along the rows, in vectors.

use mimetry_kernels::{add_scaled, dot, exp_each, sigmoid_each};

use super::targets::{Targets, Treatment};
use crate::model::Output;

pub struct Loss {
    /// `[outputs, rows]`. A single output for two classes has the second's probability.
    wanted: Vec<f32>,
    weights: Vec<f32>,
    is_of_numbers: bool,
    /// The counterfactuals that are clamped, each with its label and the level that it is pulled up to.
    clamped: Vec<(usize, usize, f32)>,
}

impl Loss {
    pub fn new(targets: &Targets) -> Self {
        let rows = 0..targets.len();
        let width = targets.output.width();
        let of_output = |output: usize| rows.clone().map(move |row| targets.row(row)[output] as f32);
        let mut weights = targets.weights.clone();
        let mut clamped = Vec::new();
        if let Treatment::Clamped(level) = targets.treatment {
            for row in rows.clone().filter(|&row| targets.is_counterfactual(row)) {
                weights[row] = 0.0;
                clamped.push((row, targets.label(row), level));
            }
        }
        Self {
            wanted: (width - targets.output.outputs()..width).flat_map(of_output).collect(),
            weights,
            is_of_numbers: targets.output == Output::Number,
            clamped,
        }
    }

    /// Returns the summed loss, and replaces the outputs by its gradient.
    pub fn to_gradient(&self, outputs: &mut [f32]) -> f64 {
        let rows = self.weights.len();
        let of_clamped: Vec<(f32, Vec<f32>)> = (self.clamped.iter())
            .map(|&(row, label, level)| {
                clamped(outputs[row..].iter().step_by(rows).copied().collect(), label, level)
            })
            .collect();

        let losses = self.predict(outputs);
        for (predicted, wanted) in outputs.chunks_mut(rows).zip(self.wanted.chunks(rows)) {
            for ((predicted, wanted), weight) in predicted.iter_mut().zip(wanted).zip(&self.weights) {
                *predicted = (*predicted - wanted) * weight;
            }
        }
        let mut loss = f64::from(dot(&losses, &self.weights));
        for (&(row, ..), (its_loss, gradient)) in self.clamped.iter().zip(of_clamped) {
            loss += f64::from(its_loss);
            outputs[row..].iter_mut().step_by(rows).zip(gradient).for_each(|(output, value)| *output = value);
        }
        loss
    }

    /// The second derivative for each output and row, from the `gradient` of a loss without clamping.
    pub fn curvature(&self, gradient: &[f32]) -> Vec<f32> {
        let rows = self.weights.len();
        let mut curvature = Vec::with_capacity(gradient.len());
        for (gradient, wanted) in gradient.chunks(rows).zip(self.wanted.chunks(rows)) {
            curvature.extend(gradient.iter().zip(wanted).zip(&self.weights).map(
                |((gradient, wanted), weight)| {
                    let probability = gradient / weight + wanted;
                    if self.is_of_numbers {
                        *weight
                    } else {
                        weight * (probability * (1.0 - probability)).max(0.0)
                    }
                },
            ));
        }
        curvature
    }

    /// Turns logits into probabilities, and returns each row's loss.
    fn predict(&self, outputs: &mut [f32]) -> Vec<f32> {
        let rows = self.weights.len();
        if self.is_of_numbers {
            return outputs
                .iter()
                .zip(&self.wanted)
                .map(|(given, wanted)| (given - wanted).powi(2) / 2.0)
                .collect();
        }
        let mut losses = vec![0.0; rows];
        if outputs.len() == rows {
            let rewards: Vec<f32> =
                outputs.iter().zip(&self.wanted).map(|(logit, wanted)| logit * wanted).collect();
            sigmoid_each(outputs, &mut losses);
            add_scaled(&mut losses, -1.0, &rewards);
            return losses;
        }
        let mut tops = vec![f32::MIN; rows];
        for logits in outputs.chunks(rows) {
            tops.iter_mut()
                .zip(logits)
                .for_each(|(top, &logit)| *top = if logit > *top { logit } else { *top });
        }
        let mut totals = vec![0.0; rows];
        for (logits, wanted) in outputs.chunks_mut(rows).zip(self.wanted.chunks(rows)) {
            add_scaled(logits, -1.0, &tops);
            for ((loss, logit), wanted) in losses.iter_mut().zip(&*logits).zip(wanted) {
                *loss -= logit * wanted;
            }
            exp_each(logits);
            add_scaled(&mut totals, 1.0, logits);
        }
        for odds in outputs.chunks_mut(rows) {
            odds.iter_mut().zip(&totals).for_each(|(odds, total)| *odds /= total);
        }
        losses.iter().zip(totals).map(|(loss, total)| loss + total.ln()).collect()
    }
}

/// The divergence of the label's probability from `level` where it falls short of that, and else zero.
/// Also returns its gradient at the row's `outputs`.
fn clamped(outputs: Vec<f32>, label: usize, level: f32) -> (f32, Vec<f32>) {
    // A single output is the logit of the second of two classes.
    let logits = if let [second] = outputs[..] { vec![0.0, second] } else { outputs.clone() };
    let top = logits.iter().copied().fold(f32::MIN, f32::max);
    let log_total = top + logits.iter().map(|logit| (logit - top).exp()).sum::<f32>().ln();
    let log = logits[label] - log_total;
    let given = log.exp();
    if given >= level {
        return (0.0, vec![0.0; outputs.len()]);
    }
    let mut gradient: Vec<f32> =
        logits.iter().map(|logit| (logit - log_total).exp() * (level - given) / (1.0 - given)).collect();
    gradient[label] = given - level;
    let loss = level * (level.ln() - log) + (1.0 - level) * ((1.0 - level) / (1.0 - given)).ln();
    (loss, gradient.split_off(logits.len() - outputs.len()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    fn loss_and_gradient(targets: &Targets, outputs: &[f32]) -> Vec<f32> {
        let mut gradient = outputs.to_vec();
        let loss = Loss::new(targets).to_gradient(&mut gradient);
        [vec![loss as f32], gradient].concat()
    }

    fn counterfactual_of_the_last_class(treatment: Treatment, classes: usize) -> Targets {
        let values = (1..=classes).map(|class| f64::from(class == classes)).collect();
        let mut targets = Targets::plain(Output::Classes(vec![String::new(); classes]), values);
        targets.origins[0].is_counterfactual = true;
        Targets { treatment, ..targets }
    }

    #[test]
    fn losses_and_gradients_are_those_worked_out_by_hand() {
        let (one_in_five, shares) = ([0.25f32.ln()], [0.6f32, 0.2, 0.2].map(f32::ln));
        for (treatment, classes, outputs, expected) in [
            (Treatment::Plain, 2, &one_in_five[..], &[1.609_438, -0.8][..]),
            (Treatment::Plain, 3, &shares, &[1.609_438, 0.6, 0.2, -0.8]),
            // ½ ln(0.5 / 0.2) + ½ ln(0.5 / 0.8) is ln 1.25.
            (Treatment::Clamped(0.5), 2, &one_in_five, &[0.223_144, -0.3]),
            (Treatment::Clamped(0.5), 3, &shares, &[0.223_144, 0.225, 0.075, -0.3]),
            (Treatment::Clamped(0.5), 2, &[0.1], &[0.0, 0.0]),
        ] {
            assert_close(
                &loss_and_gradient(&counterfactual_of_the_last_class(treatment, classes), outputs),
                expected,
            );
        }
        let numbers = Targets { weights: vec![1.0, 3.0], ..Targets::plain(Output::Number, vec![1.0, 2.0]) };
        assert_close(&loss_and_gradient(&numbers, &[3.0, 1.0]), &[3.5, 2.0, -3.0]);
        assert_close(
            &Loss::new(&counterfactual_of_the_last_class(Treatment::Plain, 2)).curvature(&[-0.8]),
            &[0.16],
        );
    }
}
