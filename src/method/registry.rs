//! The list of methods, and the form in which the planner and the audit hold any one of them.

use serde_json::Value;

use super::{Job, Method, OfOneKind, Task, Use, image, table};
use crate::Result;
use crate::data::InputKind;
use crate::model::Model;

/// Each kind of input has a method of this name, which asks about random inputs.
const BASELINE: &str = "random";

/// Every method, in the order of the reports. The baselines come last.
pub fn registry() -> impl Iterator<Item = &'static MethodEntry> + Clone {
    let all = image::METHODS.iter().chain(table::METHODS);
    let baselines = all.clone().filter(|entry| entry.name == BASELINE);
    all.filter(|entry| entry.name != BASELINE).chain(baselines)
}

/// The constants of a [`Method`], and the means to make one.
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
    pub(super) const fn of<M: Method>() -> Self {
        Self {
            name: M::NAME,
            kind: M::Knowledge::KIND,
            revision: M::REVISION,
            uses: M::USES,
            runs_by_default: M::RUNS_BY_DEFAULT,
            configure: configure::<M>,
        }
    }

    pub fn baseline(kind: InputKind) -> &'static Self {
        registry().find(|entry| entry.name == BASELINE && entry.kind == kind).expect("each kind has one")
    }

    /// The first part of its settings' keys.
    pub fn section(&self) -> String {
        self.name.replace('-', "_")
    }
}

fn configure<M: Method>(given: Value) -> serde_json::Result<Box<dyn Configured>> {
    let mut settings = M::default().settings();
    for (key, value) in given.as_object().into_iter().flatten() {
        settings[key] = value.clone();
    }
    Ok(Box::new(serde_json::from_value::<M>(settings)?))
}

/// A [`Method`] with its settings filled in, whatever kind of input it is for.
pub trait Configured: Send + Sync {
    fn settings(&self) -> Value;

    fn needs_scores(&self) -> bool;

    /// Checks the settings against the task, and says roughly how many bytes a trial takes.
    fn plan(&self, task: &Task) -> Result<usize>;

    fn run(&self, job: Job) -> Result<Model>;
}

impl<M: Method> Configured for M {
    fn settings(&self) -> Value {
        serde_json::to_value(self).expect("settings are plain data")
    }

    fn needs_scores(&self) -> bool {
        Method::needs_scores(self)
    }

    fn plan(&self, task: &Task) -> Result<usize> {
        let task = task.of_one_kind()?;
        self.check(&task)?;
        Ok(self.memory(&task))
    }

    fn run(&self, job: Job) -> Result<Model> {
        let Job { task, oracle, class_count, rng, checkpoint, observer } = job;
        let task = &task.of_one_kind()?;
        Method::run(self, Job { task, oracle, class_count, rng, checkpoint, observer })
    }
}
