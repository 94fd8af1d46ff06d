//! DualCF (Wang, Qian and Miao, 2022; arXiv:2205.06504).
//!
//! 1. Ask about a row, and get its counterfactual.
//! 2. Ask about that in turn, and get a second one, back on the first side. A pair costs two queries.
//! 3. Fit the copy to the pairs, which straddle the boundary, so that it is not pushed to either side.

use serde::{Deserialize, Serialize};

use super::transfer::Transfer;
use crate::Result;
use crate::data::{InputKind, Inputs};
use crate::method::{Job, Method, Use};
use crate::model::Model;
use crate::model::fit::table::Treatment;

#[derive(Serialize, Deserialize)]
pub struct DualCf {
    /// Whether the first rows are learned too. Without them it falls behind at all but the smallest budgets.
    keep_queries: bool,
}

impl Default for DualCf {
    fn default() -> Self {
        Self { keep_queries: true }
    }
}

impl Method for DualCf {
    const NAME: &str = "dualcf";
    const KIND: InputKind = InputKind::Table;
    const USES: &[Use] = &[Use::Explainer];

    fn run(&self, job: Job) -> Result<Model> {
        let mut transfer = Transfer::new(job, Treatment::Plain);
        let rows = transfer.knowledge().draw(transfer.job.task.budget, &mut transfer.job.rng);
        let mut used = 0;
        transfer.at_milestones(|transfer, count| {
            let (first, starts) = (transfer.spent(), rows.pick(used..used + count.div_ceil(2)));
            let reply = transfer.job.oracle.ask(Inputs::Table(starts))?;
            used += reply.labels.len();
            let found = reply.counterfactuals.as_ref().expect("the method uses the explainer");
            // If the explainer finds nothing, the rows are all that there is to learn from.
            if self.keep_queries || found.rows.is_empty() {
                transfer.add(&reply, first)?;
            } else {
                transfer.add_counterfactuals(&reply, |row| first + row)?;
            }

            let mut followed: Vec<usize> = (0..found.rows.len()).collect();
            followed.dedup_by_key(|at| found.explained[*at]);
            followed.truncate(count.saturating_sub(reply.labels.len()));
            if followed.is_empty() {
                return Ok(());
            }
            let second = transfer.job.oracle.ask(Inputs::Table(found.rows.pick(followed.iter().copied())))?;
            transfer.add_counterfactuals(&second, |row| {
                first + followed.get(row).map_or(row, |&at| found.explained[at])
            })
        })
    }
}
