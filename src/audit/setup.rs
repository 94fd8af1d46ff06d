//! One method with one variant's settings, checked and given what it uses.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use burn::tensor::Device;
use serde_json::{Map, Value, json};

use super::keys::{self, Flat};
use super::options::{Keep, TrialOptions};
use super::subject::Subject;
use super::{AuditOptions, Settings};
use crate::data::{self, Dataset, Inputs, Part, Shape, Table, Wanted};
use crate::error::refuse;
use crate::explain::{Background, Explainer, Local};
use crate::method::{Configured, Entry, Knowledge, KnowledgeLevel, Proxy, TableKnowledge, Task, Use};
use crate::model::{Input, Network};
use crate::oracle::Reveal;
use crate::support::numbers::grouped;
use crate::support::text::counted;
use crate::{Error, Result};

/// From here a ledger holds hashes, where asking again is free.
const MOST_INPUT_BYTES: usize = 2_000_000_000;

/// What the seeds of one method and variant share.
pub struct Setup {
    pub entry: &'static Entry,
    pub method: Box<dyn Configured>,
    pub variant: Map<String, Value>,
    pub task: Task,
    pub keeps_inputs: bool,
    pub explainer: Option<Arc<dyn Explainer>>,
    /// Every setting that bears on the result, resolved.
    pub settings: Flat,
    pub memory: usize,
}

impl Setup {
    /// The variant is hashed, since its values are the user's text and this names a folder.
    pub fn name(&self) -> String {
        if self.variant.is_empty() {
            return self.entry.name.to_owned();
        }
        let hash = blake3::hash(Value::from(self.variant.clone()).to_string().as_bytes());
        format!("{}-{}", self.entry.name, &hash.to_hex()[..12])
    }

    /// Roughly the bytes of a trial's ledger and copy, for a target with ten classes.
    pub fn disk(&self) -> usize {
        let input = self.task.knowledge.input();
        let input_bytes =
            if self.keeps_inputs { input_bytes(self.entry, &self.task) } else { blake3::OUT_LEN };
        let counterfactuals = self.settings.get("k").and_then(Value::as_u64).unwrap_or(0) as usize;
        let answer_bytes = if self.task.answers == Reveal::Scores { 41 } else { 1 };
        let weights = Network::parameter_count(input.shape(), &self.task.copy.layers(input.shape(), 10));
        self.task.budget * (1 + counterfactuals) * (input_bytes + answer_bytes) + size_of::<f32>() * weights
    }
}

fn input_bytes(entry: &Entry, task: &Task) -> usize {
    match task.knowledge.input() {
        Input::Table(schema) => size_of::<f64>() * schema.columns.len(),
        Input::Image(shape) if entry.uses.contains(&Use::Floats) => size_of::<f32>() * shape.values(),
        Input::Image(shape) => shape.values(),
    }
}

/// Makes setups, and reads each file that they share once.
pub struct Planner<'a> {
    subject: &'a Subject,
    device: &'a Device,
    training_rows: HashMap<PathBuf, Table>,
    /// Each with its fingerprint.
    proxies: HashMap<PathBuf, (Arc<Proxy>, String)>,
    pub warnings: Vec<String>,
}

impl<'a> Planner<'a> {
    pub fn new(subject: &'a Subject, device: &'a Device) -> Self {
        Self { subject, device, training_rows: HashMap::new(), proxies: HashMap::new(), warnings: Vec::new() }
    }

    pub fn setup(&mut self, entry: &'static Entry, variant: &Flat, given: &Settings) -> Result<Setup> {
        let options: TrialOptions = given.read();
        let (knowledge, usual_budget) = match (&self.subject.pool, Input::of(&self.subject.scoring.inputs)) {
            (Some(pool), _) => (Knowledge::Table(TableKnowledge::new(options.knowledge, pool.clone())), 1000),
            (None, input) => (Knowledge::Image(input.shape()), 10_000),
        };
        let mut task = Task {
            budget: options.budget.map_or(usual_budget, |budget| budget.0),
            answers: options.answers,
            proxy: None,
            takes_floats: self.subject.target.takes_floats(),
            curve_points: options.curve_points.map_or(1, |points| points.0),
            copy: options.copy.resolve(&knowledge.input())?,
            fit: options.fit.clone(),
            device: self.device.clone(),
            knowledge,
        };
        let method = (entry.configure)(keys::section(&keys::nest(&given.values), &entry.section()))
            .expect("each value was checked");
        let mut settings = keys::flatten(&json!({
            "budget": task.budget, "answers": task.answers, "copy": task.copy,
            "curve_points": task.curve_points, entry.section(): method.settings(),
        }));
        self.provide(entry, &options, &mut task, &mut settings)?;

        let mut explainer = None;
        if let Some(pool) = &self.subject.pool {
            settings.extend(keys::flatten(
                &json!({ "knowledge": options.knowledge, "fit": task.fit.recipe(&task.knowledge.input()) }),
            ));
            // It is built even where it is not used, so that a mistake in its settings is never passed over.
            let (built, its_settings) = self.explainer(pool, &options, given)?;
            if entry.uses.contains(&Use::Explainer) {
                explainer = Some(built);
                settings.extend(its_settings);
            }
            if options.knowledge == KnowledgeLevel::Rows && task.budget > pool.len() {
                let (budget, rows) = (grouped(task.budget), grouped(pool.len()));
                self.warn(format!(
                    "the budget of {budget} is more than the {rows} rows that may be queried; the rest are made up, column by column"
                ));
            }
        }
        let variant = variant
            .iter()
            .filter(|(key, _)| settings.contains_key(*key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect();
        let keeps_inputs = match given.read::<AuditOptions>().ledger {
            Keep::Auto => {
                !self.subject.target.is_file() || task.budget * input_bytes(entry, &task) <= MOST_INPUT_BYTES
            }
            Keep::Inputs => true,
            Keep::Hashes => false,
        };
        Ok(Setup {
            entry,
            memory: method.plan(&task)?,
            method,
            variant,
            task,
            keeps_inputs,
            explainer,
            settings,
        })
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Gives an image method what it uses, or says what is missing.
    fn provide(
        &mut self,
        entry: &Entry,
        options: &TrialOptions,
        task: &mut Task,
        settings: &mut Flat,
    ) -> Result<()> {
        let (name, uses) = (entry.name, |what| entry.uses.contains(&what));
        if uses(Use::Scores) && task.answers != Reveal::Scores {
            refuse!("{name} needs scores; add --answers scores, if the API gives them");
        }
        if uses(Use::Floats) && !task.takes_floats {
            self.warn(format!(
                "the target takes only bytes, and 8-bit pixels wipe out the gradient estimate of {name}; its generator will learn little"
            ));
        }
        if uses(Use::Proxy) || uses(Use::ProxyIfGiven) {
            let (proxy, fingerprint) =
                options.proxy().map(|path| self.proxy(path, task.image_shape())).transpose()?.unzip();
            task.proxy = proxy;
            settings.insert("proxy".into(), fingerprint.into());
        }
        if uses(Use::Proxy) {
            let Some(count) = task.proxy.as_ref().map(|proxy| proxy.images.len()) else {
                refuse!("{name} needs images of something else to ask about; give them as --proxy");
            };
            if count < task.budget {
                self.warn(format!(
                    "{name} stops after {}, since --proxy has no more images",
                    counted(count, "query", "queries")
                ));
                task.budget = count;
            }
        }
        Ok(())
    }

    fn proxy(&mut self, path: &Path, shape: Shape) -> Result<(Arc<Proxy>, String)> {
        if !self.proxies.contains_key(path) {
            let options = data::Options { shape: Some(shape), ..data::Options::default() };
            let all = data::load(path, Part::Train, &options, &Wanted::All)?;
            let scoring: HashSet<blake3::Hash> = self.subject.scoring.inputs.hashes().collect();
            let others: Vec<usize> = all
                .inputs
                .hashes()
                .zip(0..)
                .filter(|(hash, _)| !scoring.contains(hash))
                .map(|(_, at)| at)
                .collect();
            match all.inputs.len() - others.len() {
                0 => {}
                _ if others.is_empty() => {
                    return Err(Error::in_file(
                        path,
                        "these images score the copies; give others as --proxy",
                    ));
                }
                shared => self.warn(format!(
                    "--proxy shares {} with the scoring inputs, which no method gets",
                    counted(shared, "image", "images")
                )),
            }
            let kept = all.pick(&others);
            let fingerprint = kept.fingerprint();
            let Dataset { inputs: Inputs::Images(images), labels } = kept else {
                unreachable!("a shape makes images")
            };
            self.proxies.insert(path.to_owned(), (Arc::new(Proxy { images, labels }), fingerprint));
        }
        Ok(self.proxies[path].clone())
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
