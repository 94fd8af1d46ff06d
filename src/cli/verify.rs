//! `mimetry verify`

use clap::Args;
use serde::Serialize;
use serde_json::json;

use super::flags::{CommonFlags, TargetFlags};
use super::{Exit, output};
use crate::Result;
use crate::commands::verify::verify;

#[derive(Args, Serialize)]
pub struct VerifyFlags {
    /// The model to test: an .onnx file, a .safetensors model, or a URL. --target is your unmarked model
    #[arg(long, value_name = "T")]
    suspect: Option<String>,
    /// A setting for the suspect alone, such as classes=no,yes or protocol=mlflow. Repeatable
    #[arg(long, value_name = "KEY=VALUE")]
    suspect_set: Vec<String>,
    /// The watermark's key
    #[arg(long, value_name = "F")]
    key_file: Option<String>,
    /// Clients to test, beside those on the list that lies with the key
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    client: Vec<String>,
    /// The most rows to ask the suspect about [default: 2000]
    #[arg(long, value_name = "N")]
    budget: Option<String>,
    /// Print JSON
    #[arg(long)]
    #[serde(skip)]
    json: bool,
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl VerifyFlags {
    pub fn run(self) -> Result<Exit> {
        let verification = verify(&self.common.config(&self)?)?;
        output::print(if self.json {
            format!("{:#}\n", json!(verification))
        } else {
            verification.to_string()
        })?;
        Ok(Exit::Done)
    }
}
