//! The rows that a search works on, and its means of asking about others.

use std::collections::HashSet;
use std::sync::atomic::{AtomicU64, Ordering};

use super::space::Space;
use crate::Result;
use crate::data::{Inputs, Table, row_key};
use crate::support::rng::Rng;
use crate::target::Target;

/// In choosing several, a unit of distance from those already chosen makes up for this much from the row.
const DIVERSITY: f64 = 0.5;

pub struct Problem<'a> {
    pub rows: &'a Table,
    /// The target's answer to candidate.
    pub labels: &'a [String],
    /// The distinct training rows under the schema of `rows`, and the target's answers to them.
    /// Only a search that starts from them gets them.
    pub training: Option<(&'a Table, &'a [String])>,
    pub space: &'a Space,
    /// How many counterfactuals each row should get.
    pub k: usize,
    pub target: &'a dyn Target,
    /// Counts the rows that are put through the target.
    pub evaluations: &'a AtomicU64,
}

/// A counterfactual in the making.
#[derive(Clone)]
pub struct Candidate {
    /// The position of the row that it explains.
    pub row: usize,
    pub cells: Vec<f64>,
}

impl Candidate {
    pub fn with(&self, column: usize, cell: f64) -> Self {
        let mut changed = self.clone();
        changed.cells[column] = cell;
        changed
    }
}

impl Problem<'_> {
    /// For each candidate, the target's answer, if that differs from its answer to the candidate's row.
    /// The target is asked about the candidate as [`Self::mend`] would leave it.
    pub fn new_labels(&self, candidates: &[Candidate]) -> Result<Vec<Option<String>>> {
        if candidates.is_empty() {
            return Ok(Vec::new());
        }
        self.count(candidates.len());
        let mut cells = Vec::with_capacity(candidates.len() * self.rows.width());
        for candidate in candidates {
            let start = cells.len();
            cells.extend(&candidate.cells);
            self.space.mend(&mut cells[start..], self.rows.row(candidate.row));
        }
        let answers = self.target.answer(&Inputs::Table(self.rows.with_cells(cells)))?;
        let changed = |(label, candidate): (Option<&str>, &Candidate)| {
            label.filter(|&label| label != self.labels[candidate.row]).map(String::from)
        };
        Ok(answers.each_label().zip(candidates).map(changed).collect())
    }

    /// The candidates that get another answer than their rows.
    pub fn valid(&self, mut candidates: Vec<Candidate>) -> Result<Vec<Candidate>> {
        self.mend(&mut candidates);
        let new_labels = self.new_labels(&candidates)?;
        Ok(candidates
            .into_iter()
            .zip(new_labels)
            .filter_map(|(candidate, new_label)| new_label.map(|_| candidate))
            .collect())
    }

    /// A search changes one column at a time, which leaves a one-hot group with two columns on, or none.
    pub fn mend(&self, candidates: &mut [Candidate]) {
        for candidate in candidates {
            self.space.mend(&mut candidate.cells, self.rows.row(candidate.row));
        }
    }

    pub fn count(&self, evaluations: usize) {
        self.evaluations.fetch_add(evaluations as u64, Ordering::Relaxed);
    }

    /// Runs a search that takes one row at a time.
    pub fn each_row(&self, search: impl FnMut(usize) -> Result<Vec<Candidate>>) -> Result<Vec<Candidate>> {
        Ok((0..self.rows.len()).map(search).collect::<Result<Vec<_>>>()?.concat())
    }

    /// `cells`, with each that a counterfactual of `row` may not have replaced by the nearest that it may.
    pub fn permitted(&self, row: usize, cells: &[f64]) -> Candidate {
        let pairs = self.rows.row(row).iter().zip(cells).enumerate();
        let cells = pairs.map(|(column, (&own, &cell))| self.space.nearest_permitted(column, own, cell));
        Candidate { row, cells: cells.collect() }
    }

    /// The row itself, as far as the constraints allow.
    pub fn start(&self, row: usize) -> Candidate {
        self.permitted(row, self.rows.row(row))
    }

    /// A uniform draw from all that is permitted.
    pub fn anywhere(&self, row: usize, rng: &mut Rng) -> Candidate {
        let cells = self.rows.row(row).iter().zip(&self.space.allowed);
        Candidate { row, cells: cells.map(|(&own, allowed)| allowed.draw(own, rng)).collect() }
    }

    /// How far a candidate lies from its row.
    pub fn distance(&self, candidate: &Candidate) -> f64 {
        self.space.metric.between(self.rows.row(candidate.row), &candidate.cells)
    }

    /// The `count` distinct candidates of one row that cost least, the cheapest first.
    pub fn cheapest(
        &self,
        candidates: Vec<Candidate>,
        count: usize,
        cost: impl Fn(&Candidate) -> f64,
    ) -> Vec<Candidate> {
        let mut rated: Vec<(f64, Candidate)> =
            candidates.into_iter().map(|candidate| (cost(&candidate), candidate)).collect();
        rated.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = HashSet::new();
        rated
            .into_iter()
            .map(|(_, candidate)| candidate)
            .filter(|candidate| seen.insert(row_key(&candidate.cells)))
            .take(count)
            .collect()
    }

    pub fn nearest(&self, candidates: Vec<Candidate>, count: usize) -> Vec<Candidate> {
        self.cheapest(candidates, count, |candidate| self.distance(candidate))
    }

    /// k of one row's distinct candidates: the first, and then each time the one that best combines being
    /// near the row with being far from those chosen.
    pub fn diverse(&self, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
        if candidates.is_empty() {
            return candidates;
        }
        let mut chosen = vec![candidates.remove(0)];
        while chosen.len() < self.k {
            let cost = |candidate: &Candidate| {
                let gaps =
                    chosen.iter().map(|other| self.space.metric.between(&other.cells, &candidate.cells));
                self.distance(candidate) - DIVERSITY * gaps.fold(f64::INFINITY, f64::min)
            };
            let best = candidates.iter().map(cost).enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
            let Some((best, _)) = best else { break };
            chosen.push(candidates.remove(best));
        }
        chosen
    }
}
