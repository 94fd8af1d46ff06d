//! TorchServe, which takes one input a request: a row as a JSON object, or an image as a PNG file.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;

use super::json_codec::{JsonProtocol, parse_json};
use crate::Result;
use crate::data::Inputs;
use crate::target::http::client::Body;
use crate::target::http::input_format::{self, InputFormat};
use crate::target::http::prediction::Prediction;

#[derive(Default)]
pub struct Torchserve {
    /// Once a reply has been an object or a list, plain text is an error page and no label.
    replies_in_json: AtomicBool,
}

impl JsonProtocol for Torchserve {
    const BATCH_LIMIT: Option<usize> = Some(1);
    const TAKES_FLOATS: bool = false;

    fn write(&self, inputs: &Inputs, format: &InputFormat) -> Result<Body> {
        match inputs {
            Inputs::Table(table) => Ok(Body::from_json(&format.records(table)?[0])),
            Inputs::Images(images) => Ok(Body {
                bytes: input_format::png(images, 0)?,
                content_type: "image/png",
                json_length: None,
            }),
        }
    }

    fn parse(&self, reply: &[u8]) -> Result<Value, String> {
        match parse_json(reply) {
            Ok(json) => {
                if json.is_object() || json.is_array() {
                    self.replies_in_json.store(true, Relaxed);
                }
                Ok(json)
            }
            Err(not_json) => self.plain_label(reply).map(Value::from).ok_or(not_json),
        }
    }

    fn predictions(&self, reply: &Value) -> Result<Vec<Prediction>, String> {
        Ok(vec![Prediction::from_json(reply)?])
    }
}

impl Torchserve {
    /// TorchServe sends a handler's string as it is, without quotes.
    fn plain_label<'a>(&self, reply: &'a [u8]) -> Option<&'a str> {
        let text = str::from_utf8(reply).ok()?.trim();
        let is_markup = text.contains(['{', '[', '<', '"']);
        if text.is_empty() || is_markup || self.replies_in_json.load(Relaxed) {
            return None;
        }
        Some(text)
    }
}
