//! `--protocol image`: the body is one image file, as SageMaker's image models take it.

use serde_json::Value;

use super::json_codec::{JsonOrLabel, JsonProtocol};
use crate::Result;
use crate::data::Inputs;
use crate::error::refuse;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;

#[derive(Default)]
pub struct RawImage(JsonOrLabel);

impl JsonProtocol for RawImage {
    const BATCH_LIMIT: Option<usize> = Some(1);
    const TAKES_FLOATS: bool = false;
    const MAY_LACK_LIST: bool = true;

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body> {
        match inputs {
            Inputs::Table(_) => {
                refuse!("--protocol image is not for tables; if the data holds pixels, pass --shape")
            }
            Inputs::Images(images) => format.image_file(images, 0),
        }
    }

    fn parse(&self, reply: &Body, _count: usize) -> Result<Value, String> {
        self.0.parse(reply)
    }
}
