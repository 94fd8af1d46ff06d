//! A [`TrialSpec`](super::TrialSpec) or an [`Identity`](super::Identity) as a run folder's records have it.
//!
//! It is a map and not a struct, since an earlier release may have written other keys.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::keys::{self, Flat, Scope};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StoredSpec(pub Flat);

impl StoredSpec {
    /// Whether the trial's answers came from a log, and not from the target.
    pub fn is_of_a_log(&self) -> bool {
        self.0.contains_key("log")
    }

    /// The fingerprint of the calling program's explainer, if the trial used one.
    pub fn custom_explainer(&self) -> Option<&str> {
        self.0.get("custom explainer")?.as_str()
    }

    /// The first way in which `now` differs from these earlier settings, in words.
    pub fn change_to(&self, now: &Self) -> Option<String> {
        for (key, before) in &self.0 {
            if now.0.get(key) != Some(before) {
                return Some(describe_change(key, Some(before), now.0.get(key)));
            }
        }
        // A setting that is newer than the record stood at its default. A trial's may be filled in from the data.
        for (key, value) in &now.0 {
            let Some(setting) = keys::get(key) else { continue };
            let may_be_filled_in = setting.default.is_null() && setting.scope == Scope::Trial;
            if !self.0.contains_key(key) && !may_be_filled_in && setting.default != *value {
                return Some(describe_change(key, None, Some(value)));
            }
        }
        None
    }
}

fn describe_change(key: &str, before: Option<&Value>, now: Option<&Value>) -> String {
    let shown = |value: Option<&Value>| value.map_or("unset".into(), Value::to_string);
    // These keys hold fingerprints, which would tell the user nothing.
    match key {
        "target" => "the target has changed".into(),
        "data" => "the data has changed, or the columns, types or label taken from it".into(),
        "structure" => {
            "the one-hot groups, the dates or the free text that are read in the data have changed".into()
        }
        "remote explainer" => "the explainer's URL or paths have changed".into(),
        "log" => "the log has changed".into(),
        "proxy" => "the proxy images or texts have changed".into(),
        "encoder" => "the encoder's weights have changed".into(),
        "train_data" => "train_data, the explainer's training rows, has changed".into(),
        _ => format!("{key} was {} and is now {}", shown(before), shown(now)),
    }
}
