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
use crate::data::{Encoder, Rule, round_to};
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

/// The search for one row. Its vectors hold k encoded points, one after another.
struct Walk {
    start: Candidate,
    class: usize,
    own: Vec<f32>,
    points: Vec<f32>,
    /// The box that each point stays in.
    lows: Vec<f32>,
    highs: Vec<f32>,
    /// Adam's running means of the gradient and of its square.
    means: Vec<f32>,
    squares: Vec<f32>,
    last_loss: f32,
    /// The valid rounded points that lay nearest the boundary so far, and how near.
    backup: Option<(f32, Vec<f64>)>,
    is_done: bool,
}

pub fn search(
    problem: &Problem,
    model: &Model,
    network: &Dense,
    options: &Options,
) -> Result<Vec<Candidate>> {
    let Input::Table(schema) = &model.input else { unreachable!("only tables are explained") };
    let encoder = Encoder::new(schema, problem.rows.schema())?;
    let objective = objective(problem, &encoder, options);
    let (k, width, columns) = (problem.k, encoder.width, problem.rows.width());

    let own = network.forward(schema.encode(problem.rows)?);
    let outputs = own.outputs().len() / problem.rows.len();
    let class = |logits: &[f32]| if let [lone] = logits { usize::from(*lone > 0.0) } else { argmax(logits) };
    let start = |(row, logits)| Walk::start(problem, &encoder, row, class(logits));
    let mut walks: Vec<Walk> = own.outputs().chunks(outputs).enumerate().map(start).collect();
    let mut found = Vec::new();
    for step in 1..=options.max_steps.0 {
        let (hinges, mut gradients) = hinge(network, &walks, k, outputs);
        let (adam, is_last) = (Adam::at(step, options.rate.0 as f32), step == options.max_steps.0);
        let (mut due, mut encoded) = (Vec::new(), Vec::new());
        for ((walk, hinge), gradient) in walks.iter_mut().zip(&hinges).zip(gradients.chunks_mut(k * width)) {
            let loss = hinge + objective.add(&walk.own, &walk.points, gradient);
            let change = (loss - std::mem::replace(&mut walk.last_loss, loss)).abs();
            walk.step(gradient, adam);
            let has_settled = change <= SETTLED && step >= options.min_steps.0;
            if has_settled || is_last || step % BACKUP_EVERY == 0 {
                let cells = walk.rounded(problem, &encoder);
                cells.chunks(columns).for_each(|row| encoder.push(row, &mut encoded));
                due.push((walk, cells, has_settled));
            }
        }
        problem.count(k * (hinges.len() + due.len()));
        if due.is_empty() {
            continue;
        }

        let pass = network.forward(encoded);
        for ((walk, cells, has_settled), logits) in due.into_iter().zip(pass.outputs().chunks(k * outputs)) {
            let margins = logits.chunks(outputs).map(|logits| margin(logits, walk.class).0);
            let is_valid = margins.clone().all(|margin| margin > 0.0);
            let excess = margins.map(|margin| 1.0 / (1.0 + (-margin).exp()) - 0.5).sum();
            if is_valid && walk.backup.as_ref().is_none_or(|(best, _)| excess < *best) {
                walk.backup = Some((excess, cells.clone()));
            }
            walk.is_done = is_valid && has_settled || is_last;
            if walk.is_done {
                let cells = walk.backup.take().filter(|_| !is_valid).map_or(cells, |(_, backup)| backup);
                found.extend(
                    cells
                        .chunks(columns)
                        .map(|cells| Candidate { row: walk.start.row, cells: cells.to_vec() }),
                );
            }
        }
        walks.retain(|walk| !walk.is_done);
        if walks.is_empty() {
            break;
        }
    }
    Ok(found)
}

/// A number's change costs 1 for each of the ruler's units.
fn objective<'a>(problem: &Problem, encoder: &Encoder, options: &'a Options) -> Objective<'a> {
    let mut objective = Objective { options, weights: vec![1.0; encoder.width], blocks: Vec::new() };
    for slot in &encoder.slots {
        match (&slot.rule, problem.space.ruler.0[slot.column]) {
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

/// Each walk's mean of max(0, 1 − margin), and its gradient with respect to the points.
fn hinge(network: &Dense, walks: &[Walk], k: usize, outputs: usize) -> (Vec<f32>, Vec<f32>) {
    let pass = network.forward(walks.iter().map(|walk| &walk.points[..]).collect::<Vec<_>>().concat());
    let (mut losses, mut slopes) = (vec![0.0; walks.len()], vec![0.0; pass.outputs().len()]);
    for (point, (logits, slopes)) in
        pass.outputs().chunks(outputs).zip(slopes.chunks_mut(outputs)).enumerate()
    {
        let (own, share) = (walks[point / k].class, 1.0 / k as f32);
        let (margin, rival) = margin(logits, own);
        if margin < 1.0 {
            losses[point / k] += (1.0 - margin) * share;
            match slopes {
                [lone] => *lone = if own == 0 { -share } else { share },
                _ => (slopes[own], slopes[rival]) = (share, -share),
            }
        }
    }
    (losses, network.backward(&pass, slopes))
}

/// Adam's rate and the factor on its mean square, each with the correction for one step.
#[derive(Clone, Copy)]
struct Adam(f32, f32);

impl Adam {
    fn at(step: usize, rate: f32) -> Self {
        Self(rate / (1.0 - 0.9f32.powi(step as i32)), 1.0 / (1.0 - 0.999f32.powi(step as i32)))
    }
}

impl Walk {
    fn start(problem: &Problem, encoder: &Encoder, row: usize, class: usize) -> Self {
        let (start, mut own, mut lows) = (problem.start(row), Vec::new(), Vec::new());
        encoder.push(problem.rows.row(row), &mut own);
        encoder.push(&start.cells, &mut lows);
        let mut highs = lows.clone();
        for slot in &encoder.slots {
            let at = slot.place.start;
            match (&slot.rule, &problem.space.allowed[slot.column]) {
                // A missing value has no slope to follow, so it stays.
                (Rule::Scale { .. }, _) if start.cells[slot.column].is_nan() => {}
                (Rule::Scale { min, span }, Allowed::Interval { low, high, .. }) => {
                    (lows[at], highs[at]) = (((low - min) / span) as f32, ((high - min) / span) as f32);
                }
                (Rule::OneHot(known), Allowed::Levels(levels)) => {
                    lows[slot.place.clone()].fill(0.0);
                    levels.iter().filter_map(|&level| known[level]).for_each(|level| highs[at + level] = 1.0);
                }
                _ => {}
            }
        }
        // The points start a little apart, or diversity could not separate them.
        let nudged = |point: usize| {
            let nudge = move |((value, &low), &high): ((&f32, &f32), &f32)| {
                if low < high { value + 0.01 * point as f32 } else { low }
            };
            own.iter().zip(&lows).zip(&highs).map(nudge)
        };
        let points: Vec<f32> = (0..problem.k).flat_map(nudged).collect();
        let (lows, highs) = (lows.repeat(problem.k), highs.repeat(problem.k));
        let (means, squares, last_loss) = (vec![0.0; points.len()], vec![0.0; points.len()], f32::INFINITY);
        Self {
            start,
            class,
            own,
            points,
            lows,
            highs,
            means,
            squares,
            last_loss,
            backup: None,
            is_done: false,
        }
    }

    fn step(&mut self, gradient: &[f32], Adam(rate, correction): Adam) {
        let moments = self.means.iter_mut().zip(&mut self.squares).zip(gradient);
        let state = self.points.iter_mut().zip(self.lows.iter().zip(&self.highs)).zip(moments);
        for ((point, (&low, &high)), ((mean, square), slope)) in state {
            // The last term keeps a fading mean from the subnormal numbers, which are slow.
            *mean = 0.9 * *mean + 0.1 * slope + 1e-25;
            *square = 0.999 * *square + 0.001 * slope * slope;
            *point = (*point - rate * *mean / ((*square * correction).sqrt() + 1e-8)).max(low).min(high);
        }
    }

    /// The points as k rows in the user's units: numbers at their precision, and one level a column.
    fn rounded(&self, problem: &Problem, encoder: &Encoder) -> Vec<f64> {
        let mut cells = self.start.cells.repeat(problem.k);
        for (cells, point) in cells.chunks_mut(self.start.cells.len()).zip(self.points.chunks(encoder.width))
        {
            for slot in &encoder.slots {
                let (cell, values) = (&mut cells[slot.column], &point[slot.place.clone()]);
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
                    (Rule::OneHot(known), Allowed::Levels(levels)) => {
                        let strength = |level: usize| known[level].map_or(0.0, |known| values[known]);
                        let stronger = |best: usize, &level: &usize| {
                            if strength(level) > strength(best) { level } else { best }
                        };
                        *cell = levels.iter().fold(*cell as usize, stronger) as f64;
                    }
                    _ => {}
                }
            }
        }
        cells
    }
}
