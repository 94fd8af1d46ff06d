//! Getting a batch answered: in as many requests as it takes, through faults that pass, and around
//! rows that the service will never take.
//!
//! When a request fails, a row that was answered before is sent alone. If that fails too, the service is
//! down, and the request waits. If not, the request is split until the row at fault stands alone.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::backoff::Backoff;
use super::client::{Body, Client};
use super::fault::{Fault, FaultKind};
use super::route::{Route, RouteKind};
use crate::data::Inputs;
use crate::support::threads::{self, lock};
use crate::target::metered::{CacheKey, Meter};
use crate::{Error, Result};

/// A lone row is given up after this many unclear failures running, while another row is answered.
/// It takes twice as many on a route whose failures have been seen to pass.
const FAILURES_TO_GIVE_UP: usize = 4;
/// A row is given up after this many replies that hold null for it.
const BLANKS_TO_GIVE_UP: usize = 2;
/// A request of untested size is halved once it has been told to wait this often.
const BUSY_TO_HALVE: usize = 4;
/// More refused rows than this stop the work, if they outnumber the answered ones.
const MANY_REFUSED: usize = 20;
/// Only the first few refused rows get a warning.
const MOST_WARNINGS: usize = 3;

/// Sends inputs to one route, and gets a reply of type `T` for each.
pub struct Sender<'a, T> {
    pub client: &'a Client,
    pub route: &'a Route,
    pub meter: &'a Meter,
    pub patience: Patience,
    pub write: WriteRequest<'a>,
    pub read: ReadReply<'a, T>,
    /// A request with fewer rows is filled up to this many, which the service then counts.
    pub fixed_rows: Option<usize>,
}

/// What to do about a failure that a row may have caused.
#[derive(Clone, Copy, PartialEq)]
pub enum Patience {
    /// Seek out the row, and wait through an outage.
    Full,
    /// Seek out the row, but stop soon if none is answered.
    Short,
    /// Leave all the request's rows without a reply.
    None,
}

type WriteRequest<'a> = Box<dyn Fn(&Inputs) -> Result<Body> + Sync + 'a>;
/// It is told how many inputs were sent.
type ReadReply<'a, T> = Box<dyn Fn(&Body, usize) -> Outcome<T> + Sync + 'a>;
/// What one request brought for each of its inputs: `None` for null. Unlike an [`Error`], a fault may pass.
pub type Outcome<T> = Result<Vec<Option<T>>, Fault>;

/// One batch on its way, as the threads that send it share it.
struct Batch<'a, T> {
    inputs: &'a Inputs,
    /// One for each input, and so are `replies`.
    cache_keys: Vec<CacheKey>,
    /// A row that was given up has `None`.
    replies: Vec<OnceLock<Option<T>>>,
    answered_rows: AtomicUsize,
    refused_rows: AtomicUsize,
    /// The first error. It stops new requests, but those in flight still reach the reply cache.
    error: OnceLock<Error>,
}

impl<T> Batch<'_, T> {
    fn is_open(&self, row: usize) -> bool {
        self.replies[row].get().is_none()
    }

    fn is_answered(&self, row: usize) -> bool {
        self.replies[row].get().is_some_and(Option::is_some)
    }
}

/// Whether some rows are part of a request that failed while the service was up.
#[derive(Clone, Copy, PartialEq)]
enum Suspected {
    No,
    Yes,
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Sender<'_, T> {
    /// The reply for each input, or `None` for one that the service refuses.
    pub fn send_batch(&self, inputs: &Inputs) -> Result<Vec<Option<T>>> {
        let batch = self.start_from_cache(inputs);
        let to_send: Vec<usize> = (0..inputs.len()).filter(|&row| batch.is_open(row)).collect();

        let queue = Mutex::new(&to_send[..]);
        let take_rows = || {
            let mut queue = lock(&queue);
            let count = self.route.size().min(queue.len());
            queue.split_off(..count).filter(|rows| !rows.is_empty())
        };
        let requests = to_send.len().div_ceil(self.route.size());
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
            None => Ok(batch.replies.into_iter().map(|reply| reply.into_inner().flatten()).collect()),
        }
    }

    /// A batch that has the replies and refusals which an earlier run paid for.
    fn start_from_cache<'a>(&self, inputs: &'a Inputs) -> Batch<'a, T> {
        let is_explanation = self.route.kind == RouteKind::Explain;
        let cache_keys: Vec<CacheKey> =
            inputs.hashes().map(|hash| CacheKey { is_explanation, input_hash: hash.into() }).collect();
        let cached = |key| match self.meter.take_cached::<T>(key) {
            Some(reply) => OnceLock::from(reply),
            None => OnceLock::new(),
        };
        let replies: Vec<OnceLock<Option<T>>> = cache_keys.iter().map(cached).collect();
        let answered_rows = replies.iter().filter_map(OnceLock::get).flatten().count().into();
        Batch { inputs, replies, cache_keys, answered_rows, refused_rows: 0.into(), error: OnceLock::new() }
    }

    /// Ends with each of `rows` answered or given up, unless the batch has failed.
    fn send_rows(&self, batch: &Batch<T>, rows: &[usize], suspected: Suspected) -> Result<()> {
        let mut rows = rows.to_vec();
        let mut backoff = match self.patience {
            Patience::Full => Backoff::new(self.client),
            Patience::Short | Patience::None => Backoff::impatient(self.client),
        };
        // Both count from when the service was last found to be down.
        let mut failures = 0;
        let mut blanks = 0;
        let mut turned_away = 0;
        while batch.error.get().is_none() {
            let size_test = self.route.begin_size_test(rows.len());
            if rows.len() > self.route.size() {
                drop(size_test);
                return self.send_in_parts(batch, &rows, suspected);
            }
            let outcome = self.try_rows(batch, &rows)?;
            let kind = outcome.as_ref().err().map(|fault| fault.kind);
            // A quota of rows never lets a request through that is larger than the quota itself.
            turned_away += usize::from(kind == Some(FaultKind::Busy) && size_test.is_some());
            if (kind == Some(FaultKind::TooLarge) || turned_away >= BUSY_TO_HALVE) && rows.len() > 1 {
                self.route.note_too_large(rows.len());
                continue;
            }
            drop(size_test);

            let (fault, is_time_to_blame_rows) = match outcome {
                Ok(()) => {
                    rows.retain(|&row| batch.is_open(row));
                    if rows.is_empty() {
                        if failures > 0 {
                            self.route.note_flaky();
                        }
                        break;
                    }
                    blanks += 1;
                    (
                        Fault::unusable_reply("it holds null or an error in place of an answer"),
                        blanks >= BLANKS_TO_GIVE_UP,
                    )
                }
                Err(fault) if matches!(fault.kind, FaultKind::Permanent | FaultKind::Ambiguous) => {
                    return Err(self.client.error(&self.route.address, &fault));
                }
                Err(fault) if !fault.may_be_a_row() => {
                    backoff.wait(&self.route.address, &fault)?;
                    continue;
                }
                Err(fault) => {
                    failures += 1;
                    blanks = 0;
                    let is_time = fault.is_refusal() || failures >= self.failures_to_blame(rows.len());
                    (fault, is_time)
                }
            };

            if self.patience == Patience::None {
                if is_time_to_blame_rows {
                    break;
                }
                continue;
            }
            let can_split = rows.len() > 1 && blanks == 0;
            if can_split && (suspected == Suspected::Yes || self.is_up(batch, backoff.failures())?) {
                return self.split(batch, &rows, &fault);
            }
            // Each look at the service costs a row, so it is taken only before a lone row's first retry and after its last.
            let needs_no_look = !is_time_to_blame_rows && (blanks > 0 || failures > 1);
            if !can_split && (needs_no_look || self.is_up(batch, backoff.failures())?) {
                if is_time_to_blame_rows {
                    return self.give_up(batch, &rows, &fault);
                }
                continue;
            }
            failures = 0;
            blanks = 0;
            backoff.wait(&self.route.address, &fault)?;
        }
        Ok(())
    }

    /// How many unclear failures of a request of `rows` it takes to blame those.
    fn failures_to_blame(&self, rows: usize) -> usize {
        match self.patience {
            Patience::None => 2,
            _ if rows > 1 => 1,
            _ if self.route.is_flaky() => 2 * FAILURES_TO_GIVE_UP,
            _ => FAILURES_TO_GIVE_UP,
        }
    }

    fn send_in_parts(&self, batch: &Batch<T>, mut rows: &[usize], suspected: Suspected) -> Result<()> {
        let half = rows.len().div_ceil(2);
        while !rows.is_empty() {
            let (part, rest) = rows.split_at(self.route.size().min(half).min(rows.len()));
            self.send_rows(batch, part, suspected)?;
            rows = rest;
        }
        Ok(())
    }

    /// Sends the rows of a request that failed while the service was up.
    fn split(&self, batch: &Batch<T>, rows: &[usize], fault: &Fault) -> Result<()> {
        self.route.note_failure(rows.len());
        self.send_in_parts(batch, rows, Suspected::Yes)?;
        if rows.iter().all(|&row| batch.is_answered(row)) {
            // No row was at fault, so their number was, unless this is the first failure of a kind that may pass.
            let may_have_passed = !fault.is_refusal() && !self.route.note_flaky();
            if self.route.is_untested_size(rows.len()) && !may_have_passed {
                self.route.note_too_large(rows.len());
            }
        }
        Ok(())
    }

    /// Whether the service answers an input that it answered before.
    /// Until it has answered one, each `attempt` tries others from all over the batch.
    fn is_up(&self, batch: &Batch<T>, attempt: usize) -> Result<bool> {
        let count = batch.inputs.len();
        // The first try may meet the connection that the failure broke.
        for turn in [2 * attempt, 2 * attempt + 1] {
            let any_row = || batch.inputs.pick([count - 1 - turn * (count / 7 + 1) % count]);
            let input = self.route.answered_before().unwrap_or_else(any_row);
            if self.try_once(&input)?.is_ok_and(|replies| replies[0].is_some()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn give_up(&self, batch: &Batch<T>, rows: &[usize], fault: &Fault) -> Result<()> {
        let refused = batch.refused_rows.fetch_add(rows.len(), Relaxed) + rows.len();
        let refuses_most = refused > MANY_REFUSED && refused > batch.answered_rows.load(Relaxed);
        if refuses_most && !self.route.may_refuse_most() {
            let fault = Fault::unclear(format!("it refuses most inputs; {}", fault.cause));
            return Err(self.client.error(&self.route.address, &fault));
        }
        for &row in rows {
            if self.route.note_refusal() <= MOST_WARNINGS {
                let input = match batch.inputs {
                    Inputs::Table(table) => format!("the row {}", table.describe(row)),
                    Inputs::Images(_) => "an image".into(),
                };
                let cause = self.client.secrets.scrub(&fault.cause);
                tracing::warn!("{} refuses {input}: {cause}", self.route.address);
            }
            batch.replies[row].get_or_init(|| None);
        }
        self.meter.record_replies::<T>(rows.iter().map(|&row| (batch.cache_keys[row], None)))
    }

    /// One request, whose answers go into the reply cache and the batch.
    fn try_rows(&self, batch: &Batch<T>, rows: &[usize]) -> Result<Result<(), Fault>> {
        let inputs = batch.inputs.pick(rows.iter().copied());
        let store = |replies: &[Option<T>]| {
            let all = rows.iter().zip(replies).map(|(&row, reply)| (batch.cache_keys[row], reply.as_ref()));
            self.meter.record_replies(all.filter(|(_, reply)| reply.is_some()))
        };
        let replies = match self.request(&inputs, store)? {
            Ok(replies) => replies,
            Err(fault) => return Ok(Err(fault)),
        };
        for (&row, reply) in rows.iter().zip(replies).filter(|(_, reply)| reply.is_some()) {
            batch.replies[row].get_or_init(|| reply);
            batch.answered_rows.fetch_add(1, Relaxed);
        }
        Ok(Ok(()))
    }

    /// One request, with no second try. Its rows count as sent, but its replies are not cached.
    pub fn try_once(&self, inputs: &Inputs) -> Result<Outcome<T>> {
        self.request(inputs, |_| Ok(()))
    }

    /// The request is in flight until `store` has its replies.
    /// Nothing between the permit and `store` may check for cancelling, or a paid reply would be lost.
    fn request(&self, inputs: &Inputs, store: impl FnOnce(&[Option<T>]) -> Result<()>) -> Result<Outcome<T>> {
        let count = self.fixed_rows.unwrap_or(0).max(inputs.len());
        let body = if count > inputs.len() {
            (self.write)(&inputs.pick((0..inputs.len()).cycle().take(count)))?
        } else {
            (self.write)(inputs)?
        };
        let _permit = self.client.rate_limit.acquire(count)?;
        self.meter.record_sent(count)?;
        let mut outcome = self.post_and_read(&body, count);
        if !outcome.as_ref().is_err_and(|fault| fault.kind == FaultKind::Unreachable) {
            self.client.rows_sent.fetch_add(count, Relaxed);
        }
        match &mut outcome {
            Ok(replies) => {
                replies.truncate(inputs.len());
                store(replies)?;
                let answered = replies.iter().position(Option::is_some);
                if answered.is_some() {
                    self.client.note_success();
                }
                self.route.note_taken(inputs, answered);
            }
            Err(fault) => {
                self.route.note_fault(fault);
                if fault.kind == FaultKind::Unreachable {
                    self.meter.record_not_sent(count)?;
                }
            }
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
