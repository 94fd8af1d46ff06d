//! How well each of several copies foresaw answers before it learned them, and the vote that this earns it.

use serde::{Deserialize, Serialize};

/// The record is of about so many of the latest answers.
const REMEMBERED: f64 = 2400.0;
/// One surprise must not decide the vote, so an answer counts as at least this likely.
const LEAST_PROBABILITY: f32 = 1e-4;
/// A vote falls with this power of the loss, so that a tenth more loss about halves it.
const STEEPNESS: i32 = 8;
/// A smaller share of the vote changes few answers, and is not worth a network.
const LEAST_SHARE: f64 = 0.05;

/// For each copy, a running mean of its cross-entropy on new answers.
#[derive(Serialize, Deserialize)]
pub struct TrackRecord(Vec<f64>);

impl TrackRecord {
    pub fn new(copies: usize) -> Self {
        Self(vec![0.0; copies])
    }

    /// `guesses` are the copies' probabilities for a batch, as `[copies, answers, classes]`.
    pub fn add(&mut self, guesses: &[f32], labels: &[usize]) {
        if guesses.is_empty() {
            return;
        }
        let of_a_copy = guesses.len() / self.0.len();
        for (loss, guesses) in self.0.iter_mut().zip(guesses.chunks(of_a_copy)) {
            for (guess, &label) in guesses.chunks(of_a_copy / labels.len()).zip(labels) {
                // No copy can foresee a new class.
                let Some(probability) = guess.get(label) else { continue };
                let surprise = -f64::from(probability.max(LEAST_PROBABILITY)).ln();
                *loss += (surprise - *loss) / REMEMBERED;
            }
        }
    }

    /// The position of each copy that deserves a vote, and its share. The shares add up to 1.
    pub fn votes(&self) -> Vec<(usize, f64)> {
        let lowest = self.0.iter().copied().fold(f64::INFINITY, f64::min);
        let merit = |&loss: &f64| if loss > lowest { (lowest / loss).powi(STEEPNESS) } else { 1.0 };
        let total = |votes: &[(usize, f64)]| votes.iter().map(|(_, merit)| merit).sum::<f64>();

        let mut votes: Vec<(usize, f64)> = self.0.iter().map(merit).enumerate().collect();
        let least = LEAST_SHARE * total(&votes);
        votes.retain(|&(_, merit)| merit >= least);
        let total = total(&votes);
        votes.into_iter().map(|(copy, merit)| (copy, merit / total)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Adds `count` answers of the first of two classes, to which the copies gave these probabilities.
    fn add(record: &mut TrackRecord, count: usize, probabilities: &[f32]) {
        let guesses = probabilities.iter().flat_map(|&first| [first, 1.0 - first].repeat(count));
        record.add(&Vec::from_iter(guesses), &vec![0; count]);
    }

    #[test]
    fn copies_without_a_record_have_equal_votes() {
        let mut record = TrackRecord::new(2);
        record.add(&[], &[0]);
        record.add(&[0.9, 0.1, 0.2, 0.8], &[2]);
        assert_eq!(record.votes(), [(0, 0.5), (1, 0.5)]);
    }

    #[test]
    fn a_tenth_more_loss_halves_a_vote_and_twice_the_loss_ends_it() {
        let mut record = TrackRecord::new(3);
        add(&mut record, 5, &[2.0, 1.1, 1.0].map(|loss: f32| (-loss).exp()));
        let [(1, second), (2, first)] = record.votes()[..] else { panic!("{:?}", record.votes()) };
        // 1.1 to the eighth power is 2.1436.
        assert!((first - 2.1436 / 3.1436).abs() < 1e-4 && (first + second - 1.0).abs() < 1e-12);
    }

    #[test]
    fn a_last_batch_of_one_answer_hardly_counts() {
        let mut record = TrackRecord::new(2);
        add(&mut record, 2500, &[0.3, 0.3]);
        add(&mut record, 1, &[1.0, 0.0]);
        assert!((record.votes()[0].1 - 0.5).abs() < 0.02);
    }

    #[test]
    fn a_slow_starter_takes_the_lead_once_it_has_been_better_for_a_while() {
        let mut record = TrackRecord::new(2);
        add(&mut record, 10_000, &[0.5, 0.0]);
        assert_eq!(record.votes(), [(0, 1.0)]);
        add(&mut record, 10_000, &[0.5, 0.9]);
        assert_eq!(record.votes(), [(1, 1.0)]);
    }
}
