//! Settings as TOML: a file for `--config`, and a run folder's `settings.toml`.

use std::path::Path;

use serde_json::Value;

use super::given::{Given, SWEEP_PREFIX};
use super::keys::{self, Flat, Scope};
use crate::error::refuse;
use crate::support::files;
use crate::support::setting_types::Privacy;
use crate::target::http;
use crate::{Error, Result};

const FORMAT: u32 = 1;
const VARIANTS: &str = "variants";

impl Given {
    /// `path` is only for messages.
    pub fn set_from_toml(&mut self, path: &Path, text: &str) -> Result<()> {
        let table: toml::Table = text.parse().map_err(|cause| not_toml(path, text, &cause))?;
        let mut values = keys::flatten(&table);
        if let Some(format) = values.remove("format") {
            let format = serde_json::from_value(format)
                .map_err(|_| Error::in_file(path, "format must be a number"))?;
            files::check_format(path, format, FORMAT)?;
        }
        let variants = values.remove(VARIANTS);
        for (key, value) in &values {
            self.set(key, value).map_err(|cause| Error::in_file(path, cause))?;
            self.from_a_file.insert(key.trim().replace('-', "_"));
        }
        if let Some(variants) = variants {
            self.set_variants(&variants).map_err(|cause| Error::in_file(path, cause))?;
        }
        Ok(())
    }

    fn set_variants(&mut self, list: &Value) -> Result<()> {
        let Some(tables) = list.as_array().filter(|tables| tables.iter().all(Value::is_object)) else {
            refuse!("{VARIANTS} must be a list of tables, each under [[{VARIANTS}]]");
        };
        self.variants.clear();
        for table in tables {
            let mut variant = Flat::new();
            for (name, value) in keys::flatten(table) {
                let name = name.replace('-', "_");
                let key = keys::find(&name)?;
                if key.scope != Scope::Trial || self.sweep.contains_key(&name) {
                    refuse!("{name} is swept or holds for a whole audit, so it cannot be in [[{VARIANTS}]]");
                }
                variant.insert(name, key.accept(&value)?);
            }
            self.variants.push(variant);
        }
        Ok(())
    }

    /// A file that gives the same audit again, even after a release has changed the defaults in `resolved`.
    pub fn to_toml(&self, resolved: Flat) -> String {
        let mut values = self.values_without_secrets();
        for (key, value) in resolved {
            if !self.variants.iter().any(|variant| variant.contains_key(&key)) {
                values.insert(key, value);
            }
        }
        values.retain(|key, value| {
            !value.is_null() && !self.sweep.contains_key(key) && keys::scope(key) != Some(Scope::Run)
        });
        for (key, swept) in &self.sweep {
            values.insert(format!("{SWEEP_PREFIX}{key}"), swept.clone().into());
        }
        if !self.variants.is_empty() {
            values.insert(VARIANTS.into(), self.variants.iter().map(keys::nest).collect());
        }
        let body = toml::to_string(&keys::nest(&values)).expect("settings are plain data");
        format!("format = {FORMAT}\n\n{body}")
    }
}

/// The parser's own message is not used, since it quotes the line, which may hold a secret.
fn not_toml(path: &Path, text: &str, cause: &toml::de::Error) -> Error {
    let start = cause.span().map_or(0, |span| span.start);
    let line = text.get(..start).unwrap_or_default().split('\n').count();
    Error::in_file(path, format_args!("line {line} is not TOML: {}", cause.message().trim()))
}

/// A settings file as others may see it, where a folder would tell how the auditor keeps things.
pub fn without_folders(mut file: toml::Table) -> toml::Table {
    for (key, value) in file.iter_mut() {
        remove_folders(key, value);
    }
    file
}

fn remove_folders(key: &str, value: &mut toml::Value) {
    match value {
        toml::Value::Table(table) => {
            let holds_whole_keys = key == VARIANTS || SWEEP_PREFIX.strip_suffix('.') == Some(key);
            for (inner, value) in table.iter_mut() {
                let inner = if holds_whole_keys { inner.clone() } else { format!("{key}.{inner}") };
                remove_folders(&inner, value);
            }
        }
        toml::Value::Array(values) => {
            for value in values {
                remove_folders(key, value);
            }
        }
        toml::Value::String(path)
            if keys::privacy(key) == Some(Privacy::PathOrUrl) && !http::is_url(path) =>
        {
            *path = Path::new(path).file_name().unwrap_or_default().to_string_lossy().into_owned();
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn given(pairs: &[(&str, &str)]) -> Given {
        let mut given = Given::default();
        for (key, value) in pairs {
            given.set(key, &Value::from(*value)).unwrap();
        }
        given
    }

    #[test]
    fn a_file_holds_no_secret_and_nothing_of_one_run() {
        let given = given(&[
            ("target", "https://me:hunter2@example.com/v2/models/m?key=hunter2"),
            ("explainer_url", "https://example.com/explain?key=hunter2"),
            ("header", "X-Key: hunter2"),
            ("authorized", "true"),
            ("out", "run"),
            ("threads", "2"),
        ]);
        assert_eq!(
            given.to_toml(Flat::new()),
            "format = 1\n\nexplainer_url = \"https://example.com/explain\"\ntarget = \"https://example.com/v2/models/m\"\n"
        );
    }

    #[test]
    fn only_paths_lose_their_folders() {
        let file = |folder: &str| -> toml::Table {
            let text = format!(
                "data = '{folder}a.csv'\nlabel = 'in/out'\ntarget = 'http://host/m'\n\
                 sweep.train_data = ['', '{folder}b.csv']\nvariants = [{{ proxy = '{folder}c' }}]"
            );
            text.parse().unwrap()
        };
        assert_eq!(without_folders(file("/home/me/")), file(""));
    }
}
