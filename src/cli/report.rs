//! `mimetry report`

use std::path::PathBuf;

use clap::Args;

use super::flags::{self, ReportFlags};
use super::{Exit, output};
use crate::settings::Settings;
use crate::{Result, audit};

#[derive(Args)]
pub struct ReportCommandFlags {
    /// The run folder, or a preset's folder of them
    dir: PathBuf,
    #[command(flatten)]
    flags: ReportFlags,
}

impl ReportCommandFlags {
    pub fn run(self) -> Result<Exit> {
        let config = flags::apply(Settings::new(), &self.flags)?.resolve()?;
        let mut exit = Exit::Done;
        for (run, preset_row) in audit::run_folders(&self.dir) {
            if let Some(name) = preset_row {
                output::print(format_args!("\n{name}\n\n"))?;
            }
            let report = audit::rebuild_report(&run, &config.report)?;
            output::print(&report)?;
            output::name_the_page(&run)?;
            if let Some(gate) = audit::worst_gate(&report) {
                tracing::error!("{}", gate.message);
                if exit != Exit::OverThreshold {
                    exit = Exit::of_gates(&report);
                }
            }
        }
        Ok(exit)
    }
}
