//! MLflow's scoring server.

use serde_json::json;

use super::RouteSuffixes;
use super::json_codec::JsonProtocol;
use crate::Result;
use crate::data::Inputs;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;

pub struct Mlflow;

impl JsonProtocol for Mlflow {
    fn route_suffixes(&self) -> RouteSuffixes {
        RouteSuffixes { predict: "/invocations", explain: None }
    }

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body> {
        let lists = format.lists(inputs)?;
        let request = match inputs {
            Inputs::Table(table) => {
                json!({ "dataframe_split": { "columns": table.columns(), "data": lists } })
            }
            Inputs::Images(_) => json!({ "inputs": lists }),
        };
        Ok(Body::from_json(&request))
    }
}
