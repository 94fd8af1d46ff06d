//! Who may write in a run folder. The system drops a lock with its process, so a killed audit leaves none behind.

use std::fs::{File, TryLockError};
use std::io;

use super::RunDir;
use crate::error::refuse;
use crate::support::files;
use crate::{Error, Result};

/// A whole audit has the folder to itself. Runs of a single trial share it, and each locks its trial.
pub(super) fn take(run: &RunDir, only_trial: Option<&str>) -> Result<Vec<File>> {
    match only_trial {
        None => Ok(vec![try_lock(run, "audit", File::try_lock)?]),
        Some(trial) => {
            Ok(vec![try_lock(run, "audit", File::try_lock_shared)?, try_lock(run, trial, File::try_lock)?])
        }
    }
}

/// Makes a trial's lock file beforehand, so that a cluster's task writes nothing outside its own folder.
pub fn create_for_trial(run: &RunDir, trial: &str) -> Result<()> {
    open(run, trial).map(drop)
}

/// Runs that share a folder take turns at its common files. The turn ends when the file is dropped.
pub fn wait_for_turn(run: &RunDir) -> Result<File> {
    let file = open(run, "turn")?;
    if let Err(cause) = file.lock() {
        warn_of_no_locks(run, &cause);
    }
    Ok(file)
}

fn try_lock(run: &RunDir, name: &str, lock: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
    let file = open(run, name)?;
    match lock(&file) {
        Ok(()) => {}
        Err(TryLockError::Error(cause)) => warn_of_no_locks(run, &cause),
        Err(TryLockError::WouldBlock) => {
            refuse!(
                "{} is in use by another audit; wait for it, or choose another --out",
                run.path().display()
            )
        }
    }
    Ok(file)
}

/// Some network file systems have no locks.
fn warn_of_no_locks(run: &RunDir, cause: &io::Error) {
    tracing::warn!("{} cannot be locked ({cause}), so start no trial in it twice", run.path().display());
}

fn open(run: &RunDir, name: &str) -> Result<File> {
    files::create_folder(&run.locks())?;
    let path = run.locks().join(name);
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path)
        .map_err(|cause| Error::write(&path, cause))
}
