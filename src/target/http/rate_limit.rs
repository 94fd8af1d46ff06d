//! When the next request may leave: `--rate`, `--concurrency`, and what the service asked for.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::Result;
use crate::support::cancel;
use crate::support::interrupt::InFlight;
use crate::support::threads::lock;

/// How often a thread that waits looks whether its work was cancelled.
pub const CANCEL_CHECK_EVERY: Duration = Duration::from_millis(100);

/// All the trials of a run share one.
pub struct RateLimit {
    rows_per_second: Option<f64>,
    state: Mutex<State>,
    slot_freed: Condvar,
}

struct State {
    /// How many more requests may be in flight.
    free_slots: usize,
    not_before: Instant,
}

/// A permit for one request. Dropping it frees the slot.
pub struct Permit<'a> {
    rate_limit: &'a RateLimit,
    /// Makes Ctrl-C wait for the reply.
    _in_flight: InFlight,
}

impl RateLimit {
    pub fn new(rows_per_second: Option<f64>, concurrency: usize) -> Self {
        let state = Mutex::new(State { free_slots: concurrency, not_before: Instant::now() });
        Self { rows_per_second, state, slot_freed: Condvar::new() }
    }

    /// A request has at most a tenth of a second's rows, so that no burst stands far above the rate.
    pub fn most_rows_at_once(&self) -> usize {
        match self.rows_per_second {
            Some(rate) => ((rate / 10.0) as usize).max(1),
            None => usize::MAX,
        }
    }

    /// Waits until a request of `rows` may leave. Work that is cancelled gets no permit.
    pub fn acquire(&self, rows: usize) -> Result<Permit<'_>> {
        let mut state = lock(&self.state);
        loop {
            cancel::check()?;
            let too_early_by = state.not_before.saturating_duration_since(Instant::now());
            let wait = if state.free_slots == 0 {
                CANCEL_CHECK_EVERY
            } else if !too_early_by.is_zero() {
                too_early_by.min(CANCEL_CHECK_EVERY)
            } else {
                break;
            };
            (state, _) = self.slot_freed.wait_timeout(state, wait).unwrap_or_else(PoisonError::into_inner);
        }
        let seconds = self.rows_per_second.map_or(0.0, |rate| rows as f64 / rate);
        state.not_before = Instant::now() + Duration::from_secs_f64(seconds);
        state.free_slots -= 1;
        // `begin` never returns once the program is ending, and the requests in flight still need the lock.
        drop(state);
        Ok(Permit { rate_limit: self, _in_flight: InFlight::begin() })
    }

    /// Holds back every request.
    pub fn pause(&self, length: Duration) {
        let mut state = lock(&self.state);
        state.not_before = state.not_before.max(Instant::now() + length);
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        lock(&self.rate_limit.state).free_slots += 1;
        self.rate_limit.slot_freed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Error;
    use crate::support::cancel::CancelToken;

    #[test]
    fn cancelling_ends_a_long_pause_and_takes_no_slot() {
        let rate_limit = RateLimit::new(None, 1);
        rate_limit.pause(Duration::from_secs(60));
        let token = CancelToken::default();
        let start = Instant::now();
        std::thread::scope(|scope| {
            let waiting = scope.spawn(|| {
                token.attach();
                rate_limit.acquire(1).map(drop)
            });
            std::thread::sleep(CANCEL_CHECK_EVERY / 2);
            token.cancel();
            assert!(matches!(waiting.join().unwrap(), Err(Error::Cancelled)));
        });
        assert!(start.elapsed() < Duration::from_secs(30));
        assert_eq!(lock(&rate_limit.state).free_slots, 1);
    }
}
