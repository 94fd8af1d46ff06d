//! A model behind a URL as a target.
//!
//! `endpoint` hands inputs to `batch`, which cuts them into requests of the size that their `route` has learned,
//! and reports each to the caller's meter. `protocol/` writes a request, `client` sends it with its `credentials/`,
//! and `protocol/` cuts the reply into a value for each input. `reply/` turns those into answers.

mod address;
mod backoff;
mod batch;
mod client;
mod connection;
mod credentials;
mod endpoint;
mod explanations;
mod fault;
mod first_contact;
#[cfg(any(test, fuzzing))]
mod fuzzing;
mod hidden_scores;
mod input_format;
mod options;
mod protocol;
mod rate_limit;
mod reply;
mod route;

pub use address::{is_url, without_secrets};
pub(super) use endpoint::Endpoint;
pub use first_contact::SampleReply;
#[cfg(any(test, fuzzing))]
pub use fuzzing::read_in_every_protocol;
pub use options::Options;
pub use protocol::json_path;
pub use reply::{abridged, json_label};
