//! The defences on explanations: how each is typed, and what it does to counterfactuals.
//!
//! Each treats a query the same whatever else is in its batch.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::column_limits::{ColumnLimits, Limit};
use super::guard::Randomness;
use super::syntax::{Mistake, Part, positive, whole_number};
use crate::Result;
use crate::data::{Inputs, Table, round_to};
use crate::explain::Counterfactuals;
use crate::support::names;
use crate::target::{self, Target};

pub const USAGE: &str = "\
On the explanations of a table:
  no-explanations                 none at all
  fewer:K                         at most K a query, for K below --k
  one-sided[:CLASS]               only for rows that get one class
  push:F                          numbers changed 1 + F times as far, for F above 0 and at most 100
  jitter:S                        noise of S times a number's range, above 0 and at most 1
  no-training-rows                made without --train-data";

#[derive(Clone, Debug, PartialEq)]
pub enum ExplanationDefence {
    Withhold,
    Fewer {
        most: usize,
    },
    /// With no class named, only counterfactuals that lead to a later class in the order of names are given.
    OneSided {
        class: Option<String>,
    },
    Push {
        factor: f64,
    },
    Jitter {
        share_of_range: f64,
    },
    NoTrainingRows,
}

/// The rows that were explained, and what a defence may use besides.
pub struct Queries<'a> {
    pub rows: &'a Table,
    /// The target's answer to each row, unless it refused.
    pub labels: Vec<Option<&'a str>>,
    /// The target, asked at the owner's expense.
    pub unmetered: &'a dyn Target,
    pub limits: &'a ColumnLimits,
    pub randomness: Randomness,
}

impl ExplanationDefence {
    /// `None` if the part is no defence on explanations.
    pub fn parse(part: &Part) -> Result<Option<Self>, Mistake> {
        let defence = match (part.name.as_str(), &part.values[..]) {
            ("no-explanations", []) => Self::Withhold,
            ("fewer", [most]) => Self::Fewer { most: whole_number(most, 1..=usize::MAX)? },
            ("one-sided", _) if part.after_name != Some("") => {
                Self::OneSided { class: part.after_name.map(String::from) }
            }
            ("push", [factor]) => Self::Push { factor: positive(factor, 100.0)? },
            ("jitter", [share]) => Self::Jitter { share_of_range: positive(share, 1.0)? },
            ("no-training-rows", []) => Self::NoTrainingRows,
            _ => return Ok(None),
        };
        Ok(Some(defence))
    }

    /// If it does, it needs the columns' limits, and it asks the target about each counterfactual again.
    pub fn moves_counterfactuals(&self) -> bool {
        match self {
            Self::Push { .. } | Self::Jitter { .. } => true,
            Self::Withhold | Self::Fewer { .. } | Self::OneSided { .. } | Self::NoTrainingRows => false,
        }
    }

    /// Says why it does nothing to an explainer that gives `k` counterfactuals a query, if that is so.
    pub fn check_count(&self, k: usize) -> Result<(), String> {
        match *self {
            Self::Fewer { most } if most >= k => {
                Err(format!("the explainer gives only {k} a query; raise --k"))
            }
            _ => Ok(()),
        }
    }

    /// Says why it does not suit a target with these classes, if it does not.
    pub fn check_classes(&self, classes: &[String]) -> Result<(), String> {
        match self {
            Self::OneSided { class: Some(class) } if names::find_level(classes, class).is_none() => {
                Err(format!("the target's classes are {}", names::list(classes)))
            }
            _ => Ok(()),
        }
    }

    /// The counterfactuals that the caller gets.
    pub fn apply(&self, found: Counterfactuals, queries: &Queries) -> Result<Counterfactuals> {
        match self {
            // These two act before the explainer searches.
            Self::Withhold | Self::NoTrainingRows => Ok(found),
            Self::Fewer { most } => Ok(fewer(&found, queries, *most)),
            Self::OneSided { class } => Ok(one_sided(&found, queries, class.as_deref())),
            Self::Push { factor } => {
                move_numbers(&found, queries, |cell| factor * (cell.value - cell.in_query))
            }
            Self::Jitter { share_of_range } => move_numbers(&found, queries, |cell| {
                // Keyed to the counterfactual, the noise cannot be averaged away by asking again.
                let row_hash = found.rows.row_hash(cell.counterfactual);
                let key = [row_hash.as_bytes(), cell.limit.column.as_bytes()].concat();
                let draw: f64 = queries.randomness.keyed_to(&key).sample(StandardNormal);
                share_of_range * (cell.limit.high - cell.limit.low) * draw
            }),
        }
    }
}

/// Keeps the first `most` counterfactuals of each query.
fn fewer(found: &Counterfactuals, queries: &Queries, most: usize) -> Counterfactuals {
    let mut count_by_query = vec![0; queries.rows.len()];
    found.only(|counterfactual| {
        let query = found.explained[counterfactual];
        count_by_query[query] += 1;
        count_by_query[query] <= most
    })
}

fn one_sided(found: &Counterfactuals, queries: &Queries, class: Option<&str>) -> Counterfactuals {
    found.only(|counterfactual| {
        let query_label = queries.labels[found.explained[counterfactual]].unwrap_or_default();
        match class {
            Some(class) => names::find_level(&[query_label], class).is_some(),
            None => names::order(query_label, &found.labels[counterfactual]).is_lt(),
        }
    })
}

/// One number of a counterfactual.
struct Cell<'a> {
    /// The counterfactual's position.
    counterfactual: usize,
    value: f64,
    /// The same column's value in the row that is explained.
    in_query: f64,
    limit: &'a Limit,
}

/// Adds a step to each number that may change. A row that is then no counterfactual is dropped.
fn move_numbers(
    found: &Counterfactuals,
    queries: &Queries,
    step_for: impl Fn(Cell) -> f64,
) -> Result<Counterfactuals> {
    if found.rows.is_empty() {
        return Ok(found.clone());
    }
    // [counterfactuals][columns]
    let mut cells: Vec<Vec<f64>> = (0..found.rows.len()).map(|at| found.rows.row(at).to_vec()).collect();
    for limit in &queries.limits.0 {
        let column = queries.rows.schema().position(&limit.column)?;
        for (counterfactual, &query) in found.explained.iter().enumerate() {
            let value = cells[counterfactual][column];
            let in_query = queries.rows.row(query)[column];
            let step = step_for(Cell { counterfactual, value, in_query, limit });
            if step != 0.0 && (value + step).is_finite() {
                // A number that lay outside its limits is not pulled in, but it goes no further out.
                let low = limit.low.min(value);
                let high = limit.high.max(value);
                cells[counterfactual][column] = round_to(value + step, limit.decimals).clamp(low, high);
            }
        }
    }
    let moved_rows = found.rows.with_cells(cells.concat()).detached();
    still_counterfactual(moved_rows, found, queries)
}

/// Asks the target about the moved rows of `found`, and keeps those that get another label than their query.
fn still_counterfactual(rows: Table, found: &Counterfactuals, queries: &Queries) -> Result<Counterfactuals> {
    let answers = target::ask(queries.unmetered, &Inputs::Table(rows.clone()))?;
    let labels: Vec<Option<&str>> = answers.each_label().collect();
    let moved = Counterfactuals {
        evaluations: found.evaluations + rows.len() as u64,
        rows,
        explained: found.explained.clone(),
        labels: labels.iter().map(|label| label.unwrap_or_default().into()).collect(),
    };
    Ok(moved.only(|counterfactual| {
        let label = labels[counterfactual];
        label.is_some() && label != queries.labels[found.explained[counterfactual]]
    }))
}
