//! ModelGuard (Tang, Dai, DiValentin, Ding, Hass, Gong, Chen and Li, 2024).
//!
//! ModelGuard-W gives scores that mislead a copy, and ModelGuard-S gives one set of scores for many
//! inputs. Both keep the top class.

use std::collections::HashMap;

use crate::support::numbers::{argmax, l1_distance};

/// How far the top class stays ahead.
const LEAD: f64 = 1e-4;
const SEARCH_STEPS: usize = 50;

/// ModelGuard-W: the scores q with the lowest Σ q·ln p, within an L1 distance of `max_distortion` of the
/// true scores p.
///
/// That is a linear programme. Once the top class's score is fixed a greedy fill solves it, and the cost
/// is convex in that score, so a ternary search stands in for a solver.
pub fn mislead(scores: &[f32], max_distortion: f64) -> Vec<f32> {
    let Some(programme) = LinearProgramme::new(scores, max_distortion) else { return scores.to_vec() };
    let highest = programme.highest_top_score();
    if !programme.is_feasible(highest) {
        return scores.to_vec();
    }
    let lowest = programme.lowest_top_score(highest);
    let top_score = programme.cheapest_top_score(lowest, highest);
    programme.best_scores(top_score).into_iter().map(|score| score as f32).collect()
}

struct LinearProgramme {
    /// The true scores, scaled to add up to 1. `[classes]`
    p: Vec<f64>,
    log_p: Vec<f64>,
    top_class: usize,
    /// The least likely comes first.
    other_classes: Vec<usize>,
    /// The mass that may leave its class. It counts twice in the distance: where it leaves and where it arrives.
    movable: f64,
}

impl LinearProgramme {
    /// `None` if all the scores are zero, as an earlier defence may leave them.
    fn new(scores: &[f32], max_distortion: f64) -> Option<Self> {
        let total: f64 = scores.iter().copied().map(f64::from).sum();
        if total <= 0.0 {
            return None;
        }
        let p: Vec<f64> = scores.iter().map(|&score| f64::from(score) / total).collect();
        let log_p = p.iter().map(|p| (p + 1e-6).ln()).collect();
        let top_class = argmax(scores);
        let mut other_classes: Vec<usize> = (0..p.len()).filter(|&class| class != top_class).collect();
        other_classes.sort_by(|&a, &b| p[a].total_cmp(&p[b]));
        Some(Self { p, log_p, top_class, other_classes, movable: max_distortion / 2.0 })
    }

    fn highest_top_score(&self) -> f64 {
        (self.p[self.top_class] + self.movable).min(1.0)
    }

    /// By bisection, from a top score that is feasible.
    fn lowest_top_score(&self, mut feasible: f64) -> f64 {
        let mut too_low = 0.0;
        for _ in 0..SEARCH_STEPS {
            let middle = f64::midpoint(too_low, feasible);
            if self.is_feasible(middle) {
                feasible = middle;
            } else {
                too_low = middle;
            }
        }
        feasible
    }

    /// By ternary search.
    fn cheapest_top_score(&self, mut low: f64, mut high: f64) -> f64 {
        for _ in 0..SEARCH_STEPS {
            let third = (high - low) / 3.0;
            if self.cost(low + third) <= self.cost(high - third) {
                high -= third;
            } else {
                low += third;
            }
        }
        low
    }

    fn is_feasible(&self, top_score: f64) -> bool {
        let largest_total = top_score + self.other_classes.len() as f64 * (top_score - LEAD);
        largest_total >= 1.0 && self.mass_that_must_move(top_score) <= self.movable
    }

    /// What the top class loses to get `top_score`, and what the others lose to stay behind it.
    fn mass_that_must_move(&self, top_score: f64) -> f64 {
        let cap = top_score - LEAD;
        let excess: f64 = self.other_classes.iter().map(|&class| (self.p[class] - cap).max(0.0)).sum();
        excess + (self.p[self.top_class] - top_score).max(0.0)
    }

    /// The cheapest scores in which the top class has `top_score`.
    fn best_scores(&self, top_score: f64) -> Vec<f64> {
        let cap = top_score - LEAD;
        let mut q: Vec<f64> = self.p.iter().map(|p| p.min(cap)).collect();
        q[self.top_class] = top_score;

        // All that may still move is taken from the likeliest classes.
        let mut may_move = self.movable - self.mass_that_must_move(top_score);
        for &class in self.other_classes.iter().rev() {
            let taken = q[class].min(may_move).max(0.0);
            q[class] -= taken;
            may_move -= taken;
        }
        // All that was taken goes to the least likely.
        let mut unassigned = 1.0 - q.iter().sum::<f64>();
        for &class in &self.other_classes {
            let given = (cap - q[class]).min(unassigned).max(0.0);
            q[class] += given;
            unassigned -= given;
        }
        q
    }

    fn cost(&self, top_score: f64) -> f64 {
        self.best_scores(top_score).iter().zip(&self.log_p).map(|(q, log_p)| q * log_p).sum()
    }
}

/// Scores that ModelGuard-S gives in place of all that lie near them. `[classes]`
type Centroid = Vec<f32>;

/// ModelGuard-S: for each top class, its centroids in the order that they came.
#[derive(Default)]
pub struct Centroids(HashMap<usize, Vec<Centroid>>);

impl Centroids {
    /// The earliest centroid within an L1 distance of `radius`.
    ///
    /// If there is none, the scores become a centroid themselves, which is also added to `new_centroids`.
    pub fn quantise(&mut self, scores: &[f32], radius: f64, new_centroids: &mut Vec<Centroid>) -> Vec<f32> {
        let of_class = self.0.entry(argmax(scores)).or_default();
        if let Some(centroid) = of_class.iter().find(|centroid| l1_distance(centroid, scores) <= radius) {
            return centroid.clone();
        }
        of_class.push(scores.to_vec());
        new_centroids.push(scores.to_vec());
        scores.to_vec()
    }

    pub fn extend(&mut self, centroids: &[Centroid]) {
        for centroid in centroids {
            self.0.entry(argmax(centroid)).or_default().push(centroid.clone());
        }
    }
}
