//! `mimetry probe`

use clap::Args;
use serde::Serialize;

use super::flags::{CommonFlags, TargetFlags};
use super::{Exit, output};
use crate::Result;

#[derive(Args, Serialize)]
pub struct Probe {
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl Probe {
    pub fn run(self) -> Result<Exit> {
        output::print(crate::commands::probe::Probe::run(&self.common.settings(&self)?)?).map(|()| Exit::Done)
    }
}
