//! The store of answered images, from which the clones keep learning for free.
//!
//! CaBaGE's is class-balanced and difficulty-weighted: each class has a bank of its own and an equal
//! part of every batch, and a full bank loses its easy images first. Switched off, it is DisGUIDE's:
//! one ring, sampled uniformly.

use std::collections::VecDeque;

use rand::RngExt;
use rand::seq::index;
use serde::{Deserialize, Serialize};

use crate::method::Task;
use crate::oracle::Reveal;
use crate::support::rng::Rng;

/// Keeps the draw defined where every image is the hardest of its batch.
const LEAST_EASE: f32 = 1e-8;

#[derive(Serialize, Deserialize)]
pub struct Example {
    #[serde(with = "serde_bytes")]
    pub pixels: Box<[u8]>,
    pub label: usize,
    /// The target's pseudo-logits, where it gives scores.
    pub logits: Option<Box<[f32]>>,
    /// How far its latest loss lay below the highest in that batch.
    ease: f32,
}

impl Example {
    pub fn new(pixels: &[u8], label: usize, logits: Option<Vec<f32>>) -> Self {
        Self { pixels: pixels.into(), label, logits: logits.map(Vec::into_boxed_slice), ease: 0.0 }
    }

    /// The most bytes that one takes in a store, with scores for up to 100 classes.
    pub fn memory(task: &Task) -> usize {
        const ALLOCATION: usize = 32;
        let logits = if task.answers == Reveal::Scores { 100 * size_of::<f32>() + ALLOCATION } else { 0 };
        // A bank that has just grown has as many empty places as full ones.
        2 * size_of::<Self>() + task.image_shape().values() + ALLOCATION + logits
    }

    pub fn record_losses(batch: &mut [Self], losses: &[f32]) {
        batch.iter_mut().zip(eases(losses)).for_each(|(example, ease)| example.ease = ease);
    }
}

fn eases(losses: &[f32]) -> impl Iterator<Item = f32> {
    let highest = losses.iter().copied().fold(f32::MIN, f32::max);
    losses.iter().map(move |loss| highest - loss)
}

/// A bank, and a position in it. It holds until the next [`Replay::admit`].
pub type Place = (usize, usize);

#[derive(Serialize, Deserialize)]
pub struct Replay {
    /// One for each class, by the target's label, or a single one if not balanced.
    banks: Vec<VecDeque<Example>>,
    capacity: usize,
    balanced: bool,
}

impl Replay {
    pub fn new(capacity: usize, balanced: bool) -> Self {
        Self { banks: Vec::new(), capacity, balanced }
    }

    pub fn admit(&mut self, batch: Vec<Example>, rng: &mut Rng) {
        let bank_of = |example: &Example| if self.balanced { example.label } else { 0 };
        let banks = batch.iter().map(|example| bank_of(example) + 1).fold(self.banks.len(), usize::max);
        self.banks.resize_with(banks, VecDeque::new);
        let old_lengths: Vec<usize> = self.banks.iter().map(VecDeque::len).collect();
        for example in batch {
            self.banks[bank_of(&example)].push_back(example);
        }

        let limit = (self.capacity / banks).max(1);
        for (bank, old) in self.banks.iter_mut().zip(old_lengths) {
            let excess = bank.len().saturating_sub(limit);
            if !self.balanced {
                bank.drain(..excess);
            } else if excess > 0 {
                // Newcomers are safe, unless they alone overfill the bank.
                let exposed = if excess <= old { old } else { bank.len() };
                let evicted = index::sample_weighted(rng, exposed, |at| bank[at].ease + LEAST_EASE, excess);
                let mut evicted = evicted.expect("eases are finite and not negative").into_vec();
                evicted.sort_unstable();
                for at in evicted.into_iter().rev() {
                    bank.swap_remove_back(at);
                }
            }
        }
    }

    /// A batch in which every class that has images has an equal part, as far as that goes.
    pub fn sample(&self, count: usize, rng: &mut Rng) -> Vec<Place> {
        let filled: Vec<usize> = (0..self.banks.len()).filter(|&bank| !self.banks[bank].is_empty()).collect();
        let mut shares = vec![count / filled.len(); filled.len()];
        index::sample(rng, filled.len(), count % filled.len())
            .into_iter()
            .for_each(|lucky| shares[lucky] += 1);

        let mut places = Vec::with_capacity(count);
        for (bank, share) in filled.into_iter().zip(shares) {
            match self.banks[bank].len() {
                length if length >= share => {
                    places.extend(index::sample(rng, length, share).into_iter().map(|at| (bank, at)))
                }
                length => places.extend((0..share).map(|_| (bank, rng.random_range(0..length)))),
            }
        }
        places
    }

    pub fn get(&self, places: &[Place]) -> Vec<&Example> {
        places.iter().map(|&(bank, at)| &self.banks[bank][at]).collect()
    }

    pub fn record_losses(&mut self, places: &[Place], losses: &[f32]) {
        places.iter().zip(eases(losses)).for_each(|(&(bank, at), ease)| self.banks[bank][at].ease = ease);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::rng;

    /// Examples of one pixel, which serves as their name.
    fn batch(examples: &[(u8, usize, f32)]) -> Vec<Example> {
        let mut batch: Vec<_> =
            examples.iter().map(|&(name, label, _)| Example::new(&[name], label, None)).collect();
        Example::record_losses(&mut batch, &examples.iter().map(|example| example.2).collect::<Vec<_>>());
        batch
    }

    fn names(replay: &Replay, bank: usize) -> Vec<u8> {
        let mut names: Vec<u8> = replay.banks[bank].iter().map(|example| example.pixels[0]).collect();
        names.sort_unstable();
        names
    }

    #[test]
    fn eviction_is_in_proportion_to_ease_and_spares_newcomers() {
        // Losses of 1, 3 and 4 give eases of 3, 1 and 0.
        let mut evictions = [0; 4];
        for seed in 0..4000 {
            let (mut replay, rng) = (Replay::new(3, true), &mut rng::seeded(seed, "test"));
            replay.admit(batch(&[(0, 0, 1.0), (1, 0, 3.0), (2, 0, 4.0)]), rng);
            replay.admit(batch(&[(3, 0, 0.0)]), rng);
            let left = names(&replay, 0);
            evictions[(0..4).find(|name| !left.contains(name)).unwrap() as usize] += 1;
        }
        assert!((2900..3100).contains(&evictions[0]), "{evictions:?}");
        assert_eq!(evictions[2..], [0, 0]);
    }

    #[test]
    fn the_latest_loss_counts() {
        let (mut replay, rng) = (Replay::new(2, true), &mut rng::seeded(0, "test"));
        replay.admit(batch(&[(0, 0, 1.0), (1, 0, 9.0)]), rng);
        replay.record_losses(&[(0, 0), (0, 1)], &[9.0, 1.0]);
        replay.admit(batch(&[(2, 0, 0.0)]), rng);
        assert_eq!(names(&replay, 0), [0, 2]);
    }

    #[test]
    fn a_new_class_trims_the_other_banks() {
        let (mut replay, rng) = (Replay::new(5, true), &mut rng::seeded(0, "test"));
        replay.admit(batch(&[(0, 0, 0.0), (1, 0, 5.0), (2, 0, 1.0), (3, 0, 5.0), (4, 0, 2.0)]), rng);
        replay.admit(batch(&[(5, 1, 0.0)]), rng);
        assert_eq!((names(&replay, 0), names(&replay, 1)), (vec![1, 3], vec![5]));
    }

    #[test]
    fn a_rare_class_gets_an_equal_part_and_an_unseen_one_none() {
        let (mut replay, rng) = (Replay::new(100, true), &mut rng::seeded(0, "test"));
        let common = (0..20).map(|name| (name, 0, 0.0));
        replay.admit(batch(&common.chain([(20, 2, 0.0)]).collect::<Vec<_>>()), rng);
        let places = replay.sample(11, rng);
        let mut common: Vec<_> = places.iter().filter(|place| place.0 == 0).collect();
        let rare = places.iter().filter(|&&place| place == (2, 0)).count();
        common.sort();
        common.dedup();
        assert!([(5, 6), (6, 5)].contains(&(common.len(), rare)));
    }

    #[test]
    fn switched_off_it_is_first_in_first_out() {
        let (mut replay, rng) = (Replay::new(3, false), &mut rng::seeded(0, "test"));
        replay.admit(batch(&[(0, 0, 9.0), (1, 1, 0.0), (2, 0, 0.0)]), rng);
        replay.admit(batch(&[(3, 2, 0.0), (4, 0, 0.0)]), rng);
        assert_eq!((replay.banks.len(), names(&replay, 0)), (1, vec![2, 3, 4]));
    }
}
