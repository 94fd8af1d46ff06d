//! Setting up the HTTP library: TLS, proxies, compression and redirects.

use std::path::Path;
use std::time::Duration;

use reqwest::blocking::Client;
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Certificate, Identity, StatusCode};

use super::address::Address;
use super::fault;
use super::options::Options;
use crate::error::refuse;
use crate::support::files;
use crate::{Error, Result};

pub const MOST_REDIRECTS: usize = 3;

/// For a service at these addresses. Nothing is sent.
pub fn open(addresses: &[&Address], options: &Options) -> Result<Client> {
    let mut builder = Client::builder()
        .user_agent(concat!("Mimetry/", env!("CARGO_PKG_VERSION"), " (model extraction audit)"))
        .redirect(Policy::custom(follow_within_origin))
        .referer(false)
        // Each request in flight has a connection of its own, so that one that fails takes no other with it.
        .http1_only()
        .pool_max_idle_per_host(options.concurrency.0)
        .connect_timeout(Duration::from_secs_f64(options.timeout.0 / 2.0));
    if addresses.iter().all(|address| address.is_loopback()) {
        builder = builder.no_proxy();
    }
    if let Some(path) = &options.ca {
        builder = builder.tls_certs_only(read_authorities(path)?);
    } else if !addresses.iter().any(|address| address.is_encrypted()) {
        // Plain HTTP must work on a machine that has no authorities.
        builder = builder.tls_certs_only([]);
    }
    match (&options.cert, &options.cert_key) {
        (Some(certificate), key) => builder = builder.identity(read_identity(certificate, key.as_deref())?),
        (None, Some(_)) => refuse!("--cert-key needs its certificate as --cert"),
        (None, None) => {}
    }
    builder.build().or_else(|cause| refuse!("cannot set up the connection ({})", fault::root_cause(&cause)))
}

/// Whether the library would follow this redirect of a POST with a GET, and so without the inputs.
pub fn is_move(status: StatusCode) -> bool {
    matches!(status, StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND)
}

/// A redirect that is not followed here comes back as the reply.
fn follow_within_origin(attempt: Attempt) -> Action {
    let stays = attempt.url().origin() == attempt.previous()[0].origin();
    if stays && !is_move(attempt.status()) && attempt.previous().len() <= MOST_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

fn read_authorities(path: &Path) -> Result<Vec<Certificate>> {
    match Certificate::from_pem_bundle(files::read_text(path)?.as_bytes()) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Error::in_file(
            path,
            "it holds no certificate; --ca takes a PEM file, with BEGIN CERTIFICATE in it",
        )),
    }
}

fn read_identity(certificate: &Path, key: Option<&Path>) -> Result<Identity> {
    let mut pem = files::read_text(certificate)?;
    if let Some(key) = key {
        pem = format!("{pem}\n{}", files::read_text(key)?);
    }
    // The library's message may quote a line of the key.
    Identity::from_pem(pem.as_bytes()).map_err(|_| {
        let cause = "--cert takes a PEM file with a certificate, and its private key either there or in --cert-key, without a passphrase";
        Error::in_file(certificate, cause)
    })
}
