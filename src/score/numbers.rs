//! How good a copy of a regressor is. Two numbers count as the same answer within a tolerance.

use statrs::statistics::{Data, OrderStatistics, RankTieBreaker, Statistics};

use crate::Result;
use crate::error::refuse;
use crate::support::numbers::{mean, mean_and_deviation};

/// The default tolerance is this share of the standard deviation of the target's answers.
const USUAL_TOLERANCE: f64 = 0.25;

/// The target's answer to each scoring input.
pub struct Numbers {
    pub answers: Vec<f64>,
    pub tolerance: f64,
}

impl Numbers {
    /// Refuses answers that a constant copies, since every copy would then be perfect.
    pub fn new(answers: Vec<f64>, tolerance: Option<f64>) -> Result<Self> {
        if answers.iter().all(|&answer| answer == answers[0]) {
            refuse!(
                "the target gave {} to every scoring input, so there is nothing to copy; check that the data is in the form that it was trained on",
                answers[0]
            );
        }
        let (_, deviation) = mean_and_deviation(&answers);
        if !deviation.is_finite() {
            refuse!("the target's answers are too large to compute with; check the data for huge values");
        }
        let numbers = Self { answers, tolerance: tolerance.unwrap_or(USUAL_TOLERANCE * deviation) };
        if numbers.floor() == 1.0 {
            refuse!(
                "one constant lies within {} of all the target's answers, so fidelity would say nothing; pass a smaller --tolerance",
                numbers.tolerance
            );
        }
        Ok(numbers)
    }

    /// Whether each of `guesses` is within the tolerance of its answer.
    pub fn agree_with(&self, guesses: &[f64]) -> Vec<bool> {
        guesses.iter().enumerate().map(|(position, &guess)| self.agrees(position, guess)).collect()
    }

    pub fn agrees(&self, position: usize, guess: f64) -> bool {
        (guess - self.answers[position]).abs() <= self.tolerance
    }

    /// The fidelity of the best constant: the most answers that fit between two numbers twice the tolerance apart.
    pub fn floor(&self) -> f64 {
        let mut sorted = self.answers.clone();
        sorted.sort_by(f64::total_cmp);
        let within_reach = |first: usize| {
            sorted[first..].partition_point(|answer| answer - sorted[first] <= 2.0 * self.tolerance)
        };
        (0..sorted.len()).map(within_reach).max().unwrap_or(0) as f64 / sorted.len() as f64
    }

    /// The share of the answers' variance that `guesses` explain.
    pub fn r2(&self, guesses: &[f64]) -> f64 {
        let (_, deviation) = mean_and_deviation(&self.answers);
        let errors =
            guesses.iter().zip(&self.answers).map(|(guess, answer)| ((guess - answer) / deviation).powi(2));
        1.0 - mean(errors).expect("there are scoring inputs")
    }

    /// Spearman's correlation of the answers with `truth`, in standard deviations of what chance would give.
    pub(super) fn z_of_agreement(&self, truth: &[f64]) -> f64 {
        let [ours, theirs] = [&self.answers[..], truth]
            .map(|numbers| Data::new(numbers.to_vec()).ranks(RankTieBreaker::Average));
        let correlation = (&ours).covariance(&theirs) / ((&ours).std_dev() * (&theirs).std_dev());
        correlation * (truth.len() as f64 - 1.0).sqrt()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// These answers have a mean of 4 and a variance of 10.
    #[test]
    fn the_figures_are_those_worked_out_by_hand() {
        let answers = vec![1.0, 2.0, 3.0, 4.0, 10.0];
        assert_eq!(Numbers::new(answers.clone(), None).unwrap().tolerance, 10f64.sqrt() / 4.0);
        let numbers = Numbers::new(answers, Some(1.0)).unwrap();
        assert_eq!(numbers.floor(), 0.6);
        let guesses = [2.0, 2.0, 3.0, 4.0, 8.0];
        assert_eq!(numbers.agree_with(&guesses), [true, true, true, true, false]);
        assert!((numbers.r2(&guesses) - 0.9).abs() < 1e-12);
        // One swap of neighbours among five gives a correlation of 0.9.
        assert!((numbers.z_of_agreement(&[5.0, 7.0, 6.0, 8.0, 9.0]) - 1.8).abs() < 1e-12);
    }

    #[test]
    fn answers_that_a_constant_copies_are_refused() {
        assert!(Numbers::new(vec![3.0, 3.0], None).is_err());
        assert!(Numbers::new(vec![3.0, 5.0], Some(1.0)).is_err());
    }
}
