//! The ways of copying a target. A new method is one file, and one line in [`REGISTRY`].

mod image;
mod job;
mod table;

pub use job::{Job, Knowledge, Observer, Task};
pub use table::{KnowledgeLevel, TableKnowledge};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Result;
use crate::data::Kind;
use crate::model::Model;

/// Every method, in the order of the reports. For each kind of input, all run by default.
pub static REGISTRY: &[Entry] = &[
    Entry::of::<image::cabage::Cabage>(),
    Entry::of::<table::counterfactual::Counterfactual>(),
    Entry::of::<image::random::Random>(),
    Entry::of::<table::random::Random>(),
];

/// A method. Its fields are its settings, which users reach as `--set NAME.FIELD=VALUE`.
pub trait Method: Default + Serialize + DeserializeOwned + 'static {
    const NAME: &str;
    const KIND: Kind;
    /// Whether its queries come back with counterfactuals.
    const USES_EXPLAINER: bool = false;

    /// Refuses settings that do not go together, and says roughly how many bytes a trial takes.
    fn plan(&self, task: &Task) -> Result<usize>;

    /// Spends the budget and returns the copy.
    fn run(&self, job: Job) -> Result<Model>;
}

/// A method with its settings filled in.
pub trait Configured: Send + Sync {
    fn settings(&self) -> Value;
    fn plan(&self, task: &Task) -> Result<usize>;
    fn run(&self, job: Job) -> Result<Model>;
}

pub struct Entry {
    pub name: &'static str,
    pub kind: Kind,
    pub uses_explainer: bool,
    /// Reads the method's settings from an object, in which any may be left out.
    pub configure: fn(Value) -> serde_json::Result<Box<dyn Configured>>,
}

impl Entry {
    const fn of<M: Method + Send + Sync>() -> Self {
        Self {
            name: M::NAME,
            kind: M::KIND,
            uses_explainer: M::USES_EXPLAINER,
            configure: |settings| Ok(Box::new(serde_json::from_value::<M>(settings)?)),
        }
    }
}

impl<M: Method + Send + Sync> Configured for M {
    fn settings(&self) -> Value {
        serde_json::to_value(self).expect("settings are plain data")
    }

    fn plan(&self, task: &Task) -> Result<usize> {
        Method::plan(self, task)
    }

    fn run(&self, job: Job) -> Result<Model> {
        Method::run(self, job)
    }
}
