//! A target whose rows are counted, and whose replies are cached until a ledger has them.
//!
//! So no row that a service was paid for is lost in a crash, or paid for again on a resume.

mod meter;
mod reply_cache;
mod row_counts;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub(super) use meter::Meter;
pub(super) use reply_cache::CacheKey;
pub use row_counts::{Purpose, RowCounts};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::reply_cache::ReplyCache;
use super::{Answers, FirstAnswers, Location, OpenedTarget, Target};
use crate::Result;
use crate::data::Inputs;
use crate::support::threads::lock;

/// Each trial has its own, and so have the probe and the scoring together. Clones share their files.
#[derive(Clone)]
pub struct Metered {
    target: OpenedTarget,
    meter: Meter,
    /// Where a URL's answers to an explainer's training rows are kept.
    training_answers: Option<PathBuf>,
}

impl Metered {
    /// Only a URL needs the two files, so nothing is written for any other target.
    pub fn new(target: &OpenedTarget, row_counts: &Path, reply_cache: &Path) -> Result<Self> {
        let meter = match target.location() {
            Location::Url(_) => Meter::open(row_counts, reply_cache)?,
            Location::File | Location::Rust | Location::Python => Meter::default(),
        };
        Ok(Self { meter, ..Self::unrecorded(target) })
    }

    /// For the commands that have no run folder.
    pub fn unrecorded(target: &OpenedTarget) -> Self {
        Self { target: target.clone(), meter: Meter::default(), training_answers: None }
    }

    pub fn keeping_training_answers(self, path: PathBuf) -> Self {
        Self { training_answers: Some(path), ..self }
    }

    /// The same target, for rows that no ledger counts.
    pub fn counted_as(&self, purpose: Purpose) -> Self {
        Self { meter: self.meter.counted_as(purpose), ..self.clone() }
    }

    /// The same target, for rows that are asked again to see whether it has changed.
    pub fn for_checks(&self) -> Self {
        Self { meter: self.meter.counted_as(Purpose::Probe).uncached(), ..self.clone() }
    }

    /// As [`Target::answer`], for an explainer's training rows. A URL is paid for each once, over all trials and runs.
    pub fn answer_training_rows(&self, rows: &Inputs) -> Result<Answers> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let (Some(path), Some(_)) = (&self.training_answers, self.target.endpoint()) else {
            return self.answer(rows);
        };
        let _turn = lock(&ONE_AT_A_TIME);
        let cache = ReplyCache::new(path.clone());
        cache.begin_batch(0)?;
        let mut meter = self.meter.clone();
        meter.reply_cache = Some(Arc::new(cache));
        self.target.answer_on(rows, &meter)
    }

    /// Begins, or goes on with, the batch that follows `spent` queries.
    pub fn begin_batch(&self, spent: usize) -> Result<()> {
        match &self.meter.reply_cache {
            Some(cache) => cache.begin_batch(spent),
            None => Ok(()),
        }
    }

    /// For when a ledger has every reply.
    pub fn discard_cached_replies(&self) {
        if let Some(cache) = &self.meter.reply_cache {
            cache.discard();
        }
    }

    /// As [`Target::answer`], but a URL is also asked for its scores by name.
    pub fn answer_and_seek_scores(&self, inputs: &Inputs) -> Result<FirstAnswers> {
        self.target.first_answers(inputs, &self.meter)
    }

    /// For inputs that may be in a form which the target does not take. `None` if it does not.
    pub(super) fn try_answer(&self, inputs: &Inputs) -> Result<Option<Answers>> {
        self.target.try_answer(inputs, &self.meter)
    }

    /// Counts rows that were sent before this meter was opened, as part of the probe.
    pub fn add_probe_rows(&self, rows: usize) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        self.meter.record_sent(rows)?;
        self.meter.record_probe_rows(rows)
    }

    /// The service's own explanation of each input, or `None` for one that it refuses.
    ///
    /// `read` finds the explanations in a reply to as many inputs as it is told.
    /// The target must have an [`explainer_address`](super::UrlInfo::explainer_address).
    pub fn explanations<T: Serialize + DeserializeOwned + Send + Sync>(
        &self,
        inputs: &Inputs,
        read: impl Fn(&Value, usize) -> Result<Vec<T>, String> + Sync,
    ) -> Result<Vec<Option<T>>> {
        let endpoint = self.target.endpoint().expect("only a URL has an explainer's address");
        endpoint.explain(inputs, &self.meter.counted_as(Purpose::Explainer), read)
    }

    /// For facts about the target. Rows that are asked through it are neither counted nor cached.
    pub fn opened(&self) -> &OpenedTarget {
        &self.target
    }
}

impl Target for Metered {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        self.target.answer_on(inputs, &self.meter)
    }

    fn fingerprint(&self) -> String {
        self.target.fingerprint()
    }

    fn is_regressor(&self) -> bool {
        self.target.is_regressor()
    }
}
