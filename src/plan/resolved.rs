//! The settings with the defaults that planning filled in, for `settings.toml`.

use serde_json::Value;

use super::PlannedTrial;
use super::planner::Planner;
use crate::data::InputKind;
use crate::method::MethodEntry;
use crate::settings::Config;
use crate::settings::keys::{self, Flat, Scope};

/// Also warns of each given setting that no trial reads.
pub fn settings_file(
    planner: &Planner,
    methods: &[&MethodEntry],
    trials: &[PlannedTrial],
    seeds: usize,
) -> String {
    let config = planner.config;
    let mut resolved = common_settings(trials);
    warn_of_unread(config, &resolved, trials);
    // A trial's record has a fingerprint in place of each path, and some that belong to no setting.
    resolved
        .retain(|key, value| !value.is_null() && keys::get(key).is_some() && keys::privacy(key).is_none());

    // A method that the file names must suit every variant.
    let has_trials = |method: &&MethodEntry| trials.iter().any(|trial| trial.setup.entry.name == method.name);
    let methods: Vec<&MethodEntry> = methods.iter().copied().filter(has_trials).collect();
    let variants = || config.variants.iter();
    if methods.iter().all(|method| variants().all(|variant| planner.runs(method, &variant.options))) {
        resolved.insert("method".into(), methods.iter().map(|method| method.name).collect());
    }
    resolved.insert("seeds".into(), seeds.into());
    resolved.insert("split_seed".into(), config.split.split_seed.into());
    config.given.to_toml(resolved)
}

/// Each setting that an undefended trial reads. It is null where they do not agree on its value.
fn common_settings(trials: &[PlannedTrial]) -> Flat {
    let mut common = Flat::new();
    for trial in trials.iter().filter(|trial| trial.seed == 0 && trial.setup.defence.is_none()) {
        for (key, value) in &trial.setup.spec.0 {
            let so_far = common.entry(key.clone()).or_insert_with(|| value.clone());
            if so_far != value {
                *so_far = Value::Null;
            }
        }
    }
    common
}

fn warn_of_unread(config: &Config, read: &Flat, trials: &[PlannedTrial]) {
    let audits_a_log = trials.iter().any(|trial| trial.setup.log.is_some());
    for key in config.given.keys() {
        // A log's counterfactuals are measured against the training rows, although no copy depends on those.
        let is_read = read.contains_key(key) || (audits_a_log && key == "train_data");
        // For images, it decides which methods run.
        let is_read = is_read
            || (key == "knowledge" && trials.iter().any(|trial| trial.setup.entry.kind == InputKind::Image));
        let is_read =
            is_read || (key == "recovery" && trials.iter().any(|trial| trial.setup.defence.is_on_scores()));
        if keys::scope(key) == Some(Scope::Trial) && !is_read {
            tracing::warn!("{key} has no effect, since no method of this audit reads it");
        }
    }
}
