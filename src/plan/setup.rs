//! One method with one defence and one variant's settings, checked and given what it uses.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::log::Log;
use crate::defence::{ColumnLimits, Defence, Guard};
use crate::explain::{BuiltIn, Explainer, HostedExplainer, Proposer, QualityMetrics};
use crate::method::{Configured, MethodEntry, Task, Use};
use crate::model::Input;
use crate::oracle::Reveal;
use crate::settings::keys::Flat;
use crate::target::Metered;

/// What the seeds of one method, defence and variant share.
pub struct Setup {
    pub entry: &'static MethodEntry,
    pub method: Box<dyn Configured>,
    pub variant: Map<String, Value>,
    pub defence: Defence,
    pub limits: ColumnLimits,
    pub task: Task,
    pub keeps_inputs: bool,
    pub explainer: Option<Explains>,
    /// For a method that gets counterfactuals.
    pub quality_metrics: Option<QualityMetrics>,
    pub log: Option<Log>,
    /// Every setting that bears on the result, resolved.
    pub settings: Flat,
    pub memory: usize,
}

pub enum Explains {
    BuiltIn(BuiltIn),
    Hosted(Arc<dyn Proposer>, Map<String, Value>),
    Custom(Arc<dyn Explainer>),
}

impl Explains {
    pub fn on(&self, target: &Metered, classes: &[String]) -> Arc<dyn Explainer> {
        match self {
            Self::BuiltIn(built_in) => Arc::new(built_in.on(target, classes)),
            Self::Hosted(proposer, settings) => {
                Arc::new(HostedExplainer::new(proposer, settings.clone(), target))
            }
            Self::Custom(custom) => Arc::clone(custom),
        }
    }
}

impl Setup {
    /// The defence and the variant are hashed, since they are the user's text and this names a folder.
    pub fn name(&self) -> String {
        let variant = Value::from(self.variant.clone());
        let hashed = match self.defence.is_none() {
            true if self.variant.is_empty() => return self.entry.name.to_owned(),
            true => variant.to_string(),
            false => format!("{variant}{}", self.defence),
        };
        format!("{}-{}", self.entry.name, &blake3::hash(hashed.as_bytes()).to_hex()[..12])
    }

    pub fn guard(&self, seed: u64) -> Guard {
        Guard::new(self.defence.clone(), self.limits.clone(), seed)
    }

    /// The counterfactuals that a query should get, where that is ours to say.
    pub fn k(&self) -> Option<usize> {
        self.settings.get("k").and_then(Value::as_u64).map(|k| k as usize)
    }

    /// Roughly the bytes of a trial's ledger and its copy's two files, for a target with ten classes.
    pub fn disk(&self) -> usize {
        let input = self.task.knowledge.input();
        let input_bytes = if self.keeps_inputs { self.input_bytes() } else { blake3::OUT_LEN };
        let counterfactuals = self.k().unwrap_or(0);
        let answer_bytes = if self.task.answers == Reveal::Scores { 41 } else { 1 };
        let weights = self.task.copy.parameter_count(input.shape(), 10);
        self.task.budget * (1 + counterfactuals) * (input_bytes + answer_bytes)
            + 2 * size_of::<f32>() * weights
    }

    pub fn input_bytes(&self) -> usize {
        match self.task.knowledge.input() {
            Input::Table(schema) => size_of::<f64>() * schema.columns.len(),
            Input::Image(shape) if self.entry.uses.contains(&Use::Floats) => {
                size_of::<f32>() * shape.values()
            }
            Input::Image(shape) => shape.values(),
        }
    }

    /// The most queries that a trial sends to the target.
    pub fn new_queries(&self) -> usize {
        if self.log.is_some() { 0 } else { self.task.budget }
    }
}
