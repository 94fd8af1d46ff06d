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

/// How often closer points are sought.
const ROUNDS: usize = 4;
/// In each round, the random points that are tried for a row, and the changes to its best ones.
const SAMPLES: usize = 100;
const TRADES: usize = 12;
/// A column alone is tried at the end of its range, at half the way there, at a quarter, and so on.
const HALVINGS: i32 = 8;

pub fn search(problem: &Problem, rng: &mut Rng) -> Result<Vec<Candidate>> {
    let kept_per_row = 2 * problem.k + 2;
    let free_columns = problem.space.free_columns();
    let mut fresh = problem.each_row(|row| {
        let mut tried = single_changes(problem, row);
        tried.extend(kdtree::neighbours(problem, row, kept_per_row, |_| true));
        let mut found = problem.valid(tried)?;
        if found.len() < problem.k {
            found.extend(random::search(problem, row, rng)?);
        }
        Ok(problem.nearest(found, 2 * kept_per_row))
    })?;

    let mut best_by_row: Vec<Vec<Candidate>> = vec![Vec::new(); problem.rows.len()];
    for round in 0..=ROUNDS {
        let shrunk = shrink(problem, fresh.clone(), &free_columns, rng)?;
        // Shrinking may turn several into one, so each also stays as it was, in case k are short.
        for candidate in shrunk.into_iter().chain(fresh) {
            best_by_row[candidate.row].push(candidate);
        }
        best_by_row = best_by_row.into_iter().map(|best| problem.nearest(best, kept_per_row)).collect();
        if round == ROUNDS {
            break;
        }
        let mut tried = Vec::new();
        for best in best_by_row.iter().filter(|best| !best.is_empty()) {
            tried.extend(closer_points(problem, best, &free_columns, rng));
        }
        fresh = problem.valid(tried)?;
    }
    Ok(best_by_row.into_iter().flat_map(|best| problem.diverse(best)).collect())
}

/// The row with each other level, and with each number moved by several amounts, one at a time.
fn single_changes(problem: &Problem, row: usize) -> Vec<Candidate> {
    let start = problem.start(row);
    let mut tried = Vec::new();
    for (column, allowed) in problem.space.allowed.iter().enumerate() {
        match *allowed {
            Allowed::Interval { low, high, decimals } => {
                let own = start.cells[column];
                let from = if own.is_nan() { low.midpoint(high) } else { own };
                for end in [low, high] {
                    for halvings in 0..HALVINGS {
                        let value = from + (end - from) / 2f64.powi(halvings);
                        tried.push(start.with(column, round_to(value, decimals)));
                    }
                }
            }
            Allowed::Levels(ref levels) => {
                tried.extend(levels.iter().map(|&level| start.with(column, level as f64)))
            }
            Allowed::Frozen | Allowed::Identifier => {}
        }
    }
    tried
}

/// Moves each column, in random order, as far back toward its row as the candidate stays valid.
fn shrink(
    problem: &Problem,
    mut candidates: Vec<Candidate>,
    columns: &[usize],
    rng: &mut Rng,
) -> Result<Vec<Candidate>> {
    let mut columns = columns.to_vec();
    columns.shuffle(rng);
    for column in columns {
        sparsity::pull_back(problem, &mut candidates, column, |_| true)?;
    }
    Ok(candidates)
}

/// Points that may beat one row's `best`, which are sorted by distance.
fn closer_points(
    problem: &Problem,
    best: &[Candidate],
    free_columns: &[usize],
    rng: &mut Rng,
) -> Vec<Candidate> {
    let to_beat = &best[best.len().min(problem.k) - 1];
    let start = problem.start(to_beat.row);
    let radius = problem.distance(to_beat);
    let mut points = Vec::new();
    for _ in 0..SAMPLES {
        points.push(random_point(problem, &start, free_columns, radius, rng));
    }
    // One more change may let shrinking undo a larger one.
    for _ in 0..TRADES {
        let candidate = best.choose(rng).expect("there are some");
        let column = *free_columns.choose(rng).expect("a column is free");
        let cell = problem.space.allowed[column].draw(candidate.cells[column], rng);
        points.push(candidate.with(column, cell));
    }
    points
}

/// A point about `radius` from `start`, with up to three columns changed.
fn random_point(
    problem: &Problem,
    start: &Candidate,
    free_columns: &[usize],
    radius: f64,
    rng: &mut Rng,
) -> Candidate {
    let mut point = start.clone();
    let mut distance_left = radius;
    let changes = rng.random_range(1..=3);
    for change in 1..=changes {
        let column = *free_columns.choose(rng).expect("a column is free");
        let cell = &mut point.cells[column];
        let allowed = &problem.space.allowed[column];
        match (allowed, problem.space.metric.units[column]) {
            (&Allowed::Interval { low, high, decimals }, Some(unit)) if !cell.is_nan() => {
                let share = if change == changes { 1.0 } else { rng.random() };
                let length = distance_left * unit * share;
                let step = if rng.random() { length } else { -length };
                let moved = round_to(*cell + step, decimals).clamp(low, high);
                distance_left = (distance_left - (*cell - moved).abs() / unit).max(0.0);
                *cell = moved;
            }
            _ if distance_left >= 1.0 => {
                *cell = allowed.draw(*cell, rng);
                distance_left -= 1.0;
            }
            _ => {}
        }
    }
    point
}
