//! The values that the user gave, by key. Each is checked as it is set.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::keys::{self, Flat, Scope};
use super::{MAX_TRIALS, typed_text};
use crate::Result;
use crate::error::refuse;
use crate::support::setting_types::Privacy;
use crate::target::http;

pub const SWEEP_PREFIX: &str = "sweep.";

#[derive(Clone, Default)]
pub struct Given {
    pub(super) values: Flat,
    /// The values to try for each swept key.
    pub(super) sweep: BTreeMap<String, Vec<Value>>,
    /// A file's `[[variants]]`: settings that change together. Each is crossed with the sweep.
    pub(super) variants: Vec<Flat>,
    /// The keys whose values came from a settings file.
    pub(super) from_a_file: BTreeSet<String>,
}

impl Given {
    /// Sets `key`, or sweeps it if it is written `sweep.KEY`. That replaces all that was said of it before.
    pub fn set(&mut self, key: &str, value: &Value) -> Result<()> {
        let key = key.trim().replace('-', "_");
        for variant in &mut self.variants {
            variant.remove(key.trim_start_matches(SWEEP_PREFIX));
        }
        if let Some(swept) = key.strip_prefix(SWEEP_PREFIX) {
            return self.set_sweep(swept, value);
        }
        let value = keys::find(&key)?.accept(value)?;
        self.sweep.remove(&key);
        self.from_a_file.remove(&key);
        self.values.insert(key, value);
        Ok(())
    }

    fn set_sweep(&mut self, name: &str, values: &Value) -> Result<()> {
        let key = keys::find(name)?;
        if key.scope != Scope::Trial {
            refuse!("{name} holds for a whole audit and cannot be swept; run one audit for each value");
        }
        let mut accepted = Vec::new();
        for value in typed_text::swept_values(values) {
            match key.accept(&value) {
                Ok(value) => accepted.push(value),
                Err(cause) => refuse!("{cause}; list values that hold commas as [\"a,b\", \"c\"]"),
            }
        }
        if accepted.is_empty() {
            refuse!("the sweep of {name} has no values");
        }
        self.sweep.insert(name.into(), accepted);
        Ok(())
    }

    /// Every key that was set, swept or put in a variant.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        let in_variants = self.variants.iter().flat_map(Flat::keys);
        self.values.keys().chain(self.sweep.keys()).chain(in_variants)
    }

    /// Takes back the plain values whose keys begin with `prefix`.
    pub fn unset(&mut self, prefix: &str) {
        self.values.retain(|key, _| !key.starts_with(prefix));
    }

    /// Wherever `key` is set or swept to the text `old`, makes that `new`.
    pub fn replace(&mut self, key: &str, old: &str, new: &str) {
        let swept = self.sweep.get_mut(key).into_iter().flatten();
        for value in swept.chain(self.values.get_mut(key)) {
            if value == old {
                *value = new.into();
            }
        }
    }

    /// Every combination of a variant with one value of each swept key. With neither, one empty combination.
    pub(super) fn combinations(&self) -> Result<Vec<Flat>> {
        let mut combinations = self.variants.clone();
        if combinations.is_empty() {
            combinations.push(Flat::new());
        }
        let count = self.sweep.values().map(Vec::len).fold(combinations.len(), usize::saturating_mul);
        if count > MAX_TRIALS {
            refuse!("the sweep has more than {MAX_TRIALS} variants; sweep fewer values");
        }
        for (key, values) in &self.sweep {
            let mut extended = Vec::new();
            for combination in &combinations {
                for value in values {
                    let mut combination = combination.clone();
                    combination.insert(key.clone(), value.clone());
                    extended.push(combination);
                }
            }
            combinations = extended;
        }
        Ok(combinations)
    }

    pub(super) fn values_without_secrets(&self) -> Flat {
        let mut safe = Flat::new();
        for (key, value) in &self.values {
            let value = match (keys::privacy(key), value) {
                (Some(Privacy::Secret), _) => continue,
                (Some(Privacy::PathOrUrl), Value::String(path)) => http::without_secrets(path).into(),
                _ => value.clone(),
            };
            safe.insert(key.clone(), value);
        }
        safe
    }
}
