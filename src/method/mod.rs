//! The ways of copying a target. A new method is one file, and one line in its folder's `methods!` list.

/// Declares each method's module, and lists the methods in `METHODS`, in the order of the reports.
macro_rules! methods {
    ($($module:ident: $($method:ident),+;)*) => {
        $(mod $module;)*
        pub static METHODS: &[$crate::method::MethodEntry] =
            &[$($($crate::method::MethodEntry::of::<$module::$method>()),+),*];
    };
}

mod image;
mod job;
mod knowledge;
mod registry;
mod table;
mod task;

pub use image::{ImageKnowledge, fit_head};
pub use job::{Job, Observer};
pub use knowledge::{Knowledge, OfOneKind};
pub use registry::{Configured, MethodEntry, registry};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub use table::{KnowledgeLevel, TableKnowledge, TableLearner};
pub use task::{Held, HeldImages, Task};

use crate::Result;
use crate::model::Model;

/// A method. Its fields are its settings, which users reach as `--set NAME.FIELD=VALUE`.
pub trait Method: Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// What it knows before its first query. This also says which kind of input it is for.
    type Knowledge: OfOneKind;

    const NAME: &str;
    /// Raise it with any change that alters a result. Trials of different revisions are never averaged.
    const REVISION: u32 = 1;
    const USES: &[Use] = &[];
    /// Whether it runs when no method is named, if it has what it uses.
    const RUNS_BY_DEFAULT: bool = false;

    /// Whether, with these settings, it cannot run on labels alone.
    fn needs_scores(&self) -> bool {
        Self::USES.contains(&Use::Scores)
    }

    /// Refuses settings that do not go together, or that do not suit the task.
    fn check(&self, _task: &Task<Self::Knowledge>) -> Result<()> {
        Ok(())
    }

    /// Roughly the bytes that a trial takes, which decides how many trials run at once.
    fn memory(&self, task: &Task<Self::Knowledge>) -> usize {
        Self::Knowledge::usual_memory(task)
    }

    /// Spends the budget and returns the copy.
    fn run(&self, job: Job<Self::Knowledge>) -> Result<Model>;
}

/// What a method gets or needs beyond the answers that `--answers` allows.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// Its queries come back with counterfactuals.
    Explainer,
    /// It is told how many classes the target has.
    ClassCount,
    /// It cannot run on labels alone.
    Scores,
    /// It asks about nothing but proxy images, and about each once.
    Proxy,
    /// It gets the proxy images if the user gave some, and does without them otherwise.
    ProxyIfGiven,
    /// It asks about real pictures, each once: the proxy images, or else half the data. It gets an encoder too.
    Pictures,
    /// It chooses the architecture of its copy, unless the user did.
    OwnCopy,
    /// It sends pixels that are finer than 8 bits.
    Floats,
    /// Its budget is all the rows that may be queried.
    WholePool,
    /// Its ledger starts out holding a log of past answers, and its budget is those.
    Log,
}
