//! Sending one HTTP request: headers, TLS, redirects, and the pauses that a service asks for.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use indicatif::HumanDuration;
use serde_json::Value;
use ureq::Agent;
use ureq::http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use ureq::http::{self, HeaderMap, HeaderValue, Response, StatusCode};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use super::address::Address;
use super::backoff::{Backoff, FEW_RETRIES, LONGEST_PAUSE};
use super::fault::{Fault, FaultKind};
use super::options::Options;
use super::rate_limit::RateLimit;
use super::secrets::Secrets;
use crate::support::files;
use crate::target::tensors::JSON_LENGTH;
use crate::{Error, Result};

const MOST_REDIRECTS: usize = 3;
/// After an exception Uvicorn hangs up unannounced. Waiting for that keeps the next request off the connection.
const WAIT_FOR_HANG_UP: Duration = Duration::from_millis(20);
/// Asked to wait longer than this, an audit stops, to be resumed later.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(900);

/// The content of a request or a reply.
#[derive(Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    pub content_type: &'static str,
    /// Where binary tensors follow JSON, the length of the JSON.
    pub json_length: Option<usize>,
}

impl Body {
    pub fn from_json(json: &Value) -> Self {
        let bytes = serde_json::to_vec(json).expect("it is JSON");
        Self { bytes, content_type: "application/json", json_length: None }
    }

    fn to_json(&self) -> Result<Value, Fault> {
        serde_json::from_slice(&self.bytes)
            .map_err(|cause| Fault::unclear(format!("its reply is not JSON ({cause})")))
    }
}

pub struct Client {
    agent: Agent,
    headers: HeaderMap,
    pub secrets: Secrets,
    pub rate_limit: RateLimit,
    pub concurrency: usize,
    pub retries: usize,
    reply_limit: u64,
    /// The requests that brought answers so far.
    successes: AtomicU64,
}

impl Client {
    pub fn new(address: &Address, options: &Options, mut secrets: Secrets) -> Result<Self> {
        let roots = match &options.ca {
            Some(path) => read_authorities(path)?,
            None => RootCerts::PlatformVerifier,
        };
        let timeout = Duration::from_secs_f64(options.timeout.0);
        let config = Agent::config_builder()
            .user_agent(concat!("Mimetry/", env!("CARGO_PKG_VERSION"), " (model extraction audit)"))
            .http_status_as_error(false)
            .max_redirects(0)
            .max_idle_connections(2 * options.concurrency.0)
            .max_idle_connections_per_host(options.concurrency.0)
            .timeout_connect(Some(timeout / 2))
            .timeout_global(Some(timeout))
            .proxy(ureq::Proxy::try_from_env().filter(|_| !address.is_loopback()))
            .tls_config(TlsConfig::builder().root_certs(roots).build());
        Ok(Self {
            agent: config.build().new_agent(),
            headers: secrets.headers(&options.header)?,
            secrets,
            rate_limit: RateLimit::new(options.rate.map(|rate| rate.0), options.concurrency.0),
            concurrency: options.concurrency.0,
            retries: options.retries.0,
            reply_limit: options.reply_limit.0 as u64,
            successes: AtomicU64::new(0),
        })
    }

    /// Posts `body`, or without one gets. The caller holds a permit.
    pub fn send(&self, address: &Address, body: Option<&Body>) -> Result<Body, Fault> {
        let mut address = address.clone();
        for _ in 0..=MOST_REDIRECTS {
            let reply = self.round_trip(&address, body).map_err(|error| Fault::from_transport(&error))?;
            if reply.status().is_success() {
                let json_length = header(&reply, JSON_LENGTH).and_then(|length| length.parse().ok());
                return Ok(Body { bytes: reply.into_body(), json_length, ..Body::default() });
            }
            if !reply.status().is_redirection() {
                return Err(self.handle_failure(&reply));
            }
            let location = header(&reply, LOCATION.as_str()).unwrap_or_default();
            address = address.following(location).ok_or_else(|| redirect_not_followed(location))?;
        }
        Err(Fault::permanent("it redirects in a circle"))
    }

    fn round_trip(&self, address: &Address, body: Option<&Body>) -> Result<Response<Vec<u8>>, ureq::Error> {
        let mut request = http::Request::builder().uri(address.with_secrets()).body(())?;
        request.headers_mut().clone_from(&self.headers);
        let reply = match body {
            None => self.agent.run(request),
            Some(body) => {
                *request.method_mut() = http::Method::POST;
                request
                    .headers_mut()
                    .entry(CONTENT_TYPE)
                    .or_insert(HeaderValue::from_static(body.content_type));
                if let Some(length) = body.json_length {
                    request.headers_mut().insert(JSON_LENGTH, length.into());
                }
                self.agent.run(request.map(|()| &body.bytes[..]))
            }
        };
        let (head, body) = reply?.into_parts();
        let bytes = body.into_with_config().limit(self.reply_limit).read_to_vec()?;
        Ok(Response::from_parts(head, bytes))
    }

    /// The fault in a reply with an error status. If it has `Retry-After`, all requests are held back.
    fn handle_failure(&self, reply: &Response<Vec<u8>>) -> Fault {
        if reply.status() == StatusCode::INTERNAL_SERVER_ERROR {
            std::thread::sleep(WAIT_FOR_HANG_UP);
        }
        let mut fault = Fault::from_status(reply.status(), reply.body());
        let Some(delay) = header(reply, RETRY_AFTER.as_str()).and_then(parse_retry_after) else {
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
        if fault.kind == FaultKind::Unclear {
            fault.kind = FaultKind::Busy;
        }
        fault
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
                FaultKind::Unclear if backoff.failures() >= self.retries.min(FEW_RETRIES) => return Ok(None),
                FaultKind::Unclear | FaultKind::Busy | FaultKind::Unreachable => {
                    backoff.wait(address, &fault)?
                }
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
        let message = format!("{address}: {}", self.secrets.scrub(&fault.cause));
        let would_recur = fault.is_refusal() || fault.kind == FaultKind::Permanent;
        if would_recur && self.successes() == 0 { Error::Input(message) } else { Error::target(message) }
    }
}

fn header<'a>(reply: &'a Response<Vec<u8>>, name: &str) -> Option<&'a str> {
    reply.headers().get(name)?.to_str().ok()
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

fn read_authorities(path: &Path) -> Result<RootCerts> {
    let text = files::read_text(path)?;
    let mut certificates = Vec::new();
    for item in ureq::tls::parse_pem(text.as_bytes()) {
        if let Ok(PemItem::Certificate(certificate)) = item {
            certificates.push(certificate);
        }
    }
    if certificates.is_empty() {
        let cause = "it holds no certificate; --ca takes a PEM file, with BEGIN CERTIFICATE in it";
        return Err(Error::in_file(path, cause));
    }
    Ok(RootCerts::new_with_certs(&certificates))
}
