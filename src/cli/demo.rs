//! `mimetry demo`

use std::path::PathBuf;

use clap::Args;

use super::Exit;
use super::flags::{self, MachineFlags};
use crate::Result;
use crate::audit::Audit;
use crate::commands::demo::demo;
use crate::data::InputKind;
use crate::settings::Settings;

#[derive(Args)]
pub struct DemoFlags {
    /// The kind of classifier
    #[arg(value_parser = ["table", "image"], default_value = "table")]
    kind: String,
    /// The run folder [default: mimetry-demo/table or mimetry-demo/image]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    #[command(flatten)]
    machine: MachineFlags,
}

impl DemoFlags {
    pub fn run(self) -> Result<Exit> {
        let kind = if self.kind == "table" { InputKind::Table } else { InputKind::Image };
        let out = self.out.unwrap_or_else(|| ["mimetry-demo", &self.kind].iter().collect());
        let settings = demo(kind, &out, flags::apply(Settings::new(), &self.machine)?)?;
        super::audit::run_and_judge(&Audit::open(settings.resolve()?)?)
    }
}
