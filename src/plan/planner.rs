//! Making a [`Setup`]: the steps that all kinds of input share. `table` and `image` have the others.

use std::cell::OnceCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use burn::tensor::Device;
use serde_json::{Map, json};

use super::explainer::PlannedExplainer;
use super::image::LoadedProxy;
use super::log::Log;
use super::{CopierData, Setup, SplitData, defences, image, table};
use crate::Result;
use crate::data::{InputKind, Table};
use crate::defence::{ColumnLimits, Defence};
use crate::error::refuse;
use crate::explain::QualityMetrics;
use crate::method::{Held, Knowledge, MethodEntry, TableKnowledge, Task, Use};
use crate::model::CopyChoice;
use crate::model::features::encoder::Encoder;
use crate::oracle::{Recovery, Reveal};
use crate::settings::{Config, LedgerContent, TrialOptions, TrialSpec, Variant};
use crate::support::checked::Count;
use crate::target::TargetInfo;

/// Past this, a ledger holds hashes in place of inputs, if asking again is free.
const MOST_INPUT_BYTES: usize = 2_000_000_000;

pub struct Planner<'a> {
    pub config: &'a Config,
    pub target: &'a TargetInfo,
    pub data: &'a SplitData,
    device: &'a Device,
    /// The files that setups share, so that each is read once.
    pub training_rows: HashMap<PathBuf, Arc<Table>>,
    pub proxies: HashMap<PathBuf, LoadedProxy>,
    /// One that would have to be downloaded is `None`, unless the planner `may_download`.
    pub encoders: HashMap<PathBuf, Option<Arc<Encoder>>>,
    pub may_download: bool,
    pub scoring_hashes: OnceCell<HashSet<blake3::Hash>>,
    pub warnings: Vec<String>,
}

/// A setup while it is given what its method uses. Whatever is given is also recorded in `spec`.
pub struct Draft<'a> {
    pub entry: &'static MethodEntry,
    pub options: &'a TrialOptions,
    pub defence: &'a Defence,
    pub task: Task,
    pub spec: TrialSpec,
    pub explainer: Option<PlannedExplainer>,
    pub limits: ColumnLimits,
    pub quality_metrics: Option<QualityMetrics>,
    pub log: Option<Log>,
}

impl Draft<'_> {
    pub fn uses(&self, what: Use) -> bool {
        self.entry.uses.contains(&what)
    }
}

impl<'a> Planner<'a> {
    pub fn new(
        config: &'a Config,
        target: &'a TargetInfo,
        data: &'a SplitData,
        device: &'a Device,
        may_download: bool,
    ) -> Self {
        let (training_rows, proxies, encoders, scoring_hashes, warnings) = Default::default();
        Self {
            config,
            target,
            data,
            device,
            training_rows,
            proxies,
            encoders,
            may_download,
            scoring_hashes,
            warnings,
        }
    }

    /// Adds a warning to the plan, once.
    pub fn warn(&mut self, warning: String) {
        if !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    pub fn setup(
        &mut self,
        entry: &'static MethodEntry,
        variant: &Variant,
        defence: &Defence,
    ) -> Result<Setup> {
        let options = &variant.options;
        let method = options.method(entry);
        let task = self.task(entry, options)?;
        if entry.uses.contains(&Use::Scores) && task.answers != Reveal::Scores {
            refuse!("{} needs scores; add --answers scores, if the API gives them", entry.name);
        }
        let mut spec = common_spec(options, &task);
        // An empty section would hide a key of its name, as that of `log` would the log's fingerprint.
        let own_settings = method.settings();
        if own_settings != json!({}) {
            spec.method.insert(entry.section(), own_settings);
        }
        let mut draft = Draft {
            entry,
            options,
            defence,
            task,
            spec,
            explainer: None,
            limits: ColumnLimits::default(),
            quality_metrics: None,
            log: None,
        };
        match &self.data.for_copier {
            CopierData::Table { pool } => table::provide(self, &mut draft, pool)?,
            CopierData::Images { pool } => image::provide(self, &mut draft, pool)?,
        }

        let recovery = options.recovery.filter(|&recovery| defences::can_recover(recovery, &draft));
        let Draft { task, spec, explainer, limits, quality_metrics, log, .. } = draft;
        let spec = TrialSpec { recovery, ..spec };
        let spec = spec.stored();
        let mut swept = variant.swept.clone();
        swept.retain(|key, _| spec.0.contains_key(key));
        let mut setup = Setup {
            entry,
            memory: method.plan(&task)?,
            method,
            variant: swept.into_iter().collect(),
            defence: defence.clone(),
            recovery: recovery.unwrap_or(Recovery::None),
            spec,
            task,
            explainer,
            limits,
            threshold: self.config.target.threshold,
            quality_metrics,
            log,
            keeps_inputs: true,
        };
        setup.keeps_inputs = self.keeps_inputs(&setup);
        Ok(setup)
    }

    /// The task as it is for most methods.
    fn task(&mut self, entry: &MethodEntry, options: &TrialOptions) -> Result<Task> {
        let (knowledge, usual_budget) = match &self.data.for_copier {
            CopierData::Table { pool } => {
                for trimming in pool.trimmings(&pool.copy_schema())? {
                    self.warn(trimming);
                }
                let knowledge = TableKnowledge::new(options.copier.knowledge, pool.clone());
                (Knowledge::Table(knowledge), InputKind::Table.defaults().budget)
            }
            CopierData::Images { pool } => {
                (image::knowledge(options, pool.shape), image::default_budget(entry, pool.shape))
            }
        };
        Ok(Task {
            budget: options.spending.budget.map_or(usual_budget, |budget| budget.0),
            // A number has no label to be cut down to.
            answers: if self.target.is_regressor { Reveal::Scores } else { options.api.answers },
            is_regression: self.target.is_regressor,
            held: Held::Nothing,
            images: None,
            encoder: None,
            takes_floats: self.target.takes_floats,
            curve_points: options.spending.curve_points.map_or(1, |points| points.0),
            is_of_a_log: false,
            copy: match &options.general.copy {
                CopyChoice::Auto if entry.uses.contains(&Use::OwnCopy) => CopyChoice::Auto,
                choice => choice.resolve(&knowledge.input())?,
            },
            fit: options.fit.clone(),
            device: self.device.clone(),
            knowledge,
        })
    }

    fn keeps_inputs(&self, setup: &Setup) -> bool {
        match self.config.audit.ledger {
            LedgerContent::Inputs => true,
            LedgerContent::Hashes => false,
            LedgerContent::Auto => {
                !self.target.is_file() || setup.task.budget * setup.input_bytes() <= MOST_INPUT_BYTES
            }
        }
    }
}

/// The settings that most methods read, with the defaults that `task` has filled in.
fn common_spec(options: &TrialOptions, task: &Task) -> TrialSpec {
    let mut general = options.general.clone();
    general.copy = task.copy.clone();
    let mut spending = options.spending.clone();
    spending.budget = Some(Count(task.budget));
    spending.curve_points = Some(Count(task.curve_points));
    TrialSpec {
        general,
        spending: Some(spending),
        api: Some(options.api.clone()),
        copier: None,
        fit: None,
        explainer: None,
        proxy: None,
        log: None,
        encoder: None,
        encoder_side: None,
        working_side: None,
        recovery: None,
        method: Map::new(),
    }
}
