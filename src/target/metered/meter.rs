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
    row_counts: Option<Arc<RowCounts>>,
    pub(super) reply_cache: Option<Arc<ReplyCache>>,
    /// What the rows that get a reply count as. `None` where a ledger counts them.
    purpose: Option<Purpose>,
}

impl Meter {
    pub(super) fn open(row_counts: &Path, reply_cache: &Path) -> Result<Self> {
        Ok(Self {
            row_counts: Some(Arc::new(RowCounts::open(row_counts)?)),
            reply_cache: Some(Arc::new(ReplyCache::new(reply_cache.to_owned()))),
            purpose: None,
        })
    }

    pub fn counted_as(&self, purpose: Purpose) -> Self {
        Self { purpose: Some(purpose), ..self.clone() }
    }

    /// For rows that the caller counts itself.
    pub fn without_purpose(&self) -> Self {
        Self { purpose: None, ..self.clone() }
    }

    /// For rows that must reach the service, and whose replies are not to be kept.
    pub fn uncached(&self) -> Self {
        Self { reply_cache: None, ..self.clone() }
    }

    /// A reply that an earlier run paid for, so that its input need not be sent. The inner `None` is a refusal.
    pub fn take_cached<T: DeserializeOwned>(&self, key: &CacheKey) -> Option<Option<T>> {
        self.reply_cache.as_ref()?.take(key)
    }

    /// Comes before the request leaves, so that a crash cannot hide it.
    pub fn record_sent(&self, rows: usize) -> Result<()> {
        self.count(Purpose::Sent, rows as i64)
    }

    /// Takes back rows that never left, because no connection was made.
    pub fn record_not_sent(&self, rows: usize) -> Result<()> {
        self.count(Purpose::Sent, -(rows as i64))
    }

    /// Caches and counts some replies. `None` is for a row that the service will never take, which counts alike.
    pub fn record_replies<'a, T: Serialize + 'a>(
        &self,
        replies: impl Iterator<Item = (CacheKey, Option<&'a T>)>,
    ) -> Result<()> {
        let replies: Vec<_> = replies.collect();
        let count = replies.len();
        if let Some(cache) = &self.reply_cache {
            cache.add(replies.into_iter())?;
        }
        match self.purpose {
            Some(purpose) => self.count(purpose, count as i64),
            None => Ok(()),
        }
    }

    /// For rows that are part of the probe whatever comes back, such as one that asks for outputs by name.
    pub fn record_probe_rows(&self, rows: usize) -> Result<()> {
        self.count(Purpose::Probe, rows as i64)
    }

    fn count(&self, purpose: Purpose, rows: i64) -> Result<()> {
        match &self.row_counts {
            Some(row_counts) => row_counts.add(purpose, rows),
            None => Ok(()),
        }
    }
}
