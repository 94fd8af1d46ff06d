//! Bounding the threads that a piece of work may use.

use crate::{Error, Result};

/// Runs `work` with a pool of its own, so that it never picks up another trial's tasks.
pub fn with<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
    pool.map_err(|cause| Error::Input(format!("cannot start {threads} threads ({cause}); lower --threads")))?
        .install(work)
}
