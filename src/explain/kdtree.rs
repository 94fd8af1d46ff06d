//! DiCE's `kdtree` explainer: the nearest training rows that get another answer.
//!
//! DiCE takes the nearest few by unscaled distance and then drops those that break a constraint, which
//! often leaves none. Here the constraints come first. They differ from row to row, so a scan serves
//! better than a tree.

use super::problem::{Candidate, Problem};
use super::space::Allowed;

pub fn search(problem: &Problem, row: usize) -> Vec<Candidate> {
    let (own, space) = (problem.rows.row(row), problem.space);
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
    let others =
        (0..training.len()).filter(|&at| labels[at] != problem.labels[row] && eligible(training.row(at)));
    let distance = |at: usize| problem.space.ruler.between(problem.rows.row(row), training.row(at));
    let mut rated: Vec<(f64, usize)> = others.map(|at| (distance(at), at)).collect();
    // Some may turn out the same once they are changed, so there are a few to spare.
    if rated.len() > 10 * count {
        rated.select_nth_unstable_by(10 * count, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        rated.truncate(10 * count);
    }
    rated.sort_by_key(|&(_, at)| at);
    problem
        .nearest(rated.into_iter().map(|(_, at)| problem.permitted(row, training.row(at))).collect(), count)
}
