//! The serving protocols: how inputs become a request, and a reply becomes a prediction for each.
//!
//! A new protocol is one file, and three lines here: its `mod`, its variant of [`Protocol`] and its arm in
//! [`codec`]. If it is plain JSON, it implements [`JsonProtocol`](json_codec::JsonProtocol), as `mlflow`
//! does, and so gets `--template` and the paths. Otherwise it implements [`Codec`], as `v2` does.

mod json;
mod json_codec;
mod mlflow;
mod template;
mod torchserve;
mod v1;
mod v2;

pub use json_codec::json_path;
use serde::{Deserialize, Serialize};

use self::json_codec::JsonCodec;
use super::address::Address;
use super::client::{Body, Client};
use super::input_format::InputFormat;
use super::options::{Dialect, Layout};
use super::prediction::Prediction;
use super::secrets::Secrets;
use crate::Result;
use crate::data::{InputSpec, Inputs};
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
}

/// Nothing is sent. The environment variables that a template uses are added to `secrets`.
pub fn codec(
    protocol: Protocol,
    dialect: &Dialect,
    form: &Form,
    secrets: &mut Secrets,
) -> Result<Box<dyn Codec>> {
    match protocol {
        Protocol::V2 => Ok(Box::new(v2::V2::new(form.score_output.clone()))),
        Protocol::V1 => JsonCodec::boxed(v1::V1, dialect, secrets),
        Protocol::Mlflow => JsonCodec::boxed(mlflow::Mlflow, dialect, secrets),
        Protocol::Torchserve => JsonCodec::boxed(torchserve::Torchserve::default(), dialect, secrets),
        Protocol::Json => JsonCodec::boxed(json::UserDefined, dialect, secrets),
    }
}

/// Writes the requests of one protocol, and reads its replies.
pub trait Codec: Send + Sync {
    /// `given_path` is the path of the URL as the user typed it.
    fn route_suffixes(&self, given_path: &str) -> RouteSuffixes;

    /// Reads what the service publishes of `model`. It is called once, and sends no input.
    fn read_metadata(&mut self, _model: &Address, _client: &Client, _dialect: &Dialect) -> Result<()> {
        Ok(())
    }

    /// `outputs` names those to ask for. With none, the service chooses.
    fn write(&self, inputs: &Inputs, format: &InputFormat, outputs: &[String]) -> Result<Body>;

    /// `count` is the number of inputs. The error says what is wrong with the reply.
    fn read(&self, reply: &Body, count: usize) -> Result<ParsedReply, String>;

    fn input_spec(&self) -> InputSpec {
        InputSpec::All
    }

    /// The axes of an image, where neither the service nor the user gives them.
    fn usual_layout(&self) -> Layout {
        Layout::Chw
    }

    /// The most rows in a request, where the protocol or the service says.
    fn batch_limit(&self) -> Option<usize>;

    /// Whether pixels may be finer than 8 bits.
    fn takes_floats(&self) -> bool;

    /// The names under which a service may hold scores back until they are asked for.
    fn hidden_outputs(&self) -> Vec<String> {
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
    pub predictions: Vec<Prediction>,
    /// The model's version, if the reply gives it.
    pub version: Option<String>,
    /// The outputs' names, where the protocol has any.
    pub outputs: Vec<String>,
}
