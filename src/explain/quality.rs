//! How good an explainer's counterfactuals are for those who get them, and what they disclose.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::Counterfactuals;
use super::distance::{self, Metric};
use crate::Result;
use crate::data::{Table, row_key};
use crate::target::Answers;

/// The counterfactuals that came with a trial's queries.
///
/// A distance adds up the columns: a number counts in median absolute deviations, and any other change as 1.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ExplanationQuality {
    /// How many there were in all.
    pub counterfactuals: usize,
    /// The queries that got none.
    pub unexplained: usize,
    /// The rows that a built-in explainer put through the target. The owner bears these, not the budget.
    pub evaluations: u64,
    /// Those that are distinct and have another label than their query, as a share of the k a query wanted.
    pub validity: Option<f64>,
    /// Their mean distance from their query.
    pub proximity: Option<f64>,
    /// The share of their cells that are as in their query.
    pub sparsity: Option<f64>,
    /// The mean distance between two of one query. `None` if no query got two.
    pub diversity: Option<f64>,
    /// How many are exact training rows. `None` if those were not given.
    pub training_rows: Option<usize>,
}

/// What counterfactuals are measured against.
#[derive(Clone)]
pub struct QualityMetrics {
    metric: Metric,
    training: Option<HashSet<blake3::Hash>>,
    /// How many counterfactuals each query should get. If unknown, the most that any query got stands in.
    k: Option<usize>,
}

/// Adds up batch after batch.
pub struct QualityTotals<'a> {
    quality_metrics: &'a QualityMetrics,
    counts: ExplanationQuality,
    queries: usize,
    most_for_one: usize,
    valid: usize,
    proximity: Mean,
    sparsity: Mean,
    diversity: Mean,
}

#[derive(Default)]
struct Mean {
    sum: f64,
    count: usize,
}

impl Mean {
    fn add(&mut self, value: f64) {
        self.sum += value;
        self.count += 1;
    }

    fn value(&self) -> Option<f64> {
        (self.count > 0).then(|| self.sum / self.count as f64)
    }
}

impl QualityMetrics {
    /// `typical` rows give the units of distance.
    pub fn new(typical: &Table, training: Option<&Table>, k: Option<usize>) -> Self {
        let hashes = |rows: &Table| (0..rows.len()).map(|row| rows.row_hash(row)).collect();
        Self { metric: Metric::of_rows(typical), training: training.map(hashes), k }
    }

    pub fn begin(&self) -> QualityTotals<'_> {
        let counts = ExplanationQuality {
            training_rows: self.training.as_ref().and(Some(0)),
            ..ExplanationQuality::default()
        };
        QualityTotals {
            quality_metrics: self,
            counts,
            queries: 0,
            most_for_one: 0,
            valid: 0,
            proximity: Mean::default(),
            sparsity: Mean::default(),
            diversity: Mean::default(),
        }
    }
}

impl QualityTotals<'_> {
    /// Without the `queries` themselves, there is no proximity or sparsity.
    pub fn add(&mut self, queries: Option<&Table>, answers: &Answers, found: &Counterfactuals) -> Result<()> {
        self.queries += answers.asked();
        self.counts.counterfactuals += found.rows.len();
        self.counts.evaluations += found.evaluations;
        if let (Some(training), Some(count)) =
            (&self.quality_metrics.training, &mut self.counts.training_rows)
        {
            *count +=
                (0..found.rows.len()).filter(|&row| training.contains(&found.rows.row_hash(row))).count();
        }
        // One table, so that a level has one number.
        let mut all = queries.cloned().unwrap_or_else(|| found.rows.pick([]));
        let first_counterfactual = all.len();
        all.append(&found.rows)?;
        let cells = |position: usize| all.row(first_counterfactual + position);
        let metric = &self.quality_metrics.metric;

        let mut by_query = vec![Vec::new(); answers.asked()];
        for (position, &query) in found.explained.iter().enumerate() {
            by_query[query].push(position);
        }
        for (query, (positions, label)) in by_query.iter().zip(answers.each_label()).enumerate() {
            let mut distinct_and_valid = HashSet::new();
            for (earlier, &position) in positions.iter().enumerate() {
                if label.is_some_and(|label| found.labels[position] != label) {
                    distinct_and_valid.insert(row_key(cells(position)));
                }
                for &other in &positions[..earlier] {
                    self.diversity.add(metric.between(cells(other), cells(position)));
                }
                if queries.is_some() {
                    let changes = distance::changes(all.row(query), cells(position));
                    self.proximity.add(metric.between(all.row(query), cells(position)));
                    self.sparsity.add(1.0 - changes as f64 / all.width() as f64);
                }
            }
            self.valid += distinct_and_valid.len();
            self.most_for_one = self.most_for_one.max(positions.len());
            self.counts.unexplained += usize::from(positions.is_empty());
        }
        Ok(())
    }

    /// `None` if nothing was added.
    pub fn total(self) -> Option<ExplanationQuality> {
        let wanted = self.queries * self.quality_metrics.k.unwrap_or(self.most_for_one.max(1));
        (wanted > 0).then(|| ExplanationQuality {
            validity: Some(self.valid as f64 / wanted as f64),
            proximity: self.proximity.value(),
            sparsity: self.sparsity.value(),
            diversity: self.diversity.value(),
            ..self.counts
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::Value::{Level, Number};

    #[test]
    fn the_measures_match_a_count_by_hand() {
        let table = |rows: &[(f64, &'static str)]| {
            let rows: Vec<_> = rows.iter().map(|&(age, job)| vec![Number(age), Level(job)]).collect();
            Table::new(&["age", "job"], &rows).unwrap()
        };
        // The median absolute deviation of age is 10.
        let training = table(&[(20.0, "clerk"), (30.0, "nurse"), (40.0, "pilot")]);
        let found = table(&[(40.0, "pilot"), (35.0, "nurse"), (25.0, "nurse")]);
        let found =
            Counterfactuals::new(found, vec![0; 3], ["yes", "yes", "no"].map(String::from).into()).unwrap();

        let quality_metrics = QualityMetrics::new(&training, Some(&training), Some(4));
        let mut totals = quality_metrics.begin();
        let queries = table(&[(20.0, "nurse"), (20.0, "actor")]);
        totals.add(Some(&queries), &Answers::from_labels(["no", "no"]), &found).unwrap();
        let expected = ExplanationQuality {
            counterfactuals: 3,
            unexplained: 1,
            evaluations: 0,
            validity: Some(2.0 / 8.0),
            proximity: Some((3.0 + 1.5 + 0.5) / 3.0),
            sparsity: Some(1.0 / 3.0),
            diversity: Some((1.5 + 2.5 + 1.0) / 3.0),
            training_rows: Some(1),
        };
        assert_eq!(totals.total(), Some(expected));
    }
}
