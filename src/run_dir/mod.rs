//! The run folder: what it holds, who may use it, and whether an audit may resume in it.

pub mod locks;
mod paths;
mod records;
mod resume;
pub mod traffic;

use std::collections::BTreeMap;
use std::fs::File;

pub use paths::{RunDir, TrialDir};
pub use records::{AuditRecord, ClientsRecord, SplitRecord, TrialRecord, WatermarkRecord};

use self::resume::{AuditState, Decision};
use crate::results::Report;
use crate::support::access::Access;
use crate::support::files;
use crate::{Error, Result};

/// What a run wants to do in a folder.
pub struct Request {
    pub audit: AuditRecord,
    pub split: SplitRecord,
    /// Every planned trial, by name, with an empty result.
    pub trials: BTreeMap<String, TrialRecord>,
    /// The name of the one trial that this run does, if it does not do them all.
    pub only_trial: Option<String>,
    /// The keys of the settings that the user gave.
    pub given_keys: Vec<String>,
    pub settings_file: String,
}

/// A run folder that this process may write to, until this is dropped.
pub struct LockedRun {
    pub dir: RunDir,
    /// The trials that had begun when it was locked, by name.
    pub begun: BTreeMap<String, TrialRecord>,
    _locks: Vec<File>,
}

impl LockedRun {
    /// Locks the folder, checks that the request changes nothing that was begun in it, and records the request.
    pub fn claim(dir: RunDir, request: &Request) -> Result<Self> {
        files::create_folder(dir.path())?;
        let locks = locks::take(&dir, request.only_trial.as_deref())?;
        let _turn = locks::wait_for_turn(&dir)?;
        let run = Self { begun: TrialRecord::read_begun(&dir)?, dir, _locks: locks };

        let mut record = request.audit.clone();
        match AuditRecord::read(&run.dir)? {
            None => run.check_overwrites_nothing()?,
            Some(stored) => {
                run.dir.make_private();
                match run.decide(&stored, request)? {
                    Decision::Resume => {
                        record.reference = stored.reference;
                        record.version = stored.version;
                    }
                    Decision::StartAgain(_) => run.remove_earlier_answers(request)?,
                    Decision::Refuse(change) => return Err(run.cannot_resume(&change)),
                }
            }
        }
        record.save(&run.dir)?;
        files::write(&run.dir.settings(), request.settings_file.as_bytes(), Access::Shared)?;
        Ok(run)
    }

    /// Makes the folder that the trials go in, which only its owner may enter.
    pub fn make_room_for_trials(&self) -> Result<()> {
        files::create_folder(&self.dir.trials())?;
        self.dir.make_private();
        Ok(())
    }

    /// As [`claim`](Self::claim), for a cluster's task in a folder that was prepared for it. It writes nothing.
    /// Also returns the stored report without its trials.
    pub fn join(dir: RunDir, request: &Request) -> Result<(Self, Report)> {
        let unprepared =
            || Error::in_file(dir.path(), "it is not prepared; run the audit with --slurm first");
        let mut stored = AuditRecord::read(&dir)?.ok_or_else(unprepared)?;
        let reference = stored.reference.take().ok_or_else(unprepared)?;
        dir.make_private();
        let locks = locks::take(&dir, request.only_trial.as_deref())?;
        let run = Self { begun: TrialRecord::read_begun(&dir)?, dir, _locks: locks };
        match run.decide(&stored, request)? {
            Decision::Resume => Ok((run, reference)),
            Decision::StartAgain(change) | Decision::Refuse(change) => Err(run.cannot_resume(&change)),
        }
    }

    pub fn has_ended(&self, trial: &str) -> bool {
        self.begun.get(trial).is_some_and(|record| record.ended)
    }

    pub fn cannot_resume(&self, change: &str) -> Error {
        Error::in_file(
            self.dir.path(),
            format_args!(
                "its trials cannot resume, because {change}; change that back, or choose another --out"
            ),
        )
    }

    fn decide(&self, record: &AuditRecord, request: &Request) -> Result<Decision> {
        let split = SplitRecord::read(&self.dir)?.map(|record| record.split);
        let stored = AuditState { identity: &record.identity, split: split.as_ref(), trials: &self.begun };
        let wanted = AuditState {
            identity: &request.audit.identity,
            split: Some(&request.split.split),
            trials: &request.trials,
        };
        Ok(resume::decide(&stored, &wanted, &request.given_keys))
    }

    /// For a folder that no audit has used.
    fn check_overwrites_nothing(&self) -> Result<()> {
        let Some(foreign) = self.dir.contents().into_iter().find(|path| path.exists()) else { return Ok(()) };
        let name = foreign.file_name().unwrap_or_default().display();
        Err(Error::in_file(
            self.dir.path(),
            format_args!("it is not a run folder, and its {name} would be overwritten; choose another --out"),
        ))
    }

    /// Removes what another target or other data answered, which would pass for this audit's answers.
    fn remove_earlier_answers(&self, request: &Request) -> Result<()> {
        for path in [
            self.dir.scoring(),
            self.dir.reply_cache(),
            self.dir.training_answers(),
            self.dir.row_counts(),
            self.dir.no_queries(),
            self.dir.clients(),
        ] {
            files::remove_if_there(&path)?;
        }
        for name in request.trials.keys() {
            files::remove_if_there(&self.dir.trial(name).reply_cache())?;
        }
        Ok(())
    }
}
