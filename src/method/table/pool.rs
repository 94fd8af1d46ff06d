//! The counterfactual paper's baseline: ask about every row that may be queried, with no explanations.

use serde::{Deserialize, Serialize};

use super::transfer;
use crate::Result;
use crate::data::InputKind;
use crate::method::{Job, Method, Use};
use crate::model::Model;
use crate::model::fit::table::Treatment;

#[derive(Default, Serialize, Deserialize)]
pub struct Pool {}

impl Method for Pool {
    const NAME: &str = "pool";
    const KIND: InputKind = InputKind::Table;
    const USES: &[Use] = &[Use::WholePool];

    fn run(&self, job: Job) -> Result<Model> {
        transfer::query_and_fit(job, Treatment::Plain)
    }
}
