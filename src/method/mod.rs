//! The ways of copying a target. A new method is one file, and one line in [`REGISTRY`].

mod image;
mod job;
mod table;

pub use job::{Job, Knowledge, Observer, Proxy, Task};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
pub use table::{KnowledgeLevel, TableKnowledge};

use crate::Result;
use crate::data::InputKind;
use crate::model::Model;

/// Every method, in the order of the reports.
pub fn registry() -> impl Iterator<Item = &'static MethodEntry> + Clone {
    REGISTRY.iter()
}

static REGISTRY: &[MethodEntry] = &[
    MethodEntry::of::<image::collage::Collage>(),
    MethodEntry::of::<image::cabage::Cabage>(),
    MethodEntry::of::<image::disguide::Disguide>(),
    MethodEntry::of::<image::ideal::Ideal>(),
    MethodEntry::of::<image::dfme::Dfme>(),
    MethodEntry::of::<image::dfms::Dfms>(),
    MethodEntry::of::<image::dual_students::DualStudents>(),
    MethodEntry::of::<image::knockoff::Knockoff>(),
    MethodEntry::of::<table::active::Active>(),
    MethodEntry::of::<table::active::ActiveCounterfactual>(),
    MethodEntry::of::<table::counterfactual::Counterfactual>(),
    MethodEntry::of::<table::dualcf::DualCf>(),
    MethodEntry::of::<table::clamping::Clamping>(),
    MethodEntry::of::<table::equations::Equations>(),
    MethodEntry::of::<table::log::Log>(),
    MethodEntry::of::<table::pool::Pool>(),
    MethodEntry::of::<image::random::Random>(),
    MethodEntry::of::<table::random::Random>(),
];

/// A method. Its fields are its settings, which users reach as `--set NAME.FIELD=VALUE`.
pub trait Method: Default + Serialize + DeserializeOwned + 'static {
    const NAME: &str;
    const KIND: InputKind;
    /// Raise it with any change that alters a result. Trials of different revisions are never averaged.
    const REVISION: u32 = 1;
    const USES: &[Use] = &[];
    /// Whether it runs when no method is named, if it has what it uses.
    const RUNS_BY_DEFAULT: bool = false;

    /// Refuses settings that do not go together, and says roughly how many bytes a trial takes.
    /// The default suits a method for tables.
    fn plan(&self, task: &Task) -> Result<usize> {
        Ok(table::memory(task))
    }

    /// Spends the budget and returns the copy.
    fn run(&self, job: Job) -> Result<Model>;
}

/// What a method gets or needs beyond the answers that `--answers` allows.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Its queries come back with counterfactuals.
    Explainer,
    ClassCount,
    /// It cannot run on labels alone.
    Scores,
    /// It asks about nothing but proxy images, and about each once.
    Proxy,
    ProxyIfGiven,
    /// It sends pixels that are finer than 8 bits.
    Floats,
    /// Its budget is all the rows that may be queried.
    WholePool,
    /// Its ledger starts out holding a log of past answers, and its budget is those.
    Log,
}

/// A method with its settings filled in.
pub trait Configured: Send + Sync {
    fn settings(&self) -> Value;
    fn plan(&self, task: &Task) -> Result<usize>;
    fn run(&self, job: Job) -> Result<Model>;
}

pub struct MethodEntry {
    pub name: &'static str,
    pub kind: InputKind,
    pub revision: u32,
    pub uses: &'static [Use],
    pub runs_by_default: bool,
    /// Reads the method's settings from an object, in which any may be left out.
    pub configure: fn(Value) -> serde_json::Result<Box<dyn Configured>>,
}

impl MethodEntry {
    const fn of<M: Method + Send + Sync>() -> Self {
        Self {
            name: M::NAME,
            kind: M::KIND,
            revision: M::REVISION,
            uses: M::USES,
            runs_by_default: M::RUNS_BY_DEFAULT,
            configure: |given| {
                let mut settings = M::default().settings();
                given
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(key, value)| settings[key] = value.clone());
                Ok(Box::new(serde_json::from_value::<M>(settings)?))
            },
        }
    }

    /// The method that asks about random inputs.
    pub fn baseline(kind: InputKind) -> &'static Self {
        REGISTRY.iter().find(|entry| entry.name == "random" && entry.kind == kind).expect("each kind has one")
    }

    /// The first part of its settings' keys.
    pub fn section(&self) -> String {
        self.name.replace('-', "_")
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
