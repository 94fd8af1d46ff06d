//! Headers and environment variables, which reach the service and no file or message.

use ureq::http::header::{CONNECTION, CONTENT_LENGTH, TRANSFER_ENCODING, USER_AGENT};
use ureq::http::{HeaderMap, HeaderName, HeaderValue};

use crate::Result;
use crate::error::refuse;

/// Hiding anything shorter would only garble messages.
const SHORTEST: usize = 4;
const LONGEST_MESSAGE: usize = 300;

#[derive(Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn add(&mut self, secret: &str) {
        // A server may repeat a token without the word before it, or as JSON writes it.
        let escaped = serde_json::Value::from(secret).to_string();
        let forms = [secret, escaped.trim_matches('"')].into_iter().chain(secret.split([' ', ';', ',', '=']));
        self.0.extend(forms.filter(|form| form.len() >= SHORTEST).map(String::from));
        self.0.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    }

    /// Replaces each `${NAME}` or `$NAME` by that environment variable, and `$$` by `$`.
    pub fn expand(&mut self, owner: &str, typed: &str) -> Result<String> {
        let variable =
            |name: &str| std::env::var(name).ok().filter(|value| !value.trim().is_empty()).ok_or(());
        let mut values = Vec::new();
        let expanded = shellexpand::env_with_context(typed, |name| {
            variable(name)
                .map(|value| Some(value.trim().to_owned()))
                .inspect(|value| values.extend(value.clone()))
        });
        values.iter().for_each(|value| self.add(value));
        match expanded {
            Ok(expanded) => Ok(expanded.into()),
            // What follows a stray `$` is part of a secret, not the name of a variable.
            Err(unset)
                if typed.contains(&format!("${{{}", unset.var_name))
                    || typed.ends_with(&format!(" ${}", unset.var_name)) =>
            {
                refuse!(
                    "{owner} needs the environment variable {}, which is not set or is empty",
                    unset.var_name
                )
            }
            Err(_) => refuse!("{owner} has a $ that names no environment variable; write a plain one as $$"),
        }
    }

    pub fn headers(&mut self, typed: &[String]) -> Result<HeaderMap> {
        let mut headers = HeaderMap::new();
        for line in typed {
            let parts =
                line.split_once(':').and_then(|(name, value)| Some((name.trim().parse().ok()?, value)));
            let Some((name, value)): Option<(HeaderName, _)> = parts else {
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

    /// Text from the network as one short line that is safe to show.
    pub fn scrub(&self, text: &str) -> String {
        let hidden = self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, "***"));
        let words: Vec<&str> = hidden
            .split(|c: char| c.is_whitespace() || c.is_control())
            .filter(|word| !word.is_empty())
            .collect();
        words.join(" ").chars().take(LONGEST_MESSAGE).collect()
    }
}
