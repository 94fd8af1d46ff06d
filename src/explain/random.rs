//! DiCE's `random` explainer, which needs only labels.
//!
//! Each of 1,000 copies of a row has a random donor. In every round each copy takes its donor's
//! value in one more column, and the search ends, after at least two rounds, once k copies are valid.
//! DiCE tries all the copies and returns k valid ones at random. Trying them in random order and
//! stopping at the k-th does the same with far fewer evaluations.

use std::collections::HashSet;

use rand::seq::{IndexedRandom, SliceRandom};

use super::local::{Candidate, Problem};
use super::space::Allowed;
use crate::Result;
use crate::support::rng::Rng;

const COPIES: usize = 1000;

pub fn search(problem: &Problem, rng: &mut Rng) -> Result<Vec<Candidate>> {
    let mut found = Vec::new();
    for row in 0..problem.rows.len() {
        found.extend(search_row(problem, row, rng)?);
    }
    Ok(found)
}

fn search_row(problem: &Problem, row: usize, rng: &mut Rng) -> Result<Vec<Candidate>> {
    let (own, allowed) = (problem.rows.row(row), &problem.space.allowed);
    let free: Vec<usize> = (0..own.len()).filter(|&column| allowed[column] != Allowed::Frozen).collect();
    // A value outside its permitted range cannot stay, so each copy starts with its donor's.
    let start = |rng: &mut Rng| -> Vec<f64> {
        own.iter()
            .zip(allowed)
            .map(|(&cell, allowed)| if allowed.contains(cell) { cell } else { allowed.draw(cell, rng) })
            .collect()
    };
    let mut copies: Vec<Vec<f64>> = (0..COPIES).map(|_| start(rng)).collect();
    let mut donated: HashSet<(usize, usize)> = HashSet::new();

    let (mut seen, mut untried, mut found) = (HashSet::new(), Vec::new(), Vec::new());
    let rounds = free.len().max(2);
    for round in 1..=rounds {
        for (copy, cells) in copies.iter_mut().enumerate() {
            let column = *free.choose(rng).expect("a column is free");
            // A donor's value is drawn when it is first needed.
            if donated.insert((copy, column)) {
                cells[column] = allowed[column].draw(cells[column], rng);
                if seen.insert(cells.iter().map(|cell| cell.to_bits()).collect::<Vec<_>>()) {
                    untried.push(Candidate { row, cells: cells.clone() });
                }
            }
        }
        if round == 1 {
            continue;
        }
        untried.shuffle(rng);
        let mut batch = 16 * problem.k;
        while !untried.is_empty() {
            let tried = untried.split_off(untried.len().saturating_sub(batch));
            let verdicts = problem.judge(&tried)?;
            found.extend(
                tried
                    .into_iter()
                    .zip(verdicts)
                    .filter_map(|(candidate, verdict)| verdict.and(Some(candidate))),
            );
            if found.len() >= problem.k {
                found.truncate(problem.k);
                return Ok(found);
            }
            batch *= 2;
        }
    }
    Ok(found)
}
