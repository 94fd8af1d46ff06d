//! When the next request may leave: `--rate`, `--concurrency`, and what the service asked for.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::support::interrupt::{self, Flight};
use crate::support::threads::lock;

/// All the trials of a run share one.
pub struct Pace {
    /// Rows a second.
    rate: Option<f64>,
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    free_places: usize,
    not_before: Instant,
}

/// Leave to have one request in flight.
pub struct Turn<'a> {
    pace: &'a Pace,
    _flight: Flight,
}

impl Pace {
    pub fn new(rate: Option<f64>, concurrency: usize) -> Self {
        let state = Mutex::new(State { free_places: concurrency, not_before: Instant::now() });
        Self { rate, state, changed: Condvar::new() }
    }

    /// The most rows in a request: a tenth of a second's, so that no burst stands far above the rate.
    pub fn burst(&self) -> usize {
        self.rate.map_or(usize::MAX, |rate| ((rate / 10.0) as usize).max(1))
    }

    pub fn wait(&self, rows: usize) -> Turn<'_> {
        let mut state = lock(&self.state);
        loop {
            let early = state.not_before.saturating_duration_since(Instant::now());
            state = match (state.free_places, early.is_zero()) {
                (0, _) => self.changed.wait(state).unwrap_or_else(PoisonError::into_inner),
                (_, false) => {
                    self.changed.wait_timeout(state, early).unwrap_or_else(PoisonError::into_inner).0
                }
                (_, true) => break,
            };
        }
        state.free_places -= 1;
        state.not_before =
            Instant::now() + Duration::from_secs_f64(self.rate.map_or(0.0, |rate| rows as f64 / rate));
        drop(state);
        let turn = Turn { pace: self, _flight: Flight::begin() };
        interrupt::stop_if_asked();
        turn
    }

    /// Holds back every request.
    pub fn pause(&self, length: Duration) {
        let mut state = lock(&self.state);
        state.not_before = state.not_before.max(Instant::now() + length);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        lock(&self.pace.state).free_places += 1;
        self.pace.changed.notify_all();
    }
}
