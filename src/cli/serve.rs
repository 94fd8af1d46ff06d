//! `mimetry serve`

use clap::Args;
use serde::Serialize;

use super::flags::{CommonFlags, ExplainerFlags, TargetFlags, WatermarkFlags};
use super::{Exit, output};
use crate::commands::serve::served_model;
use crate::serve::Server;
use crate::{Error, Result};

#[derive(Args, Serialize)]
pub struct ServeFlags {
    /// The port, on 127.0.0.1. With 0 the system picks one
    #[arg(long, value_name = "P", default_value_t = 8080)]
    #[serde(skip)]
    port: u16,
    /// What the answers reveal [default: label]
    #[arg(long, value_name = "label|scores")]
    answers: Option<String>,
    /// A defence, such as watermark, round:2 or top:1+noise:0.1. Several work together
    #[arg(long, value_name = "SPEC", alias = "defense")]
    defence: Vec<String>,
    /// The target's training rows, for the explainer. With --data alone it gets only ranges and levels
    #[arg(long, value_name = "D")]
    train_data: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    target: TargetFlags,
    #[command(flatten)]
    #[serde(flatten)]
    explainer: ExplainerFlags,
    #[command(flatten)]
    #[serde(flatten)]
    watermark: WatermarkFlags,
    #[command(flatten)]
    #[serde(flatten)]
    common: CommonFlags,
}

impl ServeFlags {
    pub fn run(self) -> Result<Exit> {
        let config = self.common.config(&self)?;
        // Requests share the global pool. It can be sized only before its first use, which opening a model may be.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(config.run.threads());
        pool.build_global().map_err(Error::target)?;
        let served = served_model(&config)?;
        let server = Server::bind(self.port)?;
        let explaining = if served.explains() { "and explaining " } else { "" };
        tracing::info!("serving {explaining}under any model name, until Ctrl-C; audit this URL:");
        output::print(format_args!("http://{}/v2/models/model\n", server.address))?;
        server.run(served, config.run.threads())?;
        Ok(Exit::Done)
    }
}
