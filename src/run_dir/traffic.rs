//! The books of an audit of a URL, in its run folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::Result;
use crate::oracle::LedgerReader;
use crate::report::Traffic;
use crate::target::OpenedTarget;
use crate::target::metered::{Meter, Purpose, ReplyCache, RowCounts};

pub const TALLY_FILE: &str = "traffic.jsonl";
pub const JOURNAL_FILE: &str = "journal.bin";

/// The books for the work whose ledger lies in `own`, within the run folder `run`. Only a URL needs any.
pub fn books(target: &OpenedTarget, run: &Path, own: &Path) -> Result<Option<Arc<Meter>>> {
    let open = |_| {
        Ok(Arc::new(Meter {
            tally: RowCounts::open(&run.join(TALLY_FILE))?,
            journal: ReplyCache::new(own.join(JOURNAL_FILE)),
        }))
    };
    target.remote().map(open).transpose()
}

/// `ended` are the queries of the trials that have, and `unfinished` the ledgers of the others.
pub fn account(run: &Path, scoring: usize, ended: usize, unfinished: &[PathBuf]) -> Result<Option<Traffic>> {
    let path = run.join(TALLY_FILE);
    if !path.exists() {
        return Ok(None);
    }
    let mut budget = ended;
    for ledger in unfinished {
        // A trial that is running may be in the middle of a record.
        budget += LedgerReader::open(ledger)?
            .map_while(Result::ok)
            .map(|exchange| exchange.answers.asked())
            .sum::<usize>();
    }
    let sums = RowCounts::sums(&path)?;
    let [sent, probe, explainer] = [Purpose::Sent, Purpose::Probe, Purpose::Explainer]
        .map(|item| sums.get(&item).map_or(0, |&sum| sum.max(0) as usize));
    let retries = sent.saturating_sub(budget + scoring + probe + explainer);
    Ok(Some(Traffic { sent, budget, scoring, probe, explainer, retries }))
}
