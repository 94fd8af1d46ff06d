//! Rows of a table with what a model should say of each, and the loss that measures how far it is.

use crate::data::Schema;
use crate::model::Input;
use crate::model::nn::loss;
use crate::support::numbers::argmax;

#[derive(Clone)]
pub struct Samples {
    pub schema: Schema,
    pub classes: Vec<String>,
    /// `[rows, features]`, as [`Schema::encode`] gives them.
    pub encoded: Vec<f32>,
    /// Probabilities, `[rows, classes]`.
    pub targets: Vec<f32>,
    pub origins: Vec<Origin>,
    pub treatment: Treatment,
}

#[derive(Clone, Copy)]
pub struct Origin {
    /// The number of the query that the row is, or came with.
    pub query: usize,
    pub is_counterfactual: bool,
}

/// How counterfactuals are learned.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Treatment {
    /// As other rows are.
    Plain,
    Ignored,
    /// Each is pulled up to this probability of its label, and never beyond.
    Clamped(f32),
}

impl Samples {
    /// Rows of which none is a counterfactual.
    pub fn plain(schema: Schema, classes: Vec<String>, encoded: Vec<f32>, targets: Vec<f32>) -> Self {
        let rows = targets.len() / classes.len();
        let origins = (0..rows).map(|query| Origin { query, is_counterfactual: false }).collect();
        Self { schema, classes, encoded, targets, origins, treatment: Treatment::Plain }
    }

    /// What a model of these rows takes.
    pub fn input(&self) -> Input {
        Input::Table(self.schema.clone())
    }

    pub fn len(&self) -> usize {
        self.origins.len()
    }

    pub fn features(&self) -> usize {
        self.schema.encoded_width()
    }

    pub fn outputs(&self) -> usize {
        loss::outputs_for(self.classes.len())
    }

    pub fn target(&self, row: usize) -> &[f32] {
        &self.targets[row * self.classes.len()..][..self.classes.len()]
    }

    pub fn is_counterfactual(&self, row: usize) -> bool {
        self.origins[row].is_counterfactual
    }

    /// The rows that `keep` accepts.
    pub fn only(&self, keep: impl Fn(usize) -> bool) -> Self {
        let features = self.features();
        let mut kept = Self::plain(self.schema.clone(), self.classes.clone(), Vec::new(), Vec::new());
        kept.treatment = self.treatment;
        for row in (0..self.len()).filter(|&row| keep(row)) {
            kept.encoded.extend(&self.encoded[row * features..][..features]);
            kept.targets.extend(self.target(row));
            kept.origins.push(self.origins[row]);
        }
        kept
    }

    /// Returns the loss of a model's `outputs` for one row, and replaces them by its gradient.
    pub fn loss_and_gradient(&self, row: usize, outputs: &mut [f32]) -> f32 {
        let target = self.target(row);
        let of_logits = |logits: &mut [f32]| match self.treatment {
            Treatment::Clamped(level) if self.is_counterfactual(row) => {
                clamped(logits, argmax(target), level)
            }
            _ => cross_entropy(logits, target),
        };
        if outputs.len() == target.len() {
            return of_logits(outputs);
        }
        // A single output is the logit of the second of two classes.
        let mut logits = [0.0, outputs[0]];
        let loss = of_logits(&mut logits);
        outputs[0] = logits[1];
        loss
    }
}

/// Turns logits into the logarithms of their probabilities.
fn log_softmax(logits: &mut [f32]) {
    let top = logits[argmax(logits)];
    let log_sum = logits.iter().map(|logit| (logit - top).exp()).sum::<f32>().ln();
    for logit in logits {
        *logit = *logit - top - log_sum;
    }
}

/// Returns the loss, and replaces the logits by its gradient.
fn cross_entropy(logits: &mut [f32], target: &[f32]) -> f32 {
    log_softmax(logits);
    let mut loss = 0.0;
    for (log, share) in logits.iter_mut().zip(target) {
        loss -= share * *log;
        *log = log.exp() - share;
    }
    loss
}

/// The divergence of the label's probability from `level` where it falls short of that, and else zero.
/// It replaces the logits by its gradient.
fn clamped(logits: &mut [f32], label: usize, level: f32) -> f32 {
    log_softmax(logits);
    let log = logits[label];
    let given = log.exp();
    if given >= level {
        logits.fill(0.0);
        return 0.0;
    }
    for other in logits.iter_mut() {
        *other = other.exp() * (level - given) / (1.0 - given);
    }
    logits[label] = given - level;
    level * (level.ln() - log) + (1.0 - level) * ((1.0 - level) / (1.0 - given)).ln()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_close;

    /// The loss and gradient of a counterfactual of the last class.
    fn loss_and_gradient(treatment: Treatment, classes: usize, outputs: &[f32]) -> Vec<f32> {
        let target = loss::one_hot(&[classes - 1], classes);
        let mut samples =
            Samples::plain(Schema { columns: Vec::new() }, vec![String::new(); classes], Vec::new(), target);
        samples.origins[0].is_counterfactual = true;
        samples.treatment = treatment;
        let mut gradient = outputs.to_vec();
        let loss = samples.loss_and_gradient(0, &mut gradient);
        [vec![loss], gradient].concat()
    }

    #[test]
    fn losses_and_gradients_are_those_worked_out_by_hand() {
        let (one_in_five, shares) = ([0.25f32.ln()], [0.6f32, 0.2, 0.2].map(f32::ln));
        assert_close(&loss_and_gradient(Treatment::Plain, 2, &one_in_five), &[1.609_438, -0.8]);
        assert_close(&loss_and_gradient(Treatment::Plain, 3, &shares), &[1.609_438, 0.6, 0.2, -0.8]);
        // ½ ln(0.5 / 0.2) + ½ ln(0.5 / 0.8) is ln 1.25.
        assert_close(&loss_and_gradient(Treatment::Clamped(0.5), 2, &one_in_five), &[0.223_144, -0.3]);
        assert_close(
            &loss_and_gradient(Treatment::Clamped(0.5), 3, &shares),
            &[0.223_144, 0.225, 0.075, -0.3],
        );
        assert_close(&loss_and_gradient(Treatment::Clamped(0.5), 2, &[0.1]), &[0.0, 0.0]);
    }
}
