//! DiCE's `gradient` explainer (Mothilal, Sharma and Tan, 2020).
//!
//! A row's k counterfactuals start at the row and move together, by Adam, down a hinge loss on the
//! model's logits plus the terms in `objective.rs`. They stay fractional while they move; a rounded
//! copy decides whether they are valid. All rows of a batch pass through the model together.
//!
//! With more than two classes, the hinge aims at whichever other class is nearest.

use serde::{Deserialize, Serialize};

use super::objective::Objective;
use super::problem::{Candidate, Problem};
use super::space::Allowed;
use crate::Result;
use crate::data::{RowEncoder, Rule, round_to};
use crate::model::{Dense, Input, Model};
use crate::support::checked::{Amount, Count};
use crate::support::numbers::argmax;

/// The search has settled when its loss changes by no more than this.
const SETTLED: f32 = 1e-5;
/// Until then its rounded points are tried only once in so many steps, as a backup.
const BACKUP_EVERY: usize = 10;

/// The `gradient.*` settings, with DiCE's defaults.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default)]
pub struct Options {
    pub proximity: Amount,
    pub diversity: Amount,
    pub penalty: Amount,
    pub rate: Amount,
    pub min_steps: Count<1_000_000>,
    pub max_steps: Count<1_000_000>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            proximity: Amount(0.5),
            diversity: Amount(1.0),
            penalty: Amount(0.1),
            rate: Amount(0.05),
            min_steps: Count(500),
            max_steps: Count(5000),
        }
    }
}

/// The search for one row. Its long vectors are `[k, features]`.
struct Descent {
    start: Candidate,
    /// The model's answer to the row.
    class: usize,
    encoded_row: Vec<f32>,
    /// The counterfactuals as they stand.
    points: Vec<f32>,
    /// The box that each point stays in.
    lows: Vec<f32>,
    highs: Vec<f32>,
    /// Adam's running means of the gradient and of its square.
    means: Vec<f32>,
    squares: Vec<f32>,
    last_loss: f32,
    backup: Option<Backup>,
    is_done: bool,
}

/// The valid rounded points that lay nearest the boundary so far.
struct Backup {
    /// `[k, columns]`.
    cells: Vec<f64>,
    /// How far their probabilities lie beyond one half, summed.
    overshoot: f32,
}

pub fn search(
    problem: &Problem,
    model: &Model,
    network: &Dense,
    options: &Options,
) -> Result<Vec<Candidate>> {
    let Input::Table(schema) = &model.input else { unreachable!("only tables are explained") };
    let encoder = RowEncoder::new(schema, problem.rows.schema())?;
    let objective = objective(problem, &encoder, options);
    let k = problem.k;
    let columns = problem.rows.width();

    let first_pass = network.forward(schema.encode(problem.rows)?);
    let outputs = first_pass.outputs().len() / problem.rows.len();
    let mut descents = Vec::new();
    for (row, logits) in first_pass.outputs().chunks(outputs).enumerate() {
        let class = if let [lone] = logits { usize::from(*lone > 0.0) } else { argmax(logits) };
        descents.push(Descent::start(problem, &encoder, row, class));
    }

    let mut found = Vec::new();
    for step in 1..=options.max_steps.0 {
        let is_last = step == options.max_steps.0;
        let adam = Adam::at(step, options.rate.0 as f32);

        // Move every point, and round those of the rows that are due for a check.
        let (hinges, mut gradients) = hinge(network, &descents, k, outputs);
        let gradients = gradients.chunks_mut(k * encoder.width);
        let mut due = Vec::new();
        let mut rounded_and_encoded = Vec::new();
        for ((descent, hinge), gradient) in descents.iter_mut().zip(&hinges).zip(gradients) {
            let loss = hinge + objective.add(&descent.encoded_row, &descent.points, gradient);
            let has_settled = (loss - descent.last_loss).abs() <= SETTLED && step >= options.min_steps.0;
            descent.last_loss = loss;
            descent.step(gradient, adam);
            if has_settled || is_last || step % BACKUP_EVERY == 0 {
                let cells = descent.rounded(problem, &encoder);
                for row in cells.chunks(columns) {
                    encoder.push(row, &mut rounded_and_encoded);
                }
                due.push((descent, cells, has_settled));
            }
        }
        problem.count(k * (hinges.len() + due.len()));
        if due.is_empty() {
            continue;
        }

        // A row is done once it has settled on valid points, or the steps run out.
        let pass = network.forward(rounded_and_encoded);
        for ((descent, mut cells, has_settled), logits) in
            due.into_iter().zip(pass.outputs().chunks(k * outputs))
        {
            let is_valid = descent.check_and_back_up(&cells, logits, outputs);
            descent.is_done = (is_valid && has_settled) || is_last;
            if !descent.is_done {
                continue;
            }
            if !is_valid && let Some(backup) = descent.backup.take() {
                cells = backup.cells;
            }
            for cells in cells.chunks(columns) {
                found.push(Candidate { row: descent.start.row, cells: cells.to_vec() });
            }
        }
        descents.retain(|descent| !descent.is_done);
        if descents.is_empty() {
            break;
        }
    }
    Ok(found)
}

/// A number's change costs 1 for each unit of its column's distance.
fn objective<'a>(problem: &Problem, encoder: &RowEncoder, options: &'a Options) -> Objective<'a> {
    let mut objective = Objective { options, weights: vec![1.0; encoder.width], blocks: Vec::new() };
    for slot in &encoder.slots {
        match (&slot.rule, problem.space.metric.units[slot.column]) {
            (Rule::Scale { span, .. }, Some(unit)) => {
                objective.weights[slot.place.start] = (span / unit) as f32
            }
            (Rule::Scale { .. }, None) => {}
            (Rule::OneHot(_), _) => objective.blocks.push(slot.place.clone()),
        }
    }
    objective
}

/// How far the best other class leads the row's own, and which class that is.
/// A lone logit is the lead of the second of two classes.
fn margin(logits: &[f32], own: usize) -> (f32, usize) {
    if let [lone] = logits {
        return (if own == 0 { *lone } else { -lone }, 1 - own);
    }
    let others = (0..logits.len()).filter(|&class| class != own);
    let rival = others.max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap_or(own);
    (logits[rival] - logits[own], rival)
}

/// Each row's mean of max(0, 1 − margin), and its gradient at the points, as `[rows, k, features]`.
fn hinge(network: &Dense, descents: &[Descent], k: usize, outputs: usize) -> (Vec<f32>, Vec<f32>) {
    let points: Vec<&[f32]> = descents.iter().map(|descent| &descent.points[..]).collect();
    let pass = network.forward(points.concat());
    let weight = 1.0 / k as f32;
    let mut losses = vec![0.0; descents.len()];
    let mut gradient = vec![0.0; pass.outputs().len()]; // [rows, k, outputs]
    let by_point = pass.outputs().chunks(outputs).zip(gradient.chunks_mut(outputs));
    for (point, (logits, gradient)) in by_point.enumerate() {
        let own = descents[point / k].class;
        let (margin, rival) = margin(logits, own);
        if margin < 1.0 {
            losses[point / k] += (1.0 - margin) * weight;
            if let [lone] = gradient {
                *lone = if own == 0 { -weight } else { weight };
            } else {
                gradient[own] = weight;
                gradient[rival] = -weight;
            }
        }
    }
    (losses, network.backward(&pass, gradient))
}

/// Adam's bias corrections for one step.
#[derive(Clone, Copy)]
struct Adam {
    corrected_rate: f32,
    square_correction: f32,
}

impl Adam {
    fn at(step: usize, rate: f32) -> Self {
        Self {
            corrected_rate: rate / (1.0 - 0.9f32.powi(step as i32)),
            square_correction: 1.0 / (1.0 - 0.999f32.powi(step as i32)),
        }
    }
}

/// The lowest and highest value that each feature may take, on the way from `start`.
fn bounds(problem: &Problem, encoder: &RowEncoder, start: &Candidate) -> (Vec<f32>, Vec<f32>) {
    let mut lows = Vec::new();
    encoder.push(&start.cells, &mut lows);
    let mut highs = lows.clone();
    for slot in &encoder.slots {
        let first = slot.place.start;
        match (&slot.rule, &problem.space.allowed[slot.column]) {
            // A missing value has no gradient to follow, so it stays.
            (Rule::Scale { .. }, _) if start.cells[slot.column].is_nan() => {}
            (Rule::Scale { min, span }, Allowed::Interval { low, high, .. }) => {
                lows[first] = ((low - min) / span) as f32;
                highs[first] = ((high - min) / span) as f32;
            }
            (Rule::OneHot(features), Allowed::Levels(levels)) => {
                lows[slot.place.clone()].fill(0.0);
                for feature in levels.iter().filter_map(|&level| features[level]) {
                    highs[first + feature] = 1.0;
                }
            }
            _ => {}
        }
    }
    (lows, highs)
}

impl Descent {
    fn start(problem: &Problem, encoder: &RowEncoder, row: usize, class: usize) -> Self {
        let start = problem.start(row);
        let (lows, highs) = bounds(problem, encoder, &start);
        let mut encoded_row = Vec::new();
        encoder.push(problem.rows.row(row), &mut encoded_row);

        // The points start a little apart, or diversity could not separate them.
        let mut points = Vec::new();
        for point in 0..problem.k {
            for ((value, &low), &high) in encoded_row.iter().zip(&lows).zip(&highs) {
                points.push(if low < high { value + 0.01 * point as f32 } else { low });
            }
        }
        Self {
            start,
            class,
            encoded_row,
            lows: lows.repeat(problem.k),
            highs: highs.repeat(problem.k),
            means: vec![0.0; points.len()],
            squares: vec![0.0; points.len()],
            points,
            last_loss: f32::INFINITY,
            backup: None,
            is_done: false,
        }
    }

    fn step(&mut self, gradient: &[f32], adam: Adam) {
        let moments = self.means.iter_mut().zip(&mut self.squares).zip(gradient);
        let bounded_points = self.points.iter_mut().zip(self.lows.iter().zip(&self.highs));
        for ((point, (&low, &high)), ((mean, square), gradient)) in bounded_points.zip(moments) {
            // The last term keeps a fading mean from the subnormal numbers, which are slow.
            *mean = 0.9 * *mean + 0.1 * gradient + 1e-25;
            *square = 0.999 * *square + 0.001 * gradient * gradient;
            let change = adam.corrected_rate * *mean / ((*square * adam.square_correction).sqrt() + 1e-8);
            *point = (*point - change).max(low).min(high);
        }
    }

    /// Whether all the rounded points are valid, given their `logits` of `[k, outputs]`.
    /// If so, they replace a backup that lay further from the boundary.
    fn check_and_back_up(&mut self, cells: &[f64], logits: &[f32], outputs: usize) -> bool {
        let margins = logits.chunks(outputs).map(|logits| margin(logits, self.class).0);
        let is_valid = margins.clone().all(|margin| margin > 0.0);
        let overshoot = margins.map(|margin| 1.0 / (1.0 + (-margin).exp()) - 0.5).sum();
        if is_valid && self.backup.as_ref().is_none_or(|backup| overshoot < backup.overshoot) {
            self.backup = Some(Backup { cells: cells.to_vec(), overshoot });
        }
        is_valid
    }

    /// The points as k rows in the user's units: numbers at their precision, and one level a column.
    fn rounded(&self, problem: &Problem, encoder: &RowEncoder) -> Vec<f64> {
        let mut cells = self.start.cells.repeat(problem.k);
        for (cells, point) in cells.chunks_mut(self.start.cells.len()).zip(self.points.chunks(encoder.width))
        {
            for slot in &encoder.slots {
                let cell = &mut cells[slot.column];
                let values = &point[slot.place.clone()];
                match (&slot.rule, &problem.space.allowed[slot.column]) {
                    (Rule::Scale { min, span }, &Allowed::Interval { low, high, decimals })
                        if !cell.is_nan() =>
                    {
                        let moved = round_to(f64::from(values[0]) * span + min, decimals);
                        // A value that has not moved keeps all its digits.
                        if moved != round_to(*cell, decimals) {
                            *cell = moved.clamp(low, high);
                        }
                    }
                    (Rule::OneHot(features), Allowed::Levels(levels)) => {
                        let strength = |level: usize| features[level].map_or(0.0, |feature| values[feature]);
                        let stronger = |best: usize, &level: &usize| {
                            if strength(level) > strength(best) { level } else { best }
                        };
                        *cell = levels.iter().fold(*cell as usize, stronger) as f64;
                    }
                    _ => {}
                }
            }
            problem.space.mend(cells, problem.rows.row(self.start.row));
        }
        cells
    }
}
