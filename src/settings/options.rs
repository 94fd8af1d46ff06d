//! The settings that belong to the audit itself. Each field is a key, described in `docs/settings.md`.
//! The settings of data, targets, explainers and methods stand beside the code that reads them.

use std::num::NonZero;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::defence::Defence;
use crate::error::refuse;
use crate::method::{Configured, KnowledgeLevel, MethodEntry};
use crate::model::device::DeviceChoice;
use crate::model::features::encoder::Modality;
use crate::model::{CopyChoice, FitOptions};
use crate::oracle::{Recovery, Reveal};
use crate::support::checked::{Amount, Count, Share};
use crate::support::setting_types::{FilePath, given_path};
use crate::{Result, explain};

pub const MAX_TRIALS: usize = 10_000;

/// What describes one run of the program and not the audit. None of it is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct RunOptions {
    pub out: Option<FilePath>,
    /// The number of the only trial to run.
    pub trial: Option<usize>,
    pub threads: Option<Count<1024>>,
    pub device: DeviceChoice,
    /// In seconds.
    pub checkpoint_every: Option<Amount>,
    /// The user's statement that they may test a URL that is not loopback.
    pub authorized: bool,
}

/// What is audited, and which trials there are.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AuditOptions {
    pub target: Option<FilePath>,
    pub data: Option<FilePath>,
    pub method: Vec<String>,
    pub defence: Vec<Defence>,
    pub seeds: Option<Count<MAX_TRIALS>>,
    pub ledger: LedgerContent,
    /// Whether to go on although the target seems to be asked wrongly.
    pub trust_inputs: bool,
    /// The log's columns of clients and of times. No trial depends on them.
    pub log_by: Option<String>,
    pub log_time: Option<String>,
}

/// What a ledger holds of each query.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LedgerContent {
    /// Hashes if the target is a file and the inputs would be large, and otherwise the inputs.
    #[default]
    Auto,
    Inputs,
    Hashes,
}

/// Which inputs score the copies, and how. All trials of a run folder must agree on this.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SplitOptions {
    pub split_seed: u32,
    pub score_rows: Option<Count<1_000_000_000>>,
    /// How far a copy's number may lie from a regressor's.
    pub tolerance: Option<Amount>,
}

/// What is made of the results. It changes no trial.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ReportOptions {
    pub fail_at: Option<FailAt>,
    pub fail_above: Option<Share>,
    /// How many queries an honest client makes.
    pub honest_queries: Option<Count<1_000_000_000>>,
    /// Accuracies, for which the report gives the queries needed.
    pub reach: Vec<Share>,
    /// Of one query, in any currency.
    pub price: Option<Amount>,
    /// The class that matters.
    pub focus: Option<String>,
    /// Whether the page may hold the user's data.
    pub show_rows: bool,
}

/// The level of a verdict from which a CI job is to fail.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailAt {
    Partly,
    Well,
    Exact,
}

/// What may differ between trials. It is grouped by who reads it: a trial records each group that its
/// method reads, whole, so a new field must match on a resume with no further code.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrialOptions {
    #[serde(flatten)]
    pub general: GeneralOptions,
    #[serde(flatten)]
    pub spending: SpendingOptions,
    #[serde(flatten)]
    pub api: ApiOptions,
    #[serde(flatten)]
    pub copier: CopierOptions,
    #[serde(flatten)]
    pub log: LogOptions,
    #[serde(flatten)]
    pub sides: SideOptions,
    #[serde(flatten)]
    pub files: TrialFiles,
    #[serde(flatten)]
    pub explainer: explain::Options,
    pub fit: FitOptions,
    /// What the copier does about a defence on scores. Unless it is given, each that may help is tried.
    pub recovery: Option<Recovery>,
    /// All the given settings, nested. Each method takes its own section.
    #[serde(skip)]
    pub(super) sections: Value,
}

/// Read by every method.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct GeneralOptions {
    pub copy: CopyChoice,
}

/// Read by every method but `pool`, which asks about all the rows at once.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SpendingOptions {
    pub budget: Option<Count<1_000_000_000>>,
    pub curve_points: Option<Count<10_000, 0>>,
}

/// Read by every method that sends queries.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ApiOptions {
    pub answers: Reveal,
}

/// Read by the table methods that choose their own queries. For images, it says whether any are held.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct CopierOptions {
    pub knowledge: KnowledgeLevel,
}

/// Read by the method `log`.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct LogOptions {
    pub log_label: Option<String>,
}

/// The squares that image methods stretch pictures to. A trial records the one that it uses, if any.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct SideOptions {
    /// For an encoder.
    pub encoder_side: Option<Count<518>>,
    /// For a network that is trained from nothing.
    pub working_side: Option<Count<1024, 8>>,
}

/// A trial records a fingerprint of each file that it reads, in place of the path.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct TrialFiles {
    train_data: Option<FilePath>,
    proxy: Option<FilePath>,
    log: Option<FilePath>,
    /// A folder, a name on Hugging Face, or `none`.
    encoder: Option<FilePath>,
}

impl RunOptions {
    pub fn out(&self) -> Result<&Path> {
        required(&self.out, "--out, where the results go")
    }

    pub fn checkpoint_every(&self) -> f64 {
        self.checkpoint_every.map_or(600.0, |seconds| seconds.0)
    }

    pub fn threads(&self) -> usize {
        match self.threads {
            Some(threads) => threads.0,
            None => std::thread::available_parallelism().map_or(1, NonZero::get),
        }
    }
}

impl AuditOptions {
    pub fn data(&self) -> Result<&Path> {
        required(&self.data, "--data, a table or an image set")
    }

    pub fn target(&self) -> Result<&Path> {
        required(&self.target, "--target, an .onnx or .safetensors file, or a URL")
    }

    /// Each once, and without `none`.
    pub fn defences(&self) -> Vec<&Defence> {
        let mut distinct = Vec::new();
        for defence in &self.defence {
            if !defence.is_none() && !distinct.contains(&defence) {
                distinct.push(defence);
            }
        }
        distinct
    }
}

impl TrialOptions {
    /// The method with its own settings filled in.
    pub fn method(&self, entry: &MethodEntry) -> Box<dyn Configured> {
        (entry.configure)(self.sections[entry.section()].clone())
            .expect("each value was checked when it was set")
    }
}

impl TrialFiles {
    pub fn train_data(&self) -> Option<&Path> {
        given_path(&self.train_data)
    }

    pub fn proxy(&self) -> Option<&Path> {
        given_path(&self.proxy)
    }

    pub fn log(&self) -> Option<&Path> {
        given_path(&self.log)
    }

    /// `None` if the user wants none.
    pub fn encoder(&self, modality: Modality) -> Option<&Path> {
        let encoder = given_path(&self.encoder).unwrap_or(modality.default_encoder());
        (!encoder.as_os_str().eq_ignore_ascii_case("none")).then_some(encoder)
    }

    pub fn encoder_folder(&self) -> Option<&Path> {
        given_path(&self.encoder).filter(|path| path.is_dir())
    }
}

fn required<'a>(path: &'a Option<FilePath>, what: &str) -> Result<&'a Path> {
    match given_path(path) {
        Some(path) => Ok(path),
        None => refuse!("give {what}"),
    }
}
