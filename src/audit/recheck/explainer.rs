//! Whether an explainer still gives the counterfactuals that the ledgers hold.
//!
//! It is asked about whole batches with their own seeds, since its randomness may run through a batch.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::with_schema_of;
use crate::Result;
use crate::audit::api::explainer_seed;
use crate::data::{Inputs, Table};
use crate::explain::{Counterfactuals, Explainer};
use crate::model::Input;
use crate::oracle::{LedgerReader, Sent};
use crate::score::statistics;
use crate::support::numbers::evenly_spread;
use crate::support::numbers::{l1_distance, mean};

/// Beside the first batch and the one nearest to the boundary. An explainer may take seconds a row.
const SPREAD_BATCHES: usize = 2;
/// The chance that an unseeded explainer which has not changed is taken for another.
const FALSE_ALARM_RATE: f64 = 1e-4;
/// A smaller change in an encoded value is rounding.
const ROUNDING: f64 = 1e-6;

/// A trial whose counterfactuals no defence has altered.
pub struct ExplainedTrial {
    pub ledger: PathBuf,
    pub seed: u64,
    /// Today's explainer, with the trial's settings.
    pub explainer: Arc<dyn Explainer>,
}

/// Stored queries, with their counterfactuals.
struct Batch<'a> {
    explainer: &'a dyn Explainer,
    seed: u64,
    queries: Table,
    counterfactuals: Counterfactuals,
}

/// `pool` holds the rows that the trials could query.
pub fn has_changed(trials: &[ExplainedTrial], pool: &Table) -> Result<bool> {
    let input = Input::Table(pool.model_schema());
    let batches = read_batches(trials, pool)?;
    // For each query, how the measures of its counterfactuals have moved.
    let mut shifts: Vec<Vec<f64>> = Vec::new();
    for position in sample(&batches, &input)? {
        let Batch { explainer, seed, queries, counterfactuals: before } = &batches[position];
        let now = explainer.explain(queries, *seed)?;
        if are_same(before, &now) {
            continue;
        }
        if are_same(&now, &explainer.explain(queries, *seed)?) {
            return Ok(true);
        }
        // It ignores the seed and never repeats itself, so only the distributions can be compared.
        let pairs = measures(&input, queries, before)?.into_iter().zip(measures(&input, queries, &now)?);
        shifts.extend(
            pairs.map(|(before, now)| now.iter().zip(before).map(|(now, before)| now - before).collect()),
        );
    }
    Ok(is_beyond_chance(&shifts))
}

fn read_batches<'a>(trials: &'a [ExplainedTrial], pool: &Table) -> Result<Vec<Batch<'a>>> {
    let mut batches = Vec::new();
    for trial in trials {
        let mut spent = 0;
        // A trial that is running may be in the middle of a record.
        for exchange in LedgerReader::open(&trial.ledger)?.map_while(Result::ok) {
            let seed = explainer_seed(trial.seed, spent);
            spent += exchange.answers.asked();
            if let (Sent::Inputs(Inputs::Table(queries)), Some(counterfactuals)) =
                (exchange.inputs, exchange.counterfactuals)
            {
                let queries = with_schema_of(&queries, pool)?;
                batches.push(Batch { explainer: &*trial.explainer, seed, queries, counterfactuals });
            }
        }
    }
    Ok(batches)
}

/// Positions in `batches`. The query nearest to the boundary is the one with the closest counterfactual.
fn sample(batches: &[Batch], input: &Input) -> Result<BTreeSet<usize>> {
    let mut nearest = (f64::INFINITY, 0);
    for (position, batch) in batches.iter().enumerate() {
        for (_, step) in steps(input, &batch.queries, &batch.counterfactuals)? {
            let distance = l1_distance(&step, &vec![0.0; step.len()]);
            if distance < nearest.0 {
                nearest = (distance, position);
            }
        }
    }
    let all = evenly_spread(batches.len(), SPREAD_BATCHES).chain([0, nearest.1]);
    Ok(all.filter(|&position| position < batches.len()).collect())
}

fn are_same(one: &Counterfactuals, other: &Counterfactuals) -> bool {
    one.explained == other.explained
        && (0..one.rows.len()).all(|row| one.rows.row_hash(row) == other.rows.row_hash(row))
}

/// For each counterfactual, the position of its query and the encoded step from there.
fn steps(input: &Input, queries: &Table, found: &Counterfactuals) -> Result<Vec<(usize, Vec<f32>)>> {
    if found.rows.is_empty() {
        return Ok(Vec::new());
    }
    let width = input.shape().values();
    let starts = input.encode(&Inputs::Table(queries.clone()))?;
    let ends = input.encode(&Inputs::Table(found.rows.clone()))?;
    let step = |(&query, end): (&usize, &[f32])| {
        let start = &starts[query * width..][..width];
        (query, end.iter().zip(start).map(|(end, start)| end - start).collect())
    };
    Ok(found.explained.iter().zip(ends.chunks(width)).map(step).collect())
}

/// For each query: the number of its counterfactuals, and for each encoded value their summed steps and step sizes.
fn measures(input: &Input, queries: &Table, found: &Counterfactuals) -> Result<Vec<Vec<f64>>> {
    let width = input.shape().values();
    let mut measures = vec![vec![0.0; 1 + 2 * width]; queries.len()];
    for (query, step) in steps(input, queries, found)? {
        measures[query][0] += 1.0;
        for (value, change) in step.into_iter().map(f64::from).enumerate() {
            measures[query][1 + value] += change;
            measures[query][1 + width + value] += change.abs();
        }
    }
    Ok(measures)
}

/// A paired t-test of each measure, with Bonferroni's correction.
fn is_beyond_chance(shifts: &[Vec<f64>]) -> bool {
    // Fewer shifts than this are too often all alike by chance.
    const FEWEST_QUERIES: usize = 20;
    if shifts.len() < FEWEST_QUERIES {
        return false;
    }
    let measures = shifts[0].len();
    (0..measures).any(|measure| {
        let values: Vec<f64> = shifts.iter().map(|shift| shift[measure]).collect();
        match statistics::welch(&values, &[0.0, 0.0]) {
            Some((_, p)) => p * (measures as f64) < FALSE_ALARM_RATE,
            // Every query has moved by the same amount.
            None => mean(values).is_some_and(|shift| shift.abs() > ROUNDING),
        }
    })
}
