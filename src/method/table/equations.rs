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

use super::transfer_set::TransferSet;
use super::{TableJob, TableKnowledge};
use crate::Result;
use crate::data::{Domain, Encoder, OneHotGroups, Rule, Table, round_to, row_key, same};
use crate::method::{Method, Use};
use crate::model::fit::samples::Treatment;
use crate::model::nn::loss;
use crate::model::{Arch, Model, Network};
use crate::support::numbers::{argmax, evenly_spread};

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
    type Knowledge = TableKnowledge;

    const NAME: &str = "equations";
    const USES: &[Use] = &[Use::Scores];
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: TableJob) -> Result<Model> {
        let mut set = TransferSet::new(job, Treatment::Plain);
        let drawn = set.draw_whole_budget();
        Walk { set: &mut set, drawn: &drawn, base: Vec::new(), base_lowest_score: 0.0 }.try_every_change()?;
        // Too few equations would fit any target, so each refused row is made up for.
        let equations_needed = set.spent();
        while set.answers.len() < equations_needed && set.job.oracle.left() > 0 {
            set.ask_next(&drawn, set.job.affordable(equations_needed - set.answers.len()))?;
        }

        if set.job.oracle.left() == 0 {
            set.job.observer.note("the budget left no query to test whether the target is linear");
        }
        // The rows of a failed test join the equations, which mends any that were coarse.
        for _ in 0..2 {
            let count = set.job.affordable(TEST_ROWS);
            let answers_before = set.answers.len();
            if count > 0 {
                set.ask_next(&drawn, count)?;
            }
            // Rows that are refused test nothing.
            if set.answers.len() < equations_needed || (count > 0 && set.answers.len() == answers_before) {
                continue;
            }
            if let Some(copy) = solve(&set)
                && explains_every_answer(&copy, &set)
            {
                set.job.observer.chose(&Arch::Linear);
                return Ok(copy);
            }
        }
        set.job.observer.note("no linear model gives these answers, so its copy was fitted as usual");
        set.fit_at_milestones(|set, count| set.ask_next(&drawn, count))
    }
}

/// A walk from row to row, each of which differs from the base in one cell.
struct Walk<'w, 'a> {
    set: &'w mut TransferSet<'a>,
    /// Random rows, of which the first few are tried as a start.
    drawn: &'w Table,
    /// The row with the most even scores so far.
    base: Vec<f64>,
    base_lowest_score: f32,
}

impl Walk<'_, '_> {
    fn try_every_change(&mut self) -> Result<()> {
        for row in 0..STARTS.min(self.drawn.len()) {
            if self.ask(self.drawn.row(row).to_vec())? > COARSE {
                break;
            }
        }
        let mut slots = Encoder::new(self.set.knowledge().schema(), self.drawn.schema())?.slots;
        // Levels come first: their steps cannot be shortened, but they lead toward the boundary.
        slots.sort_by_key(|slot| matches!(slot.rule, Rule::Scale { .. }));
        for slot in slots {
            match &slot.rule {
                Rule::OneHot(features) => self.try_other_levels(slot.column, features)?,
                Rule::Scale { .. } => self.try_another_number(slot.column)?,
            }
        }
        Ok(())
    }

    /// `features` has, for each level, the feature that stands for it, if one does.
    fn try_other_levels(&mut self, column: usize, features: &[Option<usize>]) -> Result<()> {
        let own_level = self.base[column];
        for (level, feature) in features.iter().enumerate() {
            if feature.is_some() && level as f64 != own_level {
                self.try_change(column, level as f64)?;
            }
        }
        Ok(())
    }

    fn try_another_number(&mut self, column: usize) -> Result<()> {
        let Domain::Numeric { min, max, decimals, missing } = self.drawn.schema().columns[column].domain
        else {
            return self.try_other_texts(column);
        };
        let is_missing = self.base[column].is_nan();
        let from = if is_missing { round_to(min.midpoint(max), decimals) } else { self.base[column] };
        if missing {
            self.try_change(column, if is_missing { from } else { f64::NAN })?;
        }

        // The longest step measures the weight best, unless it drives a score to zero.
        let farther_end = if from - min > max - from { min } else { max };
        let too_low = COARSE.min(self.base_lowest_score / 10.0);
        let mut step = farther_end - from;
        loop {
            let to = round_to(from + step, decimals);
            if same(to, from) || self.try_change(column, to)? >= too_low {
                return Ok(());
            }
            step /= 6.0;
        }
    }

    /// For a number that the target takes as text, such as a date: a few of the texts that the rows have.
    fn try_other_texts(&mut self, column: usize) -> Result<()> {
        for level in evenly_spread(self.drawn.levels(column).len(), 3) {
            self.try_change(column, level as f64)?;
        }
        Ok(())
    }

    fn try_change(&mut self, column: usize, cell: f64) -> Result<f32> {
        let mut cells = self.base.clone();
        cells[column] = cell;
        if self.drawn.schema().columns[column].one_hot.is_some() {
            OneHotGroups::of(self.drawn.schema()).mend(&mut cells, &self.base, |_| true);
            if row_key(&cells) == row_key(&self.base) {
                return Ok(self.base_lowest_score);
            }
        }
        self.ask(cells)
    }

    /// The row's lowest score. With no query left it is 1, which ends every search for a better one.
    fn ask(&mut self, cells: Vec<f64>) -> Result<f32> {
        if self.set.job.oracle.left() == 0 {
            return Ok(1.0);
        }
        let reply = self.set.ask(self.drawn.with_cells(cells.clone()))?;
        let scores = reply.scores.expect("the method uses scores");
        let lowest_score = if reply.refused.is_empty() { lowest(&scores) } else { 0.0 };
        if lowest_score > self.base_lowest_score || self.base.is_empty() {
            self.base = cells;
            self.base_lowest_score = lowest_score;
        }
        Ok(lowest_score)
    }
}

fn lowest(scores: &[f32]) -> f32 {
    scores.iter().copied().fold(1.0, f32::min)
}

fn scores_by_row<'s>(set: &'s TransferSet) -> Vec<&'s [f32]> {
    set.answers.iter().map(|answer| answer.scores.as_deref().expect("the method uses scores")).collect()
}

/// The levels of a column add up to the bias, so of all solutions this is the one with the smallest weights.
fn solve(set: &TransferSet) -> Option<Model> {
    let input = set.knowledge().input();
    let features = input.shape().values();
    let classes = set.job.oracle.classes();
    let outputs = loss::outputs_for(classes.len());
    let scores = scores_by_row(set);

    // A score's rounding error is about constant, so that of its logarithm grows as it shrinks.
    let trust = |row: usize| match lowest(scores[row]) {
        score if score > 0.0 => f64::from(score.max(1e-6)),
        _ => 0.0,
    };
    // [rows, features + 1], where the last column is for the bias.
    let left_side = DMatrix::from_fn(scores.len(), features + 1, |row, feature| {
        trust(row) * if feature < features { set.encoded[row * features + feature].into() } else { 1.0 }
    });
    // [rows, outputs]: each class's logit above the first's. Two classes have one output, for the second.
    let log_score = |row: usize, class: usize| f64::from(scores[row][class].max(f32::MIN_POSITIVE)).ln();
    let right_side = DMatrix::from_fn(scores.len(), outputs, |row, output| {
        trust(row) * (log_score(row, classes.len() - outputs + output) - log_score(row, 0))
    });

    let decomposition = left_side.try_svd(true, true, f64::EPSILON, 100 * (features + 10))?;
    let solution = decomposition.solve(&right_side, 1e-11).ok()?.cast::<f32>(); // [features + 1, outputs]
    let weights = solution.rows(0, features);
    let biases = solution.row(features);
    let values: Vec<f32> = weights.iter().chain(biases.iter()).copied().collect();
    let network = Network::with_values(input.shape(), &Arch::Linear.layers(input.shape(), outputs), &values);
    Some(Model::of(input, classes.to_vec(), vec![network]))
}

fn explains_every_answer(copy: &Model, set: &TransferSet) -> bool {
    let Ok(predicted) = copy.probabilities_of_encoded(&set.encoded) else { return false };
    let scores = scores_by_row(set);
    let scores_match =
        predicted.iter().zip(scores.concat()).all(|(ours, theirs)| (ours - theirs).abs() <= TOLERANCE);
    let labels_follow_scores =
        set.answers.iter().zip(scores).all(|(answer, scores)| scores[answer.label] == scores[argmax(scores)]);
    scores_match && labels_follow_scores
}
