//! The serving protocols: how inputs become a request, and a reply becomes what was said of each.

mod json_codec;
mod template;
mod v2;

pub use json_codec::{Json, path};
pub use v2::V2;

use super::client::Body;
use super::input_format::Cells;
use super::prediction::Said;
use crate::Result;
use crate::data::{InputSpec, Inputs};

/// What a reply holds.
pub struct Heard {
    pub said: Vec<Said>,
    pub version: Option<String>,
    /// The outputs' names, where the protocol has any.
    pub outputs: Vec<String>,
}

pub trait Wire: Send + Sync {
    /// `outputs` names those to ask for. With none, the service chooses.
    fn write(&self, inputs: &Inputs, cells: &Cells, outputs: &[String]) -> Result<Body>;

    /// `count` is the number of inputs. The error says what is wrong with the reply.
    fn read(&self, reply: &Body, count: usize) -> Result<Heard, String>;

    fn input_spec(&self) -> InputSpec {
        InputSpec::All
    }

    /// The most rows in a request, where the protocol or the service says.
    fn limit(&self) -> Option<usize>;

    fn takes_floats(&self) -> bool;

    /// The names under which a service may hold scores back until they are asked for.
    fn hidden_outputs(&self) -> Vec<String> {
        Vec::new()
    }
}
