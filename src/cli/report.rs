//! `mimetry report`

use std::path::PathBuf;

use clap::Args;

use super::flags::{self, ReportFlags};
use super::{Exit, output};
use crate::{Result, Settings, audit};

#[derive(Args)]
pub struct Report {
    /// The run folder, or a preset's folder of them
    dir: PathBuf,
    #[command(flatten)]
    flags: ReportFlags,
}

impl Report {
    pub fn run(self) -> Result<Exit> {
        let options = flags::apply(Settings::new(), &self.flags)?.read();
        for (folder, row) in audit::run_folders(&self.dir) {
            row.map(|row| output::print(format_args!("\n{row}\n\n"))).transpose()?;
            output::print(audit::rebuild_report(&folder, &options)?)?;
            output::name_the_page(&folder)?;
        }
        Ok(Exit::Done)
    }
}
