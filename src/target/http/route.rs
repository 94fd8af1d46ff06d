//! A URL that takes inputs, and what has been learned of it: above all, how many rows to send at once.
//!
//! One row that the service refuses fails its whole request, whose other rows are then paid for again. So requests
//! start small, grow while they are answered, and shrink with each failure.

use std::sync::{Mutex, MutexGuard};

use super::address::Address;
use super::fault::Fault;
use crate::data::Inputs;
use crate::support::threads::lock;

/// The most rows in the first request.
const FIRST_SIZE: usize = 16;
/// A request is at most this many times the largest that was answered. A failure divides the size by as much.
const GROWTH: usize = 4;

pub struct Route {
    pub address: Address,
    pub kind: RouteKind,
    learned: Mutex<Learned>,
    /// Requests larger than any answered one hold this lock, so that only one of them runs into an unknown limit.
    size_test: Mutex<()>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RouteKind {
    Predict,
    Explain,
}

struct Learned {
    /// The most rows that the service takes in a request.
    limit: usize,
    largest_answered: usize,
    /// The size that recent failures allow, times [`GROWTH`]. Each answered row adds one.
    credit: usize,
    /// An input that was answered, with which to see whether the service is up.
    answered_before: Option<Inputs>,
    /// Whether it has had a failure that passed.
    is_flaky: bool,
    /// Whether its latest failure was of a kind that the inputs may cause.
    has_failed_on_rows: bool,
    refused_rows: usize,
    may_refuse_most: bool,
}

impl Route {
    pub fn new(address: Address, kind: RouteKind, limit: usize) -> Self {
        let learned = Learned {
            limit,
            largest_answered: 0,
            credit: usize::MAX,
            answered_before: None,
            is_flaky: false,
            has_failed_on_rows: false,
            refused_rows: 0,
            may_refuse_most: false,
        };
        Self { address, kind, learned: Mutex::new(learned), size_test: Mutex::new(()) }
    }

    /// The most rows in the next request.
    pub fn size(&self) -> usize {
        let learned = lock(&self.learned);
        let by_growth = FIRST_SIZE.max(GROWTH * learned.largest_answered);
        learned.limit.min(by_growth).min(learned.credit / GROWTH).max(1)
    }

    /// For a service whose every request has this many rows.
    pub fn start_at(&self, rows: usize) {
        lock(&self.learned).largest_answered = rows;
    }

    pub fn lower_limit(&self, rows: usize) {
        let mut learned = lock(&self.learned);
        learned.limit = learned.limit.min(rows.max(1));
    }

    /// For when the service refused a request of `rows` for their number.
    pub fn note_too_large(&self, rows: usize) {
        let largest_answered = lock(&self.learned).largest_answered;
        // A limit on bytes may refuse a size that other rows passed with.
        let known_to_pass = if largest_answered < rows { largest_answered } else { 0 };
        self.lower_limit(known_to_pass.max(rows / 2));
        // No row was at fault, so the failure is no reason to keep below the new limit.
        let mut learned = lock(&self.learned);
        learned.credit = learned.credit.max(GROWTH * learned.limit);
    }

    pub fn is_untested_size(&self, rows: usize) -> bool {
        rows > lock(&self.learned).largest_answered
    }

    /// Waits for any other request of an untested size. `None` if this one's size is tested, or is by then.
    pub fn begin_size_test(&self, rows: usize) -> Option<MutexGuard<'_, ()>> {
        if !self.is_untested_size(rows) {
            return None;
        }
        let guard = lock(&self.size_test);
        if self.is_untested_size(rows) { Some(guard) } else { None }
    }

    /// The service took a request of `inputs`, and gave an answer to the one at `answered`, if to any.
    pub fn note_taken(&self, inputs: &Inputs, answered: Option<usize>) {
        let mut learned = lock(&self.learned);
        learned.largest_answered = learned.largest_answered.max(inputs.len());
        learned.credit = learned.credit.saturating_add(inputs.len());
        if learned.answered_before.is_none() {
            learned.answered_before = answered.map(|row| inputs.pick([row]));
        }
    }

    /// For when a request of `rows` failed, while the service was up.
    pub fn note_failure(&self, rows: usize) {
        let mut learned = lock(&self.learned);
        learned.credit = learned.credit.min(rows);
    }

    pub fn note_fault(&self, fault: &Fault) {
        lock(&self.learned).has_failed_on_rows = fault.may_be_a_row();
    }

    pub fn has_failed_on_rows(&self) -> bool {
        lock(&self.learned).has_failed_on_rows
    }

    pub fn set_answered_before(&self, input: Inputs) {
        lock(&self.learned).answered_before = Some(input);
    }

    pub fn answered_before(&self) -> Option<Inputs> {
        lock(&self.learned).answered_before.clone()
    }

    /// Returns whether that was known.
    pub fn note_flaky(&self) -> bool {
        std::mem::replace(&mut lock(&self.learned).is_flaky, true)
    }

    pub fn is_flaky(&self) -> bool {
        lock(&self.learned).is_flaky
    }

    /// Returns how many rows it has refused.
    pub fn note_refusal(&self) -> usize {
        let mut learned = lock(&self.learned);
        learned.refused_rows += 1;
        learned.refused_rows
    }

    /// For when it has taken the user's own data, so that what it refuses from now on is no sign of a mistake.
    pub fn allow_refusing_most(&self) {
        lock(&self.learned).may_refuse_most = true;
    }

    pub fn may_refuse_most(&self) -> bool {
        lock(&self.learned).may_refuse_most
    }
}
