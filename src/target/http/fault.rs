//! How a request can fail, and what each failure suggests.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use serde_json::Value;
use ureq::Timeout;
use ureq::http::StatusCode;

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
    /// It may pass, or be the doing of one row.
    Unclear,
    /// The service finds fault with the request, and would again.
    Rejected,
    /// The service refuses the request for its size.
    TooLarge,
    /// Asking again is of no use.
    Permanent,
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

    pub fn from_status(status: StatusCode, body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = ["error", "message", "detail"].iter().find_map(|field| json[field].as_str());
        let message = message.map_or_else(|| String::from_utf8_lossy(body), Into::into);
        let (kind, remedy) = match status.as_u16() {
            408 | 429 | 503 => (FaultKind::Busy, ""),
            413 => (FaultKind::TooLarge, ""),
            400 | 422 | 500 if is_about_size(&message) => (FaultKind::TooLarge, ""),
            400 | 422 => (FaultKind::Rejected, ""),
            401 | 403 => (FaultKind::Permanent, " (give valid credentials with --header)"),
            404 | 405 | 415 | 501 => (FaultKind::Permanent, " (check the URL and --protocol)"),
            500.. => (FaultKind::Unclear, ""),
            _ => (FaultKind::Permanent, ""),
        };
        let colon = if message.trim().is_empty() { "" } else { ": " };
        Self { kind, cause: format!("it answered {status}{remedy}{colon}{message}") }
    }

    pub fn from_transport(error: &ureq::Error) -> Self {
        use ureq::Error::*;
        let tls_failed = |cause: &dyn Display| {
            Self::unreachable(format!(
                "TLS failed ({cause}); if it has a private authority, give that as --ca"
            ))
        };
        let not_reached = |cause: &dyn Display| Self::unreachable(format!("it cannot be reached ({cause})"));
        match error {
            Rustls(cause) => tls_failed(cause),
            Io(cause) if is_from_tls(cause) => tls_failed(cause),
            Io(cause) if is_failure_to_connect(cause) => not_reached(cause),
            HostNotFound
            | ConnectionFailed
            | ConnectProxyFailed(_)
            | Timeout(self::Timeout::Resolve | self::Timeout::Connect) => not_reached(error),
            Timeout(_) => Self::unclear("it did not answer in time; --timeout sets how long to wait"),
            BodyExceedsLimit(limit) => {
                Self::unclear(format!("its reply is larger than the reply_limit of {limit} bytes"))
            }
            _ => Self::unclear(format!("the connection broke ({error})")),
        }
    }

    /// Whether the service finds fault with the request itself, or with its size.
    pub fn is_refusal(&self) -> bool {
        matches!(self.kind, FaultKind::Rejected | FaultKind::TooLarge)
    }

    /// The limit that a refusal of `rows` names, or else half of them.
    pub fn rows_allowed(&self, rows: usize) -> usize {
        let message = self.cause.split_once(": ").map_or("", |(_, message)| message);
        let numbers = message.split(|c: char| !c.is_alphanumeric()).filter_map(|word| word.parse().ok());
        numbers.filter(|number| (1..rows).contains(number)).max().unwrap_or(rows.div_ceil(2))
    }
}

fn is_about_size(message: &str) -> bool {
    // A long message is likely a traceback, which may hold any word.
    if message.len() >= 500 {
        return false;
    }
    let message = message.to_lowercase();
    let has_any = |words: &[&str]| words.iter().any(|word| message.contains(word));
    let names_a_limit =
        has_any(&["batch", "rows"]) && has_any(&["size", "limit", "max", "at most", "exceed"]);
    names_a_limit || has_any(&["too large", "too big", "too many"])
}

fn is_from_tls(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>())
}

fn is_failure_to_connect(error: &io::Error) -> bool {
    use ErrorKind::*;
    matches!(error.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable | AddrNotAvailable)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_for_size_gives_the_limit_that_it_names() {
        for (status, body, allowed) in [
            (
                400,
                r#"{"error": "[request id: q7] inference request batch-size must be <= 8 for 'resnet50'"}"#,
                8,
            ),
            (422, r#"{"detail": "a batch of 1000 is over the limit of 64."}"#, 64),
            (500, "batch size exceeds the maximum of 50", 50),
            (413, "", 500),
            (413, "at most 6553500 bytes", 500),
        ] {
            let fault = Fault::from_status(StatusCode::from_u16(status).unwrap(), body.as_bytes());
            assert_eq!((fault.kind, fault.rows_allowed(1000)), (FaultKind::TooLarge, allowed), "{body}");
        }
        for other in
            ["age exceeds 120", "batch failed: invalid value in row 3", "batch queue is full, retry in 1 s"]
        {
            assert_eq!(
                Fault::from_status(StatusCode::BAD_REQUEST, other.as_bytes()).kind,
                FaultKind::Rejected
            );
        }
    }
}
