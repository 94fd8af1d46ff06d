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
    match is_url(typed) {
        true => Address::parse("", typed).map_or(String::new(), |address| address.to_string()),
        false => typed.into(),
    }
}

impl Address {
    pub fn parse(flag: &str, typed: &str) -> Result<Self> {
        let parts = |uri: Uri| {
            let scheme = uri.scheme_str().filter(|scheme| ["http", "https"].contains(scheme))?;
            let authority = uri.authority().filter(|authority| !authority.host().is_empty())?;
            let ends_well = authority.port_u16().is_some() || authority.as_str().ends_with(authority.host());
            ends_well.then(|| Self {
                scheme: scheme.into(),
                credentials: authority.as_str().rsplit_once('@').map(|(credentials, _)| credentials.into()),
                host: authority.host().to_lowercase(),
                port: authority.port_u16(),
                path: uri.path().into(),
                query: uri.query().map(String::from),
            })
        };
        match typed.trim().parse().ok().and_then(parts) {
            Some(address) => Ok(address),
            None => refuse!(
                "{flag} is not an http or https URL such as http://127.0.0.1:8080/v2/models/loans; write a space in it as %20"
            ),
        }
    }

    /// This looks up no name.
    pub fn is_loopback(&self) -> bool {
        let ip = self.host.trim_matches(['[', ']']).parse::<IpAddr>();
        self.host == "localhost" || ip.is_ok_and(|ip| ip.to_canonical().is_loopback())
    }

    pub fn is_encrypted(&self) -> bool {
        self.scheme == "https"
    }

    pub fn at(&self, path: impl Into<String>) -> Self {
        Self { path: path.into(), ..self.clone() }
    }

    /// Where a `Location` header leads, unless that is another scheme, host or port.
    pub fn following(&self, location: &str) -> Option<Self> {
        let is_path = location.starts_with('/') && !location.starts_with("//");
        let next =
            Self::parse("", &if is_path { format!("{}{location}", self.at("")) } else { location.into() });
        let origin = |address: &Self| {
            (
                address.scheme.clone(),
                address.host.clone(),
                address.port.unwrap_or(if address.is_encrypted() { 443 } else { 80 }),
            )
        };
        let next = next.ok().filter(|next| origin(next) == origin(self))?;
        Some(Self { credentials: self.credentials.clone(), ..next })
    }

    /// In each form in which a service may repeat them.
    pub fn secrets(&self) -> Vec<String> {
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let passwords = self.credentials.iter().filter_map(|credentials| credentials.splitn(2, ':').last());
        let pairs = self.query.iter().flat_map(|query| query.split('&'));
        let typed = passwords.chain(pairs.filter_map(|pair| pair.splitn(2, '=').last()));
        let basic = self.credentials.iter().flat_map(|own| [own.clone(), format!("{own}:"), decoded(own)]);
        typed
            .flat_map(|secret| [secret.into(), decoded(secret)])
            .chain(basic.map(|own| BASE64_STANDARD.encode(own)))
            .collect()
    }

    pub fn with_secrets(&self) -> String {
        let credentials =
            self.credentials.as_ref().map_or(String::new(), |credentials| format!("{credentials}@"));
        let query = self.query.as_ref().map_or(String::new(), |query| format!("?{query}"));
        self.to_string().replacen("://", &format!("://{credentials}"), 1) + &query
    }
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
                .all(|&form| address(typed).secrets().contains(&form.into()))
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
