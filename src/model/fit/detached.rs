//! Cancelling a long call into a library that offers no way to stop it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;
use std::{panic, thread};

use crate::support::cancel;
use crate::{Error, Result};

const CHECK_EVERY: Duration = Duration::from_millis(100);

/// Runs `work` on a thread of its own while this one waits, so no more threads are busy than before.
/// Cancelling ends the wait. The work then runs to its end unseen, so it must have no side effects.
pub fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    cancel::check()?;
    // Nothing is ever sent. The channel closes when the work ends, by a panic too.
    let (running, ended) = mpsc::channel::<()>();
    let worker = thread::Builder::new()
        .spawn(move || {
            let _running = running;
            work()
        })
        .map_err(|cause| Error::Input(format!("cannot start a thread ({cause}); lower --threads")))?;
    while ended.recv_timeout(CHECK_EVERY) == Err(RecvTimeoutError::Timeout) {
        cancel::check()?;
    }
    Ok(worker.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::cancel::CancelToken;

    #[test]
    fn cancelling_ends_the_wait_for_work_that_goes_on() {
        assert_eq!(run(|| 7).unwrap(), 7);

        let token = CancelToken::default();
        token.attach();
        let (_held_until_the_end, gate) = mpsc::channel::<()>();
        let outcome = run(move || {
            token.cancel();
            gate.recv()
        });
        CancelToken::default().attach();
        assert!(matches!(outcome, Err(Error::Cancelled)));
    }
}
