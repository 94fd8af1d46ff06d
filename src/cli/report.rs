//! `mimetry report`

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Args;

use super::flags::{self, ReportFlags};
use super::output;
use crate::audit;
use crate::{Result, Settings};

#[derive(Args)]
pub struct Report {
    /// The run folder
    dir: PathBuf,
    #[command(flatten)]
    flags: ReportFlags,
}

impl Report {
    pub fn run(self) -> Result<ExitCode> {
        let options = flags::apply(Settings::new(), &self.flags)?.read();
        output::print(audit::rebuild_report(&self.dir, &options)?)?;
        output::name_the_page(&self.dir)?;
        Ok(ExitCode::SUCCESS)
    }
}
