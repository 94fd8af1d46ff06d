//! `--protocol json`: the user's template is the request.

use serde_json::Value;

use super::json_codec::{JsonOrLabel, JsonProtocol};
use crate::Result;
use crate::data::Inputs;
use crate::error::refuse;
use crate::target::http::client::Body;
use crate::target::http::input_format::InputFormat;
use crate::target::http::options::Dialect;

#[derive(Default)]
pub struct UserDefined(JsonOrLabel);

impl JsonProtocol for UserDefined {
    const MAY_LACK_LIST: bool = true;

    fn check(&self, dialect: &Dialect) -> Result<()> {
        if dialect.template.is_none() {
            refuse!("--protocol json needs the request as --template");
        }
        Ok(())
    }

    fn write(&self, _inputs: &Inputs, _format: &InputFormat) -> Result<Body> {
        unreachable!("`check` demands a template, which writes every request")
    }

    fn parse(&self, reply: &Body, _count: usize) -> Result<Value, String> {
        self.0.parse(reply)
    }
}
