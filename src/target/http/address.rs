//! A URL, whose password and query may be secrets.

use std::fmt;
use std::net::IpAddr;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;
use ureq::http::Uri;

use crate::Result;
use crate::error::refuse;

/// Displaying it leaves out all that may be secret.
#[derive(Clone)]
pub struct Address {
    scheme: String,
    /// `user:password`.
    credentials: Option<String>,
    host: String,
    port: Option<u16>,
    pub path: String,
    query: Option<String>,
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
            None => refuse!(
                "{flag} is not an http or https URL such as http://127.0.0.1:8080/v2/models/loans; write a space in it as %20"
            ),
        }
    }

    pub fn try_parse(typed: &str) -> Option<Self> {
        let uri: Uri = typed.trim().parse().ok()?;
        let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
        let authority = uri.authority().filter(|authority| !authority.host().is_empty())?;
        let has_port = !authority.as_str().ends_with(authority.host());
        if has_port && authority.port_u16().is_none() {
            return None;
        }
        Some(Self {
            scheme: scheme.into(),
            credentials: authority.as_str().rsplit_once('@').map(|(credentials, _)| credentials.into()),
            host: authority.host().to_lowercase(),
            port: authority.port_u16(),
            path: uri.path().into(),
            query: uri.query().map(String::from),
        })
    }

    /// It is judged by its spelling alone. No name is looked up.
    pub fn is_loopback(&self) -> bool {
        let ip = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost" || ip.is_ok_and(|ip| ip.to_canonical().is_loopback())
    }

    pub fn is_encrypted(&self) -> bool {
        self.scheme == "https"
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
        let is_path = location.starts_with('/') && !location.starts_with("//");
        let url = if is_path { format!("{}{location}", self.with_path("")) } else { location.into() };
        let next = Self::try_parse(&url)?;
        if next.origin() != self.origin() {
            return None;
        }
        Some(Self { credentials: self.credentials.clone(), ..next })
    }

    fn origin(&self) -> (&str, &str, u16) {
        let usual_port = if self.is_encrypted() { 443 } else { 80 };
        (&self.scheme, &self.host, self.port.unwrap_or(usual_port))
    }

    /// The password and the query's values, in each spelling in which a service may repeat them.
    pub fn secrets(&self) -> Vec<String> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut as_typed = Vec::new();
        if let Some(credentials) = &self.credentials {
            as_typed.push(after_first(':', credentials));
        }
        if let Some(query) = &self.query {
            as_typed.extend(query.split('&').map(|pair| after_first('=', pair)));
        }
        let mut secrets = Vec::new();
        for secret in as_typed {
            secrets.push(secret.to_owned());
            secrets.push(decoded(secret));
        }
        // Basic authentication sends the credentials in Base64.
        if let Some(credentials) = &self.credentials {
            for spelling in [credentials.clone(), format!("{credentials}:"), decoded(credentials)] {
                secrets.push(BASE64_STANDARD.encode(spelling));
            }
        }
        secrets
    }

    /// The whole URL, which is only for sending.
    pub fn with_secrets(&self) -> String {
        let credentials =
            self.credentials.as_ref().map_or(String::new(), |credentials| format!("{credentials}@"));
        let query = self.query.as_ref().map_or(String::new(), |query| format!("?{query}"));
        self.to_string().replacen("://", &format!("://{credentials}"), 1) + &query
    }
}

/// All of `text`, if it has no `separator`.
fn after_first(separator: char, text: &str) -> &str {
    text.split_once(separator).map_or(text, |(_, rest)| rest)
}

impl fmt::Display for Address {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let port = self.port.map_or(String::new(), |port| format!(":{port}"));
        write!(out, "{}://{}{port}{}", self.scheme, self.host, self.path)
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
        assert_eq!(address(typed).with_secrets(), typed);
        assert_eq!(address(typed).to_string(), "https://model.invalid:8443/v2/models/a");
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
