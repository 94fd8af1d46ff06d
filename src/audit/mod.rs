//! An audit, from settings to trials to the run folder.

pub mod examples;
pub mod ledger_stats;
pub mod rebuild;
pub mod recheck;
pub mod reference;
mod schedule;
pub mod trial;

pub use rebuild::{rebuild_report, run_folders};

use self::reference::Baseline;
use crate::Result;
use crate::model::device;
use crate::plan::Plan;
use crate::results::Report;
use crate::run_dir::Folder;
use crate::run_dir::records::TrialRecord;
use crate::settings::Settings;
use crate::support::threads;

/// Runs an audit, or resumes the one in the `out` folder, and writes its reports there.
///
/// A trial that diverges is no error: it is in the report, with its cause and no fidelity.
///
/// # Errors
/// [`Error::Input`](crate::Error::Input) if the settings, target or data cannot be used, before
/// any budget is spent. After any other error the answers so far are kept, and another call resumes.
pub fn audit(settings: &Settings) -> Result<Report> {
    run(&Plan::new(settings)?)
}

pub fn run(plan: &Plan) -> Result<Report> {
    let room = plan.room()?;
    let (folder, baseline) = prepare(plan)?;
    let outcome = schedule::run_all(plan, plan.chosen().iter().collect(), room, &baseline, &folder);
    mimetry_kernels::release_buffers();
    let report = rebuild_report(folder.path(), &plan.options);
    outcome.and(report)
}

/// Runs the one chosen trial of a prepared folder, and hands its result on to its repeats.
pub fn run_task(plan: &Plan) -> Result<crate::results::Trial> {
    let (room, trial) = (plan.room()?, &plan.chosen()[0]);
    let (folder, baseline) = threads::with(plan.options.threads(), || Folder::join(plan))?;
    let trials = [trial].into_iter().chain(plan.repeats_of(trial)).collect();
    schedule::run_all(plan, trials, room, &baseline, &folder)?;
    Ok(TrialRecord::read(&folder.of(trial))?.map_or_else(|| trial.blank_report(), |record| record.result))
}

/// Does all that comes before the trials.
pub fn prepare(plan: &Plan) -> Result<(Folder, Baseline)> {
    let folder = Folder::claim(plan).map_err(crate::Error::into_input)?;
    tracing::info!("{}", plan.cost());
    tracing::info!("computing on {}", device::describe(&plan.device));
    let baseline = threads::with(plan.options.threads(), || folder.prepare(plan))?;
    Ok((folder, baseline))
}
