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
    /// A shell command that prints a bearer token.
    pub token_command: Option<Secret<String>>,
    /// The AWS service to sign requests for, such as `sagemaker`.
    pub sigv4: Option<String>,
    pub aws_region: Option<String>,
    /// PEM files of a client certificate, and of its key if that is apart.
    pub cert: Option<FilePath>,
    pub cert_key: Option<FilePath>,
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
            token_command: None,
            sigv4: None,
            aws_region: None,
            cert: None,
            cert_key: None,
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

/// What the protocol leaves open. Paths are JSONPath, or under `v2` the names of outputs.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dialect {
    pub template: Option<FilePath>,
    pub label_path: Option<String>,
    pub score_path: Option<String>,
    /// The class of each score.
    pub class_path: Option<String>,
    pub version_path: Option<String>,
    pub layout: Option<Layout>,
    /// Left open, the protocol's forms are tried in turn.
    pub table_form: Option<TableForm>,
    pub image_format: Option<ImageFormat>,
    /// Whether a body of CSV begins with the columns' names. By default only an upload does.
    pub csv_header: Option<bool>,
    /// The field of the form that holds an upload. By default `file`.
    pub upload_field: Option<String>,
}

/// How `v1` and `v2` lay out a table, where the service does not publish its inputs.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableForm {
    /// Under `v1`, a list for each row. Under `v2`, one tensor `[rows, columns]`.
    Rows,
    /// Under `v1`, an object for each row. Under `v2`, a tensor for each column.
    Named,
    /// Under `v1`, an object for each row with each cell in a list of its own, as KServe wants it.
    Wrapped,
    /// Under `v1`, the bare cell of a table that has one column, as models of text want it.
    Bare,
}

/// The kind of file that an image is sent as.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ImageFormat {
    #[default]
    Png,
    #[serde(alias = "jpg")]
    Jpeg,
}

/// The axes of one image, where the service does not publish them.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    Chw,
    Hwc,
    Hw,
    Flat,
    /// No axes, but a file in Base64 as `{"b64": "…"}`, which is how TensorFlow Serving takes bytes.
    B64,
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
