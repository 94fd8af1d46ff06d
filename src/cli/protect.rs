//! `mimetry protect`

use clap::Args;
use serde::Serialize;

use super::flags::{CommonFlags, TargetFlags, WatermarkFlags};
use super::{Exit, output};
use crate::Result;
use crate::commands::protect::protect;

#[derive(Args, Serialize)]
pub struct ProtectFlags {
    /// The marked .onnx file, which has the target's inputs and outputs
    #[arg(long, value_name = "F.onnx")]
    out: Option<String>,
    /// The watermark with another strength, such as watermark:0.5 [default: watermark]
    #[arg(long, value_name = "SPEC", alias = "defense")]
    defence: Vec<String>,
    /// Print JSON
    #[arg(long)]
    #[serde(skip)]
    json: bool,
    #[command(flatten)]
    #[serde(flatten)]
    watermark: WatermarkFlags,
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl ProtectFlags {
    pub fn run(self) -> Result<Exit> {
        let config = self.common.config(&self)?;
        let protected = protect(&config)?;
        tracing::info!(
            "wrote {}; keep the unmarked model, which `verify` needs",
            config.run.out()?.display()
        );
        output::print(if self.json { format!("{:#}\n", protected.json) } else { protected.text })?;
        Ok(Exit::Done)
    }
}
