//! Bounding the threads that a piece of work may use.

use std::panic;
use std::sync::{Mutex, MutexGuard, PoisonError};

use cpu_time::ThreadTime;

use super::cancel::CancelToken;
use super::panics;
use crate::{Error, Result};

/// Runs `work` with a pool of its own, so that it never picks up another trial's tasks.
pub fn with<T: Send>(threads: usize, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let token = CancelToken::of_this_thread();
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(threads).start_handler(move |_| token.attach()).build();
    pool.map_err(|cause| Error::Input(format!("cannot start {threads} threads ({cause}); lower --threads")))?
        .install(|| panics::catch_gpu_failure(work))
}

/// The processor time that the threads of the current pool have taken so far.
pub fn processor_seconds() -> f64 {
    rayon::broadcast(|_| ThreadTime::now().as_duration().as_secs_f64()).into_iter().sum()
}

/// Runs `work` on `count` threads, of which this is one.
pub fn side_by_side(count: usize, work: impl Fn() + Sync) {
    let token = CancelToken::of_this_thread();
    let with_token = || {
        token.attach();
        work();
    };
    std::thread::scope(|scope| {
        let others: Vec<_> = (1..count).map(|_| scope.spawn(with_token)).collect();
        work();
        for other in others.into_iter() {
            other.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
        }
    });
}

/// Locks a value that a panic elsewhere cannot have left half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
