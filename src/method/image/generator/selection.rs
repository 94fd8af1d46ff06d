//! CaBaGE's selective query: which candidates are worth asking about.

use rand::seq::IndexedRandom;

use crate::support::numbers::argmax;
use crate::support::rng::Rng;

#[derive(Debug, PartialEq)]
pub struct Candidate {
    /// The class that the clones vote for.
    class: usize,
    disagreement: f32,
}

/// Rates each image from two clones' probabilities, which are `[2, images, classes]`.
pub fn rate(probabilities: &[f32], classes: usize) -> Vec<Candidate> {
    let rate = |(first, second): (&[f32], &[f32])| {
        let votes: Vec<f32> = first.iter().zip(second).map(|(a, b)| a + b).collect();
        // The paper's mean standard deviation is this sum times a constant.
        Candidate {
            class: argmax(&votes),
            disagreement: first.iter().zip(second).map(|(a, b)| (a - b).abs()).sum(),
        }
    };
    let (of_first, of_second) = probabilities.split_at(probabilities.len() / 2);
    of_first.chunks(classes).zip(of_second.chunks(classes)).map(rate).collect()
}

/// Picks `count` candidates: an equal quota of the most disputed in each class, and then for the
/// places left, half by dispute alone and half at random.
pub fn select(candidates: &[Candidate], classes: usize, count: usize, rng: &mut Rng) -> Vec<usize> {
    let mut order: Vec<usize> = (0..candidates.len()).collect();
    order.sort_by(|&a, &b| candidates[b].disagreement.total_cmp(&candidates[a].disagreement));

    let mut taken = vec![0; classes];
    let (mut chosen, rest): (Vec<usize>, Vec<usize>) = order.into_iter().partition(|&index| {
        taken[candidates[index].class] += 1;
        taken[candidates[index].class] <= count / classes
    });
    let places = count - chosen.len();
    let (most_disputed, rest) = rest.split_at(places / 2);
    chosen.extend(most_disputed);
    chosen.extend(rest.sample(rng, places - places / 2));
    chosen
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;
    use crate::support::rng;

    fn candidates(rated: &[(usize, f32)]) -> Vec<Candidate> {
        rated.iter().map(|&(class, disagreement)| Candidate { class, disagreement }).collect()
    }

    #[test]
    fn the_class_is_the_soft_vote() {
        let probabilities =
            [vec![0.5, 0.375, 0.125, 0.25, 0.25, 0.5], vec![0.0, 0.375, 0.625, 0.25, 0.25, 0.5]];
        assert_eq!(rate(&probabilities.concat(), 3), candidates(&[(1, 1.0), (2, 0.0)]));
    }

    #[test]
    fn unmet_quotas_go_half_to_dispute_and_half_to_chance() {
        // Seven places and three classes: a quota of two, with one place over. Class 1 has one
        // candidate and class 2 none, so four places are left: 2 and 3 by dispute, two by chance.
        let pool = candidates(&[
            (0, 0.9),
            (0, 0.8),
            (0, 0.7),
            (0, 0.6),
            (1, 0.1),
            (0, 0.5),
            (0, 0.4),
            (0, 0.3),
            (0, 0.2),
        ]);
        let mut by_chance = BTreeSet::new();
        for seed in 0..20 {
            let chosen = select(&pool, 3, 7, &mut rng::seeded(seed, "test"));
            assert_eq!((&chosen[..5], chosen.len()), (&[0, 1, 4, 2, 3][..], 7));
            by_chance.extend(chosen[5..].to_vec());
        }
        assert_eq!(by_chance, BTreeSet::from([5, 6, 7, 8]));
    }

    #[test]
    fn met_quotas_leave_nothing_to_chance_and_ties_go_by_position() {
        let pool = candidates(&[(0, 0.1), (1, 0.2), (0, 0.9), (1, 0.2), (0, 0.8), (1, 0.2)]);
        assert_eq!(select(&pool, 2, 4, &mut rng::seeded(0, "test")), [2, 4, 1, 3]);
    }

    #[test]
    fn more_classes_than_places_means_no_quota() {
        let pool = candidates(&[(0, 0.1), (1, 0.2), (2, 0.9), (3, 0.3)]);
        assert_eq!(select(&pool, 5, 2, &mut rng::seeded(0, "test"))[0], 2);
    }

    proptest! {
        #![proptest_config(crate::testing::seeded_cases(300))]

        #[test]
        fn exactly_the_count_is_chosen_and_none_twice(rated in prop::collection::vec((0..6usize, 0.0..1f32), 1..60), share in 0.0..=1.0) {
            let count = (share * rated.len() as f64) as usize;
            let chosen = select(&candidates(&rated), 6, count, &mut rng::seeded(0, "test"));
            prop_assert_eq!((chosen.len(), chosen.iter().collect::<BTreeSet<_>>().len()), (count, count));
        }
    }
}
