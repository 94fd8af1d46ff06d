//! The run folder: who may use it, what it holds, and whether an audit may resume in it.

use std::collections::{BTreeMap, HashMap};
use std::env::consts;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Plan;
use super::baseline::{Baseline, FirstContact};
use super::keys::Flat;
use super::traffic::{JOURNAL_FILE, TALLY_FILE};
use super::trial::Trial;
use crate::error::refuse;
use crate::model::device;
use crate::oracle::Entries;
use crate::report::{self, Report};
use crate::support::files;
use crate::{Error, Result};

pub const LEDGER_FILE: &str = "ledger.bin";
pub const COPY_FILE: &str = "copy.safetensors";
pub const CHECKPOINT_FILE: &str = "checkpoint.bin";
pub const ONNX_FILE: &str = "copy.onnx";
pub const AUDIT_FILE: &str = "audit.json";
pub const SETTINGS_FILE: &str = "settings.toml";
pub const SCORING_FILE: &str = "scoring.bin";
const TRIALS_FOLDER: &str = "trials";
const TRIAL_FILE: &str = "trial.json";
const FORMAT: u32 = 1;

/// `audit.json`: what all the folder's trials share.
#[derive(Serialize, Deserialize)]
pub struct AuditRecord {
    format: u32,
    identity: Flat,
    /// The trials and the defences of the latest run, and what it ran with.
    pub planned: Vec<String>,
    pub defences: Vec<String>,
    pub made_with: Vec<(String, String)>,
    /// The report without its trials, once the target has answered the scoring inputs.
    pub baseline: Option<Report>,
    /// The version that an endpoint gave with its first answers.
    version: Option<String>,
}

impl AuditRecord {
    fn of(plan: &Plan) -> Self {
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

    fn save(&self, folder: &Path) -> Result<()> {
        files::write_json(&folder.join(AUDIT_FILE), self)
    }
}

/// `trial.json`: a trial that has begun.
#[derive(Serialize, Deserialize)]
pub struct TrialRecord {
    format: u32,
    settings: Flat,
    pub ended: bool,
    pub result: report::Trial,
}

impl TrialRecord {
    /// Keeps the curve of an earlier run with these settings, since a checkpoint skips its points.
    pub fn begin(settings: Flat, mut result: report::Trial, trial_folder: &Path) -> Result<Self> {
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
        files::write_json(&trial_folder.join(TRIAL_FILE), self)
    }
}

/// A run folder that this process may write to, until it is dropped.
pub struct Folder {
    path: PathBuf,
    begun: BTreeMap<String, TrialRecord>,
    _locks: Vec<File>,
}

impl Folder {
    /// Locks the folder, and checks that the plan changes nothing that was begun in it.
    pub fn claim(plan: &Plan) -> Result<Self> {
        let path = plan.options.out()?;
        files::create_folder(path)?;
        let locks = match plan.options.trial {
            None => vec![lock(path, "audit", File::try_lock)?],
            Some(_) => vec![
                lock(path, "audit", File::try_lock_shared)?,
                lock(path, &plan.chosen()[0].name(), File::try_lock)?,
            ],
        };
        let _alone = wait_for_turn(path)?;
        let (begun, stored) = (read_trials(path)?, read_record::<AuditRecord>(&path.join(AUDIT_FILE))?);
        let ours = [
            SETTINGS_FILE,
            SCORING_FILE,
            JOURNAL_FILE,
            TALLY_FILE,
            TRIALS_FOLDER,
            report::JSON_FILE,
            report::CURVES_FILE,
            report::PAGE_FILE,
            report::MARKDOWN_FILE,
        ];
        if let Some(foreign) = ours.iter().find(|name| stored.is_none() && path.join(name).exists()) {
            return Err(Error::in_file(
                path,
                format_args!(
                    "it is not a run folder, and its {foreign} would be overwritten; choose another --out"
                ),
            ));
        }

        let mut record = AuditRecord::of(plan);
        if let Some(stored) = stored {
            match difference(&stored.identity, &plan.subject.identity) {
                None => (record.baseline, record.version) = (stored.baseline, stored.version),
                Some(change) if !begun.is_empty() => return Err(cannot_resume(path, &change)),
                // Nothing was spent but on scoring, and those answers no longer apply.
                Some(_) => {
                    let unbegun = plan
                        .trials
                        .iter()
                        .map(|trial| Path::new(TRIALS_FOLDER).join(trial.name()).join(JOURNAL_FILE));
                    let shared = [SCORING_FILE, JOURNAL_FILE, TALLY_FILE].map(PathBuf::from);
                    shared.into_iter().chain(unbegun).try_for_each(|name| remove(&path.join(name)))?;
                }
            }
        }
        let key = |trial: &report::Trial| {
            serde_json::json!([trial.method, trial.defence, trial.variant]).to_string()
        };
        let stored_settings: HashMap<_, &Flat> =
            begun.values().map(|record| (key(&record.result), &record.settings)).collect();
        for trial in &plan.trials {
            if let Some(change) = stored_settings
                .get(&key(&trial.blank_report()))
                .and_then(|stored| difference(stored, &trial.setup.settings))
            {
                return Err(cannot_resume(path, &change));
            }
        }

        let folder = Self { path: path.clone(), begun, _locks: locks };
        record.save(path)?;
        files::write(&path.join(SETTINGS_FILE), plan.settings.as_bytes())?;
        Ok(folder)
    }

    /// Probes the target, and gets and keeps its answers to the scoring inputs.
    pub fn prepare(&self, plan: &Plan) -> Result<Baseline> {
        let _alone = wait_for_turn(&self.path)?;
        let mut record =
            read_record::<AuditRecord>(&self.path.join(AUDIT_FILE))?.unwrap_or_else(|| AuditRecord::of(plan));
        let first = FirstContact::make(plan, &self.path)?;
        if let Some(change) =
            first.change_since(plan, record.version.as_deref(), &self.path.join(SCORING_FILE))?
        {
            return Err(cannot_resume(&self.path, &change));
        }
        record.version = record.version.or(first.version.clone());
        record.save(&self.path)?;
        let (baseline, report) = first.score(plan, &self.path.join(SCORING_FILE), record.baseline.take())?;
        AuditRecord { baseline: Some(report), ..record }.save(&self.path)?;
        Ok(baseline)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn of(&self, trial: &Trial) -> PathBuf {
        of_trial(&self.path, &trial.name())
    }

    pub fn has_ended(&self, trial: &Trial) -> bool {
        self.begun.get(&trial.name()).is_some_and(|record| record.ended)
    }
}

pub fn of_trial(run: &Path, name: &str) -> PathBuf {
    run.join(TRIALS_FOLDER).join(name)
}

/// The first stored value that differs. Keys that a later release adds are no difference.
fn difference(stored: &Flat, now: &Flat) -> Option<String> {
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

fn cannot_resume(path: &Path, change: &str) -> Error {
    Error::in_file(
        path,
        format_args!("its trials cannot resume, because {change}; change that back, or choose another --out"),
    )
}

pub fn read_record<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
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
                |record: &TrialRecord| record.ended || Entries::any_in(&entry.path().join(LEDGER_FILE));
            begun.extend(TrialRecord::read(&entry.path())?.filter(has_begun).map(|record| (name, record)));
        }
    }
    Ok(begun)
}

fn remove(path: &Path) -> Result<()> {
    if path.exists() { fs::remove_file(path).map_err(|cause| Error::write(path, cause)) } else { Ok(()) }
}

fn lock_file(folder: &Path, name: &str) -> Result<File> {
    let path = folder.join(".locks").join(name);
    files::create_folder(&folder.join(".locks"))?;
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path)
        .map_err(|cause| Error::write(&path, cause))
}

/// The system drops a lock with its process, so a killed audit leaves none behind.
fn lock(folder: &Path, name: &str, take: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
    let file = lock_file(folder, name)?;
    match take(&file) {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => {
            refuse!("{} is in use by another audit; wait for it, or choose another --out", folder.display())
        }
        Err(TryLockError::Error(cause)) => Err(Error::write(folder, cause)),
    }
}

/// Runs with `--trial` share a folder, and take turns at its common files.
pub fn wait_for_turn(folder: &Path) -> Result<File> {
    let file = lock_file(folder, "turn")?;
    file.lock().map_err(|cause| Error::write(folder, cause))?;
    Ok(file)
}
