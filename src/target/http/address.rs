//! A URL, whose password and query may be secrets.

use std::fmt;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use url::{Host, Url};

use crate::Result;
use crate::error::refuse;

/// Displaying it leaves out all that may be secret.
#[derive(Clone)]
pub struct Address {
    /// All but the path.
    url: Url,
    /// Unlike a `Url`'s, it may be empty.
    pub path: String,
    /// Even the scheme's own, if it was typed, since a run folder knows its target by the displayed text.
    port: Option<u16>,
}

pub fn is_url(target: &str) -> bool {
    target.contains("://")
}

/// A URL as it may be stored and shown. Anything else stays as it is.
pub fn without_secrets(typed: &str) -> String {
    if !is_url(typed) {
        return typed.into();
    }
    match Address::try_parse(typed) {
        Some(address) => address.to_string(),
        None => String::new(),
    }
}

impl Address {
    /// The error names `flag`. It does not repeat the URL, which may hold a secret.
    pub fn parse(flag: &str, typed: &str) -> Result<Self> {
        match Self::try_parse(typed) {
            Some(address) => Ok(address),
            None => {
                refuse!("{flag} is not an http or https URL such as http://127.0.0.1:8080/v2/models/loans")
            }
        }
    }

    pub fn try_parse(typed: &str) -> Option<Self> {
        let url = Url::parse(typed).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
        let host = url.host_str()?;
        let port = url.port().or_else(|| {
            let usual = url.port_or_known_default()?;
            typed.to_lowercase().contains(&format!("{host}:{usual}")).then_some(usual)
        });
        Some(Self { path: url.path().into(), url, port })
    }

    pub fn host(&self) -> &str {
        self.url.host_str().expect("an HTTP URL has a host")
    }

    /// It is judged by its spelling alone. No name is looked up.
    pub fn is_loopback(&self) -> bool {
        match self.url.host() {
            Some(Host::Ipv4(ip)) => ip.is_loopback(),
            Some(Host::Ipv6(ip)) => ip.to_canonical().is_loopback(),
            _ => self.host() == "localhost",
        }
    }

    pub fn is_encrypted(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub fn with_path(&self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    pub fn with_suffix(&self, suffix: &str) -> Self {
        self.with_path(format!("{}{suffix}", self.path))
    }

    /// The address to which `suffix` belongs, whether or not this one ends in it already.
    pub fn without_suffix(&self, suffix: &str) -> Self {
        if suffix.is_empty() {
            return self.clone();
        }
        let path = self.path.trim_end_matches('/');
        self.with_path(path.strip_suffix(suffix).unwrap_or(path))
    }

    /// Where a `Location` header leads, unless that is another scheme, host or port.
    pub fn following(&self, location: &str) -> Option<Self> {
        let next =
            self.with_secrets().join(location).ok().filter(|next| next.origin() == self.url.origin())?;
        let mut url = self.url.clone();
        url.set_query(next.query());
        Some(Self { url, path: next.path().into(), port: self.port })
    }

    /// The password and the query's values, in each spelling in which a service may repeat them.
    pub fn secrets(&self) -> Vec<String> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let user = self.url.username();
        let password = self.url.password();
        // A user name without a password is a key.
        let mut as_typed = vec![password.unwrap_or(user)];
        for pair in self.url.query().unwrap_or_default().split('&') {
            as_typed.push(pair.split_once('=').map_or(pair, |(_, value)| value));
        }
        let mut secrets = Vec::new();
        for secret in as_typed {
            secrets.push(secret.to_owned());
            secrets.push(decoded(secret));
        }
        if !user.is_empty() || password.is_some() {
            // Basic authentication sends the credentials in Base64.
            let credentials = format!("{user}:{}", password.unwrap_or_default());
            secrets.push(BASE64_STANDARD.encode(decoded(&credentials)));
        }
        secrets
    }

    /// The whole URL, which is only for sending.
    pub fn with_secrets(&self) -> Url {
        let mut url = self.url.clone();
        url.set_path(&self.path);
        url
    }
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.port.map_or(String::new(), |port| format!(":{port}"));
        write!(out, "{}://{}{port}{}", self.url.scheme(), self.host(), self.path)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn address(typed: &str) -> Address {
        Address::parse("--target", typed).unwrap()
    }

    #[test]
    fn only_the_machine_itself_is_loopback() {
        for own in [
            "http://127.0.0.1",
            "http://127.8.0.9:1/x",
            "HTTPS://LocalHost/",
            "http://[::1]:80",
            "http://[::ffff:127.0.0.1]",
        ] {
            assert!(address(own).is_loopback(), "{own}");
        }
        for other in [
            "http://127.0.0.1.invalid",
            "http://localhost.invalid",
            "http://127.0.0.1@model.invalid",
            "http://192.0.2.1",
            "http://0.0.0.0",
        ] {
            assert!(!address(other).is_loopback(), "{other}");
        }
    }

    #[test]
    fn secrets_are_sent_and_never_shown() {
        let typed = "https://me:hunter2@model.invalid:8443/v2/models/a?key=a%2Bc=&token";
        assert_eq!(address(typed).with_secrets().as_str(), typed);
        assert_eq!(address(typed).to_string(), "https://model.invalid:8443/v2/models/a");
        assert_eq!(address("https://model.invalid:443").to_string(), "https://model.invalid:443/");
        assert!(
            ["hunter2", "a%2Bc=", "a+c=", "token", "bWU6aHVudGVyMg=="]
                .iter()
                .all(|&spelling| address(typed).secrets().contains(&spelling.into()))
        );
        for bad in [
            "ftp://me:hunter2@a/",
            "http://me:hunter2@a b/",
            "http://me:hunter2@a:99999/",
            "http://:80/hunter2",
        ] {
            assert!(!Address::parse("--target", bad).err().unwrap().to_string().contains("hunter2"));
        }
    }

    #[test]
    fn a_redirect_may_not_leave_the_origin() {
        let from = address("https://model.invalid/a");
        let to = |location| from.following(location).map(|address| address.path);
        assert_eq!([to("/b"), to("https://MODEL.invalid:443/b")], [Some("/b".into()), Some("/b".into())]);
        assert_eq!(to("c/d"), Some("/c/d".into()));
        for away in [
            "//other.invalid/b",
            "http://model.invalid/b",
            "https://model.invalid:1/b",
            "https://model.invalid@other.invalid/",
        ] {
            assert_eq!(to(away), None, "{away}");
        }
    }
}
