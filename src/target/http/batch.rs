//! Getting a batch answered: in as many requests as it takes, through faults that pass, and around
//! rows that the service will never take.
//!
//! When a request keeps failing, a row that was answered before is sent alone. If that fails too, the
//! service is down, and the request waits. If not, the request is halved until the row at fault stands alone.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::address::Address;
use super::backoff::Backoff;
use super::client::{Body, Client};
use super::fault::{Fault, FaultKind};
use crate::data::Inputs;
use crate::support::threads::{self, lock};
use crate::target::metered::{CacheKey, Meter};
use crate::{Error, Result};

/// After this many unclear failures of a request, one of its rows may be the cause.
const FAILURES_TO_SUSPECT_ROWS: usize = 3;
/// A lone row is given up after failing this many times running, while another row is answered.
/// An outright refusal counts as half of them.
const FAILURES_TO_GIVE_UP: usize = 6;
/// More refused rows than this stop the audit, if they outnumber the answered ones.
const MANY_REFUSED: usize = 20;
/// Only the first few refused rows get a warning.
const MOST_WARNINGS: usize = 3;

/// A URL that takes inputs, and what has been learned of it.
pub struct Route {
    pub address: Address,
    kind: RouteKind,
    /// The most rows in a request.
    limit: AtomicUsize,
    /// The most rows that the service has answered in one request.
    largest_answered: AtomicUsize,
    /// Requests larger than that hold this lock, so that only one of them runs into an unknown limit.
    size_test: Mutex<()>,
    /// An input that was answered, with which to see whether the service is up.
    answered_before: Mutex<Option<Inputs>>,
    refused_rows: AtomicUsize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum RouteKind {
    Predict,
    Explain,
}

impl Route {
    pub fn new(address: Address, kind: RouteKind, limit: usize) -> Self {
        Self {
            address,
            kind,
            limit: limit.into(),
            largest_answered: 0.into(),
            size_test: Mutex::new(()),
            answered_before: Mutex::new(None),
            refused_rows: 0.into(),
        }
    }

    fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub fn lower_limit(&self, rows: usize) {
        self.limit.fetch_min(rows.max(1), Relaxed);
    }

    fn is_untested_size(&self, rows: usize) -> bool {
        rows > self.largest_answered.load(Relaxed)
    }

    /// Waits for any other request of an untested size. `None` if this one's size is tested, or is by then.
    fn begin_size_test(&self, rows: usize) -> Option<MutexGuard<'_, ()>> {
        if !self.is_untested_size(rows) {
            return None;
        }
        let guard = lock(&self.size_test);
        if self.is_untested_size(rows) { Some(guard) } else { None }
    }

    fn note_answered(&self, inputs: &Inputs) {
        self.largest_answered.fetch_max(inputs.len(), Relaxed);
        lock(&self.answered_before).get_or_insert_with(|| inputs.pick([0]));
    }
}

/// Sends inputs to one route, and gets a reply of type `T` for each.
pub struct Sender<'a, T> {
    pub client: &'a Client,
    pub route: &'a Route,
    pub meter: &'a Meter,
    /// If so, rows that fail are left without a reply at once, and none is sought out as the cause.
    pub expects_refusals: bool,
    pub write: WriteRequest<'a>,
    pub read: ReadReply<'a, T>,
}

type WriteRequest<'a> = Box<dyn Fn(&Inputs) -> Result<Body> + Sync + 'a>;
/// It is told how many inputs were sent.
type ReadReply<'a, T> = Box<dyn Fn(&Body, usize) -> Outcome<T> + Sync + 'a>;
/// What one request brought for each of its inputs. Unlike an [`Error`], a fault may pass.
type Outcome<T> = Result<Vec<T>, Fault>;

/// One batch on its way, as the threads that send it share it.
struct Batch<'a, T> {
    inputs: &'a Inputs,
    /// One for each input, and so are `replies`.
    cache_keys: Vec<CacheKey>,
    replies: Vec<OnceLock<T>>,
    answered_rows: AtomicUsize,
    refused_rows: AtomicUsize,
    /// The first error. It stops new requests, but those in flight still reach the reply cache.
    error: OnceLock<Error>,
}

impl<T> Batch<'_, T> {
    fn has_reply(&self, row: usize) -> bool {
        self.replies[row].get().is_some()
    }
}

/// Whether some rows are half of a request that failed.
#[derive(Clone, Copy, PartialEq)]
enum Suspected {
    No,
    Yes,
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Sender<'_, T> {
    /// The reply for each input, or `None` for one that the service refuses.
    pub fn send_batch(&self, inputs: &Inputs) -> Result<Vec<Option<T>>> {
        let batch = self.start_from_cache(inputs);
        let to_send: Vec<usize> = (0..inputs.len()).filter(|&row| !batch.has_reply(row)).collect();

        let queue = Mutex::new(&to_send[..]);
        let take_rows = || {
            let mut queue = lock(&queue);
            let count = self.route.limit().min(queue.len());
            queue.split_off(..count).filter(|rows| !rows.is_empty())
        };
        let requests = to_send.len().div_ceil(self.route.limit());
        threads::side_by_side(self.client.concurrency.min(requests), || {
            while let Some(rows) = take_rows() {
                if let Err(error) = self.send_rows(&batch, rows, Suspected::No) {
                    batch.error.get_or_init(|| error);
                    break;
                }
            }
        });

        match batch.error.into_inner() {
            Some(error) => Err(error),
            None => Ok(batch.replies.into_iter().map(OnceLock::into_inner).collect()),
        }
    }

    /// A batch that has the replies which an earlier run paid for.
    fn start_from_cache<'a>(&self, inputs: &'a Inputs) -> Batch<'a, T> {
        let is_explanation = self.route.kind == RouteKind::Explain;
        let cache_keys: Vec<CacheKey> =
            inputs.hashes().map(|hash| CacheKey { is_explanation, input_hash: hash.into() }).collect();
        let cached = |key| match self.meter.take_cached::<T>(key) {
            Some(reply) => OnceLock::from(reply),
            None => OnceLock::new(),
        };
        Batch {
            inputs,
            replies: cache_keys.iter().map(cached).collect(),
            cache_keys,
            answered_rows: 0.into(),
            refused_rows: 0.into(),
            error: OnceLock::new(),
        }
    }

    /// Ends with each of `rows` answered or given up, unless the batch has failed.
    fn send_rows(&self, batch: &Batch<T>, rows: &[usize], suspected: Suspected) -> Result<()> {
        let is_suspected = suspected == Suspected::Yes;
        let mut backoff = Backoff::new(self.client);
        // Of the kinds that a row may cause.
        let mut failures = 0;
        let mut failures_while_up = 0;
        while batch.error.get().is_none() {
            let size_test = self.route.begin_size_test(rows.len());
            let limit = self.route.limit();
            if rows.len() > limit {
                drop(size_test);
                return self.send_in_parts(batch, rows, limit, Suspected::No);
            }
            let Err(fault) = self.try_rows(batch, rows)? else { break };
            if fault.kind == FaultKind::TooLarge && rows.len() > 1 {
                self.route.lower_limit(fault.rows_allowed(rows.len()));
                continue;
            }
            if fault.kind == FaultKind::Permanent {
                return Err(self.client.error(&self.route.address, &fault));
            }
            drop(size_test);

            let is_unclear = fault.kind == FaultKind::Unclear;
            if fault.is_refusal() || is_unclear {
                failures += 1;
            }
            let keeps_failing = is_suspected || failures >= FAILURES_TO_SUSPECT_ROWS;
            let may_be_a_row = fault.is_refusal() || (is_unclear && keeps_failing);
            if may_be_a_row && self.expects_refusals {
                return Ok(());
            }
            if may_be_a_row && rows.len() > 1 && (is_suspected || self.is_up(batch, failures)?) {
                return self.send_in_halves(batch, rows);
            }
            if may_be_a_row && rows.len() == 1 && self.is_up(batch, failures)? {
                failures_while_up += if fault.is_refusal() { FAILURES_TO_GIVE_UP / 2 } else { 1 };
                if failures_while_up >= FAILURES_TO_GIVE_UP {
                    return self.give_up(batch, rows[0], &fault);
                }
            } else {
                failures_while_up = 0;
                backoff.wait(&self.route.address, &fault)?;
            }
        }
        Ok(())
    }

    fn send_in_parts(
        &self,
        batch: &Batch<T>,
        rows: &[usize],
        size: usize,
        suspected: Suspected,
    ) -> Result<()> {
        for part in rows.chunks(size) {
            self.send_rows(batch, part, suspected)?;
        }
        Ok(())
    }

    fn send_in_halves(&self, batch: &Batch<T>, rows: &[usize]) -> Result<()> {
        let half = rows.len().div_ceil(2);
        self.send_in_parts(batch, rows, half, Suspected::Yes)?;
        // If no row was at fault, their number was.
        if self.route.is_untested_size(rows.len()) && rows.iter().all(|&row| batch.has_reply(row)) {
            self.route.lower_limit(half);
        }
        Ok(())
    }

    /// Whether the service takes an input that it took before.
    /// Until it has taken one, each number of `failures` tries another of the batch.
    fn is_up(&self, batch: &Batch<T>, failures: usize) -> Result<bool> {
        let answered_before = lock(&self.route.answered_before).clone();
        let count = batch.inputs.len();
        let input = answered_before.unwrap_or_else(|| batch.inputs.pick([count - 1 - failures % count]));
        // The first try may meet the connection that the failure broke.
        Ok(self.try_once(&input)?.is_ok() || self.try_once(&input)?.is_ok())
    }

    fn give_up(&self, batch: &Batch<T>, row: usize, fault: &Fault) -> Result<()> {
        let refused = batch.refused_rows.fetch_add(1, Relaxed) + 1;
        if refused > MANY_REFUSED && refused > batch.answered_rows.load(Relaxed) {
            let fault = Fault::unclear(format!("it refuses most inputs; {}", fault.cause));
            return Err(self.client.error(&self.route.address, &fault));
        }
        if self.route.refused_rows.fetch_add(1, Relaxed) < MOST_WARNINGS {
            let input = match batch.inputs {
                Inputs::Table(table) => format!("the row {}", table.describe(row)),
                Inputs::Images(_) => "an image".into(),
            };
            let cause = self.client.secrets.scrub(&fault.cause);
            tracing::warn!("{} refuses {input}: {cause}", self.route.address);
        }
        self.meter.record_refusal()
    }

    /// One request, whose replies go into the reply cache and the batch.
    fn try_rows(&self, batch: &Batch<T>, rows: &[usize]) -> Result<Result<(), Fault>> {
        let inputs = batch.inputs.pick(rows.iter().copied());
        let cache_keys = rows.iter().map(|&row| batch.cache_keys[row]);
        let replies = match self.request(&inputs, |replies| self.meter.record_replies(cache_keys, replies))? {
            Ok(replies) => replies,
            Err(fault) => return Ok(Err(fault)),
        };
        for (&row, reply) in rows.iter().zip(replies) {
            batch.replies[row].get_or_init(|| reply);
        }
        batch.answered_rows.fetch_add(rows.len(), Relaxed);
        Ok(Ok(()))
    }

    /// One request, with no second try. Its rows count as sent, but its replies are not cached.
    pub fn try_once(&self, inputs: &Inputs) -> Result<Outcome<T>> {
        self.request(inputs, |_| Ok(()))
    }

    /// The request is in flight until `store` has its replies.
    /// Nothing between the permit and `store` may check for cancelling, or a paid reply would be lost.
    fn request(&self, inputs: &Inputs, store: impl FnOnce(&[T]) -> Result<()>) -> Result<Outcome<T>> {
        let body = (self.write)(inputs)?;
        let count = inputs.len();
        let _permit = self.client.rate_limit.acquire(count)?;
        self.meter.record_sent(count)?;
        let outcome = self.post_and_read(&body, count);
        match &outcome {
            Ok(replies) => {
                store(replies)?;
                self.client.note_success();
                self.route.note_answered(inputs);
            }
            Err(fault) if fault.kind == FaultKind::Unreachable => self.meter.record_not_sent(count)?,
            Err(_) => {}
        }
        Ok(outcome)
    }

    fn post_and_read(&self, body: &Body, count: usize) -> Outcome<T> {
        let reply = self.client.send(&self.route.address, Some(body))?;
        let replies = (self.read)(&reply, count)?;
        if replies.len() != count {
            return Err(Fault::unclear(format!("it gave {} answers to {count} inputs", replies.len())));
        }
        Ok(replies)
    }
}
