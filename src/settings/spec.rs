//! All that bears on a result, and so must be the same when an audit resumes.
//!
//! These types hold whole groups of options, with the defaults filled in. They serialise to the keys of
//! `trial.json` and `audit.json`.

use serde::Serialize;
use serde_json::{Map, Value};

use super::options::{ApiOptions, CopierOptions, GeneralOptions, LogOptions, SpendingOptions, SplitOptions};
use super::{StoredSpec, keys};
use crate::model::fit::recipe::Recipe;
use crate::oracle::Recovery;
use crate::target;

/// What all trials of one run folder have in common.
#[derive(Clone, Serialize)]
pub struct Identity {
    /// The target's fingerprint.
    pub target: String,
    /// The data's fingerprint.
    pub data: String,
    /// A hash of the dates, one-hot groups and free text that were found in it, if there are any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structure: Option<String>,
    #[serde(flatten)]
    pub split: SplitOptions,
    #[serde(flatten)]
    pub target_options: target::Options,
}

/// One trial's settings. A part is `None` if the method does not read it.
#[derive(Serialize)]
pub struct TrialSpec {
    #[serde(flatten)]
    pub general: GeneralOptions,
    #[serde(flatten)]
    pub spending: Option<SpendingOptions>,
    #[serde(flatten)]
    pub api: Option<ApiOptions>,
    #[serde(flatten)]
    pub copier: Option<CopierOptions>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fit: Option<Recipe>,
    #[serde(flatten)]
    pub explainer: Option<ExplainerSpec>,
    #[serde(flatten)]
    pub proxy: Option<ProxySpec>,
    #[serde(flatten)]
    pub log: Option<LogSpec>,
    /// The SHA-256 of the encoder's weights, or `none`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoder: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoder_side: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_side: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<Recovery>,
    /// The method's own settings, under the name of its section.
    #[serde(flatten)]
    pub method: Map<String, Value>,
}

#[derive(Serialize)]
pub struct ExplainerSpec {
    /// The fingerprint of an explainer that the calling program supplies.
    #[serde(rename = "custom explainer", skip_serializing_if = "Option::is_none")]
    pub custom: Option<String>,
    /// An object with the settings that the explainer reads.
    #[serde(flatten)]
    pub settings: Value,
}

#[derive(Serialize)]
pub struct ProxySpec {
    /// `None` for a method that could have used proxy images, and was given none.
    #[serde(rename = "proxy")]
    pub fingerprint: Option<String>,
}

#[derive(Serialize)]
pub struct LogSpec {
    #[serde(rename = "log")]
    pub fingerprint: String,
    #[serde(flatten)]
    pub options: LogOptions,
}

impl Identity {
    pub fn stored(&self) -> StoredSpec {
        StoredSpec(keys::flatten(self))
    }
}

impl TrialSpec {
    pub fn stored(&self) -> StoredSpec {
        StoredSpec(keys::flatten(self))
    }
}
