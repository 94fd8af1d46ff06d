//! A model behind a URL as a target.
//!
//! `endpoint` hands inputs to `batch`, which cuts them into requests and reports each to the caller's
//! meter. `protocol/` writes a request, `client` sends it, and `protocol/` reads the reply into a
//! `prediction` for each input. `score_layout` turns those into answers.

mod address;
mod backoff;
mod batch;
mod client;
mod endpoint;
mod explanations;
mod fault;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod hidden_scores;
mod input_format;
mod options;
mod prediction;
mod protocol;
mod rate_limit;
mod score_layout;
mod secrets;

pub use address::{is_url, without_secrets};
pub(super) use endpoint::Endpoint;
#[cfg(any(test, fuzzing))]
pub use fuzzing::read_in_every_protocol;
pub use options::Options;
pub use prediction::json_label;
pub use protocol::json_path;
