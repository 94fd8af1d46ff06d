//! All that comes before the trials: claim the run folder, probe the target, check that it has not
//! changed, and get its answers to the scoring inputs.

use std::env::consts;

use super::probe::Probe;
use super::reference::{self, Reference};
use super::watch::Watch;
use super::{Audit, clients, log_check, no_queries, recheck, tidied_rows};
use crate::model::device;
use crate::plan::PlannedTrial;
use crate::run_dir::{AuditRecord, LockedRun, Request, RunDir, TrialRecord, locks};
use crate::support::threads;
use crate::{Error, Result};

/// An audit whose trials can run.
pub struct Prepared<'a> {
    pub audit: &'a Audit,
    pub run: LockedRun,
    pub reference: Reference,
    pub watch: Watch,
}

impl Prepared<'_> {
    /// What the report has beside its trials. It asks the target nothing.
    pub fn measure_beside_trials(&self) -> Result<()> {
        // Where several runs share the trials, this falls to the one that has the first.
        let plan = &self.audit.plan;
        if plan.chosen()[0].name() != plan.trials[0].name() {
            return Ok(());
        }
        threads::with(self.audit.config.run.threads(), || {
            no_queries::measure(self)?;
            log_check::run(self)?;
            clients::measure(self)
        })
    }
}

impl Audit {
    pub fn prepare(&self) -> Result<Prepared<'_>> {
        tidied_rows::refuse(self, &self.run_dir()?)?;
        let request = self.request();
        let mut run = LockedRun::claim(self.run_dir()?, &request).map_err(Error::into_input)?;
        tracing::info!("{}", self.plan.cost());
        tracing::info!("computing on {}", device::describe(&self.plan.device));
        let (reference, watch) =
            threads::with(self.config.run.threads(), || self.probe_and_score(&mut run, request.audit))?;
        Ok(Prepared { audit: self, run, reference, watch })
    }

    /// As [`prepare`](Self::prepare), for a cluster's task in a folder where that was done before.
    pub(super) fn join(&self) -> Result<Prepared<'_>> {
        let (run, stored_report) = LockedRun::join(self.run_dir()?, &self.request())?;
        let (reference, watch) = threads::with(self.config.run.threads(), || {
            let probe = Probe::send(self, &run.dir)?;
            let (reference, _) = reference::measure(self, &run.dir, &probe, Some(stored_report))?;
            Ok((reference, probe.watch))
        })?;
        Ok(Prepared { audit: self, run, reference, watch })
    }

    pub fn run_dir(&self) -> Result<RunDir> {
        self.config.run.out().map(RunDir::new)
    }

    fn probe_and_score(&self, run: &mut LockedRun, requested: AuditRecord) -> Result<(Reference, Watch)> {
        let _turn = locks::wait_for_turn(&run.dir)?;
        self.split.save(&run.dir)?;
        // Another run that shares the folder may have added to the record.
        let mut record = AuditRecord::read(&run.dir)?.unwrap_or(requested);
        let mut probe = Probe::send(self, &run.dir)?;
        recheck::check_left_over_scoring(self, &probe)?;
        if let Some(change) = probe.change_since(self, record.version.as_deref(), &run.dir.scoring())? {
            return Err(run.cannot_resume(&change));
        }
        recheck::check_left_over_trials(self, run, &probe)?;
        recheck::refuse_a_change(self, run, &mut probe)?;
        probe.watch.accept_left_over()?;
        record.version = record.version.or(probe.version.clone());
        record.save(&run.dir)?;

        let was_scored = record.reference.is_some();
        let (reference, report) = reference::measure(self, &run.dir, &probe, record.reference.take())?;
        if was_scored && let Some(difference) = probe.watch.noisy_change()? {
            return Err(run.cannot_resume(&format!("the target has changed its answers: {difference}")));
        }
        record.reference = Some(report);
        record.save(&run.dir)?;
        run.make_room_for_trials()?;
        Ok((reference, probe.watch))
    }

    fn request(&self) -> Request {
        let plan = &self.plan;
        let audit = AuditRecord {
            identity: self.identity.stored(),
            planned: plan.trials.iter().map(PlannedTrial::name).collect(),
            defences: self.config.audit.defences().iter().map(ToString::to_string).collect(),
            made_with: self.made_with(),
            ..AuditRecord::default()
        };
        let record = |trial: &PlannedTrial| TrialRecord {
            spec: trial.setup.spec.clone(),
            ended: false,
            result: trial.empty_result(),
        };
        Request {
            audit,
            split: self.split.clone(),
            trials: plan.trials.iter().map(|trial| (trial.name(), record(trial))).collect(),
            only_trial: plan.only_trial.map(|position| plan.trials[position].name()),
            given_keys: self.config.given.keys().cloned().collect(),
            settings_file: plan.settings_file.clone(),
        }
    }

    /// What the report's page lists, so that someone else can repeat the audit.
    fn made_with(&self) -> Vec<(String, String)> {
        let machine = format!("{}, {} {}", device::describe(&self.plan.device), consts::OS, consts::ARCH);
        let mut entries = vec![("Mimetry", env!("CARGO_PKG_VERSION").to_owned())];
        if let Some(runtime) = self.target.runtime() {
            entries.push(runtime);
        }
        entries.push(("Computed on", machine));
        entries.push(("The target's fingerprint", self.identity.target.clone()));
        entries.push(("The data's fingerprint", self.identity.data.clone()));
        entries.into_iter().map(|(title, value)| (title.to_owned(), value)).collect()
    }
}
