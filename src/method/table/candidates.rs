//! The rows that a method may choose its queries from.

use std::collections::HashSet;
use std::ops::Range;

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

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
    /// For each row of `drawn`.
    is_shortlisted: Vec<bool>,
    /// The hashes of all drawn rows and of the bred rows that were taken, so that none comes twice.
    known: HashSet<blake3::Hash>,
}

impl Candidates {
    /// Real rows, and made-up ones where those are few or unknown.
    pub fn draw(knowledge: &TableKnowledge, budget: usize, rng: &mut Rng) -> Self {
        let count = match knowledge.real_rows() {
            0 if knowledge.schema().has_only_text() => knowledge.texts().len(),
            0 => MOST_DRAWN,
            real => real.min(MOST_DRAWN),
        };
        let drawn = knowledge.draw(count.max(LEAST_FOR_A_QUERY * budget), rng);
        let mut known = HashSet::new();
        let (mut order, repeats): (Vec<usize>, Vec<usize>) =
            (0..drawn.len()).partition(|&row| known.insert(drawn.row_hash(row)));
        // A row is asked about twice only where there are fewer possible rows than queries.
        order.extend(repeats.into_iter().take(budget.saturating_sub(order.len())));
        Self { is_shortlisted: vec![false; drawn.len()], drawn, unasked: order, known }
    }

    /// The rows at these positions among those that are yet to be asked about, a few at a time.
    pub fn unasked(&self, positions: Range<usize>) -> impl Iterator<Item = Table> {
        self.unasked[positions].chunks(ROWS_AT_A_TIME).map(|rows| self.drawn.pick(rows.iter().copied()))
    }

    pub fn len(&self) -> usize {
        self.unasked.len()
    }

    /// The unasked rows at these positions.
    pub fn peek(&self, positions: impl Iterator<Item = usize>) -> Table {
        self.drawn.pick(positions.map(|position| self.unasked[position]))
    }

    /// Shuffles all but the shortlist, so that a fresh sample follows that. Returns the shortlist's length.
    pub fn shuffle(&mut self, rng: &mut Rng) -> usize {
        self.unasked.shuffle(rng);
        self.unasked.sort_by_key(|&row| !self.is_shortlisted[row]);
        self.unasked.partition_point(|&row| self.is_shortlisted[row])
    }

    /// Makes the rows at these positions the ones that the next shuffle puts first.
    pub fn shortlist(&mut self, positions: impl Iterator<Item = usize>) {
        self.is_shortlisted.fill(false);
        for position in positions {
            self.is_shortlisted[self.unasked[position]] = true;
        }
    }

    /// Removes these positions from the unasked rows, and returns their rows.
    pub fn take(&mut self, positions: impl Iterator<Item = usize>) -> Table {
        let taken: Vec<usize> = positions.map(|position| self.unasked[position]).collect();
        let gone: HashSet<usize> = taken.iter().copied().collect();
        self.unasked.retain(|row| !gone.contains(row));
        self.drawn.pick(taken)
    }

    /// Each is one of `parents`, with some of its cells from any row. `families` group the parents, and each has
    /// as many children as another.
    pub fn breed(&self, parents: &Table, families: &[Vec<usize>], count: usize, rng: &mut Rng) -> Table {
        let groups = OneHotGroups::of(self.drawn.schema());
        let mut cells = Vec::new();
        for _ in 0..count {
            let parent = families.choose(rng).and_then(|family| family.choose(rng));
            let first_parent = parents.row(*parent.expect("no family is empty"));
            let second_parent = self.drawn.row(rng.random_range(0..self.drawn.len()));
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
