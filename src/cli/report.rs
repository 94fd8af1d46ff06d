//! `mimetry report`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::output;
use crate::{Result, audit};

#[derive(Args)]
pub struct Report {
    /// The run folder
    dir: PathBuf,
}

impl Report {
    pub fn run(self) -> Result<ExitCode> {
        output::print(audit::rebuild_report(&self.dir)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
