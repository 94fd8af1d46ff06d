//! An audit's settings, as the user gave them.

pub mod keys;
pub mod options;
pub mod stored_spec;

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;
pub use stored_spec::StoredSpec;

use self::keys::Flat;
use self::options::{AuditOptions, MAX_TRIALS, TrialOptions};
use crate::data::{self, InMemory, InputSpec};
use crate::error::refuse;
use crate::explain::{Explainer, Proposer};
use crate::model::{CopyChoice, Training};
use crate::support::files;
use crate::target::{Custom, Target, http};
use crate::{Error, Result};

const FORMAT: u32 = 1;
const SWEEP: &str = "sweep.";
const VARIANTS: &str = "variants";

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
    pub(crate) values: Flat,
    pub(crate) sweep: BTreeMap<String, Vec<Value>>,
    /// Settings that change together. Each set is crossed with the sweep.
    pub(crate) listed: Vec<Flat>,
    pub(crate) target: Option<Custom>,
    pub(crate) explainer: Option<Arc<dyn Explainer>>,
    pub(crate) proposer: Option<Arc<dyn Proposer>>,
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
        self.assign(key, &value.to_string().into())?;
        Ok(self)
    }

    /// Sets every value in a TOML file, such as a run folder's `settings.toml`.
    ///
    /// # Errors
    /// If the file cannot be read, or as for [`set`](Self::set).
    pub fn set_from_file(self, path: impl AsRef<Path>) -> Result<Self> {
        self.set_from_toml(path.as_ref(), &files::read_text(path.as_ref())?)
    }

    pub(crate) fn set_from_toml(mut self, path: &Path, text: &str) -> Result<Self> {
        // The parser's own message quotes the line, which may hold a header.
        let malformed = |cause: toml::de::Error| {
            let before = text.get(..cause.span().map_or(0, |span| span.start)).unwrap_or_default();
            Error::in_file(
                path,
                format_args!("line {} is not TOML: {}", before.split('\n').count(), cause.message().trim()),
            )
        };
        let table: toml::Table = text.parse().map_err(malformed)?;
        let mut given = keys::flatten_options(&table);
        if let Some(format) = given.remove("format") {
            let format = serde_json::from_value(format)
                .map_err(|_| Error::in_file(path, "format must be a number"))?;
            files::check_format(path, format, FORMAT)?;
        }
        let listed = given.remove(VARIANTS);
        for (key, value) in &given {
            self.assign(key, value).map_err(|cause| Error::in_file(path, cause))?;
        }
        if let Some(listed) = listed {
            self.listed = self.accept_variants(&listed).map_err(|cause| Error::in_file(path, cause))?;
        }
        Ok(self)
    }

    fn accept_variants(&self, listed: &Value) -> Result<Vec<Flat>> {
        let Some(tables) = listed.as_array().filter(|tables| tables.iter().all(Value::is_object)) else {
            refuse!("{VARIANTS} must be a list of tables, each under [[{VARIANTS}]]");
        };
        let accept = |(key, value): (String, Value)| {
            let key = key.replace('-', "_");
            if !keys::varies_by_trial(&key)? || self.sweep.contains_key(&key) {
                refuse!("{key} is swept or holds for a whole audit, so it cannot be in [[{VARIANTS}]]");
            }
            keys::accept(&key, &value).map(|value| (key, value))
        };
        tables.iter().map(|table| keys::flatten(table).into_iter().map(accept).collect()).collect()
    }

    /// Audits this target, in place of the file that `target` names.
    #[must_use]
    pub fn with_target(self, target: Arc<dyn Target>) -> Self {
        Self {
            target: Some(Custom { target, wanted: InputSpec::All, takes_floats: true, is_python: false }),
            ..self
        }
    }

    /// Takes counterfactuals from this explainer, in place of a built-in one.
    #[must_use]
    pub fn with_explainer(self, explainer: Arc<dyn Explainer>) -> Self {
        Self { explainer: Some(explainer), ..self }
    }

    pub(crate) fn assign(&mut self, key: &str, given: &Value) -> Result<()> {
        let key = key.trim().replace('-', "_");
        self.listed.iter_mut().for_each(|variant| drop(variant.remove(key.trim_start_matches(SWEEP))));
        let Some(swept) = key.strip_prefix(SWEEP) else {
            self.sweep.remove(&key);
            self.values.insert(key.clone(), keys::accept(&key, given)?);
            return Ok(());
        };
        if !keys::varies_by_trial(swept)? {
            refuse!("{swept} holds for a whole audit and cannot be swept; run one audit for each value");
        }
        let listed = match (given.as_str().and_then(keys::parse).as_ref().unwrap_or(given), given.as_str()) {
            (Value::Array(listed), _) => listed.clone(),
            (_, Some(text)) => text.split(',').map(|item| item.trim().into()).collect(),
            _ => vec![given.clone()],
        };
        if listed.is_empty() {
            refuse!("the sweep of {swept} has no values");
        }
        let accept = |value| {
            keys::accept(swept, value)
                .or_else(|cause| refuse!("{cause}; list values that hold commas as [\"a,b\", \"c\"]"))
        };
        self.sweep.insert(swept.into(), listed.iter().map(accept).collect::<Result<_>>()?);
        Ok(())
    }

    /// The settings that one options type holds.
    pub(crate) fn read<T: DeserializeOwned>(&self) -> T {
        serde_json::from_value(keys::nest(&self.values)).expect("each value was checked when it was set")
    }

    pub(crate) fn for_data(&self) -> data::Options {
        data::Options { in_memory: self.in_memory.clone(), ..self.read() }
    }

    pub(crate) fn training<'a>(&self, arch: &'a CopyChoice, seed: u64) -> Training<'a> {
        let (options, fit) = (self.read::<AuditOptions>(), self.read::<TrialOptions>().fit);
        Training { arch, fit, seed, device: options.device, checkpoint_every: options.checkpoint_every() }
    }

    /// Every combination of the listed variants and swept values, and these settings with it in place.
    pub(crate) fn variants(&self) -> Result<Vec<(Flat, Self)>> {
        let mut variants = if self.listed.is_empty() { vec![Flat::new()] } else { self.listed.clone() };
        if self.sweep.values().fold(variants.len(), |count, values| count.saturating_mul(values.len()))
            > MAX_TRIALS
        {
            refuse!("the sweep has more than {MAX_TRIALS} variants; sweep fewer values");
        }
        for (key, values) in &self.sweep {
            let extended = |variant: Flat| {
                values.iter().map(move |value| {
                    variant.clone().into_iter().chain([(key.clone(), value.clone())]).collect()
                })
            };
            variants = variants.into_iter().flat_map(extended).collect();
        }
        let applied = |variant: Flat| {
            let mut settings = self.clone();
            settings.values.extend(variant.clone());
            (variant, settings)
        };
        Ok(variants.into_iter().map(applied).collect())
    }

    fn without_secrets(&self) -> Flat {
        let mut flat = self.values.clone();
        flat.remove("header");
        for key in ["target", "explainer_url"] {
            if let Some(Value::String(url)) = flat.get_mut(key) {
                *url = http::without_secrets(url);
            }
        }
        flat
    }

    /// As a file that [`Self::set_from_file`] reads, with `resolved` in place of the defaults.
    pub(crate) fn to_toml(&self, resolved: Flat) -> String {
        let mut flat = self.without_secrets();
        flat.extend(
            resolved
                .into_iter()
                .filter(|(key, _)| !self.listed.iter().any(|variant| variant.contains_key(key))),
        );
        // These describe one run, not the audit.
        flat.retain(|key, value| {
            !value.is_null()
                && !self.sweep.contains_key(key)
                && !["out", "trial", "threads", "device", "checkpoint_every", "authorized"]
                    .contains(&key.as_str())
        });
        flat.extend(self.sweep.iter().map(|(key, values)| (format!("{SWEEP}{key}"), values.clone().into())));
        flat.extend(
            (!self.listed.is_empty())
                .then(|| (VARIANTS.into(), self.listed.iter().map(keys::nest).collect())),
        );
        format!(
            "format = {FORMAT}\n\n{}",
            toml::to_string(&keys::nest(&flat)).expect("settings are plain data")
        )
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Settings")
            .field("values", &self.without_secrets())
            .field("sweep", &self.sweep)
            .field("variants", &self.listed)
            .finish_non_exhaustive()
    }
}
