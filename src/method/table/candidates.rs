//! The rows that a method may choose its queries from.

use std::collections::HashSet;

use rand::RngExt;

use super::TableKnowledge;
use crate::Result;
use crate::data::{Table, row_key};
use crate::support::rng::Rng;

/// The most that are drawn, unless the budget calls for more.
const MOST_DRAWN: usize = 20_000;
const LEAST_FOR_A_QUERY: usize = 3;
/// The share of a bred row's cells that come from its second parent.
const CROSSING: f64 = 0.2;

pub struct Candidates {
    /// In random order.
    unasked: Table,
    asked: Table,
    /// Those two, and the bred rows that were taken.
    known: HashSet<Vec<u64>>,
}

impl Candidates {
    /// Real rows, and made-up ones where those are few or unknown.
    pub fn draw(knowledge: &TableKnowledge, budget: usize, rng: &mut Rng) -> Self {
        let count = match knowledge.real_rows() {
            0 => MOST_DRAWN,
            real => real.min(MOST_DRAWN),
        };
        let (drawn, mut known) = (knowledge.draw(count.max(LEAST_FOR_A_QUERY * budget), rng), HashSet::new());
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
        let (taken, gone) = (self.unasked.pick(rows.clone()), rows.collect::<HashSet<_>>());
        self.unasked = self.unasked.pick((0..self.unasked.len()).filter(|row| !gone.contains(row)));
        self.asked.append(&taken).map(|()| taken)
    }

    /// Each is a row that was asked about, with some of its cells from another.
    pub fn breed(&self, count: usize, rng: &mut Rng) -> Table {
        let mut cells = Vec::new();
        for _ in 0..count {
            let [first, second] = [(); 2].map(|()| self.asked.row(rng.random_range(0..self.asked.len())));
            cells.extend(
                first
                    .iter()
                    .zip(second)
                    .map(|(&first, &second)| if rng.random_bool(CROSSING) { second } else { first }),
            );
        }
        self.asked.with_cells(cells)
    }

    /// The first `count` rows of `brood`, in this `order`, that are like none before them.
    pub fn take_new(&mut self, brood: &Table, order: impl Iterator<Item = usize>, count: usize) -> Table {
        brood.pick(order.filter(|&row| self.known.insert(row_key(brood.row(row)))).take(count))
    }
}
