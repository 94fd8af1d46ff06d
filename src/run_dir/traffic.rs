//! The books of an audit of a URL, in its run folder.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::oracle::LedgerReader;
use crate::results::Traffic;
use crate::target::{Metered, OpenedTarget, Purpose, RowCounts};

pub const TALLY_FILE: &str = "traffic.jsonl";
pub const JOURNAL_FILE: &str = "journal.bin";

pub fn metered(target: &OpenedTarget, run: &Path, own: &Path) -> Result<Metered> {
    Metered::new(target, &run.join(TALLY_FILE), &own.join(JOURNAL_FILE))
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
