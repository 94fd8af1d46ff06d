//! Headers, tokens and environment variables, which reach the service and no file or message.

use std::sync::Mutex;

use reqwest::header::{
    CONNECTION, CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue, TRANSFER_ENCODING, USER_AGENT,
};

use crate::Result;
use crate::error::refuse;
use crate::support::threads::lock;

/// Hiding anything shorter would only garble messages.
const SHORTEST_SECRET: usize = 4;
/// A shorter part of a header may be a word in the name of a class.
const SHORTEST_SECRET_IN_LABEL: usize = 8;
const LONGEST_MESSAGE: usize = 300;

/// The texts to hide, the longest first, so that no part of one is left standing.
#[derive(Default)]
pub struct Secrets(Mutex<Vec<String>>);

impl Secrets {
    pub fn add(&self, secret: &str) {
        // A server may repeat a token without the word before it, or as JSON writes it.
        let escaped = serde_json::Value::from(secret).to_string();
        let with_escaped_slashes = escaped.replace('/', r"\/");
        let whole = [secret, escaped.trim_matches('"'), with_escaped_slashes.trim_matches('"')];
        let mut known = lock(&self.0);
        for spelling in whole.into_iter().chain(secret.split([' ', ';', ',', '='])) {
            if spelling.len() >= SHORTEST_SECRET && !known.iter().any(|secret| secret == spelling) {
                known.push(spelling.into());
            }
        }
        known.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    /// Replaces each `${NAME}` or `$NAME` by that environment variable, and `$$` by `$`.
    /// The values become secrets. An error calls the text `owner`.
    pub fn expand(&self, owner: &str, typed: &str) -> Result<String> {
        let expanded = shellexpand::env_with_context(typed, |name| {
            let value = std::env::var(name).unwrap_or_default().trim().to_owned();
            if value.is_empty() {
                return Err(());
            }
            self.add(&value);
            Ok(Some(value))
        });
        let name = match expanded {
            Ok(expanded) => return Ok(expanded.into()),
            Err(unset) => unset.var_name,
        };
        // What follows a stray `$` is part of a secret, so a name is shown only if it is clearly a variable's.
        if typed.contains(&format!("${{{name}")) || typed.ends_with(&format!(" ${name}")) {
            refuse!("{owner} needs the environment variable {name}, which is not set or is empty");
        }
        refuse!("{owner} has a $ that names no environment variable; write a plain one as $$")
    }

    /// Parses lines of `Name: value`. The values become secrets.
    pub fn headers(&self, typed: &[String]) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for line in typed {
            let Some((name, value)) = split_header(line) else {
                refuse!("a --header is not of the form 'Name: value'");
            };
            if [USER_AGENT, CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING].contains(&name) {
                refuse!("Mimetry sets the header {name} itself; leave it out");
            }
            let value = self.expand(&format!("the header {name}"), value)?;
            self.add(value.trim());
            let Ok(mut value) = HeaderValue::from_str(value.trim()) else {
                refuse!("the header {name} holds a line break or another control character");
            };
            value.set_sensitive(true);
            headers.append(name, value);
        }
        Ok(headers)
    }

    /// `None` if `label` repeats no secret.
    pub fn hidden_in_label(&self, label: &str) -> Option<String> {
        let mut hidden: Option<String> = None;
        for secret in lock(&self.0).iter().filter(|secret| secret.len() >= SHORTEST_SECRET_IN_LABEL) {
            if label.contains(secret) {
                hidden = Some(hidden.as_deref().unwrap_or(label).replace(secret, "***"));
            }
        }
        hidden
    }

    /// Text from the network as one short line that is safe to show.
    pub fn scrub(&self, text: &str) -> String {
        let mut hidden = text.to_owned();
        for secret in lock(&self.0).iter() {
            hidden = hidden.replace(secret, "***");
        }
        let words: Vec<&str> = hidden
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .collect();
        words.join(" ").chars().take(LONGEST_MESSAGE).collect()
    }
}

fn split_header(line: &str) -> Option<(HeaderName, &str)> {
    let (name, value) = line.split_once(':')?;
    Some((name.trim().parse().ok()?, value))
}
