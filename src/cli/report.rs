//! `mimetry report`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::output;
use crate::audit::{self, AuditOptions};
use crate::{Result, Settings};

#[derive(Args)]
pub struct Report {
    /// The run folder
    dir: PathBuf,
    /// Report the queries needed to reach these accuracies, such as 0.8,0.9 [default: the audit's]
    #[arg(long, value_name = "A,B")]
    reach: Option<String>,
}

impl Report {
    pub fn run(self) -> Result<ExitCode> {
        let options: AuditOptions = Settings::new().set("reach", self.reach.unwrap_or_default())?.read();
        output::print(audit::rebuild_report(&self.dir, &options.reach)?)?;
        Ok(ExitCode::SUCCESS)
    }
}
