//! The counterfactual paper's baseline: ask about every row that may be queried, with no explanations.

use serde::{Deserialize, Serialize};

use super::{TableJob, TableKnowledge, transfer_set};
use crate::Result;
use crate::method::{Method, Use};
use crate::model::Model;
use crate::model::fit::targets::Treatment;

#[derive(Default, Serialize, Deserialize)]
pub struct Pool {}

impl Method for Pool {
    type Knowledge = TableKnowledge;

    const NAME: &str = "pool";
    const REVISION: u32 = 3;
    const USES: &[Use] = &[Use::WholePool];

    fn run(&self, job: TableJob) -> Result<Model> {
        transfer_set::query_and_fit(job, Treatment::Plain)
    }
}
