//! The run folder: who may use it, what it holds, and whether an audit may resume in it.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Plan;
use super::baseline::FirstContact;
use super::keys::Flat;
use super::traffic::{self, JOURNAL_FILE, TALLY_FILE};
use super::trial::Trial;
use crate::error::refuse;
use crate::method::REGISTRY;
use crate::oracle::Entries;
use crate::report::{self, Report};
use crate::score::Scorer;
use crate::support::files;
use crate::support::numbers::Share;
use crate::{Error, Result};

pub const LEDGER_FILE: &str = "ledger.bin";
pub const COPY_FILE: &str = "copy.safetensors";
pub const CHECKPOINT_FILE: &str = "checkpoint.bin";
const AUDIT_FILE: &str = "audit.json";
const SETTINGS_FILE: &str = "settings.toml";
const SCORING_FILE: &str = "scoring.bin";
const TRIALS_FOLDER: &str = "trials";
const TRIAL_FILE: &str = "trial.json";
const FORMAT: u32 = 1;

/// `audit.json`: what all the folder's trials share.
#[derive(Serialize, Deserialize)]
struct AuditRecord {
    format: u32,
    identity: Flat,
    /// The trials of the latest run.
    planned: Vec<String>,
    /// The report without its trials, once the target has answered the scoring inputs.
    baseline: Option<Report>,
    /// The version that an endpoint gave with its first answers.
    version: Option<String>,
}

impl AuditRecord {
    fn of(plan: &Plan) -> Self {
        let planned = plan.trials.iter().map(Trial::name).collect();
        Self {
            format: FORMAT,
            identity: plan.subject.identity.clone(),
            planned,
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
        let earlier = read_record::<Self>(&trial_folder.join(TRIAL_FILE))?;
        if let Some(earlier) = earlier.filter(|earlier| difference(&earlier.settings, &settings).is_none()) {
            (result.queries, result.curve) = (earlier.result.queries, earlier.result.curve);
        }
        let record = Self { format: FORMAT, settings, ended: false, result };
        record.save(trial_folder).map(|()| record)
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
        let key =
            |trial: &report::Trial| (trial.method.clone(), Value::from(trial.variant.clone()).to_string());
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
    pub fn prepare(&self, plan: &Plan) -> Result<Scorer> {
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
        let (scorer, baseline) = first.score(plan, &self.path.join(SCORING_FILE))?;
        AuditRecord { baseline: Some(baseline), ..record }.save(&self.path)?;
        Ok(scorer)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn of(&self, trial: &Trial) -> PathBuf {
        self.path.join(TRIALS_FOLDER).join(trial.name())
    }

    pub fn has_ended(&self, trial: &Trial) -> bool {
        self.begun.get(&trial.name()).is_some_and(|record| record.ended)
    }
}

/// Gathers every trial in a run folder, and writes the reports. `reach` replaces the audit's own, if it has any.
pub fn rebuild_report(path: &Path, reach: &[Share]) -> Result<Report> {
    let Some(record) = read_record::<AuditRecord>(&path.join(AUDIT_FILE))? else {
        return Err(Error::in_file(
            path,
            format_args!("it has no {AUDIT_FILE}; give a folder that was the --out of an audit"),
        ));
    };
    let Some(mut report) = record.baseline else {
        return Err(Error::in_file(path, "the audit has no results yet; run it again to go on"));
    };
    let _alone = wait_for_turn(path)?;
    let begun = read_trials(path)?;
    report.not_begun = record.planned.iter().filter(|name| !begun.contains_key(*name)).count();
    let paid = || begun.iter().filter(|(_, record)| !record.settings.contains_key("log"));
    let ended = paid().filter(|(_, record)| record.ended).map(|(_, record)| record.result.queries).sum();
    let ledger = |name| path.join(TRIALS_FOLDER).join(name).join(LEDGER_FILE);
    let unfinished: Vec<PathBuf> =
        paid().filter(|(_, record)| !record.ended).map(|(name, _)| ledger(name)).collect();
    report.traffic = traffic::account(path, report.scoring_queries, ended, &unfinished)?;
    let mut records: Vec<TrialRecord> = begun.into_values().collect();
    records.sort_by(|a, b| report_order(&a.result, &b.result));
    for record in records {
        if record.ended { &mut report.trials } else { &mut report.unfinished }.push(record.result);
    }
    if !reach.is_empty() {
        report.reach = reach.iter().map(|accuracy| accuracy.0).collect();
    }
    report.summarise();
    report.save(path)?;
    Ok(report)
}

fn report_order(a: &report::Trial, b: &report::Trial) -> Ordering {
    let method = |trial: &report::Trial| {
        (REGISTRY.iter().position(|entry| entry.name == trial.method), trial.method.clone())
    };
    let number = |value: &Value| value.as_f64().unwrap_or(f64::INFINITY);
    let values = a.variant.values().zip(b.variant.values());
    let variants =
        values.map(|(a, b)| number(a).total_cmp(&number(b)).then_with(|| a.to_string().cmp(&b.to_string())));
    variants
        .fold(method(a).cmp(&method(b)).then(a.variant.keys().cmp(b.variant.keys())), Ordering::then)
        .then(a.seed.cmp(&b.seed))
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

fn read_record<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    path.exists().then(|| files::parse_versioned(path, &files::read(path)?, FORMAT)).transpose()
}

fn read_trials(path: &Path) -> Result<BTreeMap<String, TrialRecord>> {
    let (trials, mut begun) = (path.join(TRIALS_FOLDER), BTreeMap::new());
    if trials.exists() {
        for entry in fs::read_dir(&trials).map_err(|cause| files::unreadable(&trials, cause))? {
            let entry = entry.map_err(|cause| files::unreadable(&trials, cause))?;
            let name = entry.file_name().to_string_lossy().into_owned();
            // A trial has begun once it has an answer. Until then any of its settings may change.
            let has_begun =
                |record: &TrialRecord| record.ended || Entries::any_in(&entry.path().join(LEDGER_FILE));
            begun.extend(
                read_record(&entry.path().join(TRIAL_FILE))?.filter(has_begun).map(|record| (name, record)),
            );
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
fn wait_for_turn(folder: &Path) -> Result<File> {
    let file = lock_file(folder, "turn")?;
    file.lock().map_err(|cause| Error::write(folder, cause))?;
    Ok(file)
}
