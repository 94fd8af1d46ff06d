//! What a trial's ledger shows of its queries.

use std::collections::HashSet;
use std::path::Path;

use super::reference::Reference;
use crate::Result;
use crate::data::Inputs;
use crate::defence::prada::{Detection, Watcher};
use crate::explain::{ExplanationQuality, QualityMetrics};
use crate::oracle::{LedgerReader, Sent};
use crate::plan::Setup;
use crate::score::Scorer;

pub struct LedgerStats {
    /// How many queries the target refused.
    pub refused: usize,
    /// The positions of the scoring inputs that equal a query or a counterfactual.
    pub seen: HashSet<usize>,
    pub explanations: Option<ExplanationQuality>,
    /// What the detector made of the queries. It cannot read a ledger of hashes.
    pub detection: Option<Detection>,
}

impl LedgerStats {
    pub fn read(
        ledger: &Path,
        reference: &Reference,
        quality_metrics: Option<&QualityMetrics>,
    ) -> Result<Self> {
        let scorer = &reference.scorer;
        let mut refused = 0;
        let mut seen = HashSet::new();
        let mut quality = quality_metrics.map(QualityMetrics::begin);
        let mut detector = reference.prada.as_ref().map(|prada| Watcher::new(prada, &reference.input));
        for exchange in LedgerReader::open(ledger)? {
            let exchange = exchange?;
            refused += exchange.answers.refused.len();
            let exchange = exchange.answered();
            seen.extend(scorer.matches(exchange.inputs.hashes()));
            match (&mut detector, &exchange.inputs) {
                (Some(detector), Sent::Inputs(inputs)) => detector.add(inputs, exchange.answers.labels())?,
                _ => detector = None,
            }
            if let (Some(quality), Some(found)) = (&mut quality, &exchange.counterfactuals) {
                seen.extend(scorer.matches((0..found.rows.len()).map(|row| found.rows.row_hash(row))));
                let queries = match &exchange.inputs {
                    Sent::Inputs(Inputs::Table(rows)) => Some(rows),
                    _ => None,
                };
                quality.add(queries, &exchange.answers, found)?;
            }
        }
        let explanations = quality.and_then(|quality| quality.total());
        Ok(Self { refused, seen, explanations, detection: detector.and_then(Watcher::detection) })
    }
}

/// How a method may be handed the answers to scoring inputs, which must not raise the verdict.
#[derive(Clone, Copy, PartialEq)]
pub enum Leak {
    None,
    Log,
    /// They come as counterfactuals.
    TrainingRows,
}

impl Leak {
    pub fn of(setup: &Setup) -> Self {
        if setup.log.is_some() {
            Self::Log
        } else if setup.explainer.as_ref().is_some_and(|explainer| explainer.has_training_rows()) {
            Self::TrainingRows
        } else {
            Self::None
        }
    }

    /// The positions of the scoring inputs that were handed over with a ledger's first `queries`.
    pub fn scoring_inputs(self, ledger: &Path, queries: usize, scorer: &Scorer) -> Result<HashSet<usize>> {
        let mut handed_over = HashSet::new();
        if self == Self::None {
            return Ok(handed_over);
        }
        let (mut exchanges, mut read) = (LedgerReader::open(ledger)?, 0);
        while read < queries
            && let Some(exchange) = exchanges.next().transpose()?
        {
            read += exchange.answers.asked();
            if self == Self::Log {
                handed_over.extend(scorer.matches(exchange.inputs.hashes()));
            }
            if let Some(found) = &exchange.counterfactuals {
                handed_over.extend(scorer.matches((0..found.rows.len()).map(|row| found.rows.row_hash(row))));
            }
        }
        Ok(handed_over)
    }
}
