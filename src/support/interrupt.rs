//! Ending early: letting paid requests land before the program ends, and stopping one audit in a program that goes on.

use std::cell::RefCell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::threads::lock;

/// A way to stop the threads that obey it, and those that they start.
#[derive(Clone, Default)]
pub struct Stop(Arc<AtomicBool>);

thread_local!(static OBEYED: RefCell<Stop> = RefCell::default());

impl Stop {
    pub(super) fn current() -> Self {
        OBEYED.with_borrow(Self::clone)
    }

    /// Makes this thread obey it.
    pub fn obey(&self) {
        OBEYED.set(self.clone());
    }

    /// Asks them to stop.
    pub fn ask(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Unwinds without a message, so that no loop on the way needs an error for it. An audit survives being killed
/// anywhere, and so survives this.
pub fn stop_if_asked() {
    if OBEYED.with_borrow(|stop| stop.0.load(Ordering::Relaxed)) {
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
