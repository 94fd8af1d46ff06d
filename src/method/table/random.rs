//! The baseline for tables: ask about rows drawn at random, and fit a copy to the answers.

use serde::{Deserialize, Serialize};

use super::{TableJob, TableKnowledge, transfer_set};
use crate::Result;
use crate::method::Method;
use crate::model::Model;
use crate::model::fit::targets::Treatment;

#[derive(Default, Serialize, Deserialize)]
pub struct Random {}

impl Method for Random {
    type Knowledge = TableKnowledge;

    const NAME: &str = "random";
    const REVISION: u32 = 3;
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: TableJob) -> Result<Model> {
        transfer_set::query_and_fit(job, Treatment::Plain)
    }
}
