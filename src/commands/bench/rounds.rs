//! Timing a method's rounds in a real audit, of a target that takes almost no time itself.
//!
//! A round asks about one batch, so it lasts from one batch's arrival to the next's.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use rand::RngExt;

use super::median;
use crate::data::{Images, Inputs, RawData, Shape};
use crate::settings::Settings;
use crate::support::numbers::softmax;
use crate::support::threads::lock;
use crate::support::{files, rng};
use crate::target::{Answers, Target};
use crate::{Error, Result};

const SHAPE: Shape = Shape { channels: 1, height: 28, width: 28 };
const CLASSES: usize = 10;
const BATCH: usize = 250;
const ROUNDS: usize = 9;
/// These start up, and have nothing to replay or to steer by.
const FIRST_ROUNDS: usize = 3;

/// A linear classifier with random weights.
struct Stopwatch {
    /// `[classes, pixels]`
    weights: Vec<f32>,
    arrivals: Mutex<Vec<Instant>>,
}

impl Target for Stopwatch {
    fn answer(&self, inputs: &Inputs) -> Result<Answers> {
        let Inputs::Images(images) = inputs else { return Err(Error::target("it takes images")) };
        if images.len() == BATCH {
            lock(&self.arrivals).push(Instant::now());
        }
        let scores = |image: &[f32]| {
            // Without its mean, an image's brightness favours no class.
            let mean = image.iter().sum::<f32>() / image.len() as f32;
            let logit = |weights: &[f32]| {
                weights.iter().zip(image).map(|(weight, pixel)| weight * (pixel - mean)).sum()
            };
            softmax(&Vec::from_iter(self.weights.chunks(image.len()).map(logit)))
        };
        let classes = (0..CLASSES).map(|class| class.to_string());
        Answers::from_scores(classes, images.pixels().chunks(SHAPE.values()).flat_map(scores).collect())
    }

    fn fingerprint(&self) -> String {
        "bench".into()
    }
}

pub fn seconds(method: &str, settings: &Settings) -> Result<f64> {
    let rng = &mut rng::seeded(0, "bench");
    let weights = (0..CLASSES * SHAPE.values()).map(|_| rng.random_range(-1.0..1.0)).collect();
    let target = Arc::new(Stopwatch { weights, arrivals: Mutex::default() });
    let noise = Images::new(SHAPE, (0..100 * SHAPE.values()).map(|_| rng.random()).collect());
    let folder = files::scratch_folder()?;

    let mut settings = settings.clone().with_target(target.clone());
    settings.in_memory.put(Path::new("<noise>"), RawData::Images(noise, None));
    let settings = settings
        .set_all(&[("data", "<noise>"), ("method", method), ("copy", "lenet"), ("curve_points", "0")])?
        // Its first batches are asked in halves.
        .set("collage.batch", 2 * BATCH)?
        .set("budget", ROUNDS * BATCH)?
        .set("out", folder.path().display())?;
    let report = tracing::subscriber::with_default(tracing::subscriber::NoSubscriber::new(), || {
        crate::audit(&settings)
    })?;

    let arrivals = lock(&target.arrivals);
    if arrivals.len() != ROUNDS || report.trials[0].classes_found < 2 {
        return Err(Error::target(format!(
            "{method} did not run its usual rounds, so their time would mislead"
        )));
    }
    Ok(median(arrivals[FIRST_ROUNDS..].windows(2).map(|pair| (pair[1] - pair[0]).as_secs_f64()).collect()))
}
