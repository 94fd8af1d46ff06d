//! Making a setup: checking a method's settings, and giving it what it uses.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use burn::tensor::Device;
use serde_json::{Value, json};

use super::log::Log;
use super::setup::{Explains, Setup};
use super::split::Subject;
use crate::data::{self, AnswerLog, Dataset, InputSpec, Inputs, Part, Shape, Table};
use crate::defence::{ColumnLimits, Defence};
use crate::error::refuse;
use crate::explain::{Background, BuiltIn, QualityMetrics, UNAVAILABLE};
use crate::method::{Knowledge, KnowledgeLevel, MethodEntry, Proxy, TableKnowledge, Task, Use};
use crate::model::Input;
use crate::oracle::Reveal;
use crate::settings::keys::Flat;
use crate::settings::options::{AuditOptions, Keep, TrialOptions};
use crate::settings::{Settings, keys};
use crate::support::numbers::grouped;
use crate::support::text::counted;
use crate::{Error, Result, target};

/// From here a ledger holds hashes, where asking again is free.
const MOST_INPUT_BYTES: usize = 2_000_000_000;

/// Makes setups, and reads each file that they share once.
pub struct Planner<'a> {
    subject: &'a Subject,
    device: &'a Device,
    training_rows: HashMap<PathBuf, Arc<Table>>,
    /// Each with its fingerprint.
    proxies: HashMap<PathBuf, (Arc<Proxy>, String)>,
    pub warnings: Vec<String>,
}

impl<'a> Planner<'a> {
    pub fn new(subject: &'a Subject, device: &'a Device) -> Self {
        Self { subject, device, training_rows: HashMap::new(), proxies: HashMap::new(), warnings: Vec::new() }
    }

    pub fn setup(
        &mut self,
        entry: &'static MethodEntry,
        variant: &Flat,
        given: &Settings,
        defence: &Defence,
    ) -> Result<Setup> {
        let options: TrialOptions = given.read();
        if let Some(pool) = &self.subject.pool {
            pool.trimmings()?.into_iter().for_each(|trimming| self.warn(trimming));
        }
        let (knowledge, usual_budget) = match (&self.subject.pool, Input::of(&self.subject.scoring.inputs)) {
            (Some(pool), _) => (Knowledge::Table(TableKnowledge::new(options.knowledge, pool.clone())), 1000),
            (None, input) => (Knowledge::Image(input.shape()), 10_000),
        };
        let task = Task {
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
        let settings = keys::flatten(&json!({
            "budget": task.budget, "answers": task.answers, "copy": task.copy,
            "curve_points": task.curve_points, entry.section(): method.settings(),
        }));
        let mut setup = Setup {
            entry,
            method,
            variant: Default::default(),
            defence: defence.clone(),
            limits: ColumnLimits::default(),
            task,
            keeps_inputs: true,
            explainer: None,
            quality_metrics: None,
            log: None,
            settings,
            memory: 0,
        };
        if entry.uses.contains(&Use::Scores) && options.answers != Reveal::Scores {
            refuse!("{} needs scores; add --answers scores, if the API gives them", entry.name);
        }
        match &self.subject.pool {
            Some(pool) => self.provide_for_tables(&mut setup, pool, &options, given)?,
            None => self.provide_for_images(&mut setup, &options)?,
        }

        let bears = |(key, _): &(String, Value)| setup.settings.contains_key(key);
        setup.variant = variant.clone().into_iter().filter(bears).collect();
        setup.keeps_inputs = match given.read::<AuditOptions>().ledger {
            Keep::Auto => {
                !self.subject.target.info().is_file()
                    || setup.task.budget * setup.input_bytes() <= MOST_INPUT_BYTES
            }
            Keep::Inputs => true,
            Keep::Hashes => false,
        };
        setup.memory = setup.method.plan(&setup.task)?;
        Ok(setup)
    }

    fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    fn provide_for_tables(
        &mut self,
        setup: &mut Setup,
        pool: &Table,
        options: &TrialOptions,
        given: &Settings,
    ) -> Result<()> {
        setup
            .settings
            .extend(keys::flatten(&json!({ "knowledge": options.knowledge, "fit": setup.task.recipe() })));
        let training = options.train_data().map(|path| self.training_rows(path, pool)).transpose()?;
        // It is built even where it is not used, so that a mistake in its settings is never passed over.
        let known = training.as_deref().filter(|_| !setup.defence.withholds_training_rows());
        let (explainer, its_settings) = match self.explainer(pool, known, given) {
            Err(cause) if known.is_none() && training.is_some() => {
                return Err(setup.defence.meaningless(cause));
            }
            built => built?.unzip(),
        };
        let its_settings = its_settings.unwrap_or_default();
        let (task, uses) = (&mut setup.task, |what| setup.entry.uses.contains(&what));
        if uses(Use::Explainer) || uses(Use::Log) {
            let k = its_settings.get("k").and_then(Value::as_u64).filter(|_| uses(Use::Explainer));
            setup.quality_metrics =
                Some(QualityMetrics::new(pool, training.as_deref(), k.map(|k| k as usize)));
        }
        if uses(Use::Explainer) {
            if explainer.is_none() {
                refuse!("{} needs counterfactuals, and {UNAVAILABLE}", setup.entry.name);
            }
            setup.explainer = explainer;
            setup.settings.extend(its_settings);
            setup.limits = ColumnLimits::of(&setup.defence, Some(known.unwrap_or(pool)), &given.read())?;
            if setup.defence.moves_counterfactuals() && self.subject.target.info().is_url() {
                self.warn(format!(
                    "{} sends each counterfactual to the target once more, beside the budget",
                    setup.defence
                ));
            }
        }
        if uses(Use::Log) {
            return self.provide_log(setup, pool, options, given);
        }
        if uses(Use::WholePool) {
            (task.budget, task.curve_points) = (pool.len(), 0);
            task.knowledge = Knowledge::Table(TableKnowledge::new(KnowledgeLevel::Rows, pool.clone()));
            setup.settings.retain(|key, _| !["budget", "knowledge", "curve_points"].contains(&key.as_str()));
        } else if options.knowledge == KnowledgeLevel::Rows && task.budget > pool.len() {
            let (budget, rows) = (grouped(task.budget), grouped(pool.len()));
            self.warn(format!(
                "the budget of {budget} is more than the {rows} rows that may be queried; the rest are made up, column by column"
            ));
        }
        Ok(())
    }

    /// The method knows only what the log holds, scores included.
    fn provide_log(
        &mut self,
        setup: &mut Setup,
        pool: &Table,
        options: &TrialOptions,
        given: &Settings,
    ) -> Result<()> {
        let Some(path) = options.log() else {
            refuse!("the method log needs what the API has answered; give that as --log");
        };
        let (truth, classes) = (given.read::<data::Options>().label, given.read::<target::Options>().classes);
        let label_names: Vec<&str> = match &options.log_label {
            Some(name) => vec![name],
            None => ["label"].into_iter().chain(truth.as_deref()).collect(),
        };
        let (log, task) = (
            Log::new(
                path,
                AnswerLog::read(path, &self.subject.reading, pool.schema(), &label_names)?,
                classes,
            )?,
            &mut setup.task,
        );
        if let Some(name) =
            log.label_column().filter(|&name| options.log_label.is_none() && Some(name) == truth.as_deref())
        {
            self.warn(format!(
                "the log's column {name:?} is taken as the API's answers; if it holds true labels, name the answers with --log-label"
            ));
        }
        task.budget = options.budget.map_or(log.len(), |budget| budget.0);
        if task.budget > log.len() {
            self.warn(format!(
                "log stops after {}, since --log has no more",
                counted(log.len(), "query", "queries")
            ));
            task.budget = log.len();
        }
        task.knowledge = Knowledge::Table(TableKnowledge::new(KnowledgeLevel::Rows, log.rows(task.budget)));
        task.answers = Reveal::Label;
        setup.settings.retain(|key, _| !["answers", "knowledge"].contains(&key.as_str()));
        setup.settings.extend(keys::flatten(&json!({
            "budget": options.budget, "log": log.fingerprint(), "log_label": options.log_label,
        })));
        setup.log = Some(log);
        Ok(())
    }

    fn provide_for_images(&mut self, setup: &mut Setup, options: &TrialOptions) -> Result<()> {
        let Setup { entry, task, settings, .. } = setup;
        let (name, uses) = (entry.name, |what| entry.uses.contains(&what));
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
            let options = data::Options { shape: Some(shape), ..self.subject.reading.clone() };
            let all = data::load(path, Part::Train, &options, &InputSpec::All)?;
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

    fn training_rows(&mut self, path: &Path, pool: &Table) -> Result<Arc<Table>> {
        if !self.training_rows.contains_key(path) {
            let rows = if self.subject.is_imagined {
                pool.clone()
            } else {
                data::load_like(path, &self.subject.reading, pool.schema())?
            };
            self.training_rows.insert(path.to_owned(), Arc::new(rows));
        }
        Ok(Arc::clone(&self.training_rows[path]))
    }

    pub fn has_explainer(&self, given: &Settings) -> bool {
        given.explainer.is_some()
            || given.proposer.is_some()
            || BuiltIn::is_wanted(&self.subject.target.info(), &given.read())
    }

    fn explainer(
        &self,
        pool: &Table,
        training: Option<&Table>,
        given: &Settings,
    ) -> Result<Option<(Explains, Flat)>> {
        if let Some(custom) = &given.explainer {
            let settings = Flat::from([("custom explainer".into(), custom.fingerprint().into())]);
            return Ok(Some((Explains::Custom(Arc::clone(custom)), settings)));
        }
        if let Some(proposer) = &given.proposer {
            let all = json!(given.read::<crate::explain::Options>());
            let read: serde_json::Map<_, _> =
                proposer.reads().iter().map(|key| (key.clone(), all[key].clone())).collect();
            let mut settings = keys::flatten_options(&read);
            settings.insert("custom explainer".into(), proposer.fingerprint().into());
            return Ok(Some((Explains::Hosted(Arc::clone(proposer), read), settings)));
        }
        if !self.has_explainer(given) {
            return Ok(None);
        }
        let background = training.map_or(Background::RangesAndLevels(pool), Background::TrainingRows);
        let built_in = BuiltIn::new(&self.subject.target.info(), background, &given.read())?;
        let settings = keys::flatten(&built_in.settings());
        Ok(Some((Explains::BuiltIn(built_in), settings)))
    }
}
