//! DiCE's `random` explainer, which needs only labels.
//!
//! Each of 1,000 copies of a row has a random donor. In every round each copy takes its donor's
//! value in one more column, and the search ends, after at least two rounds, once k copies are valid.
//! DiCE tries all the copies and returns k valid ones at random. This tries them in random order, in
//! growing batches, and returns the nearest valid ones that it met.

use std::collections::HashSet;

use rand::seq::{IndexedRandom, SliceRandom};

use super::problem::{Candidate, Problem};
use crate::Result;
use crate::data::row_key;
use crate::support::rng::Rng;

const COPIES: usize = 1000;
/// The first batch has this many copies for each counterfactual wanted.
const FIRST_BATCH: usize = 32;

pub fn search(problem: &Problem, row: usize, rng: &mut Rng) -> Result<Vec<Candidate>> {
    let own = problem.rows.row(row);
    let space = problem.space;
    let free = space.free_columns();
    // A value outside its permitted range cannot stay, so each copy starts with its donor's.
    let start = |rng: &mut Rng| {
        let cell = |(column, &cell): (usize, &f64)| {
            if space.permits(column, cell, cell) { cell } else { space.allowed[column].draw(cell, rng) }
        };
        Candidate { row, cells: own.iter().enumerate().map(cell).collect() }
    };
    let mut copies: Vec<Candidate> = (0..COPIES).map(|_| start(rng)).collect();
    let mut donated = vec![false; COPIES * own.len()];

    let mut seen = HashSet::new();
    let mut untried = Vec::new();
    let mut found = Vec::new();
    for round in 1..=free.len().max(2) {
        for (copy, donated) in copies.iter_mut().zip(donated.chunks_mut(own.len())) {
            let column = *free.choose(rng).expect("a column is free");
            // A donor's value is drawn when it is first needed.
            if !donated[column] {
                donated[column] = true;
                copy.cells[column] = space.allowed[column].draw(own[column], rng);
                untried.push(copy.clone());
            }
        }
        if round == 1 {
            continue;
        }
        untried.shuffle(rng);
        let mut batch = FIRST_BATCH * problem.k;
        while !untried.is_empty() {
            let mut tried = untried.split_off(untried.len().saturating_sub(batch));
            tried.retain(|candidate| seen.insert(row_key(&candidate.cells)));
            found.extend(problem.valid(tried)?);
            if found.len() >= problem.k {
                return Ok(problem.nearest(found, problem.k));
            }
            batch *= 2;
        }
    }
    Ok(found)
}
