//! From settings to a checked list of trials. Planning spends no query and writes nothing.

pub mod defences;
pub mod dry_run;
pub mod log;
pub mod planner;
pub mod setup;
pub mod split;

use std::collections::HashSet;
use std::iter::repeat;
use std::sync::Arc;

use burn::tensor::Device;
use serde_json::Value;

use self::planner::Planner;
use self::split::Subject;
use crate::Result;
use crate::audit::trial::Trial;
use crate::commands::probe::PROBE_ROWS;
use crate::data::InputKind;
use crate::defence::{Defence, NONE};
use crate::error::refuse;
use crate::method::{MethodEntry, Use, registry};
use crate::oracle::Reveal;
use crate::results::Report;
use crate::settings::keys::Flat;
use crate::settings::options::{AuditOptions, MAX_TRIALS, TrialOptions};
use crate::settings::{Settings, keys};
use crate::support::numbers::percent;
use crate::support::{memory, names};

/// Displaying it gives what `--dry-run` prints.
pub struct Plan {
    pub options: AuditOptions,
    pub(crate) device: Device,
    pub(crate) subject: Subject,
    pub(crate) trials: Vec<Trial>,
    /// The resolved settings, as TOML.
    pub(crate) settings: String,
    pub(crate) warnings: Vec<String>,
}

impl Plan {
    pub fn new(settings: &Settings) -> Result<Self> {
        Self::of(Subject::load(settings, &settings.read())?, settings)
    }

    pub(crate) fn of(subject: Subject, settings: &Settings) -> Result<Self> {
        let options: AuditOptions = settings.read();
        let kind = subject.scoring.inputs.kind();
        let mut methods = methods(&options.method, kind)?;
        let seeds = options.seeds.map_or(if kind == InputKind::Table { 5 } else { 1 }, |seeds| seeds.0);

        let device = options.device.open(kind)?;
        let mut planner = Planner::new(&subject, &device);
        let (variants, mut trials) = (settings.variants()?, Vec::new());
        let mut skipped = HashSet::new();
        let (undefended, mut planned) = (Defence::default(), HashSet::new());
        for defence in [&undefended].into_iter().chain(options.defences()) {
            if !defence.is_none() {
                defences::check(defence, &trials)?;
            }
            for (&method, (variant, settings)) in
                methods.iter().flat_map(|method| repeat(method).zip(&variants))
            {
                if options.method.is_empty()
                    && !applies(method, &settings.read(), planner.has_explainer(settings))
                {
                    skipped.insert(method.name);
                    continue;
                }
                let setups = defences::setups(&mut planner, method, variant, settings, defence)?;
                // A setting that this method does not read makes no new trial for it.
                for setup in setups.into_iter().filter(|setup| planned.insert(setup.name())).map(Arc::new) {
                    trials.extend((0..seeds as u64).map(|seed| Trial {
                        setup: Arc::clone(&setup),
                        seed,
                        same_as: None,
                    }));
                }
                if trials.len() > MAX_TRIALS {
                    refuse!(
                        "the audit has more than {MAX_TRIALS} trials; use fewer seeds, defences or swept values"
                    );
                }
            }
        }
        defences::link_repeats(&mut trials);
        methods.retain(|method| trials.iter().any(|trial| trial.setup.entry.name == method.name));
        if let Some(trial) = options.trial.filter(|&trial| trial >= trials.len()) {
            refuse!("there is no trial {trial}; they run from 0 to {}, as --dry-run shows", trials.len() - 1);
        }

        let mut resolved = resolved(&trials, settings)?;
        // A method that is named must suit every variant.
        if methods.iter().all(|method| !skipped.contains(method.name)) {
            resolved.insert("method".into(), methods.iter().map(|method| method.name).collect());
        }
        resolved.extend([("seeds".into(), seeds.into()), ("split_seed".into(), options.split_seed.into())]);
        let warnings = planner.warnings;
        Ok(Self { options, device, subject, trials, settings: settings.to_toml(resolved), warnings })
    }

    /// The trials that this run is to do.
    pub(crate) fn chosen(&self) -> &[Trial] {
        self.options.trial.map_or(&self.trials, |trial| &self.trials[trial..=trial])
    }

    pub(crate) fn repeats_of(&self, trial: &Trial) -> impl Iterator<Item = &Trial> {
        let name = Some(trial.name());
        self.trials.iter().filter(move |other| other.same_as == name)
    }

    /// How many trials the memory holds at once.
    pub(crate) fn room(&self) -> Result<usize> {
        let largest = self.chosen().iter().map(|trial| trial.setup.memory).max().unwrap_or(0);
        memory::how_many_fit(
            largest,
            "use a smaller --copy, --budget, or batch or capacity of the method, as in --set collage.batch=100",
        )
    }

    /// An audit of a log alone needs no probe, unless that must tell whether a URL has changed.
    pub(crate) fn probe_size(&self) -> usize {
        let asks = self.trials.iter().any(|trial| trial.setup.new_queries() > 0)
            || self.subject.target.info().is_url();
        if asks { PROBE_ROWS.min(self.subject.scoring.inputs.len()) } else { 0 }
    }

    /// How the report goes past `fail_above`, if it does. Where there are defences, only they are judged.
    pub fn excess(&self, report: &Report) -> Option<String> {
        let defences: Vec<String> = self.options.defences().iter().map(ToString::to_string).collect();
        let is_judged = |defence: &str| {
            if defences.is_empty() { defence == NONE } else { defences.iter().any(|own| own == defence) }
        };
        let (limit, (trials, fidelity)) =
            self.options.fail_above.zip(crate::analysis::strongest(report, is_judged))?;
        let (title, reached) = (crate::report::title(&trials[0]), percent(fidelity));
        (fidelity > limit.0)
            .then(|| format!("{title} reached {reached} fidelity, above the limit of {}", percent(limit.0)))
    }
}

/// The settings that the trials share. It warns of any that none of them reads.
fn resolved(trials: &[Trial], settings: &Settings) -> Result<Flat> {
    // A value that differs from trial to trial is left to be resolved again.
    let mut resolved = Flat::new();
    for (key, value) in trials
        .iter()
        .filter(|trial| trial.seed == 0 && trial.setup.defence.is_none())
        .flat_map(|trial| &trial.setup.settings)
    {
        if resolved.entry(key.clone()).or_insert_with(|| value.clone()) != value {
            resolved.insert(key.clone(), Value::Null);
        }
    }
    let logs = trials.iter().any(|trial| trial.setup.log.is_some());
    for key in
        settings.values.keys().chain(settings.sweep.keys()).chain(settings.listed.iter().flat_map(Flat::keys))
    {
        if keys::varies_by_trial(key)? && !resolved.contains_key(key) && !(key == "train_data" && logs) {
            tracing::warn!("{key} has no effect, since no method of this audit reads it");
        }
    }
    // Fingerprints stand in for what is not a setting.
    resolved.retain(|key, value| {
        !value.is_null()
            && keys::varies_by_trial(key).is_ok()
            && !["train_data", "proxy", "log"].contains(&key.as_str())
    });
    Ok(resolved)
}

/// Whether a default method has what it needs. Given a log, only that is audited.
fn applies(method: &MethodEntry, options: &TrialOptions, has_explainer: bool) -> bool {
    let uses = |what| method.uses.contains(&what);
    (method.kind == InputKind::Image || uses(Use::Log) == options.log().is_some())
        && (!uses(Use::Explainer) || has_explainer)
        && (!uses(Use::Proxy) || options.proxy().is_some())
        && (!uses(Use::Scores) || options.answers == Reveal::Scores)
}

fn methods(named: &[String], kind: InputKind) -> Result<Vec<&'static MethodEntry>> {
    let available: Vec<&MethodEntry> = registry().filter(|method| method.kind == kind).collect();
    let known: Vec<&str> = available.iter().map(|method| method.name).collect();
    if let Some(unknown) = named.iter().find(|name| !known.contains(&name.as_str())) {
        refuse!(
            "there is no method {unknown:?} for {}; {}",
            kind.defaults().plural,
            names::suggest(&known, unknown)
        );
    }
    Ok(available
        .into_iter()
        .filter(|method| {
            if named.is_empty() {
                method.runs_by_default
            } else {
                named.iter().any(|name| name == method.name)
            }
        })
        .collect())
}
