//! pBayes, from ModelGuard (Tang and others, 2024): undoing a defence on scores by running it oneself.
//!
//! The copier draws score vectors, and passes them through its own copy of the defence. An answer is replaced by the
//! mean of those whose defended form is like it. ModelGuard draws once, around the answers, which finds nothing where
//! a defence moves the scores far. Here half of the first draws are confident ones, and each later round draws around
//! the best so far.

use rand::RngExt;
use rand_distr::Gamma;
use rayon::prelude::*;

use super::{Ask, Reply, scores};
use crate::Result;
use crate::data::Inputs;
use crate::defence::Guard;
use crate::support::cancel;
use crate::support::numbers::{argmax, l1_distance, mean_row};
use crate::support::rng::{self, Rng};

/// A trial draws about so many scores in all, within these bounds for each answer.
const SCORES_DRAWN: usize = 10_000_000;
const DRAWS: std::ops::RangeInclusive<usize> = 80..=1000;
const ROUNDS: i32 = 4;
/// The first draws around an answer y come from Dirichlet(this × classes × y), and each round's lie closer.
const CONCENTRATION: f32 = 8.0;
/// A draw matches if its defended form is within this L1 distance. So many of the nearest count in any case.
const MATCH: f64 = 0.01;
const NEAREST: usize = 8;

pub struct PBayes<'a> {
    pub oracle: &'a mut dyn Ask,
    /// The copier's own, with other randomness than the owner's.
    pub imitation: Guard,
}

impl PBayes<'_> {
    fn recover(&self, mut reply: Reply) -> Result<Reply> {
        let (Some(given), classes @ 1..) = (&mut reply.scores, self.oracle.classes().len()) else {
            return Ok(reply);
        };
        let spent = self.oracle.spent();
        let draws = SCORES_DRAWN / (classes * (spent + self.oracle.left()));
        let search = Search {
            imitation: &self.imitation,
            inputs: &reply.inputs,
            draws: draws.clamp(*DRAWS.start(), *DRAWS.end()),
        };
        given.par_chunks_mut(classes).zip(&mut reply.labels).enumerate().try_for_each(
            |(row, (scores, label))| {
                cancel::check()?;
                let clean =
                    search.clean_scores(scores, row, &mut rng::seeded((spent - row) as u64, "pbayes"));
                scores.copy_from_slice(&clean);
                *label = search.imitation.label_of(scores).unwrap_or(*label);
                Ok(())
            },
        )?;
        Ok(reply)
    }
}

struct Search<'a> {
    imitation: &'a Guard,
    inputs: &'a Inputs,
    draws: usize,
}

impl Search<'_> {
    fn clean_scores(&self, given: &[f32], row: usize, rng: &mut Rng) -> Vec<f32> {
        // Each draw with the distance of its defended form from the answer, the nearest first.
        let mut best: Vec<(f64, Vec<f32>)> = Vec::new();
        for round in 0..ROUNDS {
            let concentration = CONCENTRATION * given.len() as f32 * 3f32.powi(round);
            let parents = best.len();
            for draw in 0..self.draws / ROUNDS as usize {
                let clean = match round {
                    0 if draw % 2 == 0 => dirichlet(given, 0.5, rng),
                    0 => dirichlet(given, concentration, rng),
                    _ => dirichlet(&best[draw % parents].1, concentration, rng),
                };
                let mut defended = clean.clone();
                self.imitation.imitate(&mut defended, self.inputs, row, rng.random::<u32>() as usize);
                scores::complete(&mut defended, argmax(&clean));
                best.push((l1_distance(&defended, given), clean));
            }
            best.sort_by(|a, b| a.0.total_cmp(&b.0));
            let matches = best.partition_point(|(distance, _)| *distance <= MATCH);
            best.truncate(matches.max(NEAREST));
            if matches >= NEAREST {
                break;
            }
        }
        mean_row(&Vec::from_iter(best.into_iter().flat_map(|(_, clean)| clean)), given.len())
    }
}

/// Its mean is near `centre`. A class with nothing there still gets a little.
fn dirichlet(centre: &[f32], concentration: f32, rng: &mut Rng) -> Vec<f32> {
    let floor = 0.3 / centre.len() as f64;
    let draw = |&share: &f32| {
        let gamma = Gamma::new(f64::from(concentration * share.max(0.0)) + floor, 1.0)
            .expect("its shape is positive");
        rng.sample(gamma).max(f64::MIN_POSITIVE)
    };
    let weights: Vec<f64> = centre.iter().map(draw).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| (weight / total) as f32).collect()
}

impl Ask for PBayes<'_> {
    fn ask(&mut self, inputs: Inputs) -> Result<Reply> {
        let reply = self.oracle.ask(inputs)?;
        self.recover(reply)
    }

    fn recall(&mut self) -> Result<Reply> {
        let reply = self.oracle.recall()?;
        self.recover(reply)
    }

    fn skip_to(&mut self, spent: usize) -> Result<bool> {
        self.oracle.skip_to(spent)
    }

    fn spent(&self) -> usize {
        self.oracle.spent()
    }

    fn left(&self) -> usize {
        self.oracle.left()
    }

    fn classes(&self) -> &[String] {
        self.oracle.classes()
    }
}
