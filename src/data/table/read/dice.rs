//! What DiCE's `to_json` writes, in its versions 1.0 and 2.0.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Grid;
use crate::support::json;

/// Each query is followed by its counterfactuals.
pub struct Export {
    pub grid: Grid,
    /// The name of the column that holds the model's answers.
    pub outcome: String,
    /// For each row, the row that it explains. A query has none.
    pub explains: Vec<Option<usize>>,
}

type Rows = Vec<Vec<Value>>;

#[derive(Deserialize)]
struct Interface {
    outcome_name: String,
}

#[derive(Deserialize)]
struct Version2 {
    test_data: Vec<[Vec<Value>; 1]>,
    cfs_list: Vec<Option<Rows>>,
    feature_names_including_target: Vec<String>,
    data_interface: Interface,
    model_type: String,
}

#[derive(Deserialize)]
struct Version1 {
    /// Each is the JSON of an [`Example`].
    cf_examples_list: Vec<String>,
}

#[derive(Deserialize)]
struct Example {
    data_interface: Interface,
    model_type: String,
    /// The JSON of a pandas frame, column by column.
    test_instance_df: String,
    final_cfs_df: Option<String>,
}

impl Export {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::of(&json::from_python(text).map_err(malformed)?)
    }

    pub fn of(export: &Value) -> Result<Self, String> {
        let export = match export["metadata"]["version"].as_str() {
            Some("2.0") => Version2::deserialize(export).map_err(malformed)?,
            Some("1.0") => upgraded(&Version1::deserialize(export).map_err(malformed)?)?,
            Some(other) => return Err(format!("it has DiCE's version {other:?}; save it as 2.0 or 1.0")),
            None => return Err(malformed("it has no metadata.version")),
        };
        if export.model_type != "classifier" {
            return Err(format!("it explains a {:?}, not a classifier", export.model_type));
        }
        if export.test_data.is_empty() || export.test_data.len() != export.cfs_list.len() {
            return Err(malformed("it needs queries, and an entry in cfs_list for each"));
        }
        let names = export.feature_names_including_target;
        if !names.contains(&export.data_interface.outcome_name) {
            return Err(malformed("its outcome_name is not among its columns"));
        }
        let (mut rows, mut explains) = (Vec::new(), Vec::new());
        for (number, ([query], found)) in export.test_data.into_iter().zip(export.cfs_list).enumerate() {
            let first = rows.len();
            for row in [query].into_iter().chain(found.unwrap_or_default()) {
                if row.len() != names.len() {
                    let (cells, columns) = (row.len(), names.len());
                    return Err(format!("a row of query {number} has {cells} cells for {columns} columns"));
                }
                explains.push((rows.len() > first).then_some(first));
                rows.push(row.iter().map(cell).collect::<Vec<_>>());
            }
        }
        Ok(Self { grid: Grid::of(names, rows)?, outcome: export.data_interface.outcome_name, explains })
    }
}

fn malformed(cause: impl std::fmt::Display) -> String {
    format!("it is truncated, or not what DiCE's to_json writes ({cause})")
}

pub fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

fn upgraded(old: &Version1) -> Result<Version2, String> {
    let read = |example: &String| serde_json::from_str::<Example>(example).map_err(malformed);
    let mut examples: Vec<Example> = old.cf_examples_list.iter().map(read).collect::<Result<_, _>>()?;
    let frame = |json: &str| serde_json::from_str::<Map<String, Value>>(json).map_err(malformed);
    let first = examples.first().ok_or_else(|| malformed("it has no queries"))?;
    let names: Vec<String> = frame(&first.test_instance_df)?.keys().cloned().collect();
    let rows = |json: &str| -> Result<Rows, String> {
        let frame = frame(json)?;
        let labels = frame.values().filter_map(Value::as_object).take(1).flat_map(Map::keys);
        let row = |label| names.iter().filter_map(|name| frame.get(name)?.get(label).cloned()).collect();
        Ok(labels.map(row).collect())
    };
    let (mut test_data, mut cfs_list) = (Vec::new(), Vec::new());
    for example in &examples {
        let query = rows(&example.test_instance_df)?.try_into();
        test_data.push(query.map_err(|_| malformed("a query is not one row"))?);
        cfs_list.push(example.final_cfs_df.as_deref().map(rows).transpose()?);
    }
    let Example { data_interface, model_type, .. } = examples.swap_remove(0);
    Ok(Version2 { test_data, cfs_list, feature_names_including_target: names, data_interface, model_type })
}
