//! Equation solving (Tramèr, Zhang, Juels, Reiter and Ristenpart, 2016; arXiv:1609.02943).
//!
//! In a logistic or softmax model the logarithms of the scores are linear in the encoded row, so each
//! answer is one equation a class, and as many answers as there are unknowns give the model itself. So it is
//! with the number of a linear regressor.
//!
//! 1. From one row, try each other level and another value of each number, one change at a time. Scores
//!    near 0 have lost their digits, so the walk moves to wherever they are most even.
//! 2. Solve by weighted least squares, and test the solution on a few fresh rows.
//! 3. Ask about the rows nearest to its boundary. Where their labels show a threshold, halve the gap that it may lie
//!    in, until they are right.
//! 4. If all holds, stop. If not, the target is not linear: spend the rest at random and fit the usual copy.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::candidates::Candidates;
use super::threshold::Threshold;
use super::transfer_set::TransferSet;
use super::{TableJob, TableKnowledge};
use crate::Result;
use crate::data::{Domain, Inputs, OneHotGroups, RowEncoder, Rule, Table, round_to, row_key, same};
use crate::method::{Method, Use};
use crate::model::fit::targets::Treatment;
use crate::model::{Arch, Model, Network, Output, Readout, View};
use crate::support::numbers::{argmax, evenly_spread, leader, mean_and_deviation};

const TEST_ROWS: usize = 5;
/// The largest error that a solution may have in a score, or in a number as a share of their deviation.
const TOLERANCE: f64 = 1e-3;
/// The most times that the gap around a threshold is halved.
const HALVINGS: usize = 20;
/// An answer whose lowest score is under this is too coarse, if a shorter step can give a better one.
const COARSE: f32 = 0.003;
/// The most rows that are tried for a start that is not coarse.
const STARTS: usize = 20;

#[derive(Default, Serialize, Deserialize)]
pub struct Equations {}

impl Method for Equations {
    type Knowledge = TableKnowledge;

    const NAME: &str = "equations";
    const REVISION: u32 = 3;
    const USES: &[Use] = &[Use::Scores];
    const RUNS_BY_DEFAULT: bool = true;

    fn run(&self, job: TableJob) -> Result<Model> {
        let mut set = TransferSet::new(job, Treatment::Plain);
        let drawn = set.draw_whole_budget();
        if let Some(copy) = solve_and_test(&mut set, &drawn)? {
            set.job.observer.chose(&Arch::Linear, None);
            return Ok(copy);
        }
        set.fit_at_milestones(|set, count| set.ask_next(&drawn, count))
    }
}

/// `drawn` has a random row for each query of the budget. `None`, with a note, if there is no solution.
fn solve_and_test(set: &mut TransferSet, drawn: &Table) -> Result<Option<Model>> {
    // One level of each column is no unknown, since the bias stands for it.
    let schema = set.knowledge().schema();
    if schema.has_text() {
        set.job.observer.note("free text has too many unknowns, so its copy was fitted as usual");
        return Ok(None);
    }
    let of_levels =
        schema.columns.iter().filter(|column| matches!(column.domain, Domain::Categorical { .. }));
    if schema.encoded_width() - of_levels.count() >= set.job.task.budget {
        set.job
            .observer
            .note("the budget has fewer queries than there are unknowns, so its copy was fitted as usual");
        return Ok(None);
    }
    Walk { set, drawn, base: Vec::new(), base_lowest_score: 0.0 }.try_every_change()?;
    // Too few equations would fit any target, so each refused row is made up for.
    let equations_needed = set.spent();
    while set.answers.len() < equations_needed && set.job.oracle.left() > 0 {
        set.ask_next(drawn, set.job.affordable(equations_needed - set.answers.len()))?;
    }

    if set.job.oracle.left() == 0 {
        set.job.observer.note("the budget left no query to test whether the target is linear");
    }
    // The rows of a failed test join the equations, which mends any that were coarse.
    for _ in 0..2 {
        let count = set.job.affordable(TEST_ROWS);
        let answers_before = set.answers.len();
        if count > 0 {
            set.ask_next(drawn, count)?;
        }
        // Rows that are refused test nothing.
        if set.answers.len() < equations_needed || (count > 0 && set.answers.len() == answers_before) {
            continue;
        }
        if let Some(solution) = Solution::of(set).filter(|solution| solution.explains_every_answer(set)) {
            if set.job.task.is_regression {
                return Ok(Some(solution.model(set, &[0.0])));
            }
            match find_threshold(set, &solution)? {
                Some(copy) => return Ok(Some(copy)),
                None => break,
            }
        }
    }
    set.job.observer.note("no linear model gives these answers, so its copy was fitted as usual");
    Ok(None)
}

/// The solution with the threshold that the labels show. `None` if no threshold explains them.
fn find_threshold(set: &mut TransferSet, solution: &Solution) -> Result<Option<Model>> {
    let classes = set.job.oracle.classes().len();
    let mut candidates = Candidates::draw(set.knowledge(), HALVINGS * classes, &mut set.job.rng);
    let learn = |set: &TransferSet| Threshold::learn(&set.answers, classes);
    for _ in 0..HALVINGS {
        let copy = solution.model(set, &learn(set).offsets);
        // For each class, the lead and the position of the row that has it most narrowly.
        let mut narrowest: Vec<Option<(f32, usize)>> = vec![None; classes];
        let mut probabilities = Vec::new();
        for rows in candidates.unasked(0..candidates.len()) {
            probabilities.extend(copy.probabilities(&Inputs::Table(rows))?);
        }
        for (row, shares) in probabilities.chunks(classes).enumerate() {
            let (class, lead) = leader(shares);
            // Within the solution's own error, a label tells nothing.
            if f64::from(lead) > TOLERANCE && narrowest[class].is_none_or(|(least, _)| lead < least) {
                narrowest[class] = Some((lead, row));
            }
        }
        let rows =
            candidates.take(narrowest.into_iter().flatten().map(|(_, row)| row).take(set.job.oracle.left()));
        if rows.is_empty() {
            break;
        }
        let reply = set.ask(rows)?;
        let expected = copy.probabilities(&Inputs::Table(reply.inputs))?;
        if expected.chunks(classes).map(argmax).eq(reply.labels) {
            break;
        }
    }
    let threshold = learn(set);
    let holds = threshold.explains(&set.answers) && solution.explains_every_answer(set);
    Ok(holds.then(|| solution.model(set, &threshold.offsets)))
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
        let mut slots = RowEncoder::new(self.set.knowledge().schema(), self.drawn.schema())?.slots;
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
        // A regressor has no scores, and its numbers have all their digits anywhere.
        let lowest_score =
            if reply.refused.is_empty() { lowest(&reply.scores.unwrap_or_default()) } else { 0.0 };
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

/// A linear model of the range view.
struct Solution {
    /// `[features + 1, outputs]`, where the last row has the biases.
    weights: DMatrix<f32>,
    readout: Readout,
}

impl Solution {
    /// The levels of a column add up to the bias, so of all solutions this is the one with the smallest weights.
    fn of(set: &TransferSet) -> Option<Self> {
        let encoded = View::range(set.knowledge().schema()).encode(&set.cells);
        let rows = set.answers.len();
        let features = encoded.len().checked_div(rows)?;
        let (classes, outputs) = (output(set).width(), output(set).outputs());
        let numbers: Vec<f64> = set.answers.iter().filter_map(|answer| answer.number).collect();
        let (shift, scale) = mean_and_deviation(&numbers);
        let readout = if scale > 0.0 {
            Readout { shift, scale, is_log: false }
        } else {
            Readout { shift, ..Readout::PLAIN }
        };

        // A score's rounding error is about constant, so that of its logarithm grows as it shrinks.
        let trust = |row: usize| match lowest(set.answers[row].scores.as_deref().unwrap_or_default()) {
            score if score > 0.0 => f64::from(score.max(1e-6)),
            _ => 0.0,
        };
        let left_side = DMatrix::from_fn(rows, features + 1, |row, feature| {
            trust(row) * if feature < features { encoded[row * features + feature].into() } else { 1.0 }
        });
        // [rows, outputs]: each class's logit above the first's. Two classes have one output, for the second.
        let right_side = DMatrix::from_fn(rows, outputs, |row, output| match &set.answers[row].scores {
            Some(scores) => {
                let log_score = |class: usize| f64::from(scores[class].max(f32::MIN_POSITIVE)).ln();
                trust(row) * (log_score(classes - outputs + output) - log_score(0))
            }
            None => (numbers[row] - readout.shift) / readout.scale,
        });
        let decomposition = left_side.try_svd(true, true, f64::EPSILON, 100 * (features + 10))?;
        Some(Self { weights: decomposition.solve(&right_side, 1e-11).ok()?.cast(), readout })
    }

    /// With an offset added to the logit of each class.
    fn model(&self, set: &TransferSet, offsets: &[f64]) -> Model {
        let input = set.knowledge().input();
        let (features, outputs) = (self.weights.nrows() - 1, self.weights.ncols());
        let mut values: Vec<f32> = self.weights.rows(0, features).iter().copied().collect();
        let own_offsets =
            offsets[offsets.len() - outputs..].iter().map(|offset| (offset - offsets[0]) as f32);
        values.extend(self.weights.row(features).iter().zip(own_offsets).map(|(bias, offset)| bias + offset));
        let network =
            Network::with_values(input.shape(), &Arch::Linear.layers(input.shape(), outputs), &values);
        Model::of_one(input, output(set), network, self.readout)
    }

    /// Whether it gives every score or number. The labels are a matter of the threshold.
    fn explains_every_answer(&self, set: &TransferSet) -> bool {
        let Ok(predicted) = self.model(set, &vec![0.0; output(set).width()]).predict_cells(&set.cells) else {
            return false;
        };
        let scores = set
            .answers
            .iter()
            .flat_map(|answer| answer.scores.iter().flatten())
            .map(|&score| f64::from(score));
        let given = scores.chain(set.answers.iter().filter_map(|answer| answer.number));
        // Answers that are all alike may come from any model.
        let vary = !(set.job.task.is_regression && set.queries_agree());
        vary && predicted
            .iter()
            .zip(given)
            .all(|(ours, theirs)| (ours - theirs).abs() <= TOLERANCE * self.readout.scale)
    }
}

fn output(set: &TransferSet) -> Output {
    if set.job.task.is_regression {
        Output::Number
    } else {
        Output::Classes(set.job.oracle.classes().to_vec())
    }
}
