//! A target whose rows are counted, and whose replies are cached until a ledger has them.

pub mod reply_cache;

use std::path::Path;
use std::sync::Arc;

pub use reply_cache::{Meter, Purpose, ReplyCache, RowCounts};

use super::{Answers, FirstAnswers, OpenedTarget, Target};
use crate::Result;
use crate::data::Inputs;

#[derive(Clone)]
pub struct Metered {
    target: OpenedTarget,
    meter: Option<Arc<Meter>>,
}

impl Metered {
    /// Only a URL needs the two files, so nothing is written for any other target.
    pub fn new(target: &OpenedTarget, row_counts: &Path, reply_cache: &Path) -> Result<Self> {
        let open = |_| {
            Ok(Arc::new(Meter {
                tally: RowCounts::open(row_counts)?,
                journal: ReplyCache::new(reply_cache.to_owned()),
            }))
        };
        let meter = target.remote().map(open).transpose()?;
        Ok(Self { target: target.with_books(meter.clone()), meter })
    }

    /// For the commands that have no run folder.
    pub fn unrecorded(target: &OpenedTarget) -> Self {
        Self { target: target.clone(), meter: None }
    }

    /// The same target, for rows that no ledger counts.
    pub fn counted_as(&self, purpose: Purpose) -> Self {
        Self { target: self.target.counted_as(purpose), meter: self.meter.clone() }
    }

    /// Begins, or goes on with, the batch that follows `spent` queries.
    pub fn begin_batch(&self, spent: usize) -> Result<()> {
        self.meter.as_ref().map_or(Ok(()), |meter| meter.journal.turn_to(spent))
    }

    /// For when a ledger has every reply.
    pub fn discard_cached_replies(&self) {
        self.meter.as_ref().inspect(|meter| meter.journal.discard());
    }

    pub fn answer_and_seek_scores(&self, inputs: &Inputs) -> Result<FirstAnswers> {
        self.target.answer_and_seek_scores(inputs)
    }

    pub fn opened(&self) -> &OpenedTarget {
        &self.target
    }
}

impl Target for Metered {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        self.target.answer(inputs)
    }

    fn fingerprint(&self) -> String {
        self.target.fingerprint()
    }
}
