//! Extraction from counterfactual explanations (Aïvodji, Bolot and Gambs, 2020; arXiv:2009.01884).
//!
//! 1. Draw the queries in advance, from whatever is known of the data.
//! 2. Each comes back with its label and with k counterfactuals, rows just across the boundary.
//! 3. Fit an ordinary classifier to the queries and the counterfactuals together.
//!
//! That is `random` with an explainer, so on one seed the two ask the same queries, and the gap
//! between them is what the explanations give away to this method.

use serde::{Deserialize, Serialize};

use super::{TableJob, TableKnowledge, transfer_set};
use crate::Result;
use crate::method::{Method, Use};
use crate::model::Model;
use crate::model::fit::targets::Treatment;

#[derive(Default, Serialize, Deserialize)]
pub struct Counterfactual {}

impl Method for Counterfactual {
    type Knowledge = TableKnowledge;

    const NAME: &str = "counterfactual";
    const REVISION: u32 = 3;
    const USES: &[Use] = &[Use::Explainer];
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: TableJob) -> Result<Model> {
        transfer_set::query_and_fit(job, Treatment::Plain)
    }
}
