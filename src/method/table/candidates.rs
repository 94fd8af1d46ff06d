//! The rows that a method may choose its queries from.

use std::collections::HashSet;

use rand::RngExt;

use super::TableKnowledge;
use crate::data::{OneHotGroups, Table};
use crate::support::rng::Rng;

/// The most that are drawn, unless the budget calls for more.
const MOST_DRAWN: usize = 20_000;
/// At least this many are drawn for each query of the budget.
const LEAST_FOR_A_QUERY: usize = 3;
/// The share of a bred row's cells that come from its second parent.
const CROSSING: f64 = 0.2;
const ROWS_AT_A_TIME: usize = 500;

pub struct Candidates {
    /// In random order.
    drawn: Table,
    /// Positions in `drawn`. A wide table is too large to copy in every round.
    unasked: Vec<usize>,
    asked: Vec<usize>,
    /// The hashes of all drawn rows and of the bred rows that were taken, so that none comes twice.
    known: HashSet<blake3::Hash>,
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
            (0..drawn.len()).partition(|&row| known.insert(drawn.row_hash(row)));
        // A row is asked about twice only where there are fewer possible rows than queries.
        order.extend(repeats.into_iter().take(budget.saturating_sub(order.len())));
        Self { drawn, unasked: order, asked: Vec::new(), known }
    }

    /// The rows that are yet to be asked about, a few at a time.
    pub fn unasked(&self) -> impl Iterator<Item = Table> {
        self.unasked.chunks(ROWS_AT_A_TIME).map(|rows| self.drawn.pick(rows.iter().copied()))
    }

    /// Removes these positions from the unasked rows, and returns their rows.
    pub fn take(&mut self, positions: impl Iterator<Item = usize>) -> Table {
        let taken: Vec<usize> = positions.map(|position| self.unasked[position]).collect();
        let gone: HashSet<usize> = taken.iter().copied().collect();
        self.unasked.retain(|row| !gone.contains(row));
        self.asked.extend(&taken);
        self.drawn.pick(taken)
    }

    /// Each is a row that was asked about, with some of its cells from another.
    pub fn breed(&self, count: usize, rng: &mut Rng) -> Table {
        let groups = OneHotGroups::of(self.drawn.schema());
        let mut cells = Vec::new();
        for _ in 0..count {
            let first_parent = self.drawn.row(self.asked[rng.random_range(0..self.asked.len())]);
            let second_parent = self.drawn.row(self.asked[rng.random_range(0..self.asked.len())]);
            for (&first, &second) in first_parent.iter().zip(second_parent) {
                cells.push(if rng.random_bool(CROSSING) { second } else { first });
            }
            let start = cells.len() - first_parent.len();
            groups.mend(&mut cells[start..], first_parent, |_| true);
        }
        self.drawn.with_cells(cells)
    }

    /// The first `count` rows of `bred`, in this `order`, that are like none before them.
    pub fn take_new(&mut self, bred: &Table, order: impl Iterator<Item = usize>, count: usize) -> Table {
        bred.pick(order.filter(|&row| self.known.insert(bred.row_hash(row))).take(count))
    }
}
