//! The gradient bandit of adaptive Knockoff Nets. Its arms are the proxy's classes.

use rand::seq::IndexedRandom;
use serde::{Deserialize, Serialize};

use crate::support::rng::Rng;

#[derive(Default, Serialize, Deserialize)]
pub struct Bandit {
    preferences: Vec<f64>,
    pulls: Vec<usize>,
    mean_scores: Vec<f64>,
    /// One for each of the three kinds of reward.
    standardisers: [Standardiser; 3],
    mean_reward: f64,
}

/// The running mean and spread of one kind of reward, by Welford's method.
#[derive(Default, Serialize, Deserialize)]
struct Standardiser {
    mean: f64,
    squared_deviations: f64,
}

impl Standardiser {
    /// Adds reward number `count`, and returns how many standard deviations it lies above the mean.
    fn standardise(&mut self, reward: f64, count: f64) -> f64 {
        let old_mean = self.mean;
        self.mean += (reward - old_mean) / count;
        self.squared_deviations += (reward - old_mean) * (reward - self.mean);
        if count == 1.0 {
            return reward.clamp(0.0, 1.0);
        }
        let deviation = (self.squared_deviations / count).sqrt();
        (reward - self.mean) / deviation.max(1e-12)
    }
}

impl Bandit {
    pub fn new(arms: usize) -> Self {
        Self { preferences: vec![0.0; arms], pulls: vec![0; arms], ..Self::default() }
    }

    pub fn choose(&self, is_open: impl Fn(usize) -> bool, rng: &mut Rng) -> usize {
        let open: Vec<usize> = (0..self.pulls.len()).filter(|&arm| is_open(arm)).collect();
        let chances = self.chances();
        *open.choose_weighted(rng, |&arm| chances[arm] + f64::MIN_POSITIVE).expect("an arm is open")
    }

    /// Rewards an answer that is certain, that is unlike the earlier ones, and on which the copy has a high `loss`.
    pub fn learn(&mut self, arm: usize, scores: &[f32], loss: f32) {
        self.pulls[arm] += 1;
        let count = self.pulls.iter().sum::<usize>() as f64;
        let mut scores: Vec<f64> = scores.iter().copied().map(f64::from).collect();
        self.mean_scores.resize(scores.len(), 0.0);
        let mut novelty = 0.0;
        for (mean, score) in self.mean_scores.iter_mut().zip(&scores) {
            *mean += (score - *mean) / count;
            novelty += (score - *mean).max(0.0);
        }
        scores.sort_by(|a, b| b.total_cmp(a));
        let certainty = scores[0] - scores.get(1).unwrap_or(&0.0);

        let mut total = 0.0;
        for (standardiser, reward) in self.standardisers.iter_mut().zip([certainty, novelty, loss.into()]) {
            total += standardiser.standardise(reward, count);
        }
        let reward = total / 3.0;
        self.mean_reward += (reward - self.mean_reward) / count;

        let step = (reward - self.mean_reward) / self.pulls[arm] as f64;
        for (other, chance) in self.chances().into_iter().enumerate() {
            self.preferences[other] += step * (f64::from(other == arm) - chance);
        }
    }

    fn chances(&self) -> Vec<f64> {
        let highest = self.preferences.iter().copied().fold(f64::MIN, f64::max);
        let weights = self.preferences.iter().map(|preference| (preference - highest).exp());
        let total: f64 = weights.clone().sum();
        weights.map(|weight| weight / total).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::rng;

    /// By hand. The first rewards are 0, 0 and 0.75, so r = 0.25, and nothing moves. The second are all
    /// higher, so each standardises to 1. Then r − r̄ = 1 − 0.625, and each chance is one half.
    #[test]
    fn a_better_answer_raises_its_arm() {
        let mut bandit = Bandit::new(2);
        bandit.learn(0, &[0.5, 0.5], 0.75);
        assert_eq!(bandit.preferences, [0.0, 0.0]);
        bandit.learn(1, &[0.0, 1.0], 2.75);
        assert_eq!(bandit.preferences, [-0.1875, 0.1875]);

        let rng = &mut rng::seeded(0, "test");
        let pulls: usize = (0..4000).map(|_| bandit.choose(|_| true, rng)).sum();
        assert!((2280..2460).contains(&pulls), "{pulls}");
        assert_eq!(bandit.choose(|arm| arm == 0, rng), 0);
    }
}
