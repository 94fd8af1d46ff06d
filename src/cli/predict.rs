//! `mimetry predict`

use clap::Args;
use serde::Serialize;

use super::flags::{CommonFlags, TargetFlags};
use super::{Exit, output};
use crate::Result;

#[derive(Args, Serialize)]
pub struct Predict {
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl Predict {
    pub fn run(self) -> Result<Exit> {
        let settings = self.common.settings(&self)?;
        output::print(crate::commands::predict::predict(&settings)?)?;
        Ok(Exit::Done)
    }
}
