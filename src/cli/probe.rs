//! `mimetry probe`

use clap::Args;
use serde::Serialize;

use super::flags::{CommonFlags, TargetFlags};
use super::{Exit, output};
use crate::Result;
use crate::commands::probe::Probe;

#[derive(Args, Serialize)]
pub struct ProbeFlags {
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl ProbeFlags {
    pub fn run(self) -> Result<Exit> {
        output::print(Probe::run(&self.common.config(&self)?)?)?;
        Ok(Exit::Done)
    }
}
