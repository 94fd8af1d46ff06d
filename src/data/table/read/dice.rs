//! What DiCE's `to_json` writes, in its versions 1.0 and 2.0.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::Grid;
use crate::support::json;

/// Each query is followed by its counterfactuals.
pub struct DiceExport {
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
    /// Each is the JSON of an [`Version1Query`].
    cf_examples_list: Vec<String>,
}

#[derive(Deserialize)]
struct Version1Query {
    data_interface: Interface,
    model_type: String,
    /// The JSON of a pandas frame, column by column.
    test_instance_df: String,
    final_cfs_df: Option<String>,
}

impl DiceExport {
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::of(&json::from_python(text).map_err(malformed)?)
    }

    pub fn of(export: &Value) -> Result<Self, String> {
        let export = match export["metadata"]["version"].as_str() {
            Some("2.0") => Version2::deserialize(export).map_err(malformed)?,
            Some("1.0") => Version1::deserialize(export).map_err(malformed)?.upgrade()?,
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
        let mut rows: Vec<Vec<String>> = Vec::new();
        let mut explains = Vec::new();
        let queries = export.test_data.into_iter().zip(export.cfs_list);
        for (number, ([query], counterfactuals)) in queries.enumerate() {
            let query_row = rows.len();
            for row in [query].into_iter().chain(counterfactuals.unwrap_or_default()) {
                if row.len() != names.len() {
                    let cells = row.len();
                    let columns = names.len();
                    return Err(format!("a row of query {number} has {cells} cells for {columns} columns"));
                }
                explains.push(if rows.len() == query_row { None } else { Some(query_row) });
                rows.push(row.iter().map(cell_text).collect());
            }
        }
        Ok(Self { grid: Grid::of(names, rows)?, outcome: export.data_interface.outcome_name, explains })
    }
}

fn malformed(cause: impl std::fmt::Display) -> String {
    format!("it is truncated, or not what DiCE's to_json writes ({cause})")
}

pub fn cell_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        other => other.to_string(),
    }
}

impl Version1 {
    fn upgrade(&self) -> Result<Version2, String> {
        let mut queries: Vec<Version1Query> = Vec::new();
        for json in &self.cf_examples_list {
            queries.push(serde_json::from_str(json).map_err(malformed)?);
        }
        let first = queries.first().ok_or_else(|| malformed("it has no queries"))?;
        let names: Vec<String> = parse_data_frame(&first.test_instance_df)?.keys().cloned().collect();

        let mut test_data = Vec::new();
        let mut cfs_list = Vec::new();
        for query in &queries {
            let rows = data_frame_rows(&query.test_instance_df, &names)?;
            test_data.push(rows.try_into().map_err(|_| malformed("a query is not one row"))?);
            cfs_list.push(match &query.final_cfs_df {
                Some(json) => Some(data_frame_rows(json, &names)?),
                None => None,
            });
        }
        let Version1Query { data_interface, model_type, .. } = queries.swap_remove(0);
        Ok(Version2 {
            test_data,
            cfs_list,
            feature_names_including_target: names,
            data_interface,
            model_type,
        })
    }
}

/// Each column is an object from a row's index to its cell.
fn parse_data_frame(json: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(json).map_err(malformed)
}

/// A cell that the frame lacks is left out, so that its row is refused later for being short.
fn data_frame_rows(json: &str, names: &[String]) -> Result<Rows, String> {
    let columns = parse_data_frame(json)?;
    let mut rows = Vec::new();
    if let Some(first_column) = columns.values().find_map(Value::as_object) {
        for index in first_column.keys() {
            rows.push(names.iter().filter_map(|name| columns.get(name)?.get(index).cloned()).collect());
        }
    }
    Ok(rows)
}
