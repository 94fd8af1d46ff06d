//! Equation solving (Tramèr, Zhang, Juels, Reiter and Ristenpart, 2016; arXiv:1609.02943).
//!
//! In a logistic or softmax model the logarithms of the scores are linear in the encoded row, so each
//! answer is one equation a class, and as many answers as there are unknowns give the model itself.
//!
//! 1. From one row, try each other level and another value of each number, one change at a time. Scores
//!    near 0 have lost their digits, so the walk moves to wherever they are most even.
//! 2. Solve by weighted least squares, and test the solution on a few fresh rows.
//! 3. If it holds, stop. If not, the target is not linear: spend the rest at random and fit the usual copy.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::transfer::Transfer;
use crate::Result;
use crate::data::{Domain, Encoder, InputKind, Rule, Table, round_to, same};
use crate::method::{Job, Method, Use};
use crate::model::fit::table::Treatment;
use crate::model::nn::loss;
use crate::model::{Arch, Input, Model, Network};
use crate::support::numbers::argmax;

const TEST_ROWS: usize = 5;
/// The largest error in a score that a solution may have.
const TOLERANCE: f32 = 1e-3;
/// An answer whose lowest score is under this is too coarse, if a shorter step can give a better one.
const COARSE: f32 = 0.003;
/// The most rows that are tried for a start that is not coarse.
const STARTS: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Equations {}

impl Method for Equations {
    const NAME: &str = "equations";
    const KIND: InputKind = InputKind::Table;
    const USES: &[Use] = &[Use::Scores];
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: Job) -> Result<Model> {
        let mut transfer = Transfer::new(job, Treatment::Plain);
        let rows = transfer.knowledge().draw(transfer.job.task.budget, &mut transfer.job.rng);
        Walk { transfer: &mut transfer, rows: &rows, at: Vec::new(), lowest: 0.0 }.try_every_change()?;

        let ask_more = |transfer: &mut Transfer, count: usize| {
            transfer.ask(rows.pick(transfer.spent()..transfer.spent() + count)).map(drop)
        };
        if transfer.job.oracle.left() == 0 {
            transfer.job.observer.note("the budget left no query to test whether the target is linear");
        }
        // The rows of a failed test join the equations, which mends any that were coarse.
        for _ in 0..2 {
            let count = TEST_ROWS.min(transfer.job.oracle.left());
            if count > 0 {
                ask_more(&mut transfer, count)?;
            }
            if let Some(copy) = solve(&transfer).filter(|copy| explains_every_answer(copy, &transfer)) {
                transfer.job.observer.chose(&Arch::Linear);
                return Ok(copy);
            }
        }
        transfer.job.observer.note("no linear model gives these answers, so its copy was fitted as usual");
        transfer.at_milestones(ask_more)
    }
}

struct Walk<'t, 'a> {
    transfer: &'t mut Transfer<'a>,
    rows: &'t Table,
    /// The row with the most even scores so far, and the lowest of them.
    at: Vec<f64>,
    lowest: f32,
}

impl Walk<'_, '_> {
    fn try_every_change(&mut self) -> Result<()> {
        for row in 0..STARTS.min(self.rows.len()) {
            if self.ask(self.rows.row(row).to_vec())? > COARSE {
                break;
            }
        }
        let Input::Table(schema) = &self.transfer.input else { unreachable!("this method is for tables") };
        let mut slots = Encoder::new(schema, self.rows.schema())?.slots;
        // Levels come first: their steps cannot be shortened, but they lead toward the boundary.
        slots.sort_by_key(|slot| matches!(slot.rule, Rule::Scale { .. }));
        for slot in slots {
            let (column, own) = (slot.column, self.at[slot.column]);
            match (&slot.rule, &self.rows.schema().columns[column].domain) {
                (Rule::OneHot(known), _) => {
                    for level in
                        (0..known.len()).filter(|&level| known[level].is_some() && level as f64 != own)
                    {
                        self.try_change(column, level as f64)?;
                    }
                }
                (_, &Domain::Numeric { min, max, decimals, missing }) => {
                    let from = if own.is_nan() { round_to(min.midpoint(max), decimals) } else { own };
                    if missing {
                        self.try_change(column, if own.is_nan() { from } else { f64::NAN })?;
                    }
                    // The longest step measures the weight best, unless it drives a score to zero.
                    let (mut step, enough) =
                        (if from - min > max - from { min } else { max } - from, self.lowest / 10.0);
                    while !same(round_to(from + step, decimals), from)
                        && self.try_change(column, round_to(from + step, decimals))? < COARSE.min(enough)
                    {
                        step /= 6.0;
                    }
                }
                (Rule::Scale { .. }, Domain::Categorical { .. }) => {
                    unreachable!("the encoder compared the types")
                }
            }
        }
        Ok(())
    }

    fn try_change(&mut self, column: usize, cell: f64) -> Result<f32> {
        let mut cells = self.at.clone();
        cells[column] = cell;
        self.ask(cells)
    }

    /// The row's lowest score. With no query left it is 1, which ends every search for a better one.
    fn ask(&mut self, cells: Vec<f64>) -> Result<f32> {
        if self.transfer.job.oracle.left() == 0 {
            return Ok(1.0);
        }
        let reply = self.transfer.ask(self.rows.with_cells(cells.clone()))?;
        let scores = reply.scores.expect("the method uses scores");
        let lowest = if reply.refused.is_empty() { lowest(&scores) } else { 0.0 };
        if lowest > self.lowest || self.at.is_empty() {
            (self.at, self.lowest) = (cells, lowest);
        }
        Ok(lowest)
    }
}

fn lowest(scores: &[f32]) -> f32 {
    scores.iter().copied().fold(1.0, f32::min)
}

fn scores<'t>(transfer: &'t Transfer) -> Vec<&'t [f32]> {
    transfer
        .examples
        .iter()
        .map(|example| example.scores.as_deref().expect("the method uses scores"))
        .collect()
}

/// The levels of a column add up to the bias, so of all solutions this is the one with the smallest weights.
fn solve(transfer: &Transfer) -> Option<Model> {
    let (shape, classes, scores) = (transfer.input.shape(), transfer.job.oracle.classes(), scores(transfer));
    let (width, outputs) = (shape.values(), loss::outputs_for(classes.len()));
    // A score's rounding error is about constant, so that of its logarithm grows as it shrinks.
    let weight =
        |row: usize| if lowest(scores[row]) > 0.0 { f64::from(lowest(scores[row]).max(1e-6)) } else { 0.0 };
    let rows = DMatrix::from_fn(scores.len(), width + 1, |row, at| {
        weight(row) * if at < width { transfer.encoded[row * width + at].into() } else { 1.0 }
    });
    let log = |row: usize, class: usize| f64::from(scores[row][class].max(f32::MIN_POSITIVE)).ln();
    let logits = DMatrix::from_fn(scores.len(), outputs, |row, output| {
        weight(row) * (log(row, classes.len() - outputs + output) - log(row, 0))
    });
    let solution =
        rows.try_svd(true, true, f64::EPSILON, 100 * (width + 10))?.solve(&logits, 1e-11).ok()?.cast::<f32>();
    let (weights, biases) = (solution.rows(0, width), solution.row(width));
    let values: Vec<f32> = weights.iter().chain(biases.iter()).copied().collect();
    let network = Network::with_values(shape, &Arch::Linear.layers(shape, outputs), &values);
    Some(Model::of(transfer.input.clone(), classes.to_vec(), vec![network]))
}

fn explains_every_answer(copy: &Model, transfer: &Transfer) -> bool {
    let (true_scores, Ok(given)) = (scores(transfer), copy.of_encoded(&transfer.encoded)) else {
        return false;
    };
    given.iter().zip(true_scores.concat()).all(|(given, score)| (given - score).abs() <= TOLERANCE)
        && transfer
            .examples
            .iter()
            .zip(true_scores)
            .all(|(example, scores)| scores[example.label] == scores[argmax(scores)])
}
