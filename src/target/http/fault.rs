//! How a request can fail, and what each failure suggests.

use std::io::ErrorKind;

use serde_json::Value;
use ureq::Timeout;
use ureq::http::StatusCode;

pub struct Fault {
    pub kind: FaultKind,
    /// It may hold text from the network, which must be scrubbed before it is shown.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum FaultKind {
    /// No connection was made, so nothing was sent.
    Unreachable,
    /// The service asks for patience.
    Busy,
    /// It may pass, or be the doing of one row.
    Unclear,
    /// The service finds fault with the request, and would again.
    Rejected,
    /// The same, for its size.
    TooLarge,
    /// Asking again is of no use.
    Lasting,
}

impl Fault {
    pub fn unclear(cause: impl Into<String>) -> Self {
        Self { kind: FaultKind::Unclear, cause: cause.into() }
    }

    pub fn lasting(cause: impl Into<String>) -> Self {
        Self { kind: FaultKind::Lasting, cause: cause.into() }
    }

    pub fn of_status(status: StatusCode, body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let message = ["error", "message", "detail"].iter().find_map(|key| json[key].as_str());
        let message = message.map_or_else(|| String::from_utf8_lossy(body), Into::into);
        let lowercase = message.to_lowercase();
        // A traceback may hold any word.
        let has = |words: &[&str]| message.len() < 500 && words.iter().any(|word| lowercase.contains(word));
        let is_about_size = has(&["too large", "too big", "too many"])
            || has(&["batch", "rows"]) && has(&["size", "limit", "max", "at most", "exceed"]);
        let (kind, remedy) = match status.as_u16() {
            408 | 429 | 503 => (FaultKind::Busy, ""),
            413 => (FaultKind::TooLarge, ""),
            400 | 422 | 500 if is_about_size => (FaultKind::TooLarge, ""),
            400 | 422 => (FaultKind::Rejected, ""),
            401 | 403 => (FaultKind::Lasting, " (give valid credentials with --header)"),
            404 | 405 | 415 | 501 => (FaultKind::Lasting, " (check the URL and --protocol)"),
            500.. => (FaultKind::Unclear, ""),
            _ => (FaultKind::Lasting, ""),
        };
        let colon = if message.trim().is_empty() { "" } else { ": " };
        Self { kind, cause: format!("it answered {status}{remedy}{colon}{message}") }
    }

    pub fn of_transport(error: &ureq::Error) -> Self {
        use ureq::Error::*;
        let is_tls =
            |cause: &std::io::Error| cause.get_ref().is_some_and(|inner| inner.is::<rustls::Error>());
        let is_unreachable = |cause: &std::io::Error| {
            use ErrorKind::*;
            matches!(
                cause.kind(),
                ConnectionRefused | HostUnreachable | NetworkUnreachable | AddrNotAvailable
            )
        };
        let unreachable = |cause: String| Self { kind: FaultKind::Unreachable, cause };
        let untrusted = |cause: &dyn std::fmt::Display| {
            unreachable(format!("TLS failed ({cause}); if it has a private authority, give that as --ca"))
        };
        match error {
            Rustls(cause) => untrusted(cause),
            Io(cause) if is_tls(cause) => untrusted(cause),
            Io(cause) if is_unreachable(cause) => unreachable(format!("it cannot be reached ({cause})")),
            HostNotFound
            | ConnectionFailed
            | ConnectProxyFailed(_)
            | Timeout(self::Timeout::Resolve | self::Timeout::Connect) => {
                unreachable(format!("it cannot be reached ({error})"))
            }
            Timeout(_) => Self::unclear("it did not answer in time; --timeout sets how long to wait"),
            BodyExceedsLimit(limit) => {
                Self::unclear(format!("its reply is larger than the reply_limit of {limit} bytes"))
            }
            _ => Self::unclear(format!("the connection broke ({error})")),
        }
    }

    /// The limit that a refusal of `rows` names, or else half of them.
    pub fn rows_allowed(&self, rows: usize) -> usize {
        let message = self.cause.split_once(": ").map_or("", |(_, message)| message);
        let numbers = message.split(|c: char| !c.is_alphanumeric()).filter_map(|word| word.parse().ok());
        numbers.filter(|number| (1..rows).contains(number)).max().unwrap_or(rows.div_ceil(2))
    }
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
            let fault = Fault::of_status(StatusCode::from_u16(status).unwrap(), body.as_bytes());
            assert_eq!((fault.kind, fault.rows_allowed(1000)), (FaultKind::TooLarge, allowed), "{body}");
        }
        for other in
            ["age exceeds 120", "batch failed: invalid value in row 3", "batch queue is full, retry in 1 s"]
        {
            assert_eq!(Fault::of_status(StatusCode::BAD_REQUEST, other.as_bytes()).kind, FaultKind::Rejected);
        }
    }
}
