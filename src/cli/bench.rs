//! `mimetry bench`

use clap::Args;
use serde_json::json;

use super::flags::{self, MachineFlags};
use super::{Exit, output};
use crate::Result;
use crate::commands::bench::{self, bench};
use crate::settings::Settings;

#[derive(Args)]
pub struct BenchFlags {
    /// The pieces of work to time [default: all]
    #[arg(value_parser = bench::names())]
    work: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    machine: MachineFlags,
}

impl BenchFlags {
    pub fn run(self) -> Result<Exit> {
        let timings = bench(&flags::apply(Settings::new(), &self.machine)?, &self.work)?;
        output::print(if self.json { format!("{:#}\n", json!(timings)) } else { timings.to_string() })?;
        Ok(Exit::Done)
    }
}
