//! What planning yields: setups, and a trial for each of their seeds.

use std::path::Path;
use std::sync::Arc;

use serde_json::{Map, Value};

use super::explainer::PlannedExplainer;
use super::log::Log;
use crate::data::Inputs;
use crate::defence::{ColumnLimits, Defence, Guard};
use crate::explain::QualityMetrics;
use crate::method::{Configured, Knowledge, MethodEntry, Task, Use};
use crate::model::features::encoder::Items;
use crate::oracle::{Recovery, Reveal};
use crate::results::{Revision, Trial};
use crate::settings::{StoredSpec, keys};
use crate::target::Threshold;

/// Estimates are made before the target has said how many classes it has.
const ASSUMED_CLASSES: usize = 10;
const ASSUMED_TEXT_BYTES: usize = 500;

/// One method with one defence and one variant's settings, checked and given what it uses.
pub struct Setup {
    pub entry: &'static MethodEntry,
    pub method: Box<dyn Configured>,
    /// The swept settings that this method reads.
    pub variant: Map<String, Value>,
    pub defence: Defence,
    pub recovery: Recovery,
    /// Every setting that bears on the result, resolved.
    pub spec: StoredSpec,
    pub task: Task,
    pub explainer: Option<PlannedExplainer>,
    /// Where the defence may move a counterfactual.
    pub limits: ColumnLimits,
    pub threshold: Option<Threshold>,
    /// For a method that gets counterfactuals.
    pub quality_metrics: Option<QualityMetrics>,
    pub log: Option<Log>,
    /// Whether the ledger holds the inputs, or only their hashes.
    pub keeps_inputs: bool,
    /// Roughly the bytes that one trial takes.
    pub memory: usize,
}

pub struct PlannedTrial {
    pub setup: Arc<Setup>,
    pub seed: u64,
    /// The name of an earlier trial that gets the very same answers.
    pub same_as: Option<String>,
}

impl Setup {
    /// The defence and the variant are hashed, since they are the user's text and this names a folder.
    pub fn name(&self) -> String {
        if self.defence.is_none() && self.variant.is_empty() {
            return self.entry.name.to_owned();
        }
        let mut text = Value::from(self.variant.clone()).to_string();
        if !self.defence.is_none() {
            text += &self.defence.to_string();
        }
        format!("{}-{}", self.entry.name, &blake3::hash(text.as_bytes()).to_hex()[..12])
    }

    /// The task with the budget that is left to the method, where each of its inputs takes several queries.
    pub fn task_of_method(&self) -> Task {
        Task { budget: self.task.budget / self.recovery.queries_an_input(), ..self.task.clone() }
    }

    /// Roughly the bytes of a trial's ledger, and of its copy in two formats.
    pub fn disk(&self) -> usize {
        let input_bytes = if self.keeps_inputs { self.input_bytes() } else { blake3::OUT_LEN };
        let answer_bytes = match self.task.answers {
            Reveal::Label => 1,
            Reveal::Scores => 1 + ASSUMED_CLASSES * size_of::<f32>(),
        };
        let counterfactuals = self.explainer.as_ref().and_then(PlannedExplainer::k).unwrap_or(0);
        let ledger = self.task.budget * (1 + counterfactuals) * (input_bytes + answer_bytes);
        let weights = match self.task.knowledge.input().shape() {
            // A head has an embedding for each answer.
            _ if let Some(encoder) = &self.task.encoder => self.task.budget * encoder.width(),
            shape if shape.values() == 0 => 0,
            shape => self.task.copy.parameter_count(shape, ASSUMED_CLASSES),
        };
        ledger + 2 * weights * size_of::<f32>()
    }

    /// The bytes of one query in a ledger.
    pub fn input_bytes(&self) -> usize {
        match &self.task.knowledge {
            Knowledge::Table(knowledge) => {
                let schema = knowledge.schema();
                size_of::<f64>() * schema.columns.len() + ASSUMED_TEXT_BYTES * schema.text_columns().len()
            }
            Knowledge::Image(knowledge) if self.entry.uses.contains(&Use::Floats) => {
                size_of::<f32>() * knowledge.target_shape.values()
            }
            Knowledge::Image(knowledge) => knowledge.target_shape.values(),
        }
    }

    /// Dates, one-hot groups and free text change what every table method does, and so does a smaller size for
    /// an image method. So there each has a revision more.
    /// A folder has one set of data, so that number cannot be mistaken for a later revision's.
    pub fn revision(&self) -> Revision {
        let is_changed = match &self.task.knowledge {
            Knowledge::Table(knowledge) => knowledge.schema().has_structure(),
            Knowledge::Image(knowledge) => knowledge.working_shape != knowledge.target_shape,
        };
        Revision(self.entry.revision + u32::from(is_changed))
    }

    /// What its encoder, if it has one, must embed: all that it may ask about, and these `scoring` inputs.
    pub fn items_to_embed(&self, scoring: &Inputs) -> Vec<Items> {
        match (&self.task.knowledge, scoring) {
            _ if self.task.encoder.is_none() => Vec::new(),
            (Knowledge::Table(knowledge), Inputs::Table(scoring)) => {
                let of_scoring =
                    scoring.schema().text_columns().into_iter().map(|column| scoring.texts(column));
                of_scoring.chain([knowledge.texts()]).map(Items::Texts).collect()
            }
            (Knowledge::Image(knowledge), Inputs::Images(scoring)) => {
                let all = self.task.images.iter().map(|held| &held.images).chain([scoring]);
                all.map(|images| Items::Pictures(images.clone(), knowledge.encoder_side)).collect()
            }
            (Knowledge::Table(_), Inputs::Images(_)) | (Knowledge::Image(_), Inputs::Table(_)) => Vec::new(),
        }
    }

    /// The most queries that a trial sends to the target.
    pub fn new_queries(&self) -> usize {
        if self.log.is_some() { 0 } else { self.task.budget }
    }
}

impl PlannedTrial {
    /// The name of its folder.
    pub fn name(&self) -> String {
        format!("{}-seed{}", self.setup.name(), self.seed)
    }

    /// Its defence, with the trial's own randomness and an empty memory. A watermark still needs its tilt.
    pub fn guard(&self) -> Guard {
        Guard::new(self.setup.defence.clone(), self.setup.limits.clone(), self.seed)
            .with_threshold(self.setup.threshold)
    }

    /// A result that says only which trial it is.
    pub fn empty_result(&self) -> Trial {
        Trial {
            name: self.name(),
            method: self.setup.entry.name.into(),
            revision: self.setup.revision(),
            defence: self.setup.defence.to_string(),
            variant: self
                .setup
                .variant
                .iter()
                .map(|(key, value)| (key.clone(), shareable(key, value)))
                .collect(),
            seed: self.seed,
            ..Trial::default()
        }
    }
}

/// A swept value as reports show it. An absolute path has a hash in place of its folders.
fn shareable(key: &str, value: &Value) -> Value {
    match value.as_str().map(Path::new) {
        Some(path) if path.is_absolute() && keys::privacy(key).is_some() => {
            let hash = blake3::hash(path.as_os_str().as_encoded_bytes()).to_hex();
            format!("{}/{}", &hash[..6], path.file_name().unwrap_or_default().display()).into()
        }
        _ => value.clone(),
    }
}
