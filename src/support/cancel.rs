//! Cancelling one audit in a program that goes on, as Python does on Ctrl-C.
//!
//! The token belongs to the thread, so that no function on the way has to pass it along.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::{Error, Result};

/// Cancels the work of the threads that it is attached to, and of those that they start.
#[derive(Clone, Default)]
pub struct CancelToken(Arc<AtomicBool>);

thread_local!(static ATTACHED: RefCell<CancelToken> = RefCell::default());

impl CancelToken {
    pub(super) fn of_this_thread() -> Self {
        ATTACHED.with_borrow(Self::clone)
    }

    /// Makes it this thread's token.
    pub fn attach(&self) {
        ATTACHED.set(self.clone());
    }

    /// Makes the work end with [`Error::Cancelled`], at its next check.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// Fails if this thread's work was cancelled. Every loop that can run for long calls it.
pub fn check() -> Result<()> {
    let is_cancelled = ATTACHED.with_borrow(|token| token.0.load(Ordering::Relaxed));
    if is_cancelled { Err(Error::Cancelled) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::threads;

    #[test]
    fn cancelling_reaches_the_threads_of_its_own_work_and_no_others() {
        let token = CancelToken::default();
        token.attach();
        assert!(threads::with(2, check).is_ok());
        token.cancel();
        assert!(matches!(threads::with(2, check), Err(Error::Cancelled)));
        threads::side_by_side(2, || assert!(check().is_err()));
        assert!(std::thread::spawn(check).join().unwrap().is_ok());
        CancelToken::default().attach();
    }
}
