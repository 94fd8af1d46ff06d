//! What a run folder remembers of its audit and of each trial.

use std::collections::BTreeMap;
use std::env::consts;
use std::fs;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AUDIT_FILE, LEDGER_FILE, TRIALS_FOLDER};
use crate::Result;
use crate::audit::trial::Trial;
use crate::model::device;
use crate::oracle::LedgerReader;
use crate::plan::Plan;
use crate::results::Report;
use crate::settings::keys::Flat;
use crate::support::access::Access;
use crate::support::files;

const TRIAL_FILE: &str = "trial.json";
const FORMAT: u32 = 1;

/// `audit.json`: what all the folder's trials share.
#[derive(Serialize, Deserialize)]
pub struct AuditRecord {
    pub format: u32,
    pub identity: Flat,
    /// The trials and the defences of the latest run, and what it ran with.
    pub planned: Vec<String>,
    pub defences: Vec<String>,
    pub made_with: Vec<(String, String)>,
    /// The report without its trials, once the target has answered the scoring inputs.
    pub baseline: Option<Report>,
    /// The version that an endpoint gave with its first answers.
    pub version: Option<String>,
}

impl AuditRecord {
    pub fn of(plan: &Plan) -> Self {
        let identity = &plan.subject.identity;
        let fingerprint = |key: &str| identity[key].as_str().unwrap_or_default().to_owned();
        let made_with = [
            Some(("Mimetry", env!("CARGO_PKG_VERSION").into())),
            plan.subject.target.runtime(),
            Some((
                "Computed on",
                format!("{}, {} {}", device::describe(&plan.device), consts::OS, consts::ARCH),
            )),
            Some(("The target's fingerprint", fingerprint("target"))),
            Some(("The data's fingerprint", fingerprint("data"))),
        ];
        Self {
            format: FORMAT,
            identity: identity.clone(),
            planned: plan.trials.iter().map(Trial::name).collect(),
            defences: plan.options.defences().iter().map(ToString::to_string).collect(),
            made_with: made_with.into_iter().flatten().map(|(what, which)| (what.into(), which)).collect(),
            baseline: None,
            version: None,
        }
    }

    pub fn read(folder: &Path) -> Result<Option<Self>> {
        read_record(&folder.join(AUDIT_FILE))
    }

    pub fn save(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join(AUDIT_FILE), self, Access::Shared)
    }
}

/// `trial.json`: a trial that has begun.
#[derive(Serialize, Deserialize)]
pub struct TrialRecord {
    format: u32,
    pub settings: Flat,
    pub ended: bool,
    pub result: crate::results::Trial,
}

impl TrialRecord {
    /// Keeps the curve of an earlier run with these settings, since a checkpoint skips its points.
    pub fn begin(settings: Flat, mut result: crate::results::Trial, trial_folder: &Path) -> Result<Self> {
        let earlier = Self::read(trial_folder)?;
        if let Some(earlier) = earlier.filter(|earlier| difference(&earlier.settings, &settings).is_none()) {
            (result.queries, result.curve) = (earlier.result.queries, earlier.result.curve);
        }
        let record = Self { format: FORMAT, settings, ended: false, result };
        record.save(trial_folder).map(|()| record)
    }

    pub fn read(trial_folder: &Path) -> Result<Option<Self>> {
        read_record(&trial_folder.join(TRIAL_FILE))
    }

    /// Whether its queries were sent for it, and not taken from a log or another trial.
    pub fn was_paid_for(&self) -> bool {
        !self.settings.contains_key("log") && self.result.same_as.is_none()
    }

    pub fn save(&self, trial_folder: &Path) -> Result<()> {
        files::write_json(&trial_folder.join(TRIAL_FILE), self, Access::Private)
    }
}

/// The first stored value that differs. Keys that a later release adds are no difference.
pub fn difference(stored: &Flat, now: &Flat) -> Option<String> {
    let (key, before) = stored.iter().find(|&(key, before)| now.get(key) != Some(before))?;
    Some(match key.as_str() {
        "target" => "the target has changed".into(),
        "data" => "the data has changed, or the columns, types or label taken from it".into(),
        "remote explainer" => "the explainer's URL or paths have changed".into(),
        "log" => "the log has changed".into(),
        "proxy" => "the proxy images have changed".into(),
        "train_data" => "train_data, the explainer's training rows, has changed".into(),
        _ => {
            format!("{key} was {before} and is now {}", now.get(key).map_or("unset".into(), Value::to_string))
        }
    })
}

fn read_record<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    path.exists().then(|| files::parse_versioned(path, &files::read(path)?, FORMAT)).transpose()
}

pub fn read_trials(path: &Path) -> Result<BTreeMap<String, TrialRecord>> {
    let (trials, mut begun) = (path.join(TRIALS_FOLDER), BTreeMap::new());
    if trials.exists() {
        for entry in fs::read_dir(&trials).map_err(|cause| files::unreadable(&trials, cause))? {
            let entry = entry.map_err(|cause| files::unreadable(&trials, cause))?;
            let name = entry.file_name().to_string_lossy().into_owned();
            // A trial has begun once it has an answer. Until then any of its settings may change.
            let has_begun =
                |record: &TrialRecord| record.ended || LedgerReader::any_in(&entry.path().join(LEDGER_FILE));
            begun.extend(TrialRecord::read(&entry.path())?.filter(has_begun).map(|record| (name, record)));
        }
    }
    Ok(begun)
}
