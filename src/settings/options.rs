//! The settings that belong to the audit itself. Those of data, targets, explainers and methods
//! stand beside the code that reads them.

use std::num::NonZero;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::defence::Defence;
use crate::error::refuse;
use crate::method::KnowledgeLevel;
use crate::model::{CopyChoice, FitOptions, device};
use crate::oracle::Reveal;
use crate::support::checked::{Amount, Count, Share};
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
    pub defence: Vec<Defence>,
    pub seeds: Option<Count<MAX_TRIALS>>,
    pub split_seed: u32,
    pub score_rows: Option<Count<1_000_000_000>>,
    pub fail_above: Option<Share>,
    /// Accuracies, for which the report gives the queries needed.
    pub reach: Vec<Share>,
    /// Of one query, in any currency.
    pub price: Option<Amount>,
    /// Whether the page may hold the user's data.
    pub show_rows: bool,
    pub ledger: Keep,
    /// In seconds.
    pub checkpoint_every: Option<Amount>,
    pub device: device::DeviceChoice,
    pub threads: Option<Count<1024>>,
    pub trial: Option<usize>,
}

/// What a ledger holds of each query.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Keep {
    /// Hashes, if the target is a file and the inputs would be large.
    #[default]
    Auto,
    Inputs,
    Hashes,
}

/// What may differ between trials, and so may be swept.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrialOptions {
    pub budget: Option<Count<1_000_000_000>>,
    pub answers: Reveal,
    pub copy: CopyChoice,
    pub knowledge: KnowledgeLevel,
    /// Here and below an empty path means none, so that a sweep can compare with and without.
    pub train_data: Option<PathBuf>,
    pub proxy: Option<PathBuf>,
    pub log: Option<PathBuf>,
    pub log_label: Option<String>,
    pub curve_points: Option<Count<10_000, 0>>,
    pub fit: FitOptions,
}

impl AuditOptions {
    pub fn data(&self) -> Result<&PathBuf> {
        required(&self.data, "--data, a table or an image set")
    }

    pub fn out(&self) -> Result<&PathBuf> {
        required(&self.out, "--out, where the results go")
    }

    pub fn target(&self) -> Result<&PathBuf> {
        required(&self.target, "--target, an .onnx or .safetensors file, or a URL")
    }

    /// Each once, and without `none`.
    pub fn defences(&self) -> Vec<&Defence> {
        let is_new =
            |&(at, defence): &(usize, &Defence)| !defence.is_none() && !self.defence[..at].contains(defence);
        self.defence.iter().enumerate().filter(is_new).map(|(_, defence)| defence).collect()
    }

    pub fn checkpoint_every(&self) -> f64 {
        self.checkpoint_every.map_or(600.0, |seconds| seconds.0)
    }

    pub fn threads(&self) -> usize {
        self.threads
            .map_or_else(|| std::thread::available_parallelism().map_or(1, NonZero::get), |threads| threads.0)
    }
}

impl TrialOptions {
    pub fn train_data(&self) -> Option<&PathBuf> {
        given(&self.train_data)
    }

    pub fn proxy(&self) -> Option<&PathBuf> {
        given(&self.proxy)
    }

    pub fn log(&self) -> Option<&PathBuf> {
        given(&self.log)
    }
}

fn given(path: &Option<PathBuf>) -> Option<&PathBuf> {
    path.as_ref().filter(|path| !path.as_os_str().is_empty())
}

fn required<'a>(path: &'a Option<PathBuf>, what: &str) -> Result<&'a PathBuf, Error> {
    match given(path) {
        Some(path) => Ok(path),
        None => refuse!("give {what}"),
    }
}
