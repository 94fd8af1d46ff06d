//! Every setting's key, and how a typed value becomes that setting's.
//!
//! There is no list of keys to keep up: they are the fields of the options types.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::options::{AuditOptions, TrialOptions};
use crate::error::refuse;
use crate::method::registry;
use crate::support::names;
use crate::{Result, data, explain, target};

/// Settings by their dotted keys.
pub type Flat = BTreeMap<String, Value>;

/// Lists whose items hold commas of their own.
const UNSPLIT: [&str; 3] = ["range", "codes", "header"];

/// Reads a tree of settings into an options type, and writes it back with the defaults filled in.
type Normalise = Box<dyn Fn(Value) -> serde_json::Result<Value> + Send + Sync>;

struct Group {
    defaults: Flat,
    normalise: Normalise,
    varies_by_trial: bool,
}

static GROUPS: LazyLock<Vec<Group>> = LazyLock::new(|| {
    fn of<T: Serialize + DeserializeOwned>() -> Normalise {
        Box::new(|tree| serde_json::to_value(serde_json::from_value::<T>(tree)?))
    }
    let whole_audit =
        [of::<AuditOptions>(), of::<data::Options>(), of::<target::Options>(), of::<target::http::Options>()];
    let methods = registry().map(|method| -> Normalise {
        Box::new(|tree| {
            Ok(json!({ method.section(): (method.configure)(section(&tree, &method.section()))?.settings() }))
        })
    });
    let by_trial = [of::<TrialOptions>(), of::<explain::Options>()].into_iter().chain(methods);
    let group = |(normalise, varies_by_trial): (Normalise, bool)| {
        let defaults = flatten(&normalise(json!({})).expect("every setting has a default"));
        Group { defaults, normalise, varies_by_trial }
    };
    whole_audit
        .into_iter()
        .map(|each| (each, false))
        .chain(by_trial.map(|each| (each, true)))
        .map(group)
        .collect()
});

fn group_of(key: &str) -> Result<&'static Group> {
    match GROUPS.iter().find(|group| group.defaults.contains_key(key)) {
        Some(group) => Ok(group),
        None => {
            let known: Vec<&String> = GROUPS.iter().flat_map(|group| group.defaults.keys()).collect();
            let section = key.split_once('.').map_or("", |(section, _)| section);
            let related: Vec<&String> =
                known.iter().copied().filter(|known| known.starts_with(section)).collect();
            refuse!(
                "there is no setting {key:?}; {}",
                names::suggest(if related.is_empty() { &known } else { &related }, key)
            )
        }
    }
}

pub fn varies_by_trial(key: &str) -> Result<bool> {
    Ok(group_of(key)?.varies_by_trial)
}

/// Checks `given` as a value of `key`, and returns it in that setting's own form.
pub fn accept(key: &str, given: &Value) -> Result<Value> {
    let group = group_of(key)?;
    let mut causes = Vec::new();
    for reading in readings(key, given, group.defaults[key].is_array()) {
        match (group.normalise)(nest(&Flat::from([(key.to_owned(), reading)]))) {
            Ok(tree) => return Ok(flatten(&tree).remove(key).expect("the key is this group's")),
            Err(cause) => causes.push(cause),
        }
    }
    let is_several =
        given.is_array() || given.as_str().and_then(parse).is_some_and(|parsed| parsed.is_array());
    let hint = if is_several && group.varies_by_trial {
        "; to try several values, use --sweep or a [sweep] table"
    } else {
        ""
    };
    match causes.first() {
        Some(cause) => refuse!("{key} cannot be {given}: {cause}{hint}"),
        None => refuse!("{key} must be a finite number"),
    }
}

/// What a value may mean, likeliest first. Text may be a number, and a number may be a name.
fn readings(key: &str, given: &Value, is_list: bool) -> Vec<Value> {
    let as_text = |value: &Value| Value::from(value.as_str().map_or_else(|| value.to_string(), String::from));
    let as_parsed = |value: &Value| value.as_str().and_then(parse).unwrap_or_else(|| value.clone());
    let items = match (as_parsed(given), given.as_str()) {
        (Value::Null, _) => return Vec::new(),
        (Value::Array(_), _) if !is_list => return vec![as_parsed(given)],
        (parsed, _) if !is_list => return vec![parsed, as_text(given)],
        (Value::Array(items), _) => items,
        (_, Some("")) => Vec::new(),
        (_, Some(text)) if !UNSPLIT.contains(&key) => {
            text.split(',').map(|item| item.trim().into()).collect()
        }
        _ => vec![given.clone()],
    };
    vec![items.iter().map(as_parsed).collect(), items.iter().map(as_text).collect()]
}

/// Text as a TOML value, or as a number that TOML would not take, such as `.5`.
pub fn parse(text: &str) -> Option<Value> {
    let toml = text.parse::<toml::Value>().ok().and_then(|value| serde_json::to_value(value).ok());
    // JSON has no infinity or NaN, and turns them into null.
    toml.or_else(|| text.parse::<f64>().ok().map(Value::from))
        .filter(|value| !value.is_null() && !value.is_object())
}

pub fn flatten(tree: &Value) -> Flat {
    let mut flat = Flat::new();
    for (key, value) in tree.as_object().into_iter().flatten() {
        if value.is_object() {
            flat.extend(flatten(value).into_iter().map(|(rest, value)| (format!("{key}.{rest}"), value)));
        } else {
            flat.insert(key.clone(), value.clone());
        }
    }
    flat
}

pub fn flatten_options(options: &impl Serialize) -> Flat {
    flatten(&serde_json::to_value(options).expect("settings are plain data"))
}

pub fn nest(flat: &Flat) -> Value {
    let mut tree = Value::Object(Map::new());
    for (key, value) in flat {
        *key.split('.').fold(&mut tree, |branch, part| &mut branch[part]) = value.clone();
    }
    tree
}

/// The settings under `name`, as an object even if there are none.
pub fn section(tree: &Value, name: &str) -> Value {
    tree.get(name).cloned().unwrap_or_else(|| json!({}))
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
            assert_eq!(accept(key, &typed.into()).unwrap(), expected, "{key}={typed}");
        }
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
            let message = accept(key, &typed.into()).unwrap_err().to_string();
            assert!(message.contains(cause), "{key}={typed} gave {message}");
        }
    }

    #[test]
    fn the_manual_lists_every_setting() {
        let manual = include_str!("../../docs/settings.md");
        for key in GROUPS.iter().flat_map(|group| group.defaults.keys()) {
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
