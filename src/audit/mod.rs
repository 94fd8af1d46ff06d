//! An audit from end to end: open the target and the data, plan, prepare the run folder, run the
//! trials, and write the reports.

mod api;
mod clients;
mod examples;
mod gate;
mod input_checks;
mod ledger_stats;
mod log_check;
mod no_queries;
mod observer;
mod off_the_clock;
mod open;
mod prepare;
mod probe;
mod rebuild;
mod recheck;
mod recovery;
mod reference;
mod schedule;
mod tidied_rows;
mod trial;
mod watch;
mod watermark;

pub use gate::worst_gate;
pub use open::open_target;
pub use rebuild::{compare, rebuild_report, run_folders};

use crate::Result;
use crate::plan::{Plan, SplitData};
use crate::results::{Report, Sign, Trial};
use crate::run_dir::{AuditRecord, RunDir, SplitRecord, TrialRecord, locks};
use crate::settings::{Config, Identity, Settings};
use crate::target::OpenedTarget;

/// Runs an audit, or resumes the one in the `out` folder, and writes its reports there.
///
/// A trial that diverges, or whose every query is refused, is no error: it is in the report, with its cause and no fidelity.
///
/// # Errors
/// [`Error::Input`](crate::Error::Input) if the settings, target or data cannot be used, before
/// any budget is spent. After any other error the answers so far are kept, and another call resumes.
pub fn audit(settings: &Settings) -> Result<Report> {
    Audit::open(settings.resolve()?)?.run()
}

/// An audit that is planned. [`Audit::open`] makes one.
pub struct Audit {
    pub config: Config,
    pub target: OpenedTarget,
    pub plan: Plan,
    data: SplitData,
    split: SplitRecord,
    /// What all trials of its run folder must have in common.
    identity: Identity,
    /// The queries that it took to read the data rightly.
    queries_to_read: usize,
    /// What in the data suggests that the target is asked wrongly, if the user went on all the same.
    trusted_sign: Option<String>,
}

impl Audit {
    pub fn run(&self) -> Result<Report> {
        let (report, outcome) = self.run_to_a_report()?;
        outcome.map(|()| report)
    }

    /// The trials that did end are reported even after a failure, which comes beside the report.
    pub fn run_to_a_report(&self) -> Result<(Report, Result<()>)> {
        let trials_that_fit = self.plan.trials_that_fit()?;
        let prepared = self.prepare()?;
        let outcome = schedule::run_all(&prepared, self.plan.chosen().iter().collect(), trials_that_fit)
            .and_then(|()| prepared.measure_beside_trials());
        mimetry_kernels::release_buffers();
        if prepared.watch.saw_a_change() {
            add_sign(&prepared.run.dir, Sign::Changed)?;
        }
        match rebuild_report(&prepared.run.dir, &self.config.report) {
            Ok(report) => Ok((report, outcome)),
            Err(failure) => outcome.and(Err(failure)),
        }
    }

    /// Runs the one chosen trial of a prepared folder, and hands its result on to its repeats.
    pub fn run_task(&self) -> Result<Trial> {
        let trials_that_fit = self.plan.trials_that_fit()?;
        let prepared = self.join()?;
        let trial = &self.plan.chosen()[0];
        let with_repeats = [trial].into_iter().chain(self.plan.repeats_of(trial)).collect();
        schedule::run_all(&prepared, with_repeats, trials_that_fit)?;
        let record = TrialRecord::read(&prepared.run.dir.trial(&trial.name()))?;
        Ok(record.map_or_else(|| trial.empty_result(), |record| record.result))
    }
}

/// Has the folder's reports say so, until a later run finds all well.
fn add_sign(run: &RunDir, sign: Sign) -> Result<()> {
    let _turn = locks::wait_for_turn(run)?;
    let Some(mut record) = AuditRecord::read(run)? else { return Ok(()) };
    let Some(reference) = record.reference.as_mut().filter(|reference| !reference.signs.contains(&sign))
    else {
        return Ok(());
    };
    if let Sign::AskedWrongly(warning) = &sign {
        reference.warnings.push(warning.clone());
    }
    reference.signs.push(sign);
    record.save(run)
}
