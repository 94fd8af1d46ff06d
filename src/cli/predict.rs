//! `mimetry predict`

use clap::Args;
use serde::Serialize;

use super::Exit;
use super::flags::{CommonFlags, TargetFlags};
use super::output;
use crate::{Result, audit};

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
        output::print(audit::predict(&settings)?)?;
        Ok(Exit::Done)
    }
}
