//! What has been given away so far: fit a copy to a log of past answers, and ask nothing new.

use serde::{Deserialize, Serialize};

use super::transfer_set::TransferSet;
use super::{TableJob, TableKnowledge};
use crate::Result;
use crate::method::{Method, Use};
use crate::model::Model;
use crate::model::fit::targets::Treatment;

#[derive(Default, Serialize, Deserialize)]
pub struct Log {}

impl Method for Log {
    type Knowledge = TableKnowledge;

    const NAME: &str = "log";
    const REVISION: u32 = 4;
    const USES: &[Use] = &[Use::Log];
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: TableJob) -> Result<Model> {
        let mut set = TransferSet::new(job, Treatment::Plain);
        set.thins = true;
        set.fit_at_milestones(|set, _| {
            let first = set.spent();
            let reply = set.job.recall()?;
            set.add(&reply, first)
        })
    }
}
