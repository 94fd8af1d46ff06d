//! What the code that sends requests reports them to.

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::reply_cache::{CacheKey, ReplyCache};
use super::row_counts::{Purpose, RowCounts};
use crate::Result;

/// A [`Metered`](super::Metered) lends this for the length of a call. The default one records nothing.
#[derive(Clone, Default)]
pub struct Meter {
    files: Option<Arc<Files>>,
    /// What the rows that get a reply count as. `None` where a ledger counts them.
    purpose: Option<Purpose>,
}

struct Files {
    row_counts: RowCounts,
    reply_cache: ReplyCache,
}

impl Meter {
    pub(super) fn open(row_counts: &Path, reply_cache: &Path) -> Result<Self> {
        let row_counts = RowCounts::open(row_counts)?;
        let reply_cache = ReplyCache::new(reply_cache.to_owned());
        Ok(Self { files: Some(Arc::new(Files { row_counts, reply_cache })), purpose: None })
    }

    pub(super) fn counted_as(&self, purpose: Purpose) -> Self {
        Self { files: self.files.clone(), purpose: Some(purpose) }
    }

    pub(super) fn reply_cache(&self) -> Option<&ReplyCache> {
        self.files.as_ref().map(|files| &files.reply_cache)
    }

    /// A reply that an earlier run paid for, so that its input need not be sent.
    pub fn take_cached<T: DeserializeOwned>(&self, key: &CacheKey) -> Option<T> {
        self.reply_cache()?.take(key)
    }

    /// Comes before the request leaves, so that a crash cannot hide it.
    pub fn record_sent(&self, rows: usize) -> Result<()> {
        self.count(Purpose::Sent, rows as i64)
    }

    /// Takes back rows that never left, because no connection was made.
    pub fn record_not_sent(&self, rows: usize) -> Result<()> {
        self.count(Purpose::Sent, -(rows as i64))
    }

    /// Caches and counts the replies of one request.
    pub fn record_replies<T: Serialize>(
        &self,
        keys: impl Iterator<Item = CacheKey>,
        replies: &[T],
    ) -> Result<()> {
        if let Some(cache) = self.reply_cache() {
            cache.add(keys.zip(replies))?;
        }
        self.count_for_own_purpose(replies.len())
    }

    /// A row that the service will never take counts like one that it answered.
    pub fn record_refusal(&self) -> Result<()> {
        self.count_for_own_purpose(1)
    }

    /// For rows that are part of the probe whatever comes back, such as one that asks for outputs by name.
    pub fn record_probe_rows(&self, rows: usize) -> Result<()> {
        self.count(Purpose::Probe, rows as i64)
    }

    fn count_for_own_purpose(&self, rows: usize) -> Result<()> {
        match self.purpose {
            Some(purpose) => self.count(purpose, rows as i64),
            None => Ok(()),
        }
    }

    fn count(&self, purpose: Purpose, rows: i64) -> Result<()> {
        match &self.files {
            Some(files) => files.row_counts.add(purpose, rows),
            None => Ok(()),
        }
    }
}
