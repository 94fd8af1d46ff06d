//! Who may write in a run folder. The system drops a lock with its process, so a killed audit leaves none behind.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;

use crate::error::refuse;
use crate::plan::Plan;
use crate::support::files;
use crate::{Error, Result};

/// A whole audit has the folder to itself. Runs with `--trial` share it, and each has its trial.
pub fn take(plan: &Plan, folder: &Path) -> Result<Vec<File>> {
    match plan.options.trial {
        None => Ok(vec![lock(folder, "audit", File::try_lock)?]),
        Some(_) => Ok(vec![
            lock(folder, "audit", File::try_lock_shared)?,
            lock(folder, &plan.chosen()[0].name(), File::try_lock)?,
        ]),
    }
}

/// Makes each trial's lock file, so that its task need not.
pub fn provide(plan: &Plan, folder: &Path) -> Result<()> {
    plan.trials.iter().try_for_each(|trial| open(folder, &trial.name()).map(drop))
}

/// Runs that share a folder take turns at its common files.
pub fn wait_for_turn(folder: &Path) -> Result<File> {
    let file = open(folder, "turn")?;
    file.lock().unwrap_or_else(|cause| do_without(folder, &cause));
    Ok(file)
}

fn lock(folder: &Path, name: &str, take: fn(&File) -> Result<(), TryLockError>) -> Result<File> {
    let file = open(folder, name)?;
    match take(&file) {
        Ok(()) => {}
        Err(TryLockError::Error(cause)) => do_without(folder, &cause),
        Err(TryLockError::WouldBlock) => {
            refuse!("{} is in use by another audit; wait for it, or choose another --out", folder.display())
        }
    }
    Ok(file)
}

/// Some network file systems have no locks.
fn do_without(folder: &Path, cause: &io::Error) {
    tracing::warn!("{} cannot be locked ({cause}), so start no trial in it twice", folder.display());
}

fn open(folder: &Path, name: &str) -> Result<File> {
    let path = folder.join(".locks").join(name);
    files::create_folder(&folder.join(".locks"))?;
    File::options()
        .read(true)
        .append(true)
        .create(true)
        .open(&path)
        .map_err(|cause| Error::write(&path, cause))
}
