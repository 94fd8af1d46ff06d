//! DualCF (Wang, Qian and Miao, 2022; arXiv:2205.06504).
//!
//! 1. Ask about a row, and get its counterfactual.
//! 2. Ask about that in turn, and get a second one, back on the first side. A pair costs two queries.
//! 3. Fit the copy to the pairs, which straddle the boundary, so that it is not pushed to either side.

use serde::{Deserialize, Serialize};

use super::transfer_set::TransferSet;
use super::{TableJob, TableKnowledge};
use crate::Result;
use crate::data::Table;
use crate::method::{Method, Use};
use crate::model::Model;
use crate::model::fit::targets::Treatment;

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
    type Knowledge = TableKnowledge;

    const NAME: &str = "dualcf";
    const REVISION: u32 = 3;
    const USES: &[Use] = &[Use::Explainer];

    fn run(&self, job: TableJob) -> Result<Model> {
        let mut set = TransferSet::new(job, Treatment::Plain);
        let drawn = set.draw_whole_budget();
        let mut used = 0;
        set.fit_at_milestones(|set, count| {
            let starts = drawn.pick(used..used + count.div_ceil(2));
            used += self.ask_in_pairs(set, starts, count)?;
            Ok(())
        })
    }
}

impl DualCf {
    /// Asks about `starts` and then about their counterfactuals, in at most `count` queries.
    /// Returns how many of the starts were answered.
    fn ask_in_pairs(&self, set: &mut TransferSet, starts: Table, count: usize) -> Result<usize> {
        let first_query = set.spent();
        let reply = set.job.ask(starts)?;
        let asked = reply.labels.len() + reply.refused.len();
        let counterfactuals = reply.counterfactuals.as_ref().expect("the method uses the explainer");
        // If the explainer finds nothing, the rows are all that there is to learn from.
        if self.keep_queries || counterfactuals.rows.is_empty() {
            set.add(&reply, first_query)?;
        } else {
            set.add_counterfactuals(&reply, |row| first_query + row)?;
        }

        // The first counterfactual of each start is asked about in turn.
        let mut followed: Vec<usize> = (0..counterfactuals.rows.len()).collect();
        followed.dedup_by_key(|position| counterfactuals.explained[*position]);
        followed.truncate(count.saturating_sub(asked));
        if !followed.is_empty() {
            let second_reply = set.job.ask(counterfactuals.rows.pick(followed.iter().copied()))?;
            // Both of a pair go with the query that began it, so that cross-validation keeps them together.
            let start_of =
                |row: usize| followed.get(row).map_or(row, |&position| counterfactuals.explained[position]);
            set.add_counterfactuals(&second_reply, |row| first_query + start_of(row))?;
        }
        Ok(asked)
    }
}
