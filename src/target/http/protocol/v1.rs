//! The REST API of TensorFlow Serving, which KServe calls v1, and which Vertex AI speaks too.

use serde_json::{Value, json};

use super::RouteSuffixes;
use super::json_codec::JsonProtocol;
use crate::Result;
use crate::data::{Domain, Inputs, Table};
use crate::error::refuse;
use crate::support::json;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::{Layout, TableForm};

const CLASSIFY: &str = ":classify";

pub struct V1 {
    is_classify: bool,
}

impl V1 {
    pub fn for_path(given_path: &str) -> Self {
        Self { is_classify: given_path.trim_end_matches('/').ends_with(CLASSIFY) }
    }
}

impl JsonProtocol for V1 {
    /// TensorFlow puts channels last, and nearly everything else first.
    const USUAL_LAYOUT: Layout = Layout::Hwc;
    const MAY_WANT_NAN: bool = true;
    /// For `:classify`, TensorFlow Serving's manual has the second and its server the third.
    const LIST_FIELDS: &[&str] = &["predictions", "result", "results"];

    fn route_suffixes(&self) -> RouteSuffixes {
        if self.is_classify {
            RouteSuffixes { predict: CLASSIFY, explain: None }
        } else {
            RouteSuffixes { predict: ":predict", explain: Some(":explain") }
        }
    }

    fn table_forms(&self, table: &Table, format: &InputFormat) -> Vec<TableForm> {
        match (self.is_classify, format.has_text(table)) {
            (true, _) => Vec::new(),
            _ if table.width() == 1 && table.schema().has_text() => {
                vec![TableForm::Bare, TableForm::Named, TableForm::Wrapped]
            }
            // A list must be one tensor, which cannot mix text with numbers.
            (false, true) => vec![TableForm::Named, TableForm::Wrapped],
            (false, false) => vec![TableForm::Rows, TableForm::Wrapped, TableForm::Named],
        }
    }

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body> {
        let request = match (inputs, format.table_form()) {
            (Inputs::Table(table), _) if self.is_classify => json!({ "examples": examples(table, format)? }),
            (Inputs::Images(_), _) if self.is_classify => refuse!(
                r#":classify takes an image under the name of its feature; give a --template such as {{"examples": [{{"image": {{"b64": "{{{{png}}}}"}}}}]}}"#
            ),
            (Inputs::Table(table), Some(TableForm::Named)) => json!({ "instances": format.records(table)? }),
            (Inputs::Table(table), Some(TableForm::Wrapped)) => {
                json!({ "instances": wrapped(table, format)? })
            }
            (Inputs::Table(table), Some(TableForm::Bare)) if table.width() > 1 => {
                refuse!("table_form=bare is for a table of one column, and this has {}", table.width())
            }
            (Inputs::Table(table), Some(TableForm::Bare)) => {
                json!({ "instances": format.rows(table)?.concat() })
            }
            _ => json!({ "instances": format.lists(inputs)? }),
        };
        let mut body = Body::from_json(&request);
        if format.writes_nan() {
            body.bytes = json::with_nan(&request);
        }
        Ok(body)
    }
}

/// KServe makes a data frame of each instance, which needs a list for each column.
fn wrapped(table: &Table, format: &InputFormat) -> Result<Vec<Value>> {
    let mut records = format.records(table)?;
    for cell in records.iter_mut().filter_map(Value::as_object_mut).flat_map(|record| record.values_mut()) {
        *cell = json!([cell.take()]);
    }
    Ok(records)
}

/// An example's feature is of floats or of integers by how its number is written.
fn examples(table: &Table, format: &InputFormat) -> Result<Vec<Value>> {
    let mut records = format.records(table)?;
    for column in &table.schema().columns {
        if matches!(
            column.domain,
            Domain::Numeric { decimals: 1.., .. } | Domain::Numeric { missing: true, .. }
        ) {
            for record in &mut records {
                record[&column.name] = record[&column.name].as_f64().into();
            }
        }
    }
    Ok(records)
}
