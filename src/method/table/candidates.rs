//! The rows that a method may choose its queries from.

use std::collections::HashSet;

use rand::RngExt;

use super::TableKnowledge;
use crate::Result;
use crate::data::{Table, row_key};
use crate::support::rng::Rng;

/// The most that are drawn, unless the budget calls for more.
const MOST_DRAWN: usize = 20_000;
/// At least this many are drawn for each query of the budget.
const LEAST_FOR_A_QUERY: usize = 3;
/// The share of a bred row's cells that come from its second parent.
const CROSSING: f64 = 0.2;

pub struct Candidates {
    /// In random order.
    unasked: Table,
    asked: Table,
    /// The keys of all drawn rows and of the bred rows that were taken, so that none comes twice.
    known: HashSet<Vec<u64>>,
}

impl Candidates {
    /// Real rows, and made-up ones where those are few or unknown.
    pub fn draw(knowledge: &TableKnowledge, budget: usize, rng: &mut Rng) -> Self {
        let count = match knowledge.real_rows() {
            0 => MOST_DRAWN,
            real => real.min(MOST_DRAWN),
        };
        let drawn = knowledge.draw(count.max(LEAST_FOR_A_QUERY * budget), rng);
        let mut known = HashSet::new();
        let (mut order, repeats): (Vec<usize>, Vec<usize>) =
            (0..drawn.len()).partition(|&row| known.insert(row_key(drawn.row(row))));
        // A row is asked about twice only where there are fewer possible rows than queries.
        order.extend(repeats.into_iter().take(budget.saturating_sub(order.len())));
        Self { unasked: drawn.pick(order), asked: drawn.pick([]), known }
    }

    pub fn unasked(&self) -> &Table {
        &self.unasked
    }

    /// Removes these positions from the unasked rows, and returns their rows.
    pub fn take(&mut self, rows: impl Iterator<Item = usize> + Clone) -> Result<Table> {
        let taken = self.unasked.pick(rows.clone());
        let gone: HashSet<usize> = rows.collect();
        self.unasked = self.unasked.pick((0..self.unasked.len()).filter(|row| !gone.contains(row)));
        self.asked.append(&taken)?;
        Ok(taken)
    }

    /// Each is a row that was asked about, with some of its cells from another.
    pub fn breed(&self, count: usize, rng: &mut Rng) -> Table {
        let mut cells = Vec::new();
        for _ in 0..count {
            let first_parent = self.asked.row(rng.random_range(0..self.asked.len()));
            let second_parent = self.asked.row(rng.random_range(0..self.asked.len()));
            for (&first, &second) in first_parent.iter().zip(second_parent) {
                cells.push(if rng.random_bool(CROSSING) { second } else { first });
            }
        }
        self.asked.with_cells(cells)
    }

    /// The first `count` rows of `bred`, in this `order`, that are like none before them.
    pub fn take_new(&mut self, bred: &Table, order: impl Iterator<Item = usize>, count: usize) -> Table {
        bred.pick(order.filter(|&row| self.known.insert(row_key(bred.row(row)))).take(count))
    }
}
