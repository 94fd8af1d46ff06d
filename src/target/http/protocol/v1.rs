//! The REST API of TensorFlow Serving, which KServe calls v1.

use serde_json::json;

use super::RouteSuffixes;
use super::json_codec::JsonProtocol;
use crate::Result;
use crate::data::Inputs;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::Layout;

pub struct V1;

impl JsonProtocol for V1 {
    /// TensorFlow puts channels last, and nearly everything else first.
    const USUAL_LAYOUT: Layout = Layout::Hwc;

    fn route_suffixes(&self, given_path: &str) -> RouteSuffixes {
        if given_path.ends_with(":classify") {
            RouteSuffixes { predict: ":classify", explain: None }
        } else {
            RouteSuffixes { predict: ":predict", explain: Some(":explain") }
        }
    }

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body> {
        let instances = match inputs {
            // A list must be one tensor, which cannot mix text with numbers.
            Inputs::Table(table) if format.has_text(table) => format.records(table)?,
            Inputs::Table(_) | Inputs::Images(_) => format.lists(inputs)?,
        };
        Ok(Body::from_json(&json!({ "instances": instances })))
    }
}
