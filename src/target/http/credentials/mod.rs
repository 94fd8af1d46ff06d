//! Credentials that expire, and are fetched again when the service no longer takes them.

mod secrets;
mod sigv4;
mod token;

use std::sync::Mutex;
use std::time::Duration;

use reqwest::blocking::Request;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
pub use secrets::Secrets;

use self::sigv4::Signer;
use super::address::Address;
use super::fault::Fault;
use super::options::Options;
use crate::error::refuse;
use crate::support::threads::lock;
use crate::{Error, Result};

pub struct Credentials {
    source: Source,
    timeout: Duration,
    /// The proof in use, and its generation, which counts the renewals.
    current: Mutex<(Proof, u64)>,
}

enum Source {
    TokenCommand(String),
    Aws { service: String, region: String },
}

#[derive(Clone)]
enum Proof {
    Bearer(HeaderValue),
    Signature(Signer),
}

impl Credentials {
    /// `None` if the settings ask for none. `headers` are the user's own.
    pub fn fetch(
        model: &Address,
        options: &Options,
        headers: &HeaderMap,
        secrets: &Secrets,
    ) -> Result<Option<Self>> {
        let source = match (options.token_command.as_deref(), &options.sigv4) {
            (None, None) => return Ok(None),
            (Some(command), None) if !headers.contains_key(AUTHORIZATION) => {
                Source::TokenCommand(command.clone())
            }
            (None, Some(service)) if !headers.contains_key(AUTHORIZATION) => {
                let region =
                    sigv4::region(options.aws_region.as_deref(), model.host()).map_err(Error::Input)?;
                Source::Aws { service: service.clone(), region }
            }
            _ => refuse!(
                "--token-command, --sigv4 and a --header of Authorization all set that header; give just one"
            ),
        };
        let timeout = Duration::from_secs_f64(options.timeout.0);
        let proof = source.fetch(timeout, secrets).map_err(Error::Input)?;
        Ok(Some(Self { source, timeout, current: Mutex::new((proof, 0)) }))
    }

    /// Returns their generation.
    pub fn add_to(&self, request: &mut Request) -> Result<u64, Fault> {
        let (proof, generation) = lock(&self.current).clone();
        match proof {
            Proof::Bearer(header) => drop(request.headers_mut().insert(AUTHORIZATION, header)),
            Proof::Signature(signer) => signer.sign(request).map_err(Fault::permanent)?,
        }
        Ok(generation)
    }

    /// Replaces those of the `denied` generation, once however many requests they failed in.
    pub fn renew(&self, denied: u64, secrets: &Secrets) -> Result<(), String> {
        let mut current = lock(&self.current);
        if current.1 == denied {
            *current = (self.source.fetch(self.timeout, secrets)?, denied + 1);
        }
        Ok(())
    }
}

impl Source {
    fn fetch(&self, timeout: Duration, secrets: &Secrets) -> Result<Proof, String> {
        match self {
            Self::TokenCommand(command) => token::bearer(command, timeout, secrets).map(Proof::Bearer),
            Self::Aws { service, region } => Signer::new(service, region, secrets).map(Proof::Signature),
        }
    }
}
