//! `mimetry probe`

use clap::Args;
use serde::Serialize;

use super::Exit;
use super::flags::{CommonFlags, TargetFlags};
use super::output;
use crate::{Result, audit};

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
        output::print(audit::Probe::run(&self.common.settings(&self)?)?).map(|()| Exit::Done)
    }
}
