//! The JSON files in which a run folder remembers its audit, its split and each trial.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{RunDir, TrialDir};
use crate::Result;
use crate::oracle::LedgerReader;
use crate::plan::Split;
use crate::results::{ClientCurve, NoQueries, Report, Trial};
use crate::settings::StoredSpec;
use crate::support::access::Access;
use crate::support::files;
use crate::watermark::{ClientId, Design};

/// `audit.json`: what all the folder's trials share.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct AuditRecord {
    pub identity: StoredSpec,
    /// The names of the latest run's trials.
    pub planned: Vec<String>,
    /// The latest run's defences, in the order in which they were typed.
    pub defences: Vec<String>,
    /// The programs, machine and inputs of the latest run, each under a title.
    pub made_with: Vec<(String, String)>,
    /// The report without its trials, once the target has answered the scoring inputs.
    #[serde(rename = "baseline")]
    pub reference: Option<Report>,
    /// The version that an endpoint gave with its first answers.
    pub version: Option<String>,
}

/// `split.json`: which inputs may be queried, and which score the copies.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct SplitRecord {
    /// The target, data and settings that it was drawn for.
    pub drawn_for: StoredSpec,
    #[serde(flatten)]
    pub split: Split,
}

/// `trial.json`: a trial's settings, and its result so far.
#[derive(Clone, Serialize, Deserialize)]
pub struct TrialRecord {
    #[serde(rename = "settings")]
    pub spec: StoredSpec,
    pub ended: bool,
    pub result: Trial,
}

/// `clients.json`: the copies that each client of a log could make.
#[derive(Serialize, Deserialize)]
pub struct ClientsRecord {
    /// A hash of the log, its clients and its times.
    pub fingerprint: String,
    pub clients: Vec<ClientCurve>,
}

const FORMAT: u32 = 1;

/// A record as its file has it.
#[derive(Serialize)]
struct Versioned<T> {
    format: u32,
    #[serde(flatten)]
    record: T,
}

impl AuditRecord {
    pub fn read(run: &RunDir) -> Result<Option<Self>> {
        read_if_there(&run.record())
    }

    pub fn save(&self, run: &RunDir) -> Result<()> {
        files::write_json(&run.record(), &Versioned { format: FORMAT, record: self }, Access::Shared)
    }
}

impl SplitRecord {
    pub fn read(run: &RunDir) -> Result<Option<Self>> {
        // Without an audit's record beside it, the file is not ours.
        if run.record().exists() { read_if_there(&run.split()) } else { Ok(None) }
    }

    pub fn save(&self, run: &RunDir) -> Result<()> {
        save_on_one_line(&run.split(), self)
    }
}

impl ClientsRecord {
    pub fn read(run: &RunDir) -> Result<Option<Self>> {
        read_if_there(&run.clients())
    }

    pub fn save(&self, run: &RunDir) -> Result<()> {
        save_on_one_line(&run.clients(), self)
    }
}

impl NoQueries {
    pub fn read(run: &RunDir) -> Result<Option<Self>> {
        read_if_there(&run.no_queries())
    }

    pub fn save(&self, run: &RunDir) -> Result<()> {
        save_on_one_line(&run.no_queries(), self)
    }
}

impl TrialRecord {
    pub fn read(trial: &TrialDir) -> Result<Option<Self>> {
        read_if_there(&trial.record())
    }

    /// The trials that have begun, by name. One begins with its first answer: until then its settings may change.
    pub fn read_begun(run: &RunDir) -> Result<BTreeMap<String, Self>> {
        let mut begun = BTreeMap::new();
        if !run.trials().exists() {
            return Ok(begun);
        }
        let unreadable = |cause| files::unreadable(&run.trials(), cause);
        for entry in fs::read_dir(run.trials()).map_err(unreadable)? {
            let name = entry.map_err(unreadable)?.file_name().to_string_lossy().into_owned();
            let folder = run.trial(&name);
            if let Some(record) = Self::read(&folder)?
                && (record.ended || LedgerReader::any_in(&folder.ledger()))
            {
                begun.insert(name, record);
            }
        }
        Ok(begun)
    }

    pub fn save(&self, trial: &TrialDir) -> Result<()> {
        files::write_json(&trial.record(), &Versioned { format: FORMAT, record: self }, Access::Private)
    }

    /// Whether its queries were sent for it, and not taken from a log or another trial.
    pub fn was_paid_for(&self) -> bool {
        !self.spec.is_of_a_log() && self.result.same_as.is_none()
    }
}

/// What the folder's trials were marked with. It holds no key.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct WatermarkRecord {
    pub key_hash: Option<String>,
    pub client: Option<ClientId>,
    pub leave_out: Vec<String>,
    /// Where there is no key file to hold it.
    pub design: Option<Design>,
}

impl WatermarkRecord {
    pub fn read(run: &RunDir) -> Result<Option<Self>> {
        read_if_there(&run.watermark())
    }

    pub fn save(&self, run: &RunDir) -> Result<()> {
        files::write_json(&run.watermark(), &Versioned { format: FORMAT, record: self }, Access::Private)
    }
}

/// For a record that is mostly long lists of numbers.
fn save_on_one_line(path: &Path, record: &impl Serialize) -> Result<()> {
    let text = serde_json::json!(Versioned { format: FORMAT, record }).to_string() + "\n";
    files::write(path, text.as_bytes(), Access::Shared)
}

fn read_if_there<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if !path.exists() {
        return Ok(None);
    }
    files::parse_versioned(path, &files::read(path)?, FORMAT).map(Some)
}
