//! Bounding the threads that a piece of work may use.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Runs `work` with a pool of its own, so that it never picks up another trial's tasks.
pub fn with<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|cause| Error::Input(format!("cannot start {threads} threads ({cause}); lower --threads")))?
        .install(work)
}

/// Locks a value that a panic elsewhere cannot have left half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
