//! `mimetry compare`

use std::path::PathBuf;

use clap::Args;

use super::{Exit, output};
use crate::run_dir::RunDir;
use crate::settings::ReportOptions;
use crate::{Result, audit};

#[derive(Args)]
pub struct CompareFlags {
    /// The run folder of the earlier model
    old: PathBuf,
    /// That of the later one
    new: PathBuf,
    /// The class whose recall and precision are compared [default: each audit's own]
    #[arg(long, value_name = "CLASS", allow_hyphen_values = true)]
    focus: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl CompareFlags {
    pub fn run(self) -> Result<Exit> {
        let options = ReportOptions { focus: self.focus, ..ReportOptions::default() };
        let compared = audit::compare(&RunDir::new(&self.old), &RunDir::new(&self.new), &options)?;
        output::print(if self.json { format!("{:#}\n", compared.json) } else { compared.text })?;
        Ok(Exit::Done)
    }
}
