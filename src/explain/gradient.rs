//! DiCE's `gradient` explainer (Mothilal, Sharma and Tan, 2020).
//!
//! A row's k counterfactuals start at the row and move together, by Adam, down a hinge loss on the
//! model's logits plus the terms in `objective.rs`. They stay fractional while they move; a rounded
//! copy decides whether they are valid. All rows of a batch pass through the model together.
//!
//! With more than two classes, the hinge aims at whichever other class is nearest.

use serde::{Deserialize, Serialize};

use super::local::{Candidate, Problem};
use super::objective::Objective;
use super::space::Allowed;
use crate::Result;
use crate::data::{Encoder, Rule, round_to};
use crate::model::{Input, Model, tensor};
use crate::support::numbers::{Amount, Count, argmax};

/// The search has settled when its loss changes by no more than this.
const SETTLED: f32 = 1e-5;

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
    row: usize,
    class: usize,
    own: Vec<f32>,
    points: Vec<f32>,
    /// The box that each point stays in.
    bounds: Vec<(f32, f32)>,
    /// Adam's running means of the gradient and of its square.
    moments: Vec<(f32, f32)>,
    last_loss: f32,
    /// The valid rounded points that lay nearest the boundary so far, and how near.
    backup: Option<(f32, Vec<f64>)>,
}

pub fn search(problem: &Problem, model: &Model, options: &Options) -> Result<Vec<Candidate>> {
    let Input::Table(schema) = &model.input else { unreachable!("only tables are explained") };
    let encoder = Encoder::new(schema, problem.rows.schema())?;
    let objective = objective(problem, &encoder, options);
    let (k, width, classes) = (problem.k, encoder.width, model.classes.len());
    let logits_of = |encoded: Vec<f32>| tensor::values(model.table_logits(tensor::matrix(encoded, width)));

    let own_logits = logits_of(schema.encode(problem.rows)?);
    let start = |(row, logits)| Walk::start(problem, &encoder, row, argmax(logits));
    let mut walks: Vec<Walk> = own_logits.chunks(classes).enumerate().map(start).collect();
    let mut found = Vec::new();
    for step in 1..=options.max_steps.0 {
        problem.count(2 * k * walks.len());
        let (hinges, mut gradients) = hinge(model, &walks, k, width);
        let (mut changes, mut rounded, mut encoded) = (Vec::new(), Vec::new(), Vec::new());
        for ((walk, hinge), gradient) in walks.iter_mut().zip(hinges).zip(gradients.chunks_mut(k * width)) {
            let loss = hinge + objective.add(&walk.own, &walk.points, gradient);
            changes.push((loss - std::mem::replace(&mut walk.last_loss, loss)).abs());
            walk.step(gradient, options.rate.0 as f32, step as i32);
            let cells = walk.rounded(problem, &encoder);
            cells.chunks(problem.rows.width()).for_each(|row| encoder.push(row, &mut encoded));
            rounded.push(cells);
        }

        let logits = logits_of(encoded);
        let mut outcomes = logits.chunks(k * classes).zip(changes).zip(rounded);
        walks.retain_mut(|walk| {
            let ((logits, change), cells) = outcomes.next().expect("each walk has an outcome");
            let margins = logits.chunks(classes).map(|logits| margin(logits, walk.class).0);
            let valid = margins.clone().all(|margin| margin > 0.0);
            if valid {
                let excess = margins.map(|margin| 1.0 / (1.0 + (-margin).exp()) - 0.5).sum();
                if walk.backup.as_ref().is_none_or(|(best, _)| excess < *best) {
                    walk.backup = Some((excess, cells.clone()));
                }
            }
            let done =
                valid && change <= SETTLED && step >= options.min_steps.0 || step == options.max_steps.0;
            if done {
                let cells = walk.backup.take().filter(|_| !valid).map_or(cells, |(_, backup)| backup);
                found.extend(
                    cells
                        .chunks(problem.rows.width())
                        .map(|cells| Candidate { row: walk.row, cells: cells.to_vec() }),
                );
            }
            !done
        });
        if walks.is_empty() {
            break;
        }
    }
    Ok(found)
}

/// A change costs 1 / (median absolute deviation) where training rows tell it, and otherwise 1.
fn objective<'a>(problem: &Problem, encoder: &Encoder, options: &'a Options) -> Objective<'a> {
    let mut objective = Objective { options, weights: vec![1.0; encoder.width], blocks: Vec::new() };
    for slot in &encoder.slots {
        match (&slot.rule, &problem.space.spreads) {
            (Rule::Scale { span, .. }, Some(spreads)) if spreads[slot.column].deviation > 0.0 => {
                objective.weights[slot.place.start] =
                    round_to(span / spreads[slot.column].deviation, 2) as f32;
            }
            (Rule::Scale { .. }, _) => {}
            (Rule::OneHot(_), _) => objective.blocks.push(slot.place.clone()),
        }
    }
    objective
}

/// How far the best other class leads the row's own, and which class that is.
fn margin(logits: &[f32], own: usize) -> (f32, usize) {
    let others = (0..logits.len()).filter(|&class| class != own);
    let rival = others.max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap_or(own);
    (logits[rival] - logits[own], rival)
}

/// Each walk's mean of max(0, 1 − margin), and its gradient with respect to the points.
fn hinge(model: &Model, walks: &[Walk], k: usize, width: usize) -> (Vec<f32>, Vec<f32>) {
    let points = walks.iter().flat_map(|walk| &walk.points).copied().collect();
    let points = tensor::tracked(tensor::matrix(points, width));
    let logits = model.table_logits(points.clone());
    let classes = model.classes.len();
    let values = tensor::values(logits.clone());
    let (mut losses, mut slopes) = (vec![0.0; walks.len()], vec![0.0; values.len()]);
    for (point, (logits, slopes)) in values.chunks(classes).zip(slopes.chunks_mut(classes)).enumerate() {
        let own = walks[point / k].class;
        let (margin, rival) = margin(logits, own);
        if margin < 1.0 {
            losses[point / k] += (1.0 - margin) / k as f32;
            slopes[own] += 1.0 / k as f32;
            slopes[rival] -= 1.0 / k as f32;
        }
    }
    let mut gradients = (logits * tensor::matrix(slopes, classes)).sum().backward();
    (losses, tensor::values(points.grad_remove(&mut gradients).expect("the points were tracked")))
}

impl Walk {
    fn start(problem: &Problem, encoder: &Encoder, row: usize, class: usize) -> Self {
        let mut own = Vec::new();
        encoder.push(problem.rows.row(row), &mut own);
        let mut bounds: Vec<(f32, f32)> = own.iter().map(|&value| (value, value)).collect();
        for slot in &encoder.slots {
            let bounds = &mut bounds[slot.place.clone()];
            match (&slot.rule, &problem.space.allowed[slot.column]) {
                (Rule::Scale { min, span }, Allowed::Interval { low, high, .. }) => {
                    bounds[0] = (((low - min) / span) as f32, ((high - min) / span) as f32);
                }
                (Rule::OneHot(known), Allowed::Levels(levels)) => {
                    bounds.fill((0.0, 0.0));
                    levels
                        .iter()
                        .filter_map(|&level| known[level])
                        .for_each(|level| bounds[level] = (0.0, 1.0));
                }
                _ => {}
            }
        }
        // The points start a little apart, or diversity could not separate them.
        let nudged = |point: usize| {
            let nudge = move |(value, &(low, high)): (&f32, &(f32, f32))| {
                if low < high { value + 0.01 * point as f32 } else { low }
            };
            own.iter().zip(&bounds).map(nudge)
        };
        let points: Vec<f32> = (0..problem.k).flat_map(nudged).collect();
        let (bounds, moments) = (bounds.repeat(problem.k), vec![(0.0, 0.0); points.len()]);
        Self { row, class, own, points, bounds, moments, last_loss: f32::INFINITY, backup: None }
    }

    fn step(&mut self, gradient: &[f32], rate: f32, step: i32) {
        let (rate, correction) = (rate / (1.0 - 0.9f32.powi(step)), 1.0 / (1.0 - 0.999f32.powi(step)));
        let state = self.points.iter_mut().zip(&mut self.moments).zip(&self.bounds);
        for (((point, (mean, square)), &(low, high)), slope) in state.zip(gradient) {
            *mean = 0.9 * *mean + 0.1 * slope;
            *square = 0.999 * *square + 0.001 * slope * slope;
            *point = (*point - rate * *mean / ((*square * correction).sqrt() + 1e-8)).max(low).min(high);
        }
    }

    /// The points as k rows in the user's units: numbers at their precision, and one level a column.
    fn rounded(&self, problem: &Problem, encoder: &Encoder) -> Vec<f64> {
        let own = problem.rows.row(self.row);
        let mut cells = own.repeat(problem.k);
        for (cells, point) in cells.chunks_mut(own.len()).zip(self.points.chunks(encoder.width)) {
            for slot in &encoder.slots {
                let (cell, values) = (&mut cells[slot.column], &point[slot.place.clone()]);
                match (&slot.rule, &problem.space.allowed[slot.column]) {
                    (Rule::Scale { min, span }, &Allowed::Interval { low, high, decimals }) => {
                        let moved = round_to(f64::from(values[0]) * span + min, decimals);
                        // A value that has not moved keeps all its digits.
                        *cell =
                            if moved == round_to(*cell, decimals) { *cell } else { moved }.clamp(low, high);
                    }
                    (Rule::OneHot(known), Allowed::Levels(levels)) => {
                        let strength = |level: usize| known[level].map_or(0.0, |known| values[known]);
                        let stronger = |best: usize, level: usize| {
                            if strength(level) > strength(best) { level } else { best }
                        };
                        *cell = levels.iter().copied().reduce(stronger).expect("a column has a level") as f64;
                    }
                    _ => {}
                }
            }
        }
        cells
    }
}
