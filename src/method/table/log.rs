//! What has been given away so far: fit a copy to a log of past answers, and ask nothing new.

use serde::{Deserialize, Serialize};

use super::transfer::Transfer;
use crate::Result;
use crate::data::InputKind;
use crate::method::{Job, Method, Use};
use crate::model::Model;
use crate::model::fit::table::Treatment;

#[derive(Default, Serialize, Deserialize)]
pub struct Log {}

impl Method for Log {
    const NAME: &str = "log";
    const KIND: InputKind = InputKind::Table;
    const USES: &[Use] = &[Use::Log];
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: Job) -> Result<Model> {
        Transfer::new(job, Treatment::Plain).at_milestones(|transfer, _| {
            let first = transfer.spent();
            let reply = transfer.job.oracle.recall()?;
            transfer.add(&reply, first)
        })
    }
}
