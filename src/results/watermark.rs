//! What is known of a watermark apart from any copy, and what a test of a suspect finds.

use serde::{Deserialize, Serialize};

use crate::watermark::Impact;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WatermarkReport {
    /// As it was typed.
    pub defence: String,
    /// `None` in an audit without a key file. The impact is then that of the first seed's key.
    pub key_hash: Option<String>,
    #[serde(flatten)]
    pub impact: Impact,
}

/// What `verify --json` prints, beside the same in words.
#[derive(Serialize)]
pub struct Verification {
    pub finding: Finding,
    /// The lowest of any key, times the number of keys. It is 1 where nothing can be told.
    pub p: f64,
    /// The mark counts as found below this.
    pub level: f64,
    /// Whose key has that p, if the mark was found and the key is a client's.
    pub client: Option<String>,
    /// Each client who was tested, the surest first. Several are below the level where they pooled their answers.
    pub clients: Vec<ClientMark>,
    /// The master key, and one for each client.
    pub keys_tested: usize,
    /// Of the suspect.
    pub queries: usize,
    pub target_queries: usize,
    pub key_hash: String,
    /// Why nothing can be told.
    pub reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    Found,
    NotFound,
    CannotTell,
}

#[derive(Serialize)]
pub struct ClientMark {
    pub client: String,
    pub p: f64,
    /// Before the correction for testing many keys.
    pub uncorrected_p: f64,
}
