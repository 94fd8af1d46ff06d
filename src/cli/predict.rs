//! `mimetry predict`

use clap::Args;
use serde::Serialize;

use super::flags::{CommonFlags, TargetFlags};
use super::{Exit, output};
use crate::Result;
use crate::commands::predict::predict;

#[derive(Args, Serialize)]
pub struct PredictFlags {
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl PredictFlags {
    pub fn run(self) -> Result<Exit> {
        output::print(predict(&self.common.config(&self)?)?)?;
        Ok(Exit::Done)
    }
}
