//! The settings of a target that is a URL.

use serde::{Deserialize, Serialize};

use super::protocol::Protocol;
use crate::support::checked::{Count, Positive};
use crate::support::setting_types::{FilePath, Repeatable, Secret, Url};

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub protocol: Protocol,
    /// The user's statement that they may test a URL that is not loopback.
    #[serde(skip)]
    pub authorized: bool,
    pub pay_for_explainer: bool,
    /// `Name: value`. These are never stored.
    pub header: Secret<Repeatable>,
    /// A PEM file of the authorities to trust, in place of the system's.
    pub ca: Option<FilePath>,
    /// Rows a second.
    pub rate: Option<Positive>,
    pub request_rows: Option<Count<1_000_000>>,
    pub concurrency: Count<64>,
    /// In seconds.
    pub timeout: Positive,
    pub retries: Count<100, 0>,
    /// In bytes.
    pub reply_limit: Count<2_000_000_000>,
    /// Whether one input may get different labels from one model.
    pub noisy: bool,
    #[serde(flatten)]
    pub dialect: Dialect,
    #[serde(flatten)]
    pub explanations: Explanations,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            protocol: Protocol::V2,
            authorized: false,
            pay_for_explainer: false,
            header: Secret::default(),
            ca: None,
            rate: None,
            request_rows: None,
            concurrency: Count(4),
            timeout: Positive(60.0),
            retries: Count(8),
            reply_limit: Count(64_000_000),
            noisy: false,
            dialect: Dialect::default(),
            explanations: Explanations::default(),
        }
    }
}

/// What the protocol leaves open. Paths are JSONPath.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialect {
    pub template: Option<FilePath>,
    pub label_path: Option<String>,
    pub score_path: Option<String>,
    pub version_path: Option<String>,
    pub layout: Option<Layout>,
}

/// The axes of one image, where the service does not publish them.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Chw,
    Hwc,
    Hw,
    Flat,
}

/// Where the service's own counterfactuals are. Without paths they come in DiCE's format.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Explanations {
    pub explainer_url: Option<Url>,
    pub explainer_rows: Option<Count<1_000_000>>,
    pub counterfactual_path: Option<String>,
    pub counterfactual_label_path: Option<String>,
}
