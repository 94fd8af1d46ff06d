//! What a trial's ledger shows, once its method is done.

use std::collections::HashSet;
use std::path::Path;

use crate::data::Inputs;
use crate::defence::prada::Watcher;
use crate::explain::QualityMetrics;
use crate::oracle::{LedgerReader, Sent};
use crate::score::Scorer;
use crate::{Result, report};

/// Counts the refusals, measures the explanations and runs the detector, all into `result`.
/// Returns the scoring inputs that the method saw.
pub fn review(
    ledger: &Path,
    scorer: &Scorer,
    quality_metrics: Option<&QualityMetrics>,
    mut watcher: Option<Watcher>,
    result: &mut crate::results::Trial,
) -> Result<HashSet<usize>> {
    let (mut seen, mut tally) = (HashSet::new(), quality_metrics.map(QualityMetrics::tally));
    for exchange in LedgerReader::open(ledger)? {
        let exchange = exchange?;
        result.refused += exchange.answers.refused.len();
        let exchange = exchange.answered();
        seen.extend(scorer.matches(exchange.inputs.hashes()));
        match (&mut watcher, &exchange.inputs) {
            (Some(watcher), Sent::Inputs(inputs)) => watcher.add(inputs, exchange.answers.labels())?,
            _ => watcher = None,
        }
        if let Some((tally, found)) = tally.as_mut().zip(exchange.counterfactuals) {
            let queries =
                if let Sent::Inputs(Inputs::Table(rows)) = &exchange.inputs { Some(rows) } else { None };
            seen.extend(scorer.matches((0..found.rows.len()).map(|row| found.rows.row_hash(row))));
            tally.add(queries, &exchange.answers, &found)?;
        }
    }
    result.explanations = tally.and_then(|tally| tally.total());
    result.detection = watcher.and_then(Watcher::detection);
    Ok(seen)
}
