//! Rows of a table with what a model should say of each, and the loss that measures how far it is.

use crate::model::Input;
use crate::model::nn::loss;
use crate::support::numbers::argmax;

#[derive(Clone)]
pub struct Samples {
    pub input: Input,
    pub classes: Vec<String>,
    /// Row by row, as [`Input::encode`] gives them.
    pub encoded: Vec<f32>,
    /// One probability for each row and class.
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
    pub fn plain(input: Input, classes: Vec<String>, encoded: Vec<f32>, targets: Vec<f32>) -> Self {
        let origins =
            (0..targets.len() / classes.len()).map(|query| Origin { query, is_counterfactual: false });
        Self { origins: origins.collect(), input, classes, encoded, targets, treatment: Treatment::Plain }
    }

    pub fn len(&self) -> usize {
        self.origins.len()
    }

    pub fn width(&self) -> usize {
        self.input.shape().values()
    }

    pub fn outputs(&self) -> usize {
        loss::outputs_for(self.classes.len())
    }

    pub fn target(&self, row: usize) -> &[f32] {
        &self.targets[row * self.classes.len()..][..self.classes.len()]
    }

    pub fn only(&self, keep: impl Fn(usize) -> bool) -> Self {
        let (rows, width) = (|| (0..self.len()).filter(|&row| keep(row)), self.width());
        Self {
            input: self.input.clone(),
            classes: self.classes.clone(),
            encoded: rows().flat_map(|row| &self.encoded[row * width..][..width]).copied().collect(),
            targets: rows().flat_map(|row| self.target(row)).copied().collect(),
            origins: rows().map(|row| self.origins[row]).collect(),
            treatment: self.treatment,
        }
    }

    /// Returns the loss of a model's `outputs` for one row, and replaces them by its gradient.
    pub fn loss_and_slopes(&self, row: usize, outputs: &mut [f32]) -> f32 {
        let target = self.target(row);
        let clamp = match self.treatment {
            Treatment::Clamped(level) if self.origins[row].is_counterfactual => Some(level),
            _ => None,
        };
        let of_logits = |logits: &mut [f32]| match clamp {
            Some(level) => clamped(logits, argmax(target), level),
            None => cross_entropy(logits, target),
        };
        if outputs.len() == target.len() {
            return of_logits(outputs);
        }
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
    logits.iter_mut().for_each(|logit| *logit = *logit - top - log_sum);
}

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
fn clamped(logits: &mut [f32], label: usize, level: f32) -> f32 {
    log_softmax(logits);
    let (log, given) = (logits[label], logits[label].exp());
    if given >= level {
        logits.fill(0.0);
        return 0.0;
    }
    logits.iter_mut().for_each(|other| *other = other.exp() * (level - given) / (1.0 - given));
    logits[label] = given - level;
    level * (level.ln() - log) + (1.0 - level) * ((1.0 - level) / (1.0 - given)).ln()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Shape;
    use crate::testing::assert_close;

    /// The loss and slopes of a counterfactual of the last class.
    fn judged(treatment: Treatment, classes: usize, outputs: &[f32]) -> Vec<f32> {
        let target = loss::one_hot(&[classes - 1], classes);
        let mut samples =
            Samples::plain(Input::Image(Shape::flat(1)), vec![String::new(); classes], vec![0.0], target);
        (samples.origins[0].is_counterfactual, samples.treatment) = (true, treatment);
        let mut slopes = outputs.to_vec();
        let loss = samples.loss_and_slopes(0, &mut slopes);
        [vec![loss], slopes].concat()
    }

    #[test]
    fn losses_and_slopes_are_those_worked_out_by_hand() {
        let (one_in_five, shares) = ([0.25f32.ln()], [0.6f32, 0.2, 0.2].map(f32::ln));
        assert_close(&judged(Treatment::Plain, 2, &one_in_five), &[1.609_438, -0.8]);
        assert_close(&judged(Treatment::Plain, 3, &shares), &[1.609_438, 0.6, 0.2, -0.8]);
        // ½ ln(0.5 / 0.2) + ½ ln(0.5 / 0.8) is ln 1.25.
        assert_close(&judged(Treatment::Clamped(0.5), 2, &one_in_five), &[0.223_144, -0.3]);
        assert_close(&judged(Treatment::Clamped(0.5), 3, &shares), &[0.223_144, 0.225, 0.075, -0.3]);
        assert_close(&judged(Treatment::Clamped(0.5), 2, &[0.1]), &[0.0, 0.0]);
    }
}
