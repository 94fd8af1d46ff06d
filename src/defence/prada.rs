//! PRADA (Juuti, Szyller, Marchal and Asokan, 2019; arXiv:1805.02628), which is only measured here and blocks no one.
//!
//! It takes each query's distance to the earlier ones of its class, and raises the alarm when those
//! distances stop looking normal. No method ever learns of it.

use std::borrow::Cow;

use rand::seq::index;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::detector::{Detector, FEWEST_IN_ALL};
use crate::Result;
use crate::data::{Inputs, Shape};
use crate::model::Input;
use crate::support::{cancel, rng};

/// So many honest callers set the threshold, and as many others test it.
const CALLERS: usize = 20;
/// The most queries of one caller that are watched. The work grows with the square of this.
const MOST_WATCHED: usize = 2000;
/// The queries that are encoded at a time.
const BATCH: usize = 250;
/// Larger images are compared at this side, since each caller's are all held in memory.
const LARGEST_SIDE: usize = 64;

/// How the detector encodes queries like these.
pub fn input_for(inputs: &Inputs) -> Input {
    match Input::of(inputs) {
        Input::Image(shape) if shape.area() > LARGEST_SIDE.pow(2) => {
            Input::Image(Shape { height: LARGEST_SIDE, width: LARGEST_SIDE, ..shape })
        }
        input => input,
    }
}

fn shrunk<'a>(inputs: &'a Inputs, input: &Input) -> Result<Cow<'a, Inputs>> {
    Ok(match (inputs, input) {
        (Inputs::Images(images), &Input::Image(shape)) if images.shape != shape => {
            Cow::Owned(Inputs::Images(images.converted(shape)?))
        }
        _ => Cow::Borrowed(inputs),
    })
}

/// How the PRADA detector was set, and what it does to honest callers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prada {
    /// The alarm goes off below this Shapiro-Wilk statistic, the lowest that any calibrating caller reached.
    pub threshold: f64,
    /// The queries that each honest caller made. Trials are watched for as many.
    pub watched: usize,
    /// The honest callers that tested the threshold, on other rows than those that set it.
    pub callers: usize,
    /// How many of them raised the alarm.
    pub false_alarms: usize,
}

impl Prada {
    /// Honest callers draw from one half of `honest` to set the threshold, and from the other to test it.
    /// `None` if there are too few rows for PRADA to test anything.
    pub(crate) fn calibrate(input: &Input, honest: &Inputs, labels: &[String]) -> Result<Option<Self>> {
        let half = honest.len() / 2;
        let watched = half.min(MOST_WATCHED);
        if watched < FEWEST_IN_ALL || input.shape().values() == 0 {
            return Ok(None);
        }
        let honest = &*shrunk(honest, input)?;
        let lowest_of_caller = |caller: usize| {
            let first_row = if caller < CALLERS { 0 } else { half };
            let drawn = index::sample(&mut rng::seeded(caller as u64, "honest caller"), half, watched);
            let rows: Vec<usize> = drawn.iter().map(|row| first_row + row).collect();
            lowest_statistic(input, honest, labels, &rows)
        };
        let lowest: Vec<Option<f64>> =
            (0..2 * CALLERS).into_par_iter().map(lowest_of_caller).collect::<Result<_>>()?;
        let (calibrating, testing) = lowest.split_at(CALLERS);
        let Some(threshold) = calibrating.iter().flatten().copied().reduce(f64::min) else { return Ok(None) };
        let false_alarms = testing.iter().flatten().filter(|&&statistic| statistic < threshold).count();
        Ok(Some(Self { threshold, watched, callers: CALLERS, false_alarms }))
    }
}

/// The lowest statistic of a caller who asks about these `rows` of `inputs`. `None` if no test was made.
fn lowest_statistic(
    input: &Input,
    inputs: &Inputs,
    labels: &[String],
    rows: &[usize],
) -> Result<Option<f64>> {
    let mut detector = Detector::default();
    let mut statistics = Vec::new();
    for batch in rows.chunks(BATCH) {
        cancel::check()?;
        let encoded = input.encode(&inputs.pick(batch.iter().copied()))?; // [batch, features]
        for (query, &row) in encoded.chunks(input.shape().values()).zip(batch) {
            if let Some(statistic) = detector.observe(query, &labels[row]) {
                statistics.push(statistic);
            }
        }
    }
    Ok(statistics.into_iter().reduce(f64::min))
}

/// What the PRADA detector made of one trial.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Detection {
    /// The answered queries that it saw, which end with the alarm.
    pub watched: usize,
    /// The queries after which it raised the alarm, if it did.
    pub alarm: Option<usize>,
}

/// Follows one trial's queries.
pub struct Watcher<'a> {
    prada: &'a Prada,
    input: &'a Input,
    detector: Detector,
    /// The queries after which the alarm went off.
    alarm: Option<usize>,
}

impl<'a> Watcher<'a> {
    pub fn new(prada: &'a Prada, input: &'a Input) -> Self {
        Self { prada, input, detector: Detector::default(), alarm: None }
    }

    /// Takes the next answered queries. It ignores all that come after the alarm, or after `Prada::watched`.
    pub fn add<'l>(&mut self, inputs: &Inputs, labels: impl Iterator<Item = &'l str>) -> Result<()> {
        cancel::check()?;
        let left = if self.alarm.is_some() { 0 } else { self.prada.watched - self.detector.query_count() };
        let to_watch = inputs.pick(0..left.min(inputs.len()));
        let encoded = self.input.encode(&*shrunk(&to_watch, self.input)?)?; // [queries, features]
        for (query, label) in encoded.chunks(self.input.shape().values()).zip(labels) {
            let statistic = self.detector.observe(query, label);
            if statistic.is_some_and(|statistic| statistic < self.prada.threshold) {
                self.alarm = Some(self.detector.query_count());
                break;
            }
        }
        Ok(())
    }

    /// `None` if it saw nothing.
    pub fn detection(self) -> Option<Detection> {
        let watched = self.detector.query_count();
        if watched > 0 { Some(Detection { watched, alarm: self.alarm }) } else { None }
    }
}
