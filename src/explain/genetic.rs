//! DiCE's `genetic` explainer, from labels alone.
//!
//! 1. The population starts as the nearest training rows of another class, filled up with random valid rows.
//! 2. Each generation breeds from its fitter half. A child takes each cell from a parent, or mutates it.
//! 3. The fittest of the parents and the valid children live on, until the best stop improving.
//!
//! Fitness is closeness to the row and few changes. The final choice also rewards diversity.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::problem::{Candidate, Problem};
use super::{distance, kdtree, random};
use crate::Result;
use crate::support::rng::Rng;

/// The population has this many members for each counterfactual wanted, and as many again.
const MEMBERS: usize = 10;
const MOST_GENERATIONS: usize = 500;
/// The search ends after this many generations in a row gain less than [`SMALL_GAIN`].
const PATIENCE: usize = 5;
const SMALL_GAIN: f64 = 0.01;
/// The chance that a child's cell comes from neither parent.
const MUTATION: f64 = 0.2;
/// What a changed column costs, beside its distance.
const CHANGE: f64 = 0.2;

pub fn search(problem: &Problem, row: usize, rng: &mut Rng) -> Result<Vec<Candidate>> {
    let size = MEMBERS * (problem.k + 1);
    let cost = |member: &Candidate| {
        problem.distance(member) + CHANGE * distance::changes(problem.rows.row(row), &member.cells) as f64
    };
    let mut population = problem.cheapest(first_population(problem, row, size, rng)?, size, cost);
    let start = problem.start(row);
    let mut best = f64::INFINITY;
    let mut idle = 0;
    for _ in 0..MOST_GENERATIONS {
        if population.is_empty() || idle == PATIENCE {
            break;
        }
        let parents = &population[..population.len().div_ceil(2)];
        let children = (0..size).map(|_| child(problem, parents, &start, rng)).collect();
        population.extend(problem.valid(children)?);
        population = problem.cheapest(population, size, cost);

        let elite = &population[..population.len().min(problem.k)];
        let mean = elite.iter().map(cost).sum::<f64>() / elite.len() as f64;
        idle = if (best - mean).abs() < SMALL_GAIN { idle + 1 } else { 0 };
        best = mean;
    }
    Ok(problem.diverse(population))
}

/// Valid rows to start from. The attempts are bounded, so a row that has none ends with none.
fn first_population(problem: &Problem, row: usize, size: usize, rng: &mut Rng) -> Result<Vec<Candidate>> {
    let mut found = problem.valid(kdtree::neighbours(problem, row, size, |_| true))?;
    let random_rows = (0..4 * (size - found.len())).map(|_| problem.anywhere(row, rng)).collect();
    found.extend(problem.valid(random_rows)?);
    if found.len() < problem.k {
        found.extend(random::search(problem, row, rng)?);
    }
    Ok(found)
}

/// Half the mutations go back to the row's own value, which a uniform draw would almost never hit.
fn child(problem: &Problem, parents: &[Candidate], start: &Candidate, rng: &mut Rng) -> Candidate {
    let first = parents.choose(rng).expect("there are parents");
    let second = parents.choose(rng).expect("there are parents");
    let mut cells = Vec::with_capacity(start.cells.len());
    for (column, &own) in start.cells.iter().enumerate() {
        let mutates = rng.random_bool(MUTATION);
        let coin = rng.random_bool(0.5);
        cells.push(match (mutates, coin) {
            (true, true) => own,
            (true, false) => problem.space.allowed[column].draw(own, rng),
            (false, true) => second.cells[column],
            (false, false) => first.cells[column],
        });
    }
    Candidate { row: start.row, cells }
}
