//! `mimetry explain`

use std::path::PathBuf;

use clap::Args;
use serde::Serialize;

use super::flags::{CommonFlags, ExplainerFlags, TargetFlags};
use super::{Exit, output};
use crate::Result;
use crate::commands::explain::explain;

#[derive(Args, Serialize)]
pub struct ExplainFlags {
    /// The rows to explain. --data is the target's training rows
    #[arg(long, value_name = "R.csv")]
    #[serde(skip)]
    rows: PathBuf,
    /// Give the explainer only the ranges and levels of --data, not its rows
    #[arg(long)]
    #[serde(skip)]
    ranges_only: bool,
    /// The source of all randomness
    #[arg(long, value_name = "N", default_value_t = 0)]
    #[serde(skip)]
    seed: u32,
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    explainer: ExplainerFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl ExplainFlags {
    pub fn run(self) -> Result<Exit> {
        let config = self.common.config(&self)?;
        output::print(explain(&config, &self.rows, self.ranges_only, self.seed)?)?;
        Ok(Exit::Done)
    }
}
