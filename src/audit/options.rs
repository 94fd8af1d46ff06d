//! The settings that belong to the audit itself. Those of data, targets, explainers and methods
//! stand beside the code that reads them.

use std::num::NonZero;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::refuse;
use crate::method::KnowledgeLevel;
use crate::model::{Arch, device, fit};
use crate::oracle::Reveal;
use crate::support::numbers::{Count, Share};
use crate::{Error, Result};

pub const MAX_TRIALS: usize = 10_000;

/// What holds for a whole audit.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AuditOptions {
    pub target: Option<PathBuf>,
    pub data: Option<PathBuf>,
    pub out: Option<PathBuf>,
    pub method: Vec<String>,
    pub seeds: Option<Count<MAX_TRIALS>>,
    pub split_seed: u32,
    pub score_rows: Option<Count<1_000_000_000>>,
    pub fail_above: Option<Share>,
    pub device: device::Choice,
    pub threads: Option<Count<1024>>,
    pub trial: Option<usize>,
}

/// What may differ between trials, and so may be swept.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrialOptions {
    pub budget: Option<Count<1_000_000_000>>,
    pub answers: Reveal,
    pub copy: Arch,
    pub knowledge: KnowledgeLevel,
    /// An empty path means none, so that a sweep can compare with and without.
    pub train_data: Option<PathBuf>,
    pub fit: fit::Options,
}

impl AuditOptions {
    pub fn data(&self) -> Result<&PathBuf> {
        required(&self.data, "--data, a table or a folder of images")
    }

    pub fn out(&self) -> Result<&PathBuf> {
        required(&self.out, "--out, where the results go")
    }

    pub fn target(&self) -> Result<&PathBuf> {
        required(&self.target, "--target, an .onnx or .safetensors file")
    }

    pub fn threads(&self) -> usize {
        self.threads
            .map_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get), |threads| threads.0)
    }
}

fn required<'a>(path: &'a Option<PathBuf>, what: &str) -> Result<&'a PathBuf, Error> {
    match path {
        Some(path) if !path.as_os_str().is_empty() => Ok(path),
        _ => refuse!("give {what}"),
    }
}
