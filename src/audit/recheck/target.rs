//! Whether the target still gives the answers that the ledgers hold.
//!
//! A retrained model agrees with the old one on most inputs, and differs near the decision boundary.
//! So part of the sample is spread over the ledgers, and part is what lies nearest to the boundary.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;

use super::shaped_like;
use crate::Result;
use crate::data::Inputs;
use crate::model::{Input, Model};
use crate::oracle::{Exchange, LedgerReader, Sent};
use crate::support::numbers::evenly_spread;
use crate::support::numbers::l1_distance;
use crate::target::{self, Answers, Target};

/// How far one model's scores may differ between batches and devices.
pub const SCORE_NOISE: f32 = 2e-3;
/// Longer ledgers are thinned to this many batches, which bounds the memory.
const MOST_BATCHES: usize = 200;
/// How many of the scoring inputs are searched for those near the boundary.
const MOST_SEARCHED: usize = 1000;
/// Bounds the search for neighbours in one batch, in values compared.
const MOST_COMPARISONS: usize = 50_000_000;

/// Stored inputs, with the answers that they got.
struct Batch {
    inputs: Inputs,
    answers: Answers,
}

#[derive(Clone, Copy)]
pub struct Sampling {
    /// How many rows are taken for lying near the boundary, and how many from all through the ledgers.
    pub nearest: usize,
    pub spread: usize,
    /// A service may round its scores in another way from one day to the next, and break a tie either way.
    /// The labels of its counterfactuals may be its explainer's word alone. So none of these is compared.
    pub is_of_a_service: bool,
}

pub struct Outcome {
    pub asked: usize,
    pub changed: usize,
}

/// Asks about a sample of `ledgers`, whose answers no defence has altered.
/// `like` has the schema that their rows had. A `copy` of the target helps to find its boundary.
pub fn ask_again(
    target: &dyn Target,
    ledgers: &[PathBuf],
    like: &Inputs,
    copy: Option<&Model>,
    sampling: Sampling,
) -> Result<Outcome> {
    let batches = read_batches(ledgers, like, !sampling.is_of_a_service)?;
    let mut chosen = sample(&batches, copy, sampling)?.into_iter().peekable();
    let mut outcome = Outcome { asked: 0, changed: 0 };
    let mut start = 0;
    for Batch { inputs, answers } in &batches {
        let end = start + inputs.len();
        let mut rows = Vec::new();
        while let Some(position) = chosen.next_if(|&position| position < end) {
            rows.push(position - start);
        }
        start = end;
        if rows.is_empty() {
            continue;
        }
        let now = target::ask(target, &inputs.pick(rows.iter().copied()))?;
        let now = if sampling.is_of_a_service { now.labels_only() } else { now };
        outcome.asked += rows.len();
        outcome.changed += count_changes(answers, &rows, &now);
    }
    Ok(outcome)
}

/// The positions of `count` of a service's `inputs` that lie nearest to its boundary. It answered them all.
pub fn nearest_to_boundary(inputs: &Inputs, answers: &Answers, count: usize) -> Result<BTreeSet<usize>> {
    if count == 0 {
        return Ok(BTreeSet::new());
    }
    let first = inputs.len().min(MOST_SEARCHED);
    let answers = Answers {
        labels: answers.labels[..first].to_vec(),
        scores: answers.scores.as_ref().map(|scores| scores[..first * answers.classes.len()].to_vec()),
        ..answers.clone()
    };
    let batch = Batch { inputs: inputs.pick(0..first), answers };
    sample(&[batch], None, Sampling { nearest: count, spread: 0, is_of_a_service: true })
}

/// The queries, and perhaps the counterfactuals, thinned evenly.
fn read_batches(ledgers: &[PathBuf], like: &Inputs, with_counterfactuals: bool) -> Result<Vec<Batch>> {
    let mut kept: Vec<(usize, Exchange)> = Vec::new();
    let mut stride = 1;
    let mut number = 0;
    for ledger in ledgers {
        // A trial that is running may be in the middle of a record.
        for exchange in LedgerReader::open(ledger)?.map_while(Result::ok) {
            if number % stride == 0 {
                kept.push((number, exchange));
            }
            if kept.len() > MOST_BATCHES {
                stride *= 2;
                kept.retain(|(number, _)| number % stride == 0);
            }
            number += 1;
        }
    }
    let mut batches = Vec::new();
    for (_, exchange) in kept {
        let Exchange { inputs, answers, counterfactuals, .. } = exchange.answered();
        if let Sent::Inputs(inputs) = inputs {
            batches.push(Batch { inputs: shaped_like(inputs, like)?, answers });
        }
        if let Some(found) = counterfactuals.filter(|_| with_counterfactuals) {
            let answers = Answers::from_labels(&found.labels);
            batches.push(Batch { inputs: shaped_like(Inputs::Table(found.rows), like)?, answers });
        }
    }
    batches.retain(|batch| !batch.inputs.is_empty());
    Ok(batches)
}

/// Positions among all the rows of `batches`.
fn sample(batches: &[Batch], copy: Option<&Model>, sampling: Sampling) -> Result<BTreeSet<usize>> {
    if batches.iter().any(|batch| batch.answers.numbers.is_some()) {
        // A regressor has no boundary, and any row shows a change.
        let rows = batches.iter().map(|batch| batch.inputs.len()).sum();
        return Ok(evenly_spread(rows, sampling.nearest + sampling.spread).collect());
    }
    let all_have_scores = batches.iter().all(|batch| batch.answers.scores.is_some());
    let mut margins = Vec::new();
    for batch in batches {
        margins.extend(match copy {
            _ if all_have_scores => score_margins(&batch.answers),
            Some(copy) => copy_margins(batch, copy)?,
            None => distances_to_another_class(batch)?,
        });
    }
    let labels: Vec<&str> = batches.iter().flat_map(|batch| batch.answers.labels()).collect();

    let is_tie = |position: usize| all_have_scores && margins[position].abs() <= SCORE_NOISE.into();
    let is_comparable = |&position: &usize| !(sampling.is_of_a_service && is_tie(position));
    let mut nearest_first: Vec<usize> = (0..margins.len()).filter(is_comparable).collect();
    nearest_first.sort_by(|&a, &b| margins[a].total_cmp(&margins[b]));
    // The classes take turns, so that a boundary is watched from both of its sides.
    let mut taken_of_class: HashMap<&str, usize> = HashMap::new();
    let mut in_turns: Vec<(usize, usize)> = Vec::new();
    for position in nearest_first {
        let turn = taken_of_class.entry(labels[position]).or_default();
        in_turns.push((*turn, position));
        *turn += 1;
    }
    in_turns.sort_by_key(|&(turn, _)| turn);
    let nearest = in_turns.into_iter().take(sampling.nearest).map(|(_, position)| position);
    Ok(nearest.chain(evenly_spread(margins.len(), sampling.spread).filter(is_comparable)).collect())
}

/// How far the score of `class` is ahead of the best other one.
fn margin(scores: &[f32], class: usize) -> f64 {
    let others = scores.iter().enumerate().filter(|&(other, _)| other != class);
    let best_other = others.map(|(_, &score)| score).fold(0.0, f32::max);
    f64::from(scores[class] - best_other)
}

fn score_margins(answers: &Answers) -> Vec<f64> {
    answers.score_rows().zip(&answers.labels).map(|(scores, &label)| margin(scores, label)).collect()
}

fn copy_margins(batch: &Batch, copy: &Model) -> Result<Vec<f64>> {
    let probabilities = copy.probabilities(&batch.inputs)?;
    let of_row =
        |(scores, label): (&[f32], &str)| match copy.classes().iter().position(|class| class == label) {
            Some(class) => margin(scores, class),
            None => -1.0,
        };
    Ok(probabilities.chunks(copy.classes().len()).zip(batch.answers.labels()).map(of_row).collect())
}

/// With neither scores nor a copy, a row is near the boundary if a row of another class is near it.
fn distances_to_another_class(batch: &Batch) -> Result<Vec<f64>> {
    let input = Input::of(&batch.inputs);
    let encoded = input.encode(&batch.inputs)?;
    let width = input.shape().values();
    let labels = &batch.answers.labels;
    let row = |position: usize| &encoded[position * width..][..width];
    let neighbours = MOST_COMPARISONS / encoded.len().max(1);
    let distance = |position: usize| {
        evenly_spread(labels.len(), neighbours)
            .filter(|&other| labels[other] != labels[position])
            .map(|other| l1_distance(row(position), row(other)))
            .fold(f64::INFINITY, f64::min)
    };
    Ok((0..labels.len()).map(distance).collect())
}

/// `now` answers the `rows` of `before`.
fn count_changes(before: &Answers, rows: &[usize], now: &Answers) -> usize {
    let texts_before: Vec<_> = before.texts().collect();
    let texts_now: Vec<_> = now.each_text().collect();
    let scores_before: Vec<&[f32]> = before.score_rows().collect();
    let scores_now: Vec<&[f32]> = now.score_rows().collect();
    let has_changed = |&(position, &row): &(usize, &usize)| {
        let scores = scores_before.get(row).zip(scores_now.get(position));
        let scores_moved = scores.is_some_and(|(earlier, later)| {
            before.classes != now.classes
                || earlier.iter().zip(*later).any(|(a, b)| (a - b).abs() > SCORE_NOISE)
        });
        scores_moved
            || !texts_now[position].as_ref().is_some_and(|text| now.are_same(text, &texts_before[row]))
    };
    rows.iter().enumerate().filter(has_changed).count()
}
