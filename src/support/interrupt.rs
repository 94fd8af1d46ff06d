//! Letting paid requests land before Ctrl-C ends the program.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::threads::lock;

/// To be deleted once its last caller uses `cancel::check`.
pub fn stop_if_asked() {
    if super::cancel::check().is_err() {
        std::panic::resume_unwind(Box::new("stopped"));
    }
}

struct Flights {
    count: usize,
    is_ending: bool,
}

static FLIGHTS: Mutex<Flights> = Mutex::new(Flights { count: 0, is_ending: false });
static CHANGED: Condvar = Condvar::new();

/// A request whose answer is not yet on disk.
pub struct Flight(());

impl Flight {
    /// Never returns once the program is ending.
    pub fn begin() -> Self {
        let flights = CHANGED.wait_while(lock(&FLIGHTS), |flights| flights.is_ending);
        flights.unwrap_or_else(PoisonError::into_inner).count += 1;
        Self(())
    }
}

impl Drop for Flight {
    fn drop(&mut self) {
        lock(&FLIGHTS).count -= 1;
        CHANGED.notify_all();
    }
}

/// Lets no more requests begin, and waits for those that have, but no longer than `patience`.
pub fn wind_down(patience: Duration) {
    let mut flights = lock(&FLIGHTS);
    flights.is_ending = true;
    drop(CHANGED.wait_timeout_while(flights, patience, |flights| flights.count > 0));
}
