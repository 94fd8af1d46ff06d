//! The baseline for tables: ask about rows drawn at random, and fit a copy to the answers.

use serde::{Deserialize, Serialize};

use super::transfer;
use crate::Result;
use crate::data::InputKind;
use crate::method::{Job, Method};
use crate::model::Model;
use crate::model::fit::table::Treatment;

#[derive(Default, Serialize, Deserialize)]
pub struct Random {}

impl Method for Random {
    const NAME: &str = "random";
    const KIND: InputKind = InputKind::Table;
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: Job) -> Result<Model> {
        transfer::query_and_fit(job, Treatment::Plain)
    }
}
