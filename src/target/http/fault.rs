//! How a request can fail, and what each failure suggests.

use std::error::Error;
use std::fmt::Display;
use std::{io, iter};

use reqwest::StatusCode;
use serde_json::Value;

/// The failure of one request. Its kind decides whether to wait, to split the request, or to stop.
pub struct Fault {
    pub kind: FaultKind,
    /// It may hold text from the network, which must be scrubbed before it is shown.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// No connection was made, so nothing was sent.
    Unreachable,
    /// The service asks to be tried later.
    Busy,
    /// The credentials were not accepted, and there are new ones to try.
    Denied,
    /// It may pass, or be the doing of one row.
    Unclear,
    /// The service finds fault with the request, and would again.
    Rejected,
    /// The service refuses the request for its size.
    TooLarge,
    /// Asking again is of no use.
    Permanent,
    /// The reply has several readings. The cause asks the user to choose, and is already scrubbed.
    Ambiguous,
}

impl Fault {
    pub fn unclear(cause: impl Into<String>) -> Self {
        Self { kind: FaultKind::Unclear, cause: cause.into() }
    }

    pub fn permanent(cause: impl Into<String>) -> Self {
        Self { kind: FaultKind::Permanent, cause: cause.into() }
    }

    fn unreachable(cause: String) -> Self {
        Self { kind: FaultKind::Unreachable, cause }
    }

    pub fn unusable_reply(cause: impl Display) -> Self {
        Self::unclear(format!("its reply cannot be used: {cause}"))
    }

    /// The status alone decides the kind. `wrapped` is that of the model behind a gateway.
    pub fn from_status(status: StatusCode, wrapped: Option<StatusCode>, body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = ["error", "message", "Message", "detail"].iter().find_map(|field| json[field].as_str());
        let message = message.map_or_else(|| String::from_utf8_lossy(body), Into::into);
        let (kind, remedy) = match wrapped.unwrap_or(status).as_u16() {
            408 | 429 => (FaultKind::Busy, ""),
            413 => (FaultKind::TooLarge, ""),
            400 | 422 => (FaultKind::Rejected, ""),
            // Databricks and AWS answer 403 to credentials that have expired.
            401 | 403 => (FaultKind::Denied, ""),
            404 | 405 | 415 | 501 => (FaultKind::Permanent, " (check the URL and --protocol)"),
            // For a model's exception TorchServe gives 503, and SageMaker and Azure ML give 424.
            424 | 500.. => (FaultKind::Unclear, ""),
            _ if wrapped.is_some() => (FaultKind::Unclear, ""),
            _ => (FaultKind::Permanent, ""),
        };
        let colon = if message.trim().is_empty() { "" } else { ": " };
        Self { kind, cause: format!("it answered {status}{remedy}{colon}{message}") }
    }

    pub fn from_transport(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let cause = root_cause(&error);
        if causes(&error).any(|cause| cause.is::<rustls::Error>()) {
            Self::unreachable(format!(
                "TLS failed ({cause}); give a private authority as --ca, and a client certificate as --cert"
            ))
        } else if error.is_dns() {
            Self::unreachable(format!("its name does not resolve ({cause})"))
        } else if error.is_connect() {
            Self::unreachable(format!("it cannot be reached ({cause})"))
        } else {
            Self::broken_connection(&error)
        }
    }

    pub fn broken_connection(error: &(dyn Error + 'static)) -> Self {
        if causes(error).any(|cause| cause.downcast_ref().is_some_and(reqwest::Error::is_timeout)) {
            Self::unclear("it did not answer in time; --timeout sets how long to wait")
        } else {
            Self::unclear(format!("the connection broke ({})", root_cause(error)))
        }
    }

    /// Whether the service finds fault with the request itself, or with its size.
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, FaultKind::Rejected | FaultKind::TooLarge)
    }

    /// Whether one row of the request may be the cause.
    pub fn may_be_a_row(&self) -> bool {
        self.is_refusal() || self.kind == FaultKind::Unclear
    }

    /// Whether waiting is unlikely to help.
    pub fn would_recur(&self) -> bool {
        self.is_refusal() || matches!(self.kind, FaultKind::Denied | FaultKind::Permanent)
    }
}

pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    causes(error).last().expect("the error itself is the first").to_string()
}

/// The error and all beneath it. `source` alone would skip what an `io::Error` wraps.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |&error| match error.downcast_ref().and_then(io::Error::get_ref) {
        Some(wrapped) => Some(wrapped),
        None => error.source(),
    })
}
