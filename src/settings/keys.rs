//! Every setting's key. There is no list to keep up: the keys are the fields of the options types,
//! and all that is known of one is found by passing values through its type.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::options::{AuditOptions, ReportOptions, RunOptions, SplitOptions, TrialOptions};
use super::typed_text::{self, Arity};
use crate::error::refuse;
use crate::method::{MethodEntry, registry};
use crate::support::names;
use crate::support::setting_types::Privacy;
use crate::{Result, data, target, watermark};

/// Settings by their dotted keys, such as `fit.rate`.
pub type Flat = BTreeMap<String, Value>;

/// What a setting holds for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scope {
    /// One run of the program. It is never stored.
    Run,
    Audit,
    /// It may differ between trials, and so may be swept.
    Trial,
}

pub struct Key {
    name: String,
    pub scope: Scope,
    /// Null where it is unset, or depends on the data.
    pub default: Value,
    arity: Arity,
    privacy: Option<Privacy>,
    round_trip: RoundTrip,
}

/// Reads nested settings into an options type, and writes that back with the defaults filled in.
type RoundTrip = Arc<dyn Fn(Value) -> serde_json::Result<Value> + Send + Sync>;

static KEYS: LazyLock<Vec<Key>> = LazyLock::new(|| {
    let mut types = vec![
        (Scope::Run, round_trip::<RunOptions>()),
        (Scope::Audit, round_trip::<AuditOptions>()),
        (Scope::Audit, round_trip::<SplitOptions>()),
        (Scope::Audit, round_trip::<ReportOptions>()),
        (Scope::Audit, round_trip::<data::Options>()),
        (Scope::Audit, round_trip::<target::Options>()),
        (Scope::Audit, round_trip::<target::http::Options>()),
        (Scope::Audit, round_trip::<watermark::Options>()),
        (Scope::Trial, round_trip::<TrialOptions>()),
    ];
    types.extend(registry().map(|method| (Scope::Trial, method_round_trip(method))));

    let mut keys = Vec::new();
    for (scope, round_trip) in types {
        let defaults = round_trip(json!({})).expect("every setting has a default");
        for (name, default) in flatten(&defaults) {
            keys.push(Key::new(name, scope, default, &round_trip));
        }
    }
    keys
});

fn round_trip<T: Serialize + DeserializeOwned>() -> RoundTrip {
    Arc::new(|nested| serde_json::to_value(serde_json::from_value::<T>(nested)?))
}

fn method_round_trip(method: &'static MethodEntry) -> RoundTrip {
    Arc::new(|nested| {
        let section = method.section();
        let configured = (method.configure)(nested[&section].clone())?;
        Ok(json!({ section: configured.settings() }))
    })
}

impl Key {
    fn new(name: String, scope: Scope, default: Value, round_trip: &RoundTrip) -> Self {
        let round_trip = Arc::clone(round_trip);
        let mut key = Self { name, scope, default, arity: Arity::One, privacy: None, round_trip };
        let from_text = key.normalise(json!("a,b")).ok();
        if key.normalise(json!([])).is_ok() {
            key.arity = if from_text.is_some() { Arity::Repeatable } else { Arity::CommaSeparated };
        }
        key.privacy = from_text.and_then(|written| serde_json::from_value(written).ok());
        key
    }

    /// `value` as this setting's type writes it, such as 25000 for `"25k"`.
    fn normalise(&self, value: Value) -> serde_json::Result<Value> {
        let written = (self.round_trip)(nest(&Flat::from([(self.name.clone(), value)])))?;
        Ok(flatten(&written).remove(&self.name).expect("the type has this field"))
    }

    /// Checks a value as the user typed it, and returns it in the setting's own form.
    pub fn accept(&self, typed: &Value) -> Result<Value> {
        let mut causes = Vec::new();
        for reading in typed_text::readings(typed, self.arity) {
            match self.normalise(reading.clone()) {
                // The type of a path or a secret does not write its value.
                Ok(_) if self.privacy.is_some() => return Ok(reading),
                Ok(value) => return Ok(value),
                Err(cause) => causes.push(cause),
            }
        }
        let hint = if self.scope == Scope::Trial && typed_text::is_list(typed) {
            "; to try several values, use --sweep or a [sweep] table"
        } else {
            ""
        };
        match causes.first() {
            Some(cause) => refuse!("{} cannot be {typed}: {cause}{hint}", self.name),
            None => refuse!("{} must be a finite number", self.name),
        }
    }
}

/// The setting called `name`, if there is one.
pub fn get(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

/// As [`get`], with an error that suggests what was meant.
pub fn find(name: &str) -> Result<&'static Key> {
    if let Some(key) = get(name) {
        return Ok(key);
    }
    let section = name.split_once('.').map_or("", |(section, _)| section);
    let mut candidates: Vec<&String> = KEYS.iter().map(|key| &key.name).collect();
    if candidates.iter().any(|known| known.starts_with(section)) {
        candidates.retain(|known| known.starts_with(section));
    }
    refuse!("there is no setting {name:?}; {}", names::suggest(&candidates, name))
}

pub fn scope(name: &str) -> Option<Scope> {
    get(name).map(|key| key.scope)
}

pub fn privacy(name: &str) -> Option<Privacy> {
    get(name)?.privacy
}

/// `{"fit": {"rate": 1}}` as `{"fit.rate": 1}`.
pub fn flatten(nested: &impl Serialize) -> Flat {
    let mut flat = Flat::new();
    let Value::Object(fields) = json!(nested) else { return flat };
    for (name, value) in fields {
        if value.is_object() {
            for (inner, value) in flatten(&value) {
                flat.insert(format!("{name}.{inner}"), value);
            }
        } else {
            flat.insert(name, value);
        }
    }
    flat
}

/// The reverse of [`flatten`].
pub fn nest(flat: &Flat) -> Value {
    let mut nested = Value::Object(Map::new());
    for (key, value) in flat {
        let mut place = &mut nested;
        for part in key.split('.') {
            place = &mut place[part];
        }
        *place = value.clone();
    }
    nested
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_text_takes_the_form_of_its_setting() {
        for (key, typed, expected) in [
            ("budget", "25k", json!(25_000)),
            ("label", "1.50", json!("1.50")),
            ("label", "inf", json!("inf")),
            ("classes", "0, 01,<=50K", json!(["0", "01", "<=50K"])),
            ("freeze", "age", json!(["age"])),
            ("freeze", r#"["a,b", "c"]"#, json!(["a,b", "c"])),
            ("range", "job=a,b", json!(["job=a,b"])),
            ("pixel_mean", "0.5,.25", json!([0.5, 0.25])),
            ("copy", "MLP:75, 50", json!("mlp:75,50")),
            ("cabage.selection", "false", json!(false)),
            ("cabage.rate", "1", json!(1.0)),
        ] {
            assert_eq!(
                find(key).and_then(|key| key.accept(&typed.into())).unwrap(),
                expected,
                "{key}={typed}"
            );
        }
    }

    #[test]
    fn what_is_known_of_a_key_follows_from_its_type() {
        for (name, scope, arity, privacy) in [
            ("threads", Scope::Run, Arity::One, None),
            ("ca", Scope::Audit, Arity::One, Some(Privacy::PathOrUrl)),
            ("header", Scope::Audit, Arity::Repeatable, Some(Privacy::Secret)),
            ("codes", Scope::Audit, Arity::Repeatable, None),
            ("reach", Scope::Audit, Arity::CommaSeparated, None),
            ("proxy", Scope::Trial, Arity::One, Some(Privacy::PathOrUrl)),
            ("dfme.drops", Scope::Trial, Arity::CommaSeparated, None),
        ] {
            let key = find(name).unwrap();
            assert_eq!((key.scope, key.arity, key.privacy), (scope, arity, privacy), "{name}");
        }
    }

    #[test]
    fn no_key_is_declared_twice() {
        let distinct: std::collections::BTreeSet<&String> = KEYS.iter().map(|key| &key.name).collect();
        assert_eq!(distinct.len(), KEYS.len());
    }

    #[test]
    fn a_bad_key_or_value_is_named() {
        for (key, typed, cause) in [
            ("budgte", "5", "did you mean \"budget\""),
            ("cabage.x", "5", "cabage."),
            ("budget", "0", "from 1 to"),
            ("cabage.rate", "nan", "cabage.rate"),
            ("cabage.rate", "-1", "at least 0"),
            ("answers", "logits", "`scores`"),
            ("fail_above", "90", "from 0 to 1"),
            ("k", "[1, 3]", "sweep"),
        ] {
            let message = find(key).and_then(|key| key.accept(&typed.into())).unwrap_err().to_string();
            assert!(message.contains(cause), "{key}={typed} gave {message}");
        }
    }

    #[test]
    fn the_manual_lists_every_setting() {
        let manual = include_str!("../../docs/settings.md");
        for key in KEYS.iter().map(|key| &key.name) {
            // The image methods share one table, with a column each.
            let (section, field) = key.split_once('.').unwrap_or_default();
            let cells =
                |start: String| Some(manual.lines().find(|line| line.starts_with(&start))?.split('|'));
            let column =
                cells("| Setting |".into()).unwrap().position(|cell| cell.trim() == format!("`{section}`"));
            let default = column.and_then(|column| cells(format!("| `.{field}` |"))?.nth(column));
            assert!(
                manual.contains(&format!("| `{key}` |")) || default.is_some_and(|cell| cell != " "),
                "{key}"
            );
        }
    }
}
