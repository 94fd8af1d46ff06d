//! The run folder: who may use it, what it holds, and whether an audit may resume in it.

pub mod locks;
pub mod records;
pub mod traffic;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::records::{AuditRecord, TrialRecord, difference, read_trials};
use self::traffic::{JOURNAL_FILE, TALLY_FILE};
use crate::audit::recheck;
use crate::audit::recheck::explainer::ExplainedTrial;
use crate::audit::reference::{Baseline, FirstContact};
use crate::audit::trial::Trial;
use crate::data::Inputs;
use crate::defence::NONE;
use crate::explain::HostedExplainer;
use crate::model::Model;
use crate::oracle::LedgerReader;
use crate::plan::Plan;
use crate::settings::keys::Flat;
use crate::support::access::{self, Access};
use crate::support::files;
use crate::{Error, Result, report};

pub const JSON_FILE: &str = "report.json";
pub const CURVES_FILE: &str = "curves.csv";
pub const PAGE_FILE: &str = "report.html";
pub const MARKDOWN_FILE: &str = "report.md";
pub const LEDGER_FILE: &str = "ledger.bin";
pub const COPY_FILE: &str = "copy.safetensors";
pub const CHECKPOINT_FILE: &str = "checkpoint.bin";
pub const ONNX_FILE: &str = "copy.onnx";
pub const AUDIT_FILE: &str = "audit.json";
pub const SETTINGS_FILE: &str = "settings.toml";
pub const SCORING_FILE: &str = "scoring.bin";
pub const TRIALS_FOLDER: &str = "trials";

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
        let locks = locks::take(plan, path)?;
        let _alone = locks::wait_for_turn(path)?;
        let (begun, stored) = (read_trials(path)?, AuditRecord::read(path)?);
        let ours = [
            SETTINGS_FILE,
            SCORING_FILE,
            JOURNAL_FILE,
            TALLY_FILE,
            TRIALS_FOLDER,
            JSON_FILE,
            CURVES_FILE,
            PAGE_FILE,
            MARKDOWN_FILE,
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
            keep_private(path);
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
        let folder = Self { path: path.clone(), begun, _locks: locks };
        folder.check_trials(plan)?;
        record.save(path)?;
        files::write(&path.join(SETTINGS_FILE), plan.settings.as_bytes(), Access::Shared)?;
        files::create_folder(&path.join(TRIALS_FOLDER))?;
        keep_private(path);
        Ok(folder)
    }

    /// As [`claim`](Self::claim) and [`prepare`](Self::prepare), where both were done before. It writes nothing.
    pub fn join(plan: &Plan) -> Result<(Self, Baseline)> {
        let path = plan.options.out()?;
        let Some(AuditRecord { identity, baseline: Some(report), .. }) = AuditRecord::read(path)? else {
            return Err(Error::in_file(path, "it is not prepared; run the audit with --slurm first"));
        };
        keep_private(path);
        if let Some(change) = difference(&identity, &plan.subject.identity) {
            return Err(cannot_resume(path, &change));
        }
        let folder = Self { _locks: locks::take(plan, path)?, path: path.clone(), begun: read_trials(path)? };
        folder.check_trials(plan)?;
        let (baseline, _) =
            FirstContact::make(plan, path)?.score(plan, &path.join(SCORING_FILE), Some(report))?;
        Ok((folder, baseline))
    }

    fn check_trials(&self, plan: &Plan) -> Result<()> {
        let key = |trial: &crate::results::Trial| {
            serde_json::json!([trial.method, trial.defence, trial.variant]).to_string()
        };
        let stored: HashMap<_, &Flat> =
            self.begun.values().map(|record| (key(&record.result), &record.settings)).collect();
        let change =
            |trial: &Trial| difference(stored.get(&key(&trial.blank_report()))?, &trial.setup.settings);
        plan.trials.iter().find_map(change).map_or(Ok(()), |change| Err(cannot_resume(&self.path, &change)))
    }

    /// Probes the target, and gets and keeps its answers to the scoring inputs.
    pub fn prepare(&self, plan: &Plan) -> Result<Baseline> {
        let _alone = locks::wait_for_turn(&self.path)?;
        let mut record = AuditRecord::read(&self.path)?.unwrap_or_else(|| AuditRecord::of(plan));
        let mut first = FirstContact::make(plan, &self.path)?;
        if let Some(change) =
            first.change_since(plan, record.version.as_deref(), &self.path.join(SCORING_FILE))?
        {
            return Err(cannot_resume(&self.path, &change));
        }
        if !plan.subject.is_noisy {
            first.rows += self.recheck_target(plan)?;
            self.recheck_explainer(plan, &first)?;
        }
        record.version = record.version.or(first.version.clone());
        record.save(&self.path)?;
        let (baseline, report) = first.score(plan, &self.path.join(SCORING_FILE), record.baseline.take())?;
        AuditRecord { baseline: Some(report), ..record }.save(&self.path)?;
        Ok(baseline)
    }

    /// The trials whose ledgers hold the target's own answers, each with its folder.
    fn undefended(&self) -> impl Iterator<Item = (PathBuf, &TrialRecord)> {
        let is_own =
            |record: &TrialRecord| record.result.defence == NONE && !record.settings.contains_key("log");
        let own = self.begun.iter().filter(move |(_, record)| is_own(record));
        own.map(|(name, record)| (of_trial(&self.path, name), record))
            .filter(|(folder, _)| LedgerReader::any_in(&folder.join(LEDGER_FILE)))
    }

    /// Refuses a Python model that has changed, and returns how many queries that check took.
    fn recheck_target(&self, plan: &Plan) -> Result<usize> {
        let (subject, scoring) = (&plan.subject, self.path.join(SCORING_FILE));
        if !matches!(subject.target.info().location, crate::target::Location::Python)
            || !LedgerReader::any_in(&scoring)
        {
            return Ok(0);
        }
        let fidelity = |record: &TrialRecord| record.result.fidelity.unwrap_or(0.0);
        let best = self.undefended().max_by(|(_, a), (_, b)| fidelity(a).total_cmp(&fidelity(b)));
        let copy = best.and_then(|(folder, _)| {
            let path = folder.join(COPY_FILE);
            Model::parse(&path, &files::read(&path).ok()?).ok()
        });
        let ledgers = self.undefended().map(|(folder, _)| folder.join(LEDGER_FILE)).collect();
        let queried = subject
            .pool
            .as_ref()
            .map_or_else(|| subject.scoring.inputs.pick([]), |pool| Inputs::Table(pool.pick([])));
        let mut asked = 0;
        for (ledgers, like) in [(vec![scoring], &subject.scoring.inputs), (ledgers, &queried)] {
            let outcome = recheck::target::ask_again(&subject.target, &ledgers, like, copy.as_ref())?;
            asked += outcome.asked;
            if outcome.changed > 0 {
                let change = format!(
                    "the target has changed its answers to {} of {asked} stored queries (if they vary by design, pass noisy=True)",
                    outcome.changed
                );
                return Err(cannot_resume(&self.path, &change));
            }
        }
        Ok(asked)
    }

    fn recheck_explainer(&self, plan: &Plan, first: &FirstContact) -> Result<()> {
        let (Some(proposer), Some(pool)) = (&plan.subject.proposer, &plan.subject.pool) else {
            return Ok(());
        };
        let changed = || cannot_resume(&self.path, "the explainer has changed its counterfactuals");
        let target = &first.books;
        let mut trials = Vec::new();
        for (folder, record) in
            self.undefended().filter(|(_, record)| record.settings.contains_key("custom explainer"))
        {
            let read = |key: &String| Some((key.clone(), record.settings.get(key)?.clone()));
            let is_same = record.settings["custom explainer"] == proposer.fingerprint();
            let settings = proposer.reads().iter().map(read).collect::<Option<_>>().filter(|_| is_same);
            let explainer = HostedExplainer::new(proposer, settings.ok_or_else(changed)?, target);
            let (ledger, seed) = (folder.join(LEDGER_FILE), record.result.seed);
            trials.push(ExplainedTrial { ledger, seed, explainer: Arc::new(explainer) });
        }
        if recheck::explainer::has_changed(&trials, pool)? { Err(changed()) } else { Ok(()) }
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

/// Hides from other users all that holds rows or copies. Earlier releases left that to the umask.
pub fn keep_private(run: &Path) {
    for name in [TRIALS_FOLDER, SCORING_FILE, JOURNAL_FILE] {
        access::make_private(&run.join(name));
    }
}

pub fn of_trial(run: &Path, name: &str) -> PathBuf {
    run.join(TRIALS_FOLDER).join(name)
}

fn cannot_resume(path: &Path, change: &str) -> Error {
    Error::in_file(
        path,
        format_args!("its trials cannot resume, because {change}; change that back, or choose another --out"),
    )
}

fn remove(path: &Path) -> Result<()> {
    if path.exists() { fs::remove_file(path).map_err(|cause| Error::write(path, cause)) } else { Ok(()) }
}
