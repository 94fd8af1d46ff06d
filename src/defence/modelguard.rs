//! ModelGuard (Tang, Dai, DiValentin, Ding, Hass, Gong, Chen and Li, 2024). Both forms keep the top class.

use std::collections::HashMap;

use crate::support::numbers::{argmax, l1_distance};

/// How far the top class stays ahead.
const LEAD: f64 = 1e-4;
const SEARCH_STEPS: usize = 50;

/// ModelGuard-W: the q within `budget` of p, by L1 distance, with the lowest Σ q·ln p.
///
/// That is a linear programme. Once the top class's score is fixed a greedy fill solves it, and the cost
/// is convex in that score, so a ternary search stands in for a solver.
pub fn mislead(scores: &[f32], budget: f64) -> Vec<f32> {
    let total: f64 = scores.iter().copied().map(f64::from).sum();
    if total <= 0.0 {
        return scores.to_vec();
    }
    let (p, top): (Vec<f64>, _) =
        (scores.iter().map(|&score| f64::from(score) / total).collect(), argmax(scores));
    let mut others: Vec<usize> = (0..p.len()).filter(|&class| class != top).collect();
    others.sort_by(|&a, &b| p[a].total_cmp(&p[b]));
    let programme = Programme {
        logs: p.iter().map(|p| (p + 1e-6).ln()).collect(),
        p,
        top,
        others,
        movable: budget / 2.0,
    };

    let highest = (programme.p[top] + programme.movable).min(1.0);
    if !programme.admits(highest) {
        return scores.to_vec();
    }
    let (mut refused, mut low) = (0.0, highest);
    for _ in 0..SEARCH_STEPS {
        let middle = f64::midpoint(refused, low);
        *(if programme.admits(middle) { &mut low } else { &mut refused }) = middle;
    }
    let mut high = highest;
    for _ in 0..SEARCH_STEPS {
        let third = (high - low) / 3.0;
        if programme.cost(low + third) <= programme.cost(high - third) { high -= third } else { low += third }
    }
    programme.best(low).into_iter().map(|score| score as f32).collect()
}

struct Programme {
    p: Vec<f64>,
    logs: Vec<f64>,
    top: usize,
    /// The other classes, the least likely first.
    others: Vec<usize>,
    /// The mass that may leave its class.
    movable: f64,
}

impl Programme {
    /// The mass that must leave its class if the top one is to score `first`.
    fn forced(&self, first: f64) -> f64 {
        let excess: f64 = self.others.iter().map(|&class| (self.p[class] - (first - LEAD)).max(0.0)).sum();
        excess + (self.p[self.top] - first).max(0.0)
    }

    fn admits(&self, first: f64) -> bool {
        first + self.others.len() as f64 * (first - LEAD) >= 1.0 && self.forced(first) <= self.movable
    }

    /// The best scores in which the top class has `first`.
    fn best(&self, first: f64) -> Vec<f64> {
        let cap = first - LEAD;
        let mut q: Vec<f64> = self.p.iter().map(|p| p.min(cap)).collect();
        q[self.top] = first;
        // All that may move is taken from the likeliest, and all that is loose goes to the least likely.
        let mut allowed = self.movable - self.forced(first);
        for &class in self.others.iter().rev() {
            let taken = q[class].min(allowed).max(0.0);
            (q[class], allowed) = (q[class] - taken, allowed - taken);
        }
        let mut loose = 1.0 - q.iter().sum::<f64>();
        for &class in &self.others {
            let given = (cap - q[class]).min(loose).max(0.0);
            (q[class], loose) = (q[class] + given, loose - given);
        }
        q
    }

    fn cost(&self, first: f64) -> f64 {
        self.best(first).iter().zip(&self.logs).map(|(score, log)| score * log).sum()
    }
}

/// Scores that ModelGuard-S gives in place of all that lie near them.
pub type Centroid = Vec<f32>;

/// ModelGuard-S: for each top class, its centroids in the order that they came.
#[derive(Default)]
pub struct Centroids(HashMap<usize, Vec<Centroid>>);

impl Centroids {
    /// The earliest centroid within `radius`. If there is none, the scores become one, which `new` gets too.
    pub fn quantise(&mut self, scores: &[f32], radius: f64, new: &mut Vec<Centroid>) -> Vec<f32> {
        let own = self.0.entry(argmax(scores)).or_default();
        own.iter().find(|centroid| l1_distance(centroid, scores) <= radius).cloned().unwrap_or_else(|| {
            own.push(scores.to_vec());
            new.push(scores.to_vec());
            scores.to_vec()
        })
    }

    pub fn extend(&mut self, centroids: &[Centroid]) {
        centroids
            .iter()
            .for_each(|centroid| self.0.entry(argmax(centroid)).or_default().push(centroid.clone()));
    }
}
