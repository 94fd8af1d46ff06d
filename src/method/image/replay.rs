//! The store of answered images, from which the clones keep learning for free.
//!
//! CaBaGE's is class-balanced and difficulty-weighted: each class has a bank of its own and an equal
//! part of every batch, and a full bank loses its easy images first. Switched off, it is DisGUIDE's:
//! one ring, sampled uniformly.

use std::collections::VecDeque;

use burn::tensor::Tensor;
use rand::RngExt;
use rand::seq::index;
use serde::{Deserialize, Serialize};

use super::ImageTask;
use super::batch::{Labelled, LabelledImage};
use super::shelf::Shelf;
use crate::model::features::pixels;
use crate::model::nn::transfer;
use crate::oracle::Reveal;
use crate::support::rng::Rng;

/// Keeps the draw defined where every image is the hardest of its batch.
const LEAST_EASE: f32 = 1e-8;

#[derive(Serialize, Deserialize)]
pub struct Replay {
    /// One for each class, by the target's label, or a single one if not balanced.
    banks: Vec<VecDeque<Stored>>,
    capacity: usize,
    balanced: bool,
    /// On a GPU, the pixels of every image that has been drawn.
    #[serde(skip)]
    shelf: Option<Shelf>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    image: LabelledImage,
    /// How far its latest loss lay below the highest in that batch.
    ease: f32,
    #[serde(skip)]
    number_on_shelf: Option<usize>,
}

/// A bank, and a position in it. It holds until the next [`Replay::add`].
pub type Place = (usize, usize);

/// The most bytes that an image takes in a store, with scores for up to 100 classes.
pub fn bytes_per_image(task: &ImageTask) -> usize {
    const ALLOCATION_OVERHEAD: usize = 32;
    let pixels = task.shape().values() + ALLOCATION_OVERHEAD;
    let scores = match task.answers {
        Reveal::Scores => 100 * size_of::<f32>() + ALLOCATION_OVERHEAD,
        Reveal::Label => 0,
    };
    // A bank that has just grown has as many empty places as full ones.
    2 * size_of::<Stored>() + pixels + scores
}

impl Replay {
    pub fn new(capacity: usize, balanced: bool) -> Self {
        Self { banks: Vec::new(), capacity, balanced, shelf: None }
    }

    /// Adds a batch, and evicts what no longer fits. With no `losses`, all its images count as hard.
    pub fn add(&mut self, batch: Vec<LabelledImage>, losses: Option<&[f32]>, rng: &mut Rng) {
        let mut old_lengths: Vec<usize> = self.banks.iter().map(VecDeque::len).collect();
        let eases = losses.map_or_else(|| vec![0.0; batch.len()], eases);
        for (image, ease) in batch.into_iter().zip(eases) {
            let bank = if self.balanced { image.label } else { 0 };
            if bank >= self.banks.len() {
                self.banks.resize_with(bank + 1, VecDeque::new);
            }
            self.banks[bank].push_back(Stored { image, ease, number_on_shelf: None });
        }
        old_lengths.resize(self.banks.len(), 0);

        let limit = (self.capacity / self.banks.len()).max(1);
        for (bank, old_length) in self.banks.iter_mut().zip(old_lengths) {
            let excess = bank.len().saturating_sub(limit);
            if !self.balanced {
                bank.drain(..excess);
            } else if excess > 0 {
                // Newcomers are safe, unless they alone overfill the bank.
                let at_risk = if excess <= old_length { old_length } else { bank.len() };
                evict_easy_images(bank, at_risk, excess, rng);
            }
        }
    }

    /// A batch in which every class that has images has an equal part, as far as that goes.
    pub fn sample(&self, count: usize, rng: &mut Rng) -> Vec<Place> {
        let filled: Vec<usize> = (0..self.banks.len()).filter(|&bank| !self.banks[bank].is_empty()).collect();
        let mut quotas = vec![count / filled.len(); filled.len()];
        for gets_one_more in index::sample(rng, filled.len(), count % filled.len()) {
            quotas[gets_one_more] += 1;
        }

        let mut places = Vec::with_capacity(count);
        for (bank, quota) in filled.into_iter().zip(quotas) {
            let length = self.banks[bank].len();
            let positions = if length >= quota {
                index::sample(rng, length, quota).into_vec()
            } else {
                (0..quota).map(|_| rng.random_range(0..length)).collect()
            };
            places.extend(positions.into_iter().map(|position| (bank, position)));
        }
        places
    }

    /// How many images each of the first `classes` has, in a store that is balanced.
    pub fn counts(&self, classes: usize) -> Vec<usize> {
        (0..classes).map(|class| self.banks.get(class).map_or(0, VecDeque::len)).collect()
    }

    pub fn get(&self, places: &[Place]) -> Vec<&LabelledImage> {
        places.iter().map(|&(bank, position)| &self.banks[bank][position].image).collect()
    }

    /// The images at `places`, as `[places, pixels]` on the task's device.
    pub fn pixels(&mut self, places: &[Place], task: &ImageTask) -> Tensor<2> {
        if transfer::is_gpu(&task.device) {
            self.pixels_from_shelf(places, task)
        } else {
            pixels::to_tensor(&Labelled::join(task.shape(), &self.get(places)).images)
        }
    }

    fn pixels_from_shelf(&mut self, places: &[Place], task: &ImageTask) -> Tensor<2> {
        // A shelf keeps evicted images, so it is begun anew once it has outgrown the store by half.
        if self.shelf.take_if(|shelf| 2 * shelf.len() > 3 * self.capacity).is_some() {
            self.banks.iter_mut().flatten().for_each(|stored| stored.number_on_shelf = None);
        }
        let shelf = self.shelf.get_or_insert_with(|| Shelf::new(task.shape().values(), &task.device));
        let shelved = shelf.len();
        let mut newcomers = Vec::new();
        let mut numbers = Vec::new();
        for &(bank, position) in places {
            numbers.push(*self.banks[bank][position].number_on_shelf.get_or_insert_with(|| {
                newcomers.push((bank, position));
                shelved + newcomers.len() - 1
            }));
        }
        let images =
            newcomers.into_iter().map(|(bank, position)| &self.banks[bank][position].image.pixels[..]);
        shelf.add(&images.collect::<Vec<_>>());
        shelf.take(&numbers)
    }

    pub fn record_losses(&mut self, places: &[Place], losses: &[f32]) {
        for (&(bank, position), ease) in places.iter().zip(eases(losses)) {
            self.banks[bank][position].ease = ease;
        }
    }
}

fn eases(losses: &[f32]) -> Vec<f32> {
    let highest = losses.iter().copied().fold(f32::MIN, f32::max);
    losses.iter().map(|loss| highest - loss).collect()
}

/// Removes `count` of the bank's first `at_risk` images, each with a chance in proportion to its ease.
fn evict_easy_images(bank: &mut VecDeque<Stored>, at_risk: usize, count: usize, rng: &mut Rng) {
    let evicted = index::sample_weighted(rng, at_risk, |position| bank[position].ease + LEAST_EASE, count);
    let mut evicted = evicted.expect("eases are finite and not negative").into_vec();
    evicted.sort_unstable();
    for position in evicted.into_iter().rev() {
        bank.swap_remove_back(position);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::nn::tensor;
    use crate::support::rng;

    /// Adds images of one pixel, which serves as their name. Each is given as name, label and loss.
    fn add(replay: &mut Replay, images: &[(u8, usize, f32)], rng: &mut Rng) {
        let batch = images.iter().map(|&(name, label, _)| LabelledImage {
            pixels: [name].into(),
            label,
            scores: None,
        });
        let losses: Vec<f32> = images.iter().map(|&(_, _, loss)| loss).collect();
        replay.add(batch.collect(), Some(&losses), rng);
    }

    fn names(replay: &Replay, bank: usize) -> Vec<u8> {
        let mut names: Vec<u8> = replay.banks[bank].iter().map(|stored| stored.image.pixels[0]).collect();
        names.sort_unstable();
        names
    }

    #[test]
    fn eviction_is_in_proportion_to_ease_and_spares_newcomers() {
        // Losses of 1, 3 and 4 give eases of 3, 1 and 0.
        let mut evictions = [0; 4];
        for seed in 0..4000 {
            let (mut replay, rng) = (Replay::new(3, true), &mut rng::seeded(seed, "test"));
            add(&mut replay, &[(0, 0, 1.0), (1, 0, 3.0), (2, 0, 4.0)], rng);
            add(&mut replay, &[(3, 0, 0.0)], rng);
            let left = names(&replay, 0);
            evictions[(0..4).find(|name| !left.contains(name)).unwrap() as usize] += 1;
        }
        assert!((2900..3100).contains(&evictions[0]), "{evictions:?}");
        assert_eq!(evictions[2..], [0, 0]);
    }

    #[test]
    fn the_latest_loss_counts() {
        let (mut replay, rng) = (Replay::new(2, true), &mut rng::seeded(0, "test"));
        add(&mut replay, &[(0, 0, 1.0), (1, 0, 9.0)], rng);
        replay.record_losses(&[(0, 0), (0, 1)], &[9.0, 1.0]);
        add(&mut replay, &[(2, 0, 0.0)], rng);
        assert_eq!(names(&replay, 0), [0, 2]);
    }

    #[test]
    fn a_new_class_trims_the_other_banks() {
        let (mut replay, rng) = (Replay::new(5, true), &mut rng::seeded(0, "test"));
        add(&mut replay, &[(0, 0, 0.0), (1, 0, 5.0), (2, 0, 1.0), (3, 0, 5.0), (4, 0, 2.0)], rng);
        add(&mut replay, &[(5, 1, 0.0)], rng);
        assert_eq!((names(&replay, 0), names(&replay, 1)), (vec![1, 3], vec![5]));
    }

    #[test]
    fn a_rare_class_gets_an_equal_part_and_an_unseen_one_none() {
        let (mut replay, rng) = (Replay::new(100, true), &mut rng::seeded(0, "test"));
        let common = (0..20).map(|name| (name, 0, 0.0));
        add(&mut replay, &common.chain([(20, 2, 0.0)]).collect::<Vec<_>>(), rng);
        let places = replay.sample(11, rng);
        let mut common: Vec<_> = places.iter().filter(|place| place.0 == 0).collect();
        let rare = places.iter().filter(|&&place| place == (2, 0)).count();
        common.sort();
        common.dedup();
        assert!([(5, 6), (6, 5)].contains(&(common.len(), rare)));
    }

    #[test]
    fn the_shelf_gives_the_stores_own_images_through_evictions_and_stays_small() {
        let (task, rng) = (&ImageTask::for_test(1, 1, 1), &mut rng::seeded(0, "test"));
        let mut replay = Replay::new(10, true);
        for names in Vec::from_iter(0..200).chunks(4) {
            add(
                &mut replay,
                &Vec::from_iter(names.iter().map(|&name| (name, usize::from(name % 2), 0.0))),
                rng,
            );
            let places = replay.sample(6, rng);
            let from_shelf = tensor::values(replay.pixels_from_shelf(&places, task));
            assert_eq!(from_shelf, tensor::values(replay.pixels(&places, task)));
            assert!(replay.shelf.as_ref().unwrap().len() <= 15 + 6);
        }
    }

    #[test]
    fn switched_off_it_is_first_in_first_out() {
        let (mut replay, rng) = (Replay::new(3, false), &mut rng::seeded(0, "test"));
        add(&mut replay, &[(0, 0, 9.0), (1, 1, 0.0), (2, 0, 0.0)], rng);
        add(&mut replay, &[(3, 2, 0.0), (4, 0, 0.0)], rng);
        assert_eq!((replay.banks.len(), names(&replay, 0)), (1, vec![2, 3, 4]));
    }
}
