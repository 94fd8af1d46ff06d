//! How long to wait before a failed request is tried again, and when to stop trying.

use std::time::{Duration, Instant};

use super::address::Address;
use super::client::Client;
use super::fault::{Fault, FaultKind};
use super::rate_limit::CANCEL_CHECK_EVERY;
use crate::Result;
use crate::support::cancel;

const FIRST_PAUSE: Duration = Duration::from_millis(100);
pub const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// The most retries of a fault that is more likely a mistake than an outage.
pub const FEW_RETRIES: usize = 3;
const FAILURES_BEFORE_WARNING: usize = 4;

/// The exponential back-off of one request. It starts over whenever another request gets through.
pub struct Backoff<'a> {
    client: &'a Client,
    failures: usize,
    /// The client's count of successes, when this last looked.
    successes: u64,
    is_patient: bool,
}

impl<'a> Backoff<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, failures: 0, successes: client.successes(), is_patient: true }
    }

    /// For a request that may well be in the wrong form.
    pub fn impatient(client: &'a Client) -> Self {
        Self { is_patient: false, ..Self::new(client) }
    }

    pub fn failures(&self) -> usize {
        self.failures
    }

    /// Sleeps before the next try, or fails if the retries are used up.
    pub fn wait(&mut self, address: &Address, fault: &Fault) -> Result<()> {
        let successes = self.client.successes();
        if successes != self.successes {
            self.successes = successes;
            self.failures = 0;
        }
        let was_never_reached = fault.kind == FaultKind::Unreachable && successes == 0;
        let retries =
            if fault.would_recur() || was_never_reached || (fault.may_be_a_row() && !self.is_patient) {
                self.client.retries.min(FEW_RETRIES)
            } else {
                self.client.retries
            };
        if self.failures >= retries {
            return Err(self.client.error(address, fault));
        }
        if self.failures == FAILURES_BEFORE_WARNING {
            tracing::warn!("{address}: {}; trying again", self.client.secrets.scrub(&fault.cause));
        }
        let pause = FIRST_PAUSE.saturating_mul(1 << self.failures.min(16)).min(LONGEST_PAUSE);
        self.failures += 1;
        sleep_unless_cancelled(pause)
    }
}

fn sleep_unless_cancelled(length: Duration) -> Result<()> {
    let end = Instant::now() + length;
    loop {
        cancel::check()?;
        let left = end.saturating_duration_since(Instant::now());
        if left.is_zero() {
            return Ok(());
        }
        std::thread::sleep(left.min(CANCEL_CHECK_EVERY));
    }
}
