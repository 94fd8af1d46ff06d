//! The serving protocols: how inputs become a request, and a reply becomes a value for each.
//!
//! A new protocol is one file, and three lines here: its `mod`, its variant of [`Protocol`] and its arm in
//! [`codec`]. If it is plain JSON, it implements [`JsonProtocol`](json_codec::JsonProtocol), as `mlflow`
//! does, and so gets `--template` and the paths. Otherwise it implements [`Codec`], as `v2` does.

mod csv;
mod image;
mod json;
mod json_codec;
mod mlflow;
mod multipart;
mod paths;
mod template;
mod torchserve;
mod v1;
mod v2;
mod v2_inputs;

pub use paths::json_path;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use self::json_codec::JsonCodec;
use super::address::Address;
use super::client::{Body, Client};
use super::credentials::Secrets;
use super::input_format::InputFormat;
use super::options::{Dialect, Layout, TableForm};
use super::reply::Reading;
use crate::Result;
use crate::data::{InputSpec, Inputs, Table};
use crate::target::form::Form;

/// The values of `--protocol`.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Protocol {
    V2,
    V1,
    Mlflow,
    Torchserve,
    Json,
    Csv,
    Image,
    Multipart,
}

/// `given_path` is the path of the URL as the user typed it. Nothing is sent.
/// The environment variables that a template uses are added to `secrets`.
pub fn codec(
    protocol: Protocol,
    given_path: &str,
    dialect: &Dialect,
    form: &Form,
    secrets: &Secrets,
) -> Result<Box<dyn Codec>> {
    match protocol {
        Protocol::V2 => Ok(Box::new(v2::V2::new(dialect, form)?)),
        Protocol::V1 => JsonCodec::boxed(v1::V1::for_path(given_path), dialect, secrets),
        Protocol::Mlflow => JsonCodec::boxed(mlflow::Mlflow, dialect, secrets),
        Protocol::Torchserve => JsonCodec::boxed(torchserve::Torchserve::default(), dialect, secrets),
        Protocol::Json => JsonCodec::boxed(json::UserDefined::default(), dialect, secrets),
        Protocol::Csv => JsonCodec::boxed(csv::Csv::new(dialect), dialect, secrets),
        Protocol::Image => JsonCodec::boxed(image::RawImage::default(), dialect, secrets),
        Protocol::Multipart => JsonCodec::boxed(multipart::Multipart::new(dialect), dialect, secrets),
    }
}

/// Writes the requests of one protocol, and reads its replies.
pub trait Codec: Send + Sync {
    fn route_suffixes(&self) -> RouteSuffixes;

    /// Reads what the service publishes of `model`. It is called once, and sends no input.
    fn read_metadata(&mut self, _model: &Address, _client: &Client) -> Result<()> {
        Ok(())
    }

    /// `outputs` names those to ask for. With none, the service chooses.
    fn write(&self, inputs: &Inputs, format: &InputFormat, outputs: &[String]) -> Result<Body>;

    /// `count` is the number of inputs. The error says what is wrong with the reply.
    fn read(&self, reply: &Body, count: usize) -> Result<ParsedReply, String>;

    /// The reading of each input's value, where the user's paths give it.
    fn stated_reading(&self) -> Option<Reading>;

    /// The path that the user would give for the part that these `fields` lead to, in each input's value.
    fn path_to(&self, fields: &[String]) -> String;

    /// The forms to try a table in, the likeliest first. Empty if the protocol leaves no choice.
    fn table_forms(&self, table: &Table, format: &InputFormat) -> Vec<TableForm>;

    /// Whether a service of this protocol may want a missing number as `NaN`, and not as null.
    fn may_want_nan(&self) -> bool {
        false
    }

    fn input_spec(&self) -> InputSpec {
        InputSpec::All
    }

    /// The axes of an image, where neither the service nor the user gives them.
    fn usual_layout(&self) -> Layout {
        Layout::Chw
    }

    /// The most rows in a request, where the protocol or the service says.
    fn batch_limit(&self) -> Option<usize>;

    /// The most images in a request, where that is fewer than the rows of a table.
    fn most_images(&self) -> Option<usize> {
        None
    }

    /// The rows that every request must have, where the service says.
    fn fixed_rows(&self) -> Option<usize> {
        None
    }

    /// Whether pixels may be finer than 8 bits.
    fn takes_floats(&self) -> bool;

    /// The outputs in which a service may hold scores back until they are asked for: the name of each, and its
    /// field in an input's value.
    fn hidden_outputs(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// What follows the model's URL in each of its routes. By default the URL itself predicts, and nothing explains.
#[derive(Default)]
pub struct RouteSuffixes {
    pub predict: &'static str,
    pub explain: Option<&'static str>,
}

pub struct ParsedReply {
    /// What it says of each input.
    pub values: Vec<Value>,
    /// The model's version, if the reply gives it.
    pub version: Option<String>,
    /// The outputs' names, where the protocol has any.
    pub outputs: Vec<String>,
}
