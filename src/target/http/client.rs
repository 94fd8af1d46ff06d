//! Sending one HTTP request, and keeping to the pauses that a service asks for.

use std::io::Read;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use indicatif::HumanDuration;
use reqwest::blocking::Response;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, LOCATION, RETRY_AFTER};
use reqwest::{Method, StatusCode};
use serde_json::Value;

use super::address::Address;
use super::backoff::{Backoff, FEW_RETRIES, LONGEST_PAUSE};
use super::connection::{self, MOST_REDIRECTS};
use super::credentials::{Credentials, Secrets};
use super::fault::{Fault, FaultKind};
use super::options::Options;
use super::rate_limit::RateLimit;
use crate::target::tensors::JSON_LENGTH;
use crate::{Error, Result};

/// After an exception Uvicorn hangs up unannounced. Waiting for that keeps the next request off the connection.
const WAIT_FOR_HANG_UP: Duration = Duration::from_millis(20);
/// Asked to wait longer than this, an audit stops, to be resumed later.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(900);

/// Azure ML answers 424 to any failure of the model's container, and gives the container's own status here.
const WRAPPED_STATUS: &str = "ms-azureml-model-error-statuscode";

/// The content of a request or a reply.
#[derive(Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    pub content_type: String,
    /// Where binary tensors follow JSON, the length of the JSON.
    pub json_length: Option<usize>,
}

impl Body {
    pub fn new(bytes: Vec<u8>, content_type: &str) -> Self {
        Self { bytes, content_type: content_type.into(), json_length: None }
    }

    pub fn from_json(json: &Value) -> Self {
        Self::new(serde_json::to_vec(json).expect("it is JSON"), "application/json")
    }

    fn to_json(&self) -> Result<Value, Fault> {
        serde_json::from_slice(&self.bytes)
            .map_err(|cause| Fault::unclear(format!("its reply is not JSON ({cause})")))
    }
}

pub struct Client {
    http: reqwest::blocking::Client,
    headers: HeaderMap,
    credentials: Option<Credentials>,
    pub secrets: Secrets,
    pub rate_limit: RateLimit,
    pub concurrency: usize,
    pub retries: usize,
    timeout: Duration,
    reply_limit: u64,
    /// The requests that brought answers so far.
    successes: AtomicU64,
    /// The rows that it has sent.
    pub rows_sent: AtomicUsize,
}

impl Client {
    /// The first of `addresses` is the model's.
    pub fn new(addresses: &[&Address], options: &Options, secrets: Secrets) -> Result<Self> {
        let headers = secrets.headers(&options.header)?;
        Ok(Self {
            http: connection::open(addresses, options)?,
            credentials: Credentials::fetch(addresses[0], options, &headers, &secrets)?,
            headers,
            secrets,
            rate_limit: RateLimit::new(options.rate.map(|rate| rate.0), options.concurrency.0),
            concurrency: options.concurrency.0,
            retries: options.retries.0,
            timeout: Duration::from_secs_f64(options.timeout.0),
            reply_limit: options.reply_limit.0 as u64,
            successes: AtomicU64::new(0),
            rows_sent: AtomicUsize::new(0),
        })
    }

    /// Posts `body`, or without one gets. The caller holds a permit.
    pub fn send(&self, address: &Address, body: Option<&Body>) -> Result<Body, Fault> {
        let mut address = address.clone();
        for _ in 0..=MOST_REDIRECTS {
            let (reply, generation) = self.round_trip(&address, body)?;
            let status = reply.status();
            let headers = reply.headers().clone();
            let bytes = self.read_body(reply)?;
            if status.is_success() {
                let content_type = header(&headers, CONTENT_TYPE.as_str()).unwrap_or_default().into();
                let json_length = header(&headers, JSON_LENGTH).and_then(|length| length.parse().ok());
                return Ok(Body { bytes, content_type, json_length });
            }
            if !status.is_redirection() {
                return Err(self.renew_if_denied(self.handle_failure(status, &headers, &bytes), generation));
            }
            let location = header(&headers, LOCATION.as_str()).unwrap_or_default();
            address = address.following(location).ok_or_else(|| redirect_not_followed(location))?;
            if !connection::is_move(status) {
                break;
            }
        }
        Err(Fault::permanent("it redirects in a circle"))
    }

    /// Also returns the generation of the credentials that went with the request.
    fn round_trip(&self, address: &Address, body: Option<&Body>) -> Result<(Response, u64), Fault> {
        let mut headers = self.headers.clone();
        let method = if body.is_some() { Method::POST } else { Method::GET };
        let mut builder = self.http.request(method, address.with_secrets()).timeout(self.timeout);
        if let Some(body) = body {
            let content_type = HeaderValue::from_str(&body.content_type).expect("the types are plain text");
            headers.entry(CONTENT_TYPE).or_insert(content_type);
            if let Some(length) = body.json_length {
                headers.insert(JSON_LENGTH, length.into());
            }
            builder = builder.body(body.bytes.clone());
        }
        let mut request = builder.headers(headers).build().map_err(Fault::from_transport)?;
        let generation = match &self.credentials {
            Some(credentials) => credentials.add_to(&mut request)?,
            None => 0,
        };
        Ok((self.http.execute(request).map_err(Fault::from_transport)?, generation))
    }

    /// The limit applies once the reply is unpacked.
    fn read_body(&self, reply: Response) -> Result<Vec<u8>, Fault> {
        let limit = self.reply_limit;
        let mut bytes = Vec::new();
        reply.take(limit + 1).read_to_end(&mut bytes).map_err(|cause| Fault::broken_connection(&cause))?;
        if bytes.len() as u64 > limit {
            return Err(Fault::unclear(format!("its reply is larger than the reply_limit of {limit} bytes")));
        }
        Ok(bytes)
    }

    /// The fault in a reply with an error status. If it has `Retry-After`, all requests are held back.
    fn handle_failure(&self, status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Fault {
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            std::thread::sleep(WAIT_FOR_HANG_UP);
        }
        let wrapped = header(headers, WRAPPED_STATUS).and_then(|status| status.parse().ok());
        let fault = Fault::from_status(status, wrapped, body);
        let Some(delay) = header(headers, RETRY_AFTER.as_str()).and_then(parse_retry_after) else {
            return fault;
        };

        let asks = format!("asks for a pause of {}", HumanDuration(delay));
        if delay > LONGEST_RETRY_AFTER {
            return Fault::permanent(format!("it {asks}; {}", fault.cause));
        }
        if delay >= LONGEST_PAUSE {
            tracing::info!("the target {asks}");
        }
        self.rate_limit.pause(delay);
        fault
    }

    /// A denial is for good, unless there is a way to new credentials.
    fn renew_if_denied(&self, fault: Fault, generation: u64) -> Fault {
        match &self.credentials {
            _ if fault.kind != FaultKind::Denied => fault,
            Some(credentials) => match credentials.renew(generation, &self.secrets) {
                Ok(()) => fault,
                Err(cause) => Fault::permanent(format!("{cause}; {}", fault.cause)),
            },
            None => Fault::permanent(format!(
                "give valid credentials with --header, --token-command, --sigv4 or --cert; {}",
                fault.cause
            )),
        }
    }

    /// What a route that takes no inputs says, or `None` if the service has no such route.
    pub fn get_json(&self, address: &Address) -> Result<Option<Value>> {
        let mut backoff = Backoff::new(self);
        loop {
            let permit = self.rate_limit.acquire(0)?;
            let fault = match self.send(address, None).and_then(|reply| reply.to_json()) {
                Ok(json) => return Ok(Some(json)),
                Err(fault) => fault,
            };
            drop(permit);
            match fault.kind {
                FaultKind::Permanent | FaultKind::Rejected | FaultKind::TooLarge => return Ok(None),
                FaultKind::Denied if backoff.failures() >= self.retries.min(1) => return Ok(None),
                FaultKind::Unclear if backoff.failures() >= self.retries.min(FEW_RETRIES) => return Ok(None),
                _ => backoff.wait(address, &fault)?,
            }
        }
    }

    pub fn note_success(&self) {
        self.successes.fetch_add(1, Ordering::Relaxed);
    }

    pub fn successes(&self) -> u64 {
        self.successes.load(Ordering::Relaxed)
    }

    /// A refusal of the very first inputs is the user's to mend. Anything else is the target's failure.
    pub fn error(&self, address: &Address, fault: &Fault) -> Error {
        if fault.kind == FaultKind::Ambiguous {
            return Error::Input(format!("{address}: {}", fault.cause));
        }
        let message = format!("{address}: {}", self.secrets.scrub(&fault.cause));
        if fault.would_recur() && self.successes() == 0 {
            Error::Input(message)
        } else {
            Error::target(message)
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn redirect_not_followed(location: &str) -> Fault {
    let destination = match Address::try_parse(location) {
        Some(address) => format!("to {address}"),
        None => "elsewhere".into(),
    };
    Fault::permanent(format!(
        "it redirects {destination}, which Mimetry does not follow; if that is right, give that URL"
    ))
}

/// The header gives seconds, or a date.
fn parse_retry_after(header: &str) -> Option<Duration> {
    if let Ok(seconds) = header.trim().parse() {
        return Duration::try_from_secs_f64(seconds).ok();
    }
    let date = httpdate::parse_http_date(header).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
