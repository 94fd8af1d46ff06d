//! DiCE's `kdtree` explainer: the nearest training rows that get another answer.
//!
//! DiCE takes the nearest few by unscaled distance and then drops those that break a constraint, which
//! often leaves none. Here the constraints come first. They differ from row to row, so a scan serves
//! better than a tree.

use super::problem::{Candidate, Problem};
use super::space::Allowed;

pub fn search(problem: &Problem, row: usize) -> Vec<Candidate> {
    let own = problem.rows.row(row);
    let space = problem.space;
    let keeps_to_the_constraints = |cells: &[f64]| {
        let fits = |column: usize| {
            space.allowed[column] == Allowed::Identifier || space.permits(column, own[column], cells[column])
        };
        (0..own.len()).all(fits)
    };
    neighbours(problem, row, problem.k, keeps_to_the_constraints)
}

/// The nearest `count` of the training rows that get another answer than `row` and are `eligible`, each
/// changed as far as the constraints demand. Without training rows there are none.
pub fn neighbours(
    problem: &Problem,
    row: usize,
    count: usize,
    eligible: impl Fn(&[f64]) -> bool,
) -> Vec<Candidate> {
    let Some((training, labels)) = problem.training else { return Vec::new() };
    let mut by_distance: Vec<(f64, usize)> = Vec::new();
    for (position, label) in labels.iter().enumerate() {
        let other = training.row(position);
        if *label != problem.labels[row] && eligible(other) {
            by_distance.push((problem.space.metric.between(problem.rows.row(row), other), position));
        }
    }
    // Some may turn out the same once they are changed, so there are a few to spare.
    let with_spares = 10 * count;
    if by_distance.len() > with_spares {
        by_distance.select_nth_unstable_by(with_spares, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        by_distance.truncate(with_spares);
    }
    by_distance.sort_by_key(|&(_, position)| position);
    let candidates =
        by_distance.into_iter().map(|(_, position)| problem.permitted(row, training.row(position)));
    problem.nearest(candidates.collect(), count)
}
