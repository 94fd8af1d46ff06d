//! PRADA (Juuti, Szyller, Marchal and Asokan, 2019; arXiv:1805.02628), as a measurement.
//!
//! It takes each query's distance to the earlier ones of its class, and raises the alarm when those
//! distances stop looking normal. No method ever learns of it.

use std::collections::BTreeMap;

use rand::seq::index;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use statrs::statistics::Statistics;

use super::shapiro;
use crate::Result;
use crate::data::Inputs;
use crate::model::Input;
use crate::support::rng;

/// So many honest callers set the threshold, and as many others test it.
const CALLERS: usize = 20;
/// The work grows with the square of this.
const MOST_WATCHED: usize = 2000;
const TEST_EVERY: usize = 10;
const FEWEST_OF_A_CLASS: usize = 10;
const FEWEST_IN_ALL: usize = 101;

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
    /// Callers draw from one half of `honest` to set the threshold, and from the other to test it.
    /// `None` if there are too few rows for PRADA to test anything.
    pub(crate) fn calibrate(input: &Input, honest: &Inputs, labels: &[String]) -> Result<Option<Self>> {
        let half = honest.len() / 2;
        let watched = half.min(MOST_WATCHED);
        if watched < FEWEST_IN_ALL || input.shape().values() == 0 {
            return Ok(None);
        }
        let lowest = |caller: usize| {
            let drawn = index::sample(&mut rng::seeded(caller as u64, "honest caller"), half, watched);
            let rows: Vec<usize> = drawn.iter().map(|row| caller / CALLERS * half + row).collect();
            let (mut detector, mut statistics) = (Detector::default(), Vec::new());
            for rows in rows.chunks(250) {
                let encoded = input.encode(&honest.pick(rows.iter().copied()))?;
                let queries = encoded.chunks(input.shape().values()).zip(rows);
                statistics.extend(queries.filter_map(|(query, &row)| detector.observe(query, &labels[row])));
            }
            Ok(statistics.into_iter().reduce(f64::min))
        };
        let lowest: Vec<Option<f64>> = (0..2 * CALLERS).into_par_iter().map(lowest).collect::<Result<_>>()?;
        let (setting, testing) = lowest.split_at(CALLERS);
        Ok(setting.iter().flatten().copied().reduce(f64::min).map(|threshold| Self {
            threshold,
            watched,
            callers: CALLERS,
            false_alarms: testing.iter().flatten().filter(|&&statistic| statistic < threshold).count(),
        }))
    }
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
    alarm: Option<usize>,
}

impl<'a> Watcher<'a> {
    pub fn new(prada: &'a Prada, input: &'a Input) -> Self {
        Self { prada, input, detector: Detector::default(), alarm: None }
    }

    pub fn add<'l>(&mut self, inputs: &Inputs, labels: impl Iterator<Item = &'l str>) -> Result<()> {
        let left = if self.alarm.is_some() { 0 } else { self.prada.watched - self.detector.queries };
        let encoded = self.input.encode(&inputs.pick(0..left.min(inputs.len())))?;
        for (query, label) in encoded.chunks(self.input.shape().values()).zip(labels) {
            if self.detector.observe(query, label).is_some_and(|statistic| statistic < self.prada.threshold) {
                self.alarm = Some(self.detector.queries);
                break;
            }
        }
        Ok(())
    }

    /// `None` if it saw nothing.
    pub fn detection(self) -> Option<Detection> {
        (self.detector.queries > 0).then_some(Detection { watched: self.detector.queries, alarm: self.alarm })
    }
}

#[derive(Default)]
pub(super) struct Detector {
    classes: BTreeMap<String, Class>,
    queries: usize,
}

struct Class {
    /// The queries that lay far enough from those before them.
    kept: Vec<f32>,
    /// How far that was.
    admitted: Vec<f64>,
    far_enough: f64,
    distances: Vec<f64>,
}

impl Detector {
    /// The statistic, if this query brings a test.
    pub fn observe(&mut self, query: &[f32], label: &str) -> Option<f64> {
        self.queries += 1;
        match self.classes.get_mut(label) {
            Some(class) => class.add(query),
            None => {
                let class = Class {
                    kept: query.to_vec(),
                    admitted: vec![0.0],
                    far_enough: 0.0,
                    distances: Vec::new(),
                };
                self.classes.insert(label.into(), class);
            }
        }
        self.queries.is_multiple_of(TEST_EVERY).then(|| self.test()).flatten()
    }

    fn test(&self) -> Option<f64> {
        let classes = self.classes.values().filter(|class| class.distances.len() >= FEWEST_OF_A_CLASS);
        let mut distances: Vec<f64> = classes.flat_map(|class| &class.distances).copied().collect();
        let (mean, deviation) = (distances.iter().mean(), distances.iter().population_std_dev());
        distances.retain(|distance| (distance - mean).abs() < 3.0 * deviation);
        (distances.len() >= FEWEST_IN_ALL).then(|| shapiro::statistic(distances)).flatten()
    }
}

impl Class {
    fn add(&mut self, query: &[f32]) {
        let squares = self.kept.chunks(query.len()).map(|kept| squared_distance(kept, query));
        let distance = f64::from(squares.fold(f32::INFINITY, f32::min)).sqrt();
        self.distances.push(distance);
        if distance > self.far_enough {
            self.kept.extend(query);
            self.admitted.push(distance);
            let usual = self.admitted.iter().mean() - self.admitted.iter().population_std_dev();
            self.far_enough = self.far_enough.max(usual);
        }
    }
}

/// Summed in lanes, which the compiler turns into vector instructions.
fn squared_distance(a: &[f32], b: &[f32]) -> f32 {
    let ((a, a_rest), (b, b_rest), mut lanes) = (a.as_chunks::<16>(), b.as_chunks::<16>(), [0.0; 16]);
    for (a, b) in a.iter().zip(b) {
        lanes = std::array::from_fn(|lane| lanes[lane] + (a[lane] - b[lane]).powi(2));
    }
    lanes.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).powi(2))).sum()
}
