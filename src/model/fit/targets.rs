//! What a model of a table should say of each row.

use crate::model::{Output, Readout};
use crate::support::numbers::mean_and_deviation;

/// Sharpened scores have their logits multiplied by this.
pub(super) const SHARPNESS: f64 = 5.0;
/// A class is rare if it has less than this part of an even share.
const RARE: f64 = 0.2;

#[derive(Clone)]
pub struct Targets {
    pub output: Output,
    /// Probabilities, `[rows, classes]`, or a number for each row.
    pub values: Vec<f64>,
    /// How much each row counts.
    pub weights: Vec<f32>,
    pub origins: Vec<Origin>,
    pub treatment: Treatment,
}

#[derive(Clone, Copy, Default)]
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

/// The form in which a learner gets the targets. Numbers are standardised in each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    Given,
    /// Scores moved toward their labels. A learner that cannot fit them all then spends itself on the boundary.
    Sharpened,
    /// The logarithms of positive numbers.
    Log,
}

impl Targets {
    /// For rows of which none is a counterfactual.
    pub fn plain(output: Output, values: Vec<f64>) -> Self {
        let rows = values.len() / output.width();
        let origins = (0..rows).map(|query| Origin { query, is_counterfactual: false }).collect();
        Self { output, values, weights: vec![1.0; rows], origins, treatment: Treatment::Plain }
    }

    pub fn len(&self) -> usize {
        self.origins.len()
    }

    pub fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.output.width()..][..self.output.width()]
    }

    /// The likeliest class; the first on a tie.
    pub fn label(&self, row: usize) -> usize {
        let shares = self.row(row);
        (0..shares.len()).fold(0, |best, class| if shares[class] > shares[best] { class } else { best })
    }

    pub fn is_counterfactual(&self, row: usize) -> bool {
        self.origins[row].is_counterfactual
    }

    pub fn are_scores(&self) -> bool {
        self.output != Output::Number && self.values.iter().any(|&share| share != 0.0 && share != 1.0)
    }

    /// Whether they are numbers that have logarithms.
    pub fn are_positive_numbers(&self) -> bool {
        self.output == Output::Number && self.values.iter().all(|&number| number > 0.0)
    }

    pub fn pick(&self, rows: &[usize]) -> Self {
        Self {
            output: self.output.clone(),
            values: rows.iter().flat_map(|&row| self.row(row)).copied().collect(),
            weights: rows.iter().map(|&row| self.weights[row]).collect(),
            origins: rows.iter().map(|&row| self.origins[row]).collect(),
            treatment: self.treatment,
        }
    }

    /// Makes the labels of a rare class count for more, by the root of how rare it is among the first `random` rows.
    /// A learner would otherwise give all that it is unsure of to the common class. Scores need no such help.
    pub fn weigh_rare_classes(&mut self, random: usize) {
        if self.output == Output::Number || self.are_scores() {
            return;
        }
        let random = random.min(self.len());
        let mut counts = vec![0.0f64; self.output.width()];
        for row in 0..random {
            counts[self.label(row)] += 1.0;
        }
        let least = RARE * random as f64 / counts.len() as f64;
        let weight = |row: usize| (least / counts[self.label(row)].max(1.0)).max(1.0).sqrt() as f32;
        self.weights = (0..self.len()).map(weight).collect();
    }

    /// Also returns what turns a learner's outputs back.
    pub(super) fn in_form(&self, form: Form) -> (Self, Readout) {
        let mut formed = self.clone();
        if self.output == Output::Number {
            // An answer that came after the form was chosen may have no logarithm.
            let is_log = form == Form::Log && self.are_positive_numbers();
            if is_log {
                formed.values.iter_mut().for_each(|number| *number = number.ln());
            }
            let (shift, scale) = mean_and_deviation(&formed.values);
            for number in &mut formed.values {
                *number = if scale > 0.0 { (*number - shift) / scale } else { 0.0 };
            }
            return (formed, Readout { scale, shift, is_log });
        }
        if form != Form::Sharpened {
            return (formed, Readout::PLAIN);
        }
        for shares in formed.values.chunks_mut(self.output.width()) {
            shares.iter_mut().for_each(|share| *share = share.powf(SHARPNESS));
            let total: f64 = shares.iter().sum();
            shares.iter_mut().for_each(|share| *share /= total);
        }
        (formed, Readout { scale: 1.0 / SHARPNESS, ..Readout::PLAIN })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rare_class_weighs_the_root_of_its_rarity() {
        let labels = (0..40).flat_map(|row| if row == 0 { [0.0, 1.0] } else { [1.0, 0.0] });
        let mut targets = Targets::plain(Output::Classes(vec!["a".into(), "b".into()]), labels.collect());
        targets.weigh_rare_classes(40);
        assert_eq!(targets.weights[..2], [2.0, 1.0]);
    }

    #[test]
    fn a_readout_undoes_its_form() {
        let numbers = Targets::plain(Output::Number, vec![1e3, 1e5]);
        for form in [Form::Given, Form::Log] {
            let (formed, readout) = numbers.in_form(form);
            let outputs = Vec::from_iter(formed.values.iter().map(|&value| value as f32));
            assert_eq!(outputs, [-1.0, 1.0]);
            let back = readout.answers(&outputs, 2, &Output::Number);
            assert!(back.iter().zip(&numbers.values).all(|(back, given)| (back / given - 1.0).abs() < 1e-12));
        }
    }
}
