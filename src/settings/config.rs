//! The settings in typed form, ready for use.

use serde::de::DeserializeOwned;

use super::given::Given;
use super::keys::{self, Flat};
use super::options::{AuditOptions, ReportOptions, RunOptions, SplitOptions, TrialOptions};
use super::{Live, Settings};
use crate::model::{CopyChoice, Training};
use crate::target::http;
use crate::{Result, data, target, watermark};

#[derive(Clone)]
pub struct Config {
    pub run: RunOptions,
    pub audit: AuditOptions,
    pub split: SplitOptions,
    pub report: ReportOptions,
    pub data: data::Options,
    pub target: target::Options,
    pub http: http::Options,
    pub watermark: watermark::Options,
    /// Without the sweep, for the commands that have no trials.
    pub trial: TrialOptions,
    /// One for each combination of swept values. There is always at least one.
    pub variants: Vec<Variant>,
    pub live: Live,
    /// What all this was resolved from, for `settings.toml`.
    pub given: Given,
}

#[derive(Clone)]
pub struct Variant {
    /// The values that set it apart from the others.
    pub swept: Flat,
    pub options: TrialOptions,
}

impl Config {
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        let values = &settings.given.values;
        let mut variants = Vec::new();
        for swept in settings.given.combinations()? {
            let mut all_values = values.clone();
            all_values.extend(swept.clone());
            variants.push(Variant { swept, options: trial_options(&all_values) });
        }
        let run: RunOptions = read(values);
        Ok(Self {
            audit: read(values),
            split: read(values),
            report: read(values),
            data: data::Options { in_memory: settings.in_memory.clone(), ..read(values) },
            target: read(values),
            http: http::Options { authorized: run.authorized, ..read(values) },
            watermark: read(values),
            trial: trial_options(values),
            variants,
            run,
            live: settings.live.clone(),
            given: settings.given.clone(),
        })
    }

    /// How to train a reference target with these settings.
    pub fn training<'a>(&self, arch: &'a CopyChoice, seed: u64) -> Training<'a> {
        Training {
            arch,
            fit: self.trial.fit.clone(),
            seed,
            device: self.run.device,
            checkpoint_every: self.run.checkpoint_every(),
        }
    }
}

/// The settings that one options type holds.
fn read<T: DeserializeOwned>(values: &Flat) -> T {
    serde_json::from_value(keys::nest(values)).expect("each value was checked when it was set")
}

fn trial_options(values: &Flat) -> TrialOptions {
    TrialOptions { sections: keys::nest(values), ..read(values) }
}
