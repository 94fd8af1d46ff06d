//! An audit's settings, on their way from what the user typed to what a trial records.
//!
//! [`Settings`] collects values by key, and checks each as it comes. It is resolved once into a typed
//! [`Config`], which all other code reads. Planning gives each trial a [`TrialSpec`]: the part of that
//! which bears on its result.

mod config;
mod file;
mod given;
pub mod keys;
mod live;
mod options;
mod spec;
mod stored_spec;
mod suspect;
mod typed_text;

use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

pub use config::{Config, Variant};
pub use file::without_folders;
pub use live::{CustomExplainer, Live};
pub use options::{FailAt, LedgerContent, MAX_TRIALS, ReportOptions, SplitOptions, TrialOptions};
pub use spec::{ExplainerSpec, Identity, LogSpec, ProxySpec, TrialSpec};
pub use stored_spec::StoredSpec;

use self::given::Given;
use crate::Result;
use crate::data::InMemory;
use crate::explain::Explainer;
use crate::support::files;
use crate::target::{Custom, Target};

/// What to audit, and how. The keys are those of the command line's `--set` and `--config`.
///
/// ```
/// let settings = mimetry::Settings::new()
///     .set("target", "model.onnx")?
///     .set("data", "rows.csv")?
///     .set("out", "run")?
///     .set("budget", 500)?
///     .set("sweep.k", "1,3")?;
/// assert!(settings.set("budgte", 500).is_err());
/// # Ok::<(), mimetry::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct Settings {
    pub(crate) given: Given,
    pub(crate) live: Live,
    pub(crate) in_memory: InMemory,
}

impl Settings {
    /// The defaults. An audit needs at least a target, `data` and `out`.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets one value, written as on the command line. A later value replaces an earlier one.
    ///
    /// # Errors
    /// If there is no such key, or the value does not suit it.
    pub fn set(mut self, key: &str, value: impl Display) -> Result<Self> {
        self.given.set(key, &value.to_string().into())?;
        Ok(self)
    }

    /// Sets every value in a TOML file, such as a run folder's `settings.toml`.
    ///
    /// # Errors
    /// If the file cannot be read, or as for [`set`](Self::set).
    pub fn set_from_file(mut self, path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        self.given.set_from_toml(path, &files::read_text(path)?)?;
        Ok(self)
    }

    /// Audits this target, in place of the file that `target` names.
    #[must_use]
    pub fn with_target(mut self, target: Arc<dyn Target>) -> Self {
        self.live.target = Some(Custom::new(target));
        self
    }

    /// Takes counterfactuals from this explainer, in place of a built-in one.
    #[must_use]
    pub fn with_explainer(mut self, explainer: Arc<dyn Explainer>) -> Self {
        self.live.explainer = Some(CustomExplainer::Rust(explainer));
        self
    }

    pub(crate) fn set_all(self, pairs: &[(&str, &str)]) -> Result<Self> {
        pairs.iter().try_fold(self, |settings, (key, value)| settings.set(key, value))
    }

    pub(crate) fn resolve(&self) -> Result<Config> {
        Config::new(self)
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Settings")
            .field("values", &self.given.values_without_secrets())
            .field("sweep", &self.given.sweep)
            .field("variants", &self.given.variants)
            .finish_non_exhaustive()
    }
}
