//! The defences on explanations. Each looks at one query at a time.

use rand::RngExt;
use rand_distr::StandardNormal;

use super::spec::Curb;
use super::{Defence, Guard};
use crate::Result;
use crate::data::{Inputs, Table, round_to};
use crate::explain::{self, Allowed, Counterfactuals, Space};
use crate::support::names;
use crate::target::{self, Target};

/// The numeric columns that a counterfactual may change, and how far.
#[derive(Clone, Default)]
pub struct ColumnLimits(Vec<Limit>);

#[derive(Clone)]
struct Limit {
    column: String,
    low: f64,
    high: f64,
    decimals: u8,
}

impl ColumnLimits {
    /// The ranges of `rows`, narrowed by `--freeze` and `--range`, if the defence needs any.
    pub fn of(defence: &Defence, rows: Option<&Table>, options: &explain::Options) -> Result<Self> {
        let Some(rows) = rows.filter(|_| defence.moves_counterfactuals()) else { return Ok(Self::default()) };
        let space = Space::new(rows.schema(), &rows.model_schema(), options)?;
        let limit = |(column, allowed): (&str, Allowed)| match allowed {
            Allowed::Interval { low, high, decimals } => {
                Some(Limit { column: column.into(), low, high, decimals })
            }
            _ => None,
        };
        match rows.columns().into_iter().zip(space.allowed).filter_map(limit).collect::<Vec<_>>() {
            none if none.is_empty() => {
                Err(defence.meaningless("it moves numbers, and a counterfactual may change none"))
            }
            limits => Ok(Self(limits)),
        }
    }
}

/// The rows that were explained.
pub struct Queries<'a> {
    pub guard: &'a Guard,
    pub rows: &'a Table,
    /// The target's answer to each, unless it refused.
    pub labels: Vec<Option<&'a str>>,
    pub target: &'a dyn Target,
}

impl Queries<'_> {
    pub fn apply(&self, curb: &Curb, found: Counterfactuals) -> Result<Counterfactuals> {
        let label_of_query = |at: usize| self.labels[found.explained[at]].unwrap_or_default();
        match curb {
            // These two act before the search.
            Curb::Withhold | Curb::NoTrainingRows => Ok(found),
            &Curb::Fewer(most) => {
                let mut given = vec![0; self.rows.len()];
                Ok(found.only(|at| {
                    given[found.explained[at]] += 1;
                    given[found.explained[at]] <= most
                }))
            }
            Curb::OneSided(Some(class)) => {
                Ok(found.only(|at| names::find_level(&[label_of_query(at)], class).is_some()))
            }
            Curb::OneSided(None) => {
                Ok(found.only(|at| names::order(label_of_query(at), &found.labels[at]).is_lt()))
            }
            Curb::Push(share) => self.moved(&found, |_, _, own, cell| share * (cell - own)),
            Curb::Jitter(share) => self.moved(&found, |at, limit, _, _| {
                // Keyed to the counterfactual, the noise cannot be averaged away by asking again.
                let key = [found.rows.row_hash(at).as_bytes(), limit.column.as_bytes()].concat();
                share * (limit.high - limit.low) * self.guard.rng(&key).sample::<f64, _>(StandardNormal)
            }),
        }
    }

    /// Adds a `step` to each number, given the query's and its own. What is then no counterfactual is dropped.
    fn moved(
        &self,
        found: &Counterfactuals,
        step: impl Fn(usize, &Limit, f64, f64) -> f64,
    ) -> Result<Counterfactuals> {
        if found.rows.is_empty() {
            return Ok(found.clone());
        }
        let mut cells: Vec<Vec<f64>> = (0..found.rows.len()).map(|at| found.rows.row(at).to_vec()).collect();
        for limit in &self.guard.limits.0 {
            let column = self.rows.schema().position(&limit.column)?;
            for (at, (row, &query)) in cells.iter_mut().zip(&found.explained).enumerate() {
                let cell = row[column];
                let step = step(at, limit, self.rows.row(query)[column], cell);
                if step != 0.0 && (cell + step).is_finite() {
                    row[column] = round_to(cell + step, limit.decimals)
                        .clamp(limit.low.min(cell), limit.high.max(cell));
                }
            }
        }
        let rows = found.rows.with_cells(cells.concat()).detached();
        let answers = target::ask(self.target, &Inputs::Table(rows.clone()))?;
        let labels: Vec<Option<&str>> = answers.each_label().collect();
        let moved = Counterfactuals {
            evaluations: found.evaluations + rows.len() as u64,
            rows,
            explained: found.explained.clone(),
            labels: labels.iter().map(|label| label.unwrap_or_default().into()).collect(),
        };
        Ok(moved.only(|at| labels[at].is_some() && labels[at] != self.labels[found.explained[at]]))
    }
}
