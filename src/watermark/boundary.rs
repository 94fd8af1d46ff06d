//! Where the owner's rows lie beside the unmarked target's decision boundary.

use std::collections::HashSet;

use crate::Result;
use crate::data::{Dataset, Inputs};
use crate::error::refuse;
use crate::support::names;
use crate::support::numbers::{argmax, evenly_spread, percent};
use crate::target::{self, Answers, OpenedTarget, Target};

/// More rows add time and little else.
const MOST_ROWS: usize = 20_000;
/// And a service is paid for each.
const MOST_ROWS_OF_A_URL: usize = 4000;
/// A marked label follows the marked scores, so the target's own may stray from its scores only this often.
const MOST_STRAY: f64 = 0.02;
/// Keeps the logarithm of a score of zero finite.
const LEAST_SCORE: f64 = 1e-6;

/// The owner's rows with the unmarked target's answers, of which none is a refusal.
pub struct Answered {
    pub inputs: Inputs,
    pub answers: Answers,
    pub truth: Option<Vec<String>>,
}

/// One row's place.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub row: usize,
    /// The class that the row gets, and its nearest rival. A regressor has none.
    pub pair: Option<[usize; 2]>,
    /// How far the first leads in logits, or a regressor's number.
    pub value: f64,
}

impl Place {
    /// How the value changes with an output.
    pub fn sign_of(self, output: usize) -> f64 {
        self.pair.map_or(1.0, |[top, next]| f64::from(output == top) - f64::from(output == next))
    }
}

impl Answered {
    /// Asks about an even sample of the data, and adds its size to `queries`. Also gives the rows' positions.
    pub fn ask(target: &OpenedTarget, data: &Dataset, queries: &mut usize) -> Result<(Self, Vec<usize>)> {
        let most = if target.info().is_url() { MOST_ROWS_OF_A_URL } else { MOST_ROWS };
        let asked: Vec<usize> = evenly_spread(data.inputs.len(), most).collect();
        let inputs = data.inputs.pick(asked.iter().copied());
        if target.info().is_url() && !target.is_regressor() {
            *queries += target.answer_and_seek_scores(&inputs.pick([0]))?.rows;
        }
        let answers = target::ask(target, &inputs)?;
        *queries += asked.len();
        let positions: Vec<usize> = answers.answered().map(|row| asked[row]).collect();
        let Dataset { inputs, labels } = data.pick(&positions);
        Ok((Self { inputs, answers: Answers { refused: Vec::new(), ..answers }, truth: labels }, positions))
    }

    pub fn len(&self) -> usize {
        self.inputs.len()
    }

    /// The score of the second of two classes from which the target gives that class, unless that is a half.
    ///
    /// # Errors
    /// If its labels follow its scores in no such way.
    pub fn own_threshold(&self) -> Result<Option<f32>> {
        let answers = &self.answers;
        let rows = || answers.score_rows().zip(&answers.labels);
        let stray = rows().filter(|&(scores, &label)| scores[argmax(scores)] > scores[label] + 1e-5).count();
        if stray > 0 && answers.classes.len() == 2 {
            let second_scores = |class| rows().filter(move |row| *row.1 == class).map(|row| row.0[1]);
            let (below, above) = (second_scores(0).fold(0.0, f32::max), second_scores(1).fold(1.0, f32::min));
            if below < above {
                return Ok(Some(f32::midpoint(below, above)));
            }
        }
        let share = stray as f64 / self.len() as f64;
        if share > MOST_STRAY {
            refuse!(
                "the watermark moves scores, and {} of the target's labels do not follow those; \
                 mark a model whose label is its top score",
                percent(share)
            );
        }
        Ok(None)
    }

    /// Each distinct row, the nearest to the boundary first. A regressor's stay in their order.
    pub(super) fn places(&self, threshold: Option<f32>) -> Vec<Place> {
        let mut places = self.all_places(threshold);
        let mut seen = HashSet::new();
        places.retain(|place| seen.insert(self.inputs.hash(place.row)));
        places
    }

    /// As [`places`](Self::places), with the rows that repeat.
    pub(super) fn all_places(&self, threshold: Option<f32>) -> Vec<Place> {
        if let Some(numbers) = &self.answers.numbers {
            return numbers.iter().zip(0..).map(|(&value, row)| Place { row, pair: None, value }).collect();
        }
        let place = |(scores, row): (&[f32], usize)| {
            let mut logits: Vec<f64> = scores.iter().map(|&score| log(score)).collect();
            if let Some(threshold) = threshold {
                logits[1] += log(1.0 - threshold) - log(threshold);
            }
            let mut order: Vec<usize> = (0..logits.len()).collect();
            order.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
            Place { row, pair: Some([order[0], order[1]]), value: logits[order[0]] - logits[order[1]] }
        };
        let mut places: Vec<Place> = self.answers.score_rows().zip(0..).map(place).collect();
        places.sort_by(|a, b| a.value.total_cmp(&b.value));
        places
    }

    pub(super) fn scores(&self, row: usize) -> &[f32] {
        let classes = self.answers.classes.len();
        &self.answers.scores().unwrap_or_default()[row * classes..][..classes]
    }

    /// The position of each true label among the classes. `None` unless nearly all are classes.
    pub(super) fn true_classes(&self) -> Option<Vec<Option<usize>>> {
        let found = names::find_levels(&self.answers.classes, self.truth.as_ref()?);
        (10 * found.iter().flatten().count() >= 9 * found.len()).then_some(found)
    }

    pub(super) fn true_numbers(&self) -> Option<Vec<f64>> {
        self.truth.as_ref()?.iter().map(|label| names::as_number(label)).collect()
    }
}

pub(super) fn log(score: f32) -> f64 {
    f64::from(score).max(LEAST_SCORE).ln()
}
