//! Getting a batch answered: in as many requests as it takes, through faults that pass, and around
//! rows that the service will never take.
//!
//! When a request keeps failing, a row that was answered before is sent alone. If that fails too, the
//! service is down, and the request waits. If not, the request is halved until the row at fault stands alone.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::address::Address;
use super::client::{Body, Client};
use super::fault::{Fault, FaultKind};
use crate::data::Inputs;
use crate::support::threads::{self, lock};
use crate::target::metered::reply_cache::{Key, Meter, Purpose};
use crate::{Error, Result};

/// The failures of a request after which its rows come under suspicion.
const SUSPICIOUS: usize = 3;
/// How often a lone row must fail in a row, while another is answered, to be given up.
const STRIKES: usize = 6;
/// More refused rows than this stop the audit, if they outnumber the answered ones.
const MANY_REFUSED: usize = 20;
const WARNINGS: usize = 3;

/// A URL that takes inputs, and what has been learned of it.
pub struct Route {
    pub address: Address,
    explains: bool,
    /// The most rows in a request.
    limit: AtomicUsize,
    /// The most rows that it has taken.
    proven: AtomicUsize,
    /// Larger requests go one at a time, so that a limit is met only once.
    venturing: Mutex<()>,
    answered_before: Mutex<Option<Inputs>>,
    refusals: AtomicUsize,
}

impl Route {
    pub fn new(address: Address, explains: bool, limit: usize) -> Self {
        let (proven, venturing, answered_before, refusals) = Default::default();
        Self { address, explains, limit: limit.into(), proven, venturing, answered_before, refusals }
    }

    pub fn lower_limit(&self, rows: usize) {
        self.limit.fetch_min(rows.max(1), Relaxed);
    }
}

pub struct Courier<'a, T> {
    pub client: &'a Client,
    pub route: &'a Route,
    pub books: Option<&'a Meter>,
    /// What the answers count as, unless a ledger counts them.
    pub item: Option<Purpose>,
    pub write: &'a (dyn Fn(&Inputs) -> Result<Body> + Sync),
    pub read: &'a (dyn Fn(&Body, &Inputs) -> Outcome<T> + Sync),
}

/// What one request brought for each of its inputs.
type Outcome<T> = Result<Vec<T>, Fault>;

/// One batch on its way.
struct Batch<'a, T> {
    inputs: &'a Inputs,
    keys: Vec<Key>,
    answers: Vec<OnceLock<T>>,
    answered: AtomicUsize,
    refused: AtomicUsize,
    failure: OnceLock<Error>,
}

impl<T: Serialize + DeserializeOwned + Send + Sync> Courier<'_, T> {
    /// The answer to each input, or `None` for one that the service refuses.
    pub fn deliver(&self, inputs: &Inputs) -> Result<Vec<Option<T>>> {
        let keys: Vec<Key> = inputs.hashes().map(|hash| (self.route.explains, hash.into())).collect();
        let paid_for = |key| self.books.and_then(|books| books.journal.take::<T>(key));
        let answers: Vec<_> =
            keys.iter().map(|key| paid_for(key).map_or_else(OnceLock::new, OnceLock::from)).collect();
        let open: Vec<usize> = (0..inputs.len()).filter(|&row| answers[row].get().is_none()).collect();
        let (answered, refused, failure) = Default::default();
        let batch = Batch { inputs, keys, answers, answered, refused, failure };

        let waiting = Mutex::new(&open[..]);
        let next = || {
            let mut waiting = lock(&waiting);
            let count = self.limit().min(waiting.len());
            waiting.split_off(..count).filter(|rows| !rows.is_empty())
        };
        let work = || {
            if let Err(error) = std::iter::from_fn(next).try_for_each(|rows| self.settle(&batch, rows, false))
            {
                batch.failure.get_or_init(|| error);
            }
        };
        threads::side_by_side(self.client.concurrency.min(open.len().div_ceil(self.limit())), work);
        batch
            .failure
            .into_inner()
            .map_or(Ok(batch.answers.into_iter().map(OnceLock::into_inner).collect()), Err)
    }

    /// One request, with no second try.
    pub fn try_once(&self, inputs: &Inputs) -> Result<Outcome<T>> {
        self.send(inputs, |_| Ok(()))
    }

    fn limit(&self) -> usize {
        self.route.limit.load(Relaxed)
    }

    /// Ends with each of `rows` answered or given up. They are `suspect` if they are half of a failed request.
    fn settle(&self, batch: &Batch<T>, rows: &[usize], suspect: bool) -> Result<()> {
        let (address, mut patience) = (&self.route.address, self.client.patience());
        let (mut failures, mut strikes) = (0, 0);
        while batch.failure.get().is_none() {
            let venture = (rows.len() > self.route.proven.load(Relaxed)).then(|| lock(&self.route.venturing));
            let limit = self.limit();
            if rows.len() > limit {
                drop(venture);
                return rows.chunks(limit).try_for_each(|rows| self.settle(batch, rows, false));
            }
            let venture = venture.filter(|_| rows.len() > self.route.proven.load(Relaxed));
            let Err(fault) = self.attempt(batch, rows)? else { break };
            let is_refusal = match fault.kind {
                FaultKind::TooLarge if rows.len() > 1 => {
                    self.route.lower_limit(fault.rows_allowed(rows.len()));
                    continue;
                }
                FaultKind::Lasting => return Err(self.client.error(address, &fault)),
                kind => matches!(kind, FaultKind::Rejected | FaultKind::TooLarge),
            };
            drop(venture);
            failures += usize::from(is_refusal || fault.kind == FaultKind::Unclear);
            let may_be_a_row =
                is_refusal || fault.kind == FaultKind::Unclear && (suspect || failures >= SUSPICIOUS);
            if may_be_a_row && rows.len() > 1 && (suspect || self.is_up(batch, failures)?) {
                return self.halve(batch, rows);
            }
            if may_be_a_row && rows.len() == 1 && self.is_up(batch, failures)? {
                strikes += if is_refusal { STRIKES / 2 } else { 1 };
                if strikes >= STRIKES {
                    return self.give_up(batch, rows[0], &fault);
                }
            } else {
                strikes = 0;
                patience.wait(address, &fault)?;
            }
        }
        Ok(())
    }

    fn halve(&self, batch: &Batch<T>, rows: &[usize]) -> Result<()> {
        let half = rows.len().div_ceil(2);
        rows.chunks(half).try_for_each(|rows| self.settle(batch, rows, true))?;
        // If no row was at fault, their number was.
        if rows.len() > self.route.proven.load(Relaxed)
            && rows.iter().all(|&row| batch.answers[row].get().is_some())
        {
            self.route.lower_limit(half);
        }
        Ok(())
    }

    /// Whether the service takes a row that it took before. At first, the batch's rows take turns at that.
    fn is_up(&self, batch: &Batch<T>, turn: usize) -> Result<bool> {
        let known = lock(&self.route.answered_before).clone();
        let count = batch.inputs.len();
        let row = known.unwrap_or_else(|| batch.inputs.pick([count - 1 - turn % count]));
        // The first try may meet the connection that the failure broke.
        Ok(self.try_once(&row)?.is_ok() || self.try_once(&row)?.is_ok())
    }

    fn give_up(&self, batch: &Batch<T>, row: usize, fault: &Fault) -> Result<()> {
        let refused = batch.refused.fetch_add(1, Relaxed) + 1;
        if refused > MANY_REFUSED.max(batch.answered.load(Relaxed)) {
            let fault = Fault::unclear(format!("it refuses most inputs; {}", fault.cause));
            return Err(self.client.error(&self.route.address, &fault));
        }
        if self.route.refusals.fetch_add(1, Relaxed) < WARNINGS {
            let input = match batch.inputs {
                Inputs::Table(table) => format!("the row {}", table.describe(row)),
                Inputs::Images(_) => "an image".into(),
            };
            tracing::warn!(
                "{} refuses {input}: {}",
                self.route.address,
                self.client.secrets.scrub(&fault.cause)
            );
        }
        self.count(self.item, 1)
    }

    fn attempt(&self, batch: &Batch<T>, rows: &[usize]) -> Result<Result<(), Fault>> {
        let keep = |answers: &[T]| {
            if let Some(books) = self.books {
                books.journal.add(rows.iter().map(|&row| batch.keys[row]).zip(answers))?;
            }
            self.count(self.item, rows.len() as i64)
        };
        let outcome = self.send(&batch.inputs.pick(rows.iter().copied()), keep)?;
        Ok(outcome.map(|answers| {
            rows.iter().zip(answers).for_each(|(&row, answer)| drop(batch.answers[row].set(answer)));
            batch.answered.fetch_add(rows.len(), Relaxed);
        }))
    }

    /// The request is in flight until `keep` has its answers.
    fn send(&self, inputs: &Inputs, keep: impl FnOnce(&[T]) -> Result<()>) -> Result<Outcome<T>> {
        let (body, count) = ((self.write)(inputs)?, inputs.len());
        let _turn = self.client.pace.wait(count);
        self.count(Some(Purpose::Sent), count as i64)?;
        let reply = self.client.send(&self.route.address, Some(&body));
        let outcome =
            reply.and_then(|reply| (self.read)(&reply, inputs)).and_then(|answers| match answers.len() {
                given if given == count => Ok(answers),
                given => Err(Fault::unclear(format!("it gave {given} answers to {count} inputs"))),
            });
        match &outcome {
            Ok(answers) => {
                keep(answers)?;
                self.client.note_success();
                self.route.proven.fetch_max(count, Relaxed);
                lock(&self.route.answered_before).get_or_insert_with(|| inputs.pick([0]));
            }
            Err(fault) if fault.kind == FaultKind::Unreachable => {
                self.count(Some(Purpose::Sent), -(count as i64))?
            }
            Err(_) => {}
        }
        Ok(outcome)
    }

    fn count(&self, item: Option<Purpose>, rows: i64) -> Result<()> {
        self.books.zip(item).map_or(Ok(()), |(books, item)| books.tally.add(item, rows))
    }
}
