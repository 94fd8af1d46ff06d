//! The watermark's settings.

use std::fmt;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Result;
use crate::error::refuse;
use crate::support::setting_types::{FilePath, Repeatable, Secret, given_path};

const LONGEST_ID: usize = 200;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    key_file: Option<FilePath>,
    pub client: Vec<ClientId>,
    /// The columns that the tilt may not depend on.
    pub leave_out: Vec<String>,
    /// The model that `verify` tests, and the settings that are for it alone.
    pub suspect: Option<FilePath>,
    pub suspect_set: Secret<Repeatable>,
}

impl Options {
    pub fn key_file(&self) -> Option<&Path> {
        given_path(&self.key_file)
    }

    pub fn required_key_file(&self) -> Result<&Path> {
        match self.key_file() {
            Some(path) => Ok(path),
            None => refuse!("give --key-file, since a watermark proves nothing without its key"),
        }
    }

    /// For a command that has no watermark among its defences.
    pub fn warn_if_given(&self) {
        if self.key_file().is_some() || !self.client.is_empty() || !self.leave_out.is_empty() {
            tracing::warn!("--key-file, --client and --leave-out have no effect without --defence watermark");
        }
    }

    /// For the commands that mark answers.
    pub fn only_client(&self) -> Result<Option<&ClientId>> {
        if self.client.len() > 1 {
            refuse!("answers are marked for one --client at a time; only `verify` takes several");
        }
        Ok(self.client.first())
    }
}

/// Whom answers are marked for. It fits on a line, and in a list with commas.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct ClientId(String);

impl ClientId {
    pub fn new(id: &str) -> Result<Self, String> {
        let id = id.trim();
        if id.is_empty() || id.len() > LONGEST_ID || id.contains(|c: char| c.is_control() || c == ',') {
            return Err(format!(
                "a client's ID has 1 to {LONGEST_ID} bytes, and no comma or control character"
            ));
        }
        Ok(Self(id.into()))
    }
}

impl TryFrom<Value> for ClientId {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value {
            Value::String(id) => Self::new(&id),
            Value::Number(id) if !id.is_f64() => Self::new(&id.to_string()),
            _ => Err("a client's ID is text or a whole number".into()),
        }
    }
}

impl fmt::Display for ClientId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}
