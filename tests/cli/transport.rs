//! What lies between Mimetry and a service: TLS, redirects, compression, proxies and names.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use base64::prelude::{BASE64_STANDARD, Engine};
use rcgen::{CertificateParams, CertifiedIssuer, KeyPair};
use rustls::server::WebPkiClientVerifier;
use serde_json::json;

use crate::mock::{Mock, Reply, SMALL, result, undisturbed, v2, v2_json, with_mock};
use crate::sandbox::{Run, Sandbox};

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(rcgen::DnType::CommonName, name);
    parameters.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

fn certify(issuer: &CertifiedIssuer<KeyPair>) -> (rcgen::Certificate, KeyPair) {
    let key = KeyPair::generate().unwrap();
    (CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, issuer).unwrap(), key)
}

/// A service with a certificate from `ours`, which may demand one of its callers too.
fn with_tls(ours: &CertifiedIssuer<KeyPair>, demands_certificate: bool) -> (Sandbox, Arc<Mock>) {
    let mut roots = rustls::RootCertStore::empty();
    roots.add(ours.der().clone()).unwrap();
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let verifier = match demands_certificate {
        true => {
            WebPkiClientVerifier::builder_with_provider(roots.into(), Arc::clone(&provider)).build().unwrap()
        }
        false => WebPkiClientVerifier::no_client_auth(),
    };
    let (certificate, key) = certify(ours);
    let tls = rustls::ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    let sandbox = with_mock(v2).0;
    sandbox.write("ours.pem", ours.pem());
    (sandbox, Mock::start(Some(tls.unwrap()), v2))
}

#[test]
fn https_needs_an_authority_that_vouches_for_the_service() {
    let (sandbox, mock) = with_tls(&authority("ours"), false);
    sandbox.write("theirs.pem", authority("theirs").pem());
    let audit = mock.audit().replace("http:", "https:") + " --out run";
    for flags in ["", "--ca theirs.pem"] {
        let run = sandbox.run(&format!("{audit} {flags}"));
        assert!(run.code == Some(1) && run.stderr.contains("--ca") && mock.rows() == 0, "{}", run.stderr);
    }
    sandbox.refuses(&format!("{audit} --ca loans.csv"), "no certificate");
    sandbox.ok(&format!("{audit} --ca ours.pem"));
    assert_eq!(result(&sandbox, "run", mock.rows()), undisturbed("").0);
}

#[test]
fn a_client_certificate_comes_with_its_key_or_beside_it() {
    let ours = authority("ours");
    let (sandbox, mock) = with_tls(&ours, true);
    let (certificate, key) = certify(&ours);
    sandbox.write("client.pem", certificate.pem());
    sandbox.write("key.pem", key.serialize_pem());
    sandbox.write("both.pem", key.serialize_pem() + &certificate.pem());
    let probe = format!(
        "probe --target {} --data loans.csv --ca ours.pem",
        mock.url("/v2/models/m").replace("http:", "https:")
    );
    let run = sandbox.run(&format!("{probe} --retries 3"));
    assert!(run.code == Some(1) && run.stderr.contains("--cert") && mock.rows() == 0, "{}", run.stderr);
    sandbox.refuses(&format!("{probe} --cert client.pem"), "--cert-key");
    sandbox.ok(&format!("{probe} --cert client.pem --cert-key key.pem"));
    sandbox.ok(&format!("{probe} --cert both.pem"));
}

fn redirect(status: u16, to: &str) -> Reply {
    Reply::Raw { status, headers: format!("Location: {to}\r\n"), body: String::new() }
}

#[test]
fn a_redirect_within_the_service_is_followed() {
    let (sandbox, mock) = with_mock(v2);
    sandbox.write("one.csv", "age,debt,job\n70,0.1,pilot\n");
    let predict =
        format!("predict --target {} --data one.csv --header X-Key:sesame", mock.url("/v2/models/m"));
    for status in [301, 302, 307, 308] {
        for location in ["/v2/models/m/moved", "moved", "../m/moved"] {
            mock.answer_with(move |request| {
                if request.path.ends_with("/m/moved") { v2(request) } else { redirect(status, location) }
            });
            assert_eq!(sandbox.ok(&predict), "label\ngrant\n");
            assert_eq!(mock.requests().pop().unwrap().headers["x-key"], "sesame");
        }
    }
    // A 303 says where to get the result.
    let output = json!({ "name": "label", "datatype": "BYTES", "shape": [1], "data": ["fetched"] });
    mock.pages.lock().unwrap().insert("/results/1".into(), json!({ "outputs": [output] }));
    mock.answer_with(|_| redirect(303, "/results/1"));
    assert_eq!(sandbox.ok(&predict), "label\nfetched\n");
    mock.answer_with(|_| redirect(307, "infer"));
    sandbox.refuses(&predict, "in a circle");
}

#[test]
fn no_header_or_row_reaches_another_origin() {
    let (sandbox, mock) = with_mock(v2);
    let other = Mock::start(None, v2);
    let other_host = mock.url("/away").replace("127.0.0.1", "localhost");
    for status in [301, 302, 303, 307, 308] {
        for away in [other.url("/away"), other.url("/away").replace("http:", ""), other_host.clone()] {
            // The second hop leaves.
            mock.answer_with(move |request| match request.path.ends_with("infer") {
                true => redirect(307, "/near"),
                false => redirect(status, &away),
            });
            sandbox.refuses(&format!("{} --header X-Key:sesame --out far", mock.audit()), "does not follow");
        }
    }
    assert!(
        other.connections.load(SeqCst) == 0 && mock.requests().iter().all(|request| request.path != "/away")
    );
}

fn gzipped(bytes: &[u8]) -> Reply {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    Reply::Bytes { headers: "content-encoding: gzip\r\n", body: encoder.finish().unwrap() }
}

#[test]
fn a_gzipped_reply_is_unpacked_up_to_the_limit() {
    let (sandbox, mock) =
        with_mock(|request| gzipped(v2_json(request, &request.rows).to_string().as_bytes()));
    sandbox.ok(&format!("{} --out run", mock.audit()));
    assert_eq!(result(&sandbox, "run", mock.rows()), undisturbed("").0);
    mock.answer_with(|_| gzipped(&vec![b' '; 1_000_000]));
    let run = sandbox.run(&format!("{} --set reply_limit=100k --retries 0 --out large", mock.audit()));
    assert!(run.code == Some(1) && run.stderr.contains("reply_limit"), "{}", run.stderr);
}

#[test]
fn a_password_in_the_url_is_decoded() {
    let (sandbox, mock) = with_mock(v2);
    sandbox.ok(&format!(
        "probe --target http://me%40home:p%40ss%2Fw@127.0.0.1:{}/v2/models/m --data loans.csv",
        mock.port
    ));
    assert_eq!(
        mock.requests()[0].headers["authorization"],
        format!("Basic {}", BASE64_STANDARD.encode("me@home:p@ss/w"))
    );
}

/// A label of over 63 letters cannot be put in a query, so the name fails on this machine and nothing leaves it.
fn unresolvable() -> String {
    format!("http://{}.corp.invalid", "a".repeat(70))
}

fn audit_with_proxies(sandbox: &Sandbox, out: &str, variables: &[(&str, &str)]) -> Run {
    let mut command = sandbox.command(&format!(
        "audit --target {} --protocol mlflow --authorized {SMALL} --retries 1 --out {out}",
        unresolvable()
    ));
    for name in ["ALL_PROXY", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"] {
        command.env_remove(name).env_remove(name.to_lowercase());
    }
    Run::of(command.envs(variables.iter().copied()))
}

#[test]
fn a_name_that_does_not_resolve_costs_no_rows() {
    let (sandbox, _) = with_mock(v2);
    let run = audit_with_proxies(&sandbox, "run", &[]);
    assert!(run.code == Some(1) && run.stderr.contains("does not resolve"), "{}", run.stderr);
    let counts = sandbox.text("run/traffic.jsonl");
    let sent = counts
        .lines()
        .filter_map(|line| line.strip_prefix("[\"sent\",")?.strip_suffix(']')?.parse::<i64>().ok());
    assert_eq!(sent.sum::<i64>(), 0, "{counts}");
}

#[test]
fn proxy_variables_apply_by_scheme_and_no_proxy_covers_subdomains() {
    let (sandbox, proxy) =
        with_mock(|request| crate::mock::predictions(request, |row| crate::mock::label(row).into()));
    let url = proxy.url("");
    for variables in [&[("HTTPS_PROXY", &*url)][..], &[("HTTP_PROXY", &url), ("NO_PROXY", "corp.invalid")]] {
        assert!(audit_with_proxies(&sandbox, "direct", variables).stderr.contains("does not resolve"));
    }
    assert_eq!(proxy.connections.load(SeqCst), 0);
    assert_eq!(audit_with_proxies(&sandbox, "run", &[("HTTP_PROXY", &url)]).code, Some(0));
    assert_eq!(proxy.requests()[0].path, unresolvable() + "/invocations");

    let socks = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("socks5h://{}", socks.local_addr().unwrap());
    let greeting = std::thread::spawn(move || {
        let mut version = [0];
        std::io::Read::read_exact(&mut socks.accept().unwrap().0, &mut version).unwrap();
        version
    });
    let run = audit_with_proxies(&sandbox, "socks", &[("ALL_PROXY", &url)]);
    assert!(run.stderr.contains("cannot be reached"), "{}", run.stderr);
    assert_eq!(greeting.join().unwrap(), [5]);
}
