//! One HTTP request, and the patience to try it again.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use indicatif::HumanDuration;
use serde_json::Value;
use ureq::Agent;
use ureq::http::header::{CONTENT_TYPE, LOCATION, RETRY_AFTER};
use ureq::http::{self, HeaderMap, HeaderValue, StatusCode};
use ureq::tls::{PemItem, RootCerts, TlsConfig};

use super::address::Address;
use super::fault::{Fault, FaultKind};
use super::options::Options;
use super::rate_limit::Pace;
use super::secrets::Secrets;
use crate::support::files;
use crate::target::tensors::JSON_LENGTH;
use crate::{Error, Result};

const MOST_REDIRECTS: usize = 3;
/// After an exception Uvicorn hangs up unannounced. Waiting for that keeps the next request off the connection.
const HANGING_UP: Duration = Duration::from_millis(20);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Asked to wait longer than this, an audit stops, to be resumed later.
const LONGEST_WAIT: Duration = Duration::from_secs(900);

/// The content of a request or a reply.
#[derive(Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    pub content_type: &'static str,
    /// Where binary tensors follow JSON, the length of the JSON.
    pub json_length: Option<usize>,
}

impl Body {
    pub fn of(json: &Value) -> Self {
        let bytes = serde_json::to_vec(json).expect("it is JSON");
        Self { bytes, content_type: "application/json", json_length: None }
    }

    pub fn json(&self) -> Result<Value, Fault> {
        serde_json::from_slice(&self.bytes)
            .map_err(|cause| Fault::unclear(format!("its reply is not JSON ({cause})")))
    }
}

pub struct Client {
    agent: Agent,
    headers: HeaderMap,
    pub secrets: Secrets,
    pub pace: Pace,
    pub concurrency: usize,
    retries: usize,
    reply_limit: u64,
    /// The requests that brought answers so far.
    successes: AtomicU64,
}

impl Client {
    pub fn new(address: &Address, options: &Options, mut secrets: Secrets) -> Result<Self> {
        let roots = options.ca.as_deref().map_or(Ok(RootCerts::PlatformVerifier), authorities)?;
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
            pace: Pace::new(options.rate.map(|rate| rate.0), options.concurrency.0),
            concurrency: options.concurrency.0,
            retries: options.retries.0,
            reply_limit: options.reply_limit.0 as u64,
            successes: AtomicU64::new(0),
        })
    }

    /// Posts `body`, or without one gets. The caller holds a turn.
    pub fn send(&self, address: &Address, body: Option<&Body>) -> Result<Body, Fault> {
        let mut address = address.clone();
        for _ in 0..=MOST_REDIRECTS {
            let (status, headers, bytes) =
                self.exchange(&address, body).map_err(|error| Fault::of_transport(&error))?;
            let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
            if status.is_success() {
                let json_length = header(JSON_LENGTH).and_then(|length| length.parse().ok());
                return Ok(Body { bytes, json_length, ..Body::default() });
            }
            if !status.is_redirection() {
                if status == StatusCode::INTERNAL_SERVER_ERROR {
                    std::thread::sleep(HANGING_UP);
                }
                let fault = Fault::of_status(status, &bytes);
                return Err(match header(RETRY_AFTER.as_str()).and_then(delay) {
                    Some(delay) => self.obey(delay, fault),
                    None => fault,
                });
            }
            let location = header(LOCATION.as_str()).unwrap_or_default();
            address = address.following(location).ok_or_else(|| {
                let elsewhere =
                    Address::parse("", location).map_or("elsewhere".into(), |to| format!("to {to}"));
                Fault::lasting(format!(
                    "it redirects {elsewhere}, which Mimetry does not follow; if that is right, give that URL"
                ))
            })?;
        }
        Err(Fault::lasting("it redirects in a circle"))
    }

    fn exchange(
        &self,
        address: &Address,
        body: Option<&Body>,
    ) -> Result<(StatusCode, HeaderMap, Vec<u8>), ureq::Error> {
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
        Ok((head.status, head.headers, body.into_with_config().limit(self.reply_limit).read_to_vec()?))
    }

    fn obey(&self, delay: Duration, fault: Fault) -> Fault {
        let asked = format!("asks for a pause of {}", HumanDuration(delay));
        if delay > LONGEST_WAIT {
            return Fault::lasting(format!("it {asked}; {}", fault.cause));
        }
        if delay >= LONGEST_PAUSE {
            tracing::info!("the target {asked}");
        }
        self.pace.pause(delay);
        Fault { kind: if fault.kind == FaultKind::Unclear { FaultKind::Busy } else { fault.kind }, ..fault }
    }

    /// What a route that holds no rows says, or `None` if the service has no such route.
    pub fn look_up(&self, address: &Address) -> Result<Option<Value>> {
        let mut patience = self.patience();
        loop {
            let turn = self.pace.wait(0);
            let fault = match self.send(address, None).and_then(|reply| reply.json()) {
                Ok(json) => return Ok(Some(json)),
                Err(fault) => fault,
            };
            drop(turn);
            match fault.kind {
                FaultKind::Lasting | FaultKind::Rejected | FaultKind::TooLarge => return Ok(None),
                FaultKind::Unclear if patience.failures >= self.retries.min(3) => return Ok(None),
                _ => patience.wait(address, &fault)?,
            }
        }
    }

    pub fn note_success(&self) {
        self.successes.fetch_add(1, Ordering::Relaxed);
    }

    pub fn patience(&self) -> Patience<'_> {
        Patience { client: self, failures: 0, successes: self.successes.load(Ordering::Relaxed) }
    }

    /// A refusal of the very first inputs is the user's to mend. Anything else is the target's failure.
    pub fn error(&self, address: &Address, fault: &Fault) -> Error {
        let message = format!("{address}: {}", self.secrets.scrub(&fault.cause));
        let is_refusal = matches!(fault.kind, FaultKind::Rejected | FaultKind::TooLarge | FaultKind::Lasting);
        match is_refusal && self.successes.load(Ordering::Relaxed) == 0 {
            true => Error::Input(message),
            false => Error::target(message),
        }
    }
}

/// The back-off of one request. It starts over whenever another request gets through.
pub struct Patience<'a> {
    client: &'a Client,
    failures: usize,
    successes: u64,
}

impl Patience<'_> {
    pub fn wait(&mut self, address: &Address, fault: &Fault) -> Result<()> {
        let successes = self.client.successes.load(Ordering::Relaxed);
        if std::mem::replace(&mut self.successes, successes) != successes {
            self.failures = 0;
        }
        // These are more likely mistakes than outages.
        let is_doubtful = matches!(fault.kind, FaultKind::Rejected | FaultKind::TooLarge)
            || fault.kind == FaultKind::Unreachable && successes == 0;
        if self.failures >= self.client.retries.min(if is_doubtful { 3 } else { usize::MAX }) {
            return Err(self.client.error(address, fault));
        }
        let pause = FIRST_PAUSE.saturating_mul(1 << self.failures.min(16)).min(LONGEST_PAUSE);
        if self.failures == 4 {
            tracing::warn!("{address}: {}; trying again", self.client.secrets.scrub(&fault.cause));
        }
        self.failures += 1;
        std::thread::sleep(pause);
        Ok(())
    }
}

/// A `Retry-After` header, in seconds or as a date.
fn delay(header: &str) -> Option<Duration> {
    let until = |date: SystemTime| date.duration_since(SystemTime::now()).unwrap_or_default();
    let seconds = header.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.or_else(|| httpdate::parse_http_date(header).ok().map(until))
}

fn authorities(path: &Path) -> Result<RootCerts> {
    let text = files::read_text(path)?;
    let certificates: Vec<_> = ureq::tls::parse_pem(text.as_bytes())
        .filter_map(
            |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None },
        )
        .collect();
    match certificates.is_empty() {
        true => Err(Error::in_file(
            path,
            "it holds no certificate; --ca takes a PEM file, with BEGIN CERTIFICATE in it",
        )),
        false => Ok(RootCerts::new_with_certs(&certificates)),
    }
}
