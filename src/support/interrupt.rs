//! Letting paid requests finish before Ctrl-C ends the program.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::threads::lock;

struct Requests {
    in_flight: usize,
    is_shutting_down: bool,
}

static REQUESTS: Mutex<Requests> = Mutex::new(Requests { in_flight: 0, is_shutting_down: false });
static CHANGED: Condvar = Condvar::new();

/// Held from the sending of a request until its answer is on disk.
pub struct InFlight(());

impl InFlight {
    /// Never returns once the program is shutting down.
    pub fn begin() -> Self {
        let requests = CHANGED.wait_while(lock(&REQUESTS), |requests| requests.is_shutting_down);
        requests.unwrap_or_else(PoisonError::into_inner).in_flight += 1;
        Self(())
    }
}

impl Drop for InFlight {
    fn drop(&mut self) {
        lock(&REQUESTS).in_flight -= 1;
        CHANGED.notify_all();
    }
}

/// Lets no more requests begin, and waits for those in flight, but no longer than `timeout`.
pub fn shut_down(timeout: Duration) {
    let mut requests = lock(&REQUESTS);
    requests.is_shutting_down = true;
    drop(CHANGED.wait_timeout_while(requests, timeout, |requests| requests.in_flight > 0));
}
