//! Accounting for every row that an audit sent to a URL.

use std::collections::BTreeMap;

use super::{RunDir, TrialRecord};
use crate::Result;
use crate::oracle::LedgerReader;
use crate::results::Traffic;
use crate::target::{Purpose, RowCounts};

/// `None` if the target is no URL. `scoring` is the number of scoring inputs.
pub fn account(
    run: &RunDir,
    scoring: usize,
    trials: &BTreeMap<String, TrialRecord>,
) -> Result<Option<Traffic>> {
    if !run.row_counts().exists() {
        return Ok(None);
    }
    let mut budget = 0;
    for (name, record) in trials.iter().filter(|(_, record)| record.was_paid_for()) {
        if record.ended {
            budget += record.result.queries;
            continue;
        }
        // A trial that is running may be in the middle of a record.
        for exchange in LedgerReader::open(&run.trial(name).ledger())?.map_while(Result::ok) {
            budget += exchange.answers.asked();
        }
    }
    let sums = RowCounts::sums(&run.row_counts())?;
    let rows = |purpose: Purpose| sums.get(&purpose).map_or(0, |&sum| sum.max(0) as usize);
    let sent = rows(Purpose::Sent);
    let probe = rows(Purpose::Probe);
    let explainer = rows(Purpose::Explainer);
    let retries = sent.saturating_sub(budget + scoring + probe + explainer);
    Ok(Some(Traffic { sent, budget, scoring, probe, explainer, retries }))
}
