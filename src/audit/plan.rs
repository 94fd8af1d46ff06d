//! From settings to a checked list of trials. Planning spends no query and writes nothing.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use burn::tensor::Device;
use indicatif::DecimalBytes;
use serde_json::{Value, json};

use super::keys::{self, Flat};
use super::options::{MAX_TRIALS, TrialOptions};
use super::subject::Subject;
use super::trial::{Setup, Trial};
use super::{AuditOptions, Settings};
use crate::Result;
use crate::data::{self, Kind, Table};
use crate::error::refuse;
use crate::explain::{Background, Explainer, Local};
use crate::method::{Entry, Knowledge, KnowledgeLevel, REGISTRY, TableKnowledge, Task};
use crate::model::Input;
use crate::support::numbers::grouped;
use crate::support::text::{self, counted};
use crate::support::{memory, names};

/// Displaying it gives what `--dry-run` prints.
pub struct Plan {
    pub options: AuditOptions,
    pub(super) device: Device,
    pub(super) subject: Subject,
    pub(super) trials: Vec<Trial>,
    /// The resolved settings, as TOML.
    pub(super) settings: String,
    pub(super) warnings: Vec<String>,
}

impl Plan {
    pub fn new(settings: &Settings) -> Result<Self> {
        let options: AuditOptions = settings.read();
        let subject = Subject::load(settings, &options)?;
        let kind = subject.scoring.inputs.kind();
        let methods = methods(&options.method, kind)?;
        let seeds = options.seeds.map_or(if kind == Kind::Table { 5 } else { 1 }, |seeds| seeds.0);

        let device = options.device.open(kind)?;
        let mut planner = Planner {
            subject: &subject,
            device: &device,
            training_rows: HashMap::new(),
            warnings: Vec::new(),
        };
        let (variants, mut trials) = (settings.variants()?, Vec::new());
        for &method in &methods {
            let mut planned = HashSet::new();
            for (variant, settings) in &variants {
                let setup = Arc::new(planner.setup(method, variant, settings)?);
                // A setting that this method does not read makes no new trial for it.
                if planned.insert(setup.name()) {
                    trials.extend((0..seeds as u64).map(|seed| Trial { setup: Arc::clone(&setup), seed }));
                }
                if trials.len() > MAX_TRIALS {
                    refuse!("the audit has more than {MAX_TRIALS} trials; use fewer seeds or swept values");
                }
            }
        }
        if let Some(trial) = options.trial.filter(|&trial| trial >= trials.len()) {
            refuse!("there is no trial {trial}; they run from 0 to {}, as --dry-run shows", trials.len() - 1);
        }

        let mut resolved: Flat = trials.iter().flat_map(|trial| trial.setup.settings.clone()).collect();
        for key in settings.values.keys().chain(settings.sweep.keys()) {
            if keys::varies_by_trial(key)? && !resolved.contains_key(key) {
                tracing::warn!("{key} has no effect, since no method of this audit reads it");
            }
        }
        // Fingerprints stand in for what is not a setting.
        resolved.retain(|key, _| keys::varies_by_trial(key).is_ok() && key != "train_data");
        resolved.extend([
            ("method".into(), methods.iter().map(|method| method.name).collect()),
            ("seeds".into(), seeds.into()),
            ("split_seed".into(), options.split_seed.into()),
        ]);
        let warnings = planner.warnings;
        Ok(Self { options, device, subject, trials, settings: settings.to_toml(resolved), warnings })
    }

    /// The trials that this run is to do.
    pub(super) fn chosen(&self) -> &[Trial] {
        self.options.trial.map_or(&self.trials, |trial| &self.trials[trial..=trial])
    }

    /// How many trials the memory holds at once.
    pub(super) fn room(&self) -> Result<usize> {
        let largest = self.chosen().iter().map(|trial| trial.setup.memory).max().unwrap_or(0);
        memory::how_many_fit(largest, "use a smaller --copy, --budget, cabage.batch or cabage.capacity")
    }

    pub(super) fn cost(&self) -> String {
        format!(
            "{} with {} in all, and beside those {} to probe the target and {} to score the copies",
            counted(self.chosen().len(), "trial", "trials"),
            counted(self.chosen().iter().map(|trial| trial.setup.task.budget).sum(), "query", "queries"),
            self.subject.probe_size(),
            grouped(self.subject.scoring.inputs.len()),
        )
    }
}

fn methods(named: &[String], kind: Kind) -> Result<Vec<&'static Entry>> {
    let available: Vec<&Entry> = REGISTRY.iter().filter(|method| method.kind == kind).collect();
    let known: Vec<&str> = available.iter().map(|method| method.name).collect();
    if let Some(unknown) = named.iter().find(|name| !known.contains(&name.as_str())) {
        refuse!("there is no method {unknown:?} for {}; {}", kind.plural(), names::suggest(&known, unknown));
    }
    Ok(available
        .into_iter()
        .filter(|method| named.is_empty() || named.iter().any(|name| name == method.name))
        .collect())
}

struct Planner<'a> {
    subject: &'a Subject,
    device: &'a Device,
    training_rows: HashMap<PathBuf, Table>,
    warnings: Vec<String>,
}

impl Planner<'_> {
    fn setup(&mut self, entry: &'static Entry, variant: &Flat, given: &Settings) -> Result<Setup> {
        let options: TrialOptions = given.read();
        let (knowledge, usual_budget) = match (&self.subject.pool, Input::of(&self.subject.scoring.inputs)) {
            (Some(pool), _) => (Knowledge::Table(TableKnowledge::new(options.knowledge, pool.clone())), 1000),
            (None, input) => (Knowledge::Image(input.shape()), 10_000),
        };
        let task = Task {
            budget: options.budget.map_or(usual_budget, |budget| budget.0),
            copy: options.copy.resolve(&knowledge.input())?,
            fit: options.fit.clone(),
            device: self.device.clone(),
            knowledge,
        };
        let method = (entry.configure)(keys::section(&keys::nest(&given.values), entry.name))
            .expect("each value was checked");
        let mut settings = keys::flatten(&json!({
            "budget": task.budget, "answers": options.answers, "copy": task.copy, entry.name: method.settings(),
        }));

        let mut explainer = None;
        if let Some(pool) = &self.subject.pool {
            settings.extend(keys::flatten(
                &json!({ "knowledge": options.knowledge, "fit": task.fit.recipe(&task.knowledge.input()) }),
            ));
            // It is built even where it is not used, so that a mistake in its settings is never passed over.
            let (built, its_settings) = self.explainer(pool, &options, given)?;
            if entry.uses_explainer {
                explainer = Some(built);
                settings.extend(its_settings);
            }
            if options.knowledge == KnowledgeLevel::Rows && task.budget > pool.len() {
                let (budget, rows) = (grouped(task.budget), grouped(pool.len()));
                let warning = format!(
                    "the budget of {budget} is more than the {rows} rows that may be queried; the rest are made up, column by column"
                );
                if !self.warnings.contains(&warning) {
                    self.warnings.push(warning);
                }
            }
        }
        let variant = variant
            .iter()
            .filter(|(key, _)| settings.contains_key(*key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        Ok(Setup {
            entry,
            memory: method.plan(&task)?,
            method,
            variant,
            task,
            reveal: options.answers,
            explainer,
            settings,
        })
    }

    fn explainer(
        &mut self,
        pool: &Table,
        options: &TrialOptions,
        given: &Settings,
    ) -> Result<(Arc<dyn Explainer>, Flat)> {
        if let Some(custom) = &given.explainer {
            return Ok((
                Arc::clone(custom),
                Flat::from([("custom explainer".into(), custom.fingerprint().into())]),
            ));
        }
        let background = match options.train_data.as_ref().filter(|path| !path.as_os_str().is_empty()) {
            None => Background::RangesAndLevels(pool.schema().clone()),
            Some(path) => {
                if !self.training_rows.contains_key(path) {
                    self.training_rows.insert(path.clone(), data::load_like(path, pool.schema())?);
                }
                Background::TrainingRows(self.training_rows[path].clone())
            }
        };
        let local = Local::new(Arc::clone(&self.subject.target), &background, &given.read())?;
        let mut settings = keys::flatten_options(local.options());
        settings.insert("train_data".into(), Value::from(local.fingerprint()));
        Ok((Arc::new(local), settings))
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows =
            vec![["method", "trial", "seed", "queries", "disk", "memory"].map(String::from).to_vec()];
        for (index, trial) in self.chosen().iter().enumerate() {
            rows.push(vec![
                trial.blank_report().title(),
                self.options.trial.unwrap_or(index).to_string(),
                trial.seed.to_string(),
                grouped(trial.setup.task.budget),
                DecimalBytes(trial.setup.disk() as u64).to_string(),
                DecimalBytes(trial.setup.memory as u64).to_string(),
            ]);
        }
        writeln!(out, "{}\nThat is {}.", text::columns(&rows), self.cost())?;
        writeln!(out, "Disk and memory are estimates for one trial. Nothing was asked or written.")?;
        self.warnings.iter().try_for_each(|warning| writeln!(out, "Note: {warning}."))
    }
}
