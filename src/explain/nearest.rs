//! `nearest`: the closest valid point that a search with labels alone can find.
//!
//! 1. Try each column alone, and the nearest training rows; failing those, search at random.
//! 2. Shrink the best: undo each change, or bisect it, as far as the point stays valid.
//! 3. A few times over, sample points that would be closer still, and trade one change for another.

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use super::problem::{Candidate, Problem};
use super::space::Allowed;
use super::{kdtree, random, sparsity};
use crate::Result;
use crate::data::round_to;
use crate::support::rng::Rng;

const ROUNDS: usize = 4;
const SAMPLES: usize = 100;
const TRADES: usize = 12;
/// A column alone is tried at the end of its range, at half the way there, at a quarter, and so on.
const HALVINGS: i32 = 8;

pub fn search(problem: &Problem, rng: &mut Rng) -> Result<Vec<Candidate>> {
    let (kept, free) = (2 * problem.k + 2, problem.space.free_columns());
    let mut fresh = problem.each_row(|row| {
        let tried = [one_change(problem, row), kdtree::neighbours(problem, row, kept, |_| true)].concat();
        let mut found = problem.valid(tried)?;
        if found.len() < problem.k {
            found.extend(random::search(problem, row, rng)?);
        }
        Ok(problem.nearest(found, 2 * kept))
    })?;
    let mut best: Vec<Vec<Candidate>> = vec![Vec::new(); problem.rows.len()];
    for round in 0..=ROUNDS {
        // Shrinking may make several one, so each also stays as it was, in case k are short.
        let mut shrunk = fresh.clone();
        let mut columns = free.clone();
        columns.shuffle(rng);
        columns
            .into_iter()
            .try_for_each(|column| sparsity::pull_back(problem, &mut shrunk, column, |_| true))?;
        shrunk.into_iter().chain(fresh).for_each(|candidate| best[candidate.row].push(candidate));
        best = best.into_iter().map(|found| problem.nearest(found, kept)).collect();

        let mut tried = Vec::new();
        for found in best.iter().filter(|found| round < ROUNDS && !found.is_empty()) {
            let last = &found[found.len().min(problem.k) - 1];
            let (start, radius) = (problem.start(last.row), problem.distance(last));
            tried.extend((0..SAMPLES).map(|_| within(problem, &start, &free, radius, rng)));
            tried.extend((0..TRADES).map(|_| {
                let (from, &column) =
                    (found.choose(rng).expect("there are some"), free.choose(rng).expect("one is free"));
                from.with(column, problem.space.allowed[column].draw(from.cells[column], rng))
            }));
        }
        fresh = problem.valid(tried)?;
    }
    Ok(best.into_iter().flat_map(|found| problem.diverse(found)).collect())
}

fn one_change(problem: &Problem, row: usize) -> Vec<Candidate> {
    let (start, mut tried) = (problem.start(row), Vec::new());
    for (column, allowed) in problem.space.allowed.iter().enumerate() {
        match *allowed {
            Allowed::Interval { low, high, decimals } => {
                let from =
                    if start.cells[column].is_nan() { low.midpoint(high) } else { start.cells[column] };
                let toward =
                    |end: f64| (0..HALVINGS).map(move |times| from + (end - from) / 2f64.powi(times));
                let values = toward(low).chain(toward(high)).map(|value| round_to(value, decimals));
                tried.extend(values.map(|value| start.with(column, value)));
            }
            Allowed::Levels(ref levels) => {
                tried.extend(levels.iter().map(|&level| start.with(column, level as f64)))
            }
            Allowed::Frozen | Allowed::Identifier => {}
        }
    }
    tried
}

/// A point about `radius` from `start`, with up to three columns changed.
fn within(problem: &Problem, start: &Candidate, free: &[usize], radius: f64, rng: &mut Rng) -> Candidate {
    let (mut point, mut left, count) = (start.clone(), radius, rng.random_range(1..=3));
    for remaining in (0..count).rev() {
        let column = *free.choose(rng).expect("a column is free");
        let (cell, allowed) = (&mut point.cells[column], &problem.space.allowed[column]);
        match (allowed, problem.space.ruler.0[column]) {
            (&Allowed::Interval { low, high, decimals }, Some(unit)) if !cell.is_nan() => {
                let step = left * unit * if remaining == 0 { 1.0 } else { rng.random() };
                let moved =
                    round_to(*cell + if rng.random() { step } else { -step }, decimals).clamp(low, high);
                left = (left - (std::mem::replace(cell, moved) - moved).abs() / unit).max(0.0);
            }
            _ if left >= 1.0 => (*cell, left) = (allowed.draw(*cell, rng), left - 1.0),
            _ => {}
        }
    }
    point
}
