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
    columns.into_iter().try_for_each(|column| {
        pull_back(problem, candidates, column, |change| change <= spreads[column].small)
    })
}

/// Moves one column of each candidate toward its row, if `applies` to the size of the change.
pub fn pull_back(
    problem: &Problem,
    candidates: &mut [Candidate],
    column: usize,
    applies: impl Fn(f64) -> bool,
) -> Result<()> {
    // For each candidate still moving: the value to try, and the nearest one known to fail.
    let mut moving: Vec<(usize, f64, f64)> = Vec::new();
    for (index, candidate) in candidates.iter().enumerate() {
        let (own, changed) = (problem.rows.row(candidate.row)[column], candidate.cells[column]);
        let goal = problem.space.nearest_permitted(column, own, own);
        if !same(changed, goal) && applies((changed - own).abs()) {
            moving.push((index, goal, goal));
        }
    }
    while !moving.is_empty() {
        let attempt = |&(index, value, _): &(usize, f64, f64)| candidates[index].with(column, value);
        let mut verdicts = problem.judge(&moving.iter().map(attempt).collect::<Vec<_>>())?.into_iter();
        moving.retain_mut(|(index, tried, invalid)| {
            let valid = &mut candidates[*index].cells[column];
            *(if verdicts.next().flatten().is_some() { &mut *valid } else { &mut *invalid }) = *tried;
            let Allowed::Interval { decimals, .. } = problem.space.allowed[column] else { return false };
            *tried = round_to(valid.midpoint(*invalid), decimals);
            valid.min(*invalid) < *tried && *tried < valid.max(*invalid)
        });
    }
    Ok(())
}
