//! From settings to a checked list of trials. Planning cannot ask the target, and writes nothing.
//!
//! For each defence, method and variant, the [`Planner`] makes a [`Setup`]. Each seed of that is a trial.

mod blind_spots;
mod defences;
mod dry_run;
mod encoder;
mod estimates;
mod explainer;
mod image;
mod log;
mod methods;
mod planner;
mod resolved;
mod setup;
mod split;
mod table;
mod text;

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use burn::tensor::Device;
pub use image::holds_images;
pub use log::Log;
pub use setup::{PlannedTrial, Setup};
pub use split::{CopierData, Split, SplitData};

use self::planner::Planner;
use crate::Result;
use crate::data::InputKind;
use crate::defence::Defence;
use crate::error::refuse;
use crate::method::MethodEntry;
use crate::method::Task;
use crate::model::fit::MOST_LEARNED;
use crate::results::Sign;
use crate::settings::{Config, MAX_TRIALS};
use crate::support::memory;
use crate::target::TargetInfo;

/// How many inputs a run first tries the target with.
pub const PROBE_ROWS: usize = 16;

/// Displaying it gives what `--dry-run` prints.
pub struct Plan {
    pub trials: Vec<PlannedTrial>,
    /// The position of the one trial that this run is to do, if `--trial` names one.
    pub only_trial: Option<usize>,
    pub device: Device,
    /// How many inputs probe the target, and how many score the copies. Both are beside the budgets.
    pub probe_size: usize,
    pub scoring_size: usize,
    /// The text of `settings.toml`.
    pub settings_file: String,
    pub warnings: Vec<String>,
    pub blind_spots: Vec<Sign>,
    /// Roughly the bytes that a run takes beside its trials.
    shared_memory: usize,
    most_at_once: usize,
    /// Only a dry run measures it.
    time_to_embed: Option<Duration>,
    /// A trial on a wide table takes much memory.
    runs_one_at_a_time: bool,
}

impl Plan {
    /// The log, with the task of the first trial that learns it.
    pub fn log(&self) -> Option<(&Log, &Task)> {
        self.trials.iter().find_map(|trial| Some((trial.setup.log.as_ref()?, &trial.setup.task)))
    }

    pub fn new(config: &Config, target: &TargetInfo, data: &SplitData) -> Result<Self> {
        Self::make(config, target, data, true)
    }

    /// A plan to be shown and not run, since it lacks any encoder that is not at hand.
    pub fn without_downloads(config: &Config, target: &TargetInfo, data: &SplitData) -> Result<Self> {
        Self::make(config, target, data, false)
    }

    fn make(config: &Config, target: &TargetInfo, data: &SplitData, may_download: bool) -> Result<Self> {
        let kind = data.scoring.inputs.kind();
        if target.is_regressor && kind != InputKind::Table {
            refuse!(
                "Mimetry copies regressors of tables only, and the data holds {}",
                kind.defaults().plural
            );
        }
        if !target.is_regressor && config.split.tolerance.is_some() {
            refuse!("--tolerance is for a target that gives numbers; add --task regression, or leave it out");
        }
        let methods = methods::choose(&config.audit.method, kind)?;
        let mut seeds = config.audit.seeds.map_or(kind.defaults().seeds, |seeds| seeds.0);
        let device = config.run.device.open(kind)?;

        let mut planner = Planner::new(config, target, data, &device, may_download);
        let mut trials = Vec::new();
        add_trials(&mut trials, &mut planner, &methods, &Defence::default(), seeds)?;
        // A seed changes only how a log is learned, which matters little once that is long.
        let is_a_long_log =
            |trial: &PlannedTrial| trial.setup.log.is_some() && trial.setup.task.budget > MOST_LEARNED;
        if config.audit.seeds.is_none() && trials.iter().all(is_a_long_log) {
            trials.retain(|trial| trial.seed == 0);
            seeds = 1;
        }
        let names_callers = config.audit.log_by.is_some() || config.audit.log_time.is_some();
        if names_callers && trials.iter().all(|trial| trial.setup.log.is_none()) {
            refuse!(
                "--log-by and --log-time name columns of a log; give that as --log, with log among the methods"
            );
        }
        defences::check_watermark(config, data)?;
        for defence in config.audit.defences() {
            defence.check_task(target.is_regressor)?;
            defences::check(defence, &trials)?;
            add_trials(&mut trials, &mut planner, &methods, defence, seeds)?;
        }
        defences::link_repeats(&mut trials);
        let only_trial = config.run.trial;
        if let Some(number) = only_trial.filter(|&number| number >= trials.len()) {
            refuse!(
                "there is no trial {number}; they run from 0 to {}, as --dry-run shows",
                trials.len() - 1
            );
        }

        // An audit of a log alone needs no probe, unless that must tell whether a URL has changed.
        let needs_probe = target.is_url() || trials.iter().any(|trial| trial.setup.new_queries() > 0);
        let scoring_size = data.scoring.inputs.len();
        Ok(Self {
            settings_file: resolved::settings_file(&planner, &methods, &trials, seeds),
            shared_memory: estimates::shared_memory(
                data,
                &trials,
                planner.encoders.values().filter(|encoder| encoder.is_none()).count(),
            ),
            time_to_embed: if may_download { None } else { estimates::time_to_embed(config, data, &trials)? },
            warnings: planner.warnings,
            blind_spots: blind_spots::of(&trials, &data.scoring.inputs),
            probe_size: if needs_probe { PROBE_ROWS.min(scoring_size) } else { 0 },
            scoring_size,
            runs_one_at_a_time: data.is_wide(),
            most_at_once: estimates::most_at_once(config, data, seeds, &trials),
            trials,
            only_trial,
            device,
        })
    }

    /// The trials that this run is to do.
    pub fn chosen(&self) -> &[PlannedTrial] {
        match self.only_trial {
            Some(position) => &self.trials[position..=position],
            None => &self.trials,
        }
    }

    /// The trials that would get the very same answers as `original`.
    pub fn repeats_of(&self, original: &PlannedTrial) -> impl Iterator<Item = &PlannedTrial> {
        let name = Some(original.name());
        self.trials.iter().filter(move |trial| trial.same_as == name)
    }

    /// How many trials the memory holds at once. It is an error if it holds none.
    pub fn trials_that_fit(&self) -> Result<usize> {
        let largest = self.chosen().iter().map(|trial| trial.setup.memory).max().unwrap_or(0);
        let fitting = memory::how_many_fit(
            largest,
            "use a smaller --copy, --budget, or batch or capacity of the method, as in --set collage.batch=100",
        )?;
        Ok(if self.runs_one_at_a_time { 1 } else { fitting })
    }
}

/// Adds all the trials under one defence.
fn add_trials(
    trials: &mut Vec<PlannedTrial>,
    planner: &mut Planner,
    methods: &[&'static MethodEntry],
    defence: &Defence,
    seeds: usize,
) -> Result<()> {
    let config = planner.config;
    let mut names = HashSet::new();
    for &method in methods {
        for variant in &config.variants {
            if !planner.runs(method, &variant.options) {
                continue;
            }
            for setup in defences::setups(planner, method, variant, defence)? {
                // Variants that differ only in what this method does not read have one name, and run once.
                if !names.insert(setup.name()) {
                    continue;
                }
                let setup = Arc::new(setup);
                for seed in 0..seeds as u64 {
                    trials.push(PlannedTrial { setup: Arc::clone(&setup), seed, same_as: None });
                }
            }
            if trials.len() > MAX_TRIALS {
                refuse!(
                    "the audit has more than {MAX_TRIALS} trials; use fewer seeds, defences or swept values"
                );
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests;
