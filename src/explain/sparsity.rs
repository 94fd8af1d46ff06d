//! Undoing changes as far as a counterfactual stays valid. DiCE's sparsity pass does so for small ones.
//!
//! DiCE steps back one unit at a time by default. This is its bisecting variant, which needs far
//! fewer evaluations, except that it ends on the last valid value and not on the last one tried.

use super::problem::{Candidate, Problem};
use super::space::Allowed;
use crate::Result;
use crate::data::{round_to, same};

pub fn undo_small_changes(problem: &Problem, candidates: &mut [Candidate]) -> Result<()> {
    let Some(spreads) = &problem.space.spreads else { return Ok(()) };
    let is_number = |&column: &usize| matches!(problem.space.allowed[column], Allowed::Interval { .. });
    let mut columns: Vec<usize> = (0..spreads.len()).filter(is_number).collect();
    columns.sort_by(|&a, &b| spreads[b].small.total_cmp(&spreads[a].small));
    for column in columns {
        pull_back(problem, candidates, column, |change| change <= spreads[column].small)?;
    }
    Ok(())
}

/// One candidate's bisection of a column. Its own cell is always the last value that was valid.
struct Bisection {
    candidate: usize,
    next_try: f64,
    /// The nearest value that is known to fail, or at first the row's own.
    invalid: f64,
}

/// Moves one column of each candidate toward its row, if `applies` to the size of the change.
pub fn pull_back(
    problem: &Problem,
    candidates: &mut [Candidate],
    column: usize,
    applies: impl Fn(f64) -> bool,
) -> Result<()> {
    let mut open = Vec::new();
    for (position, candidate) in candidates.iter().enumerate() {
        let own = problem.rows.row(candidate.row)[column];
        let changed = candidate.cells[column];
        let goal = problem.space.nearest_permitted(column, own, own);
        if !same(changed, goal) && applies((changed - own).abs()) {
            open.push(Bisection { candidate: position, next_try: goal, invalid: goal });
        }
    }
    while !open.is_empty() {
        let tries: Vec<Candidate> = open
            .iter()
            .map(|bisection| candidates[bisection.candidate].with(column, bisection.next_try))
            .collect();
        let new_labels = problem.new_labels(&tries)?;
        let mut still_open = Vec::new();
        for (mut bisection, new_label) in open.into_iter().zip(new_labels) {
            let valid = &mut candidates[bisection.candidate].cells[column];
            match new_label {
                Some(_) => *valid = bisection.next_try,
                None => bisection.invalid = bisection.next_try,
            }
            // Nothing lies between two levels.
            let Allowed::Interval { decimals, .. } = problem.space.allowed[column] else { continue };
            let middle = round_to(valid.midpoint(bisection.invalid), decimals);
            if valid.min(bisection.invalid) < middle && middle < valid.max(bisection.invalid) {
                still_open.push(Bisection { next_try: middle, ..bisection });
            }
        }
        open = still_open;
    }
    problem.mend(candidates);
    Ok(())
}
