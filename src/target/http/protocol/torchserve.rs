//! TorchServe, which takes one input a request: a row as a JSON object, or an image as a file.

use serde_json::Value;

use super::json_codec::{JsonOrLabel, JsonProtocol};
use crate::Result;
use crate::data::Inputs;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;

#[derive(Default)]
pub struct Torchserve(JsonOrLabel);

impl JsonProtocol for Torchserve {
    const BATCH_LIMIT: Option<usize> = Some(1);
    const TAKES_FLOATS: bool = false;
    const MAY_LACK_LIST: bool = true;

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body> {
        match inputs {
            Inputs::Table(table) => Ok(Body::from_json(&format.records(table)?[0])),
            Inputs::Images(images) => format.image_file(images, 0),
        }
    }

    fn parse(&self, reply: &Body, _count: usize) -> Result<Value, String> {
        self.0.parse(reply)
    }
}
