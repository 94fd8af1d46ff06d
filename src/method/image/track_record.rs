//! How well each of several copies foresaw answers before it learned them, and the vote that this earns it.

use serde::{Deserialize, Serialize};

/// The share of a copy's loss that is kept at each batch.
const KEPT: f64 = 0.9;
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

    /// `foreseen` has, for each answer of a batch, the probability that each copy gave it.
    pub fn add(&mut self, foreseen: &[Vec<f32>]) {
        if foreseen.is_empty() {
            return;
        }
        for (copy, loss) in self.0.iter_mut().enumerate() {
            let surprises =
                foreseen.iter().map(|answer| -f64::from(answer[copy].max(LEAST_PROBABILITY)).ln());
            *loss = KEPT * *loss + (1.0 - KEPT) * surprises.sum::<f64>() / foreseen.len() as f64;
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

    #[test]
    fn copies_without_a_record_have_equal_votes() {
        let mut record = TrackRecord::new(2);
        record.add(&[]);
        assert_eq!(record.votes(), [(0, 0.5), (1, 0.5)]);
    }

    #[test]
    fn a_tenth_more_loss_halves_a_vote_and_twice_the_loss_ends_it() {
        let mut record = TrackRecord::new(3);
        record.add(&[[2.0, 1.1, 1.0].map(|loss: f32| (-loss).exp()).to_vec()]);
        let [(1, second), (2, first)] = record.votes()[..] else { panic!("{:?}", record.votes()) };
        // 1.1 to the eighth power is 2.1436.
        assert!((first - 2.1436 / 3.1436).abs() < 1e-4 && (first + second - 1.0).abs() < 1e-12);
    }

    #[test]
    fn a_slow_starter_takes_the_lead_once_it_has_been_better_for_a_while() {
        let mut record = TrackRecord::new(2);
        (0..40).for_each(|_| record.add(&[vec![0.5, 0.0]]));
        assert_eq!(record.votes(), [(0, 1.0)]);
        (0..40).for_each(|_| record.add(&[vec![0.5, 0.9]]));
        assert_eq!(record.votes(), [(1, 1.0)]);
    }
}
