//! How a defence is typed: parts joined by `+`, each a name with its values after colons.

use std::ops::RangeInclusive;

/// What is wrong with a part, in words that follow the part itself.
pub type Mistake = &'static str;

/// One part of a defence, such as `noise:0.1:keyed`.
pub struct Part<'a> {
    /// As it was typed.
    pub text: &'a str,
    /// In lower case, and with hyphens for underscores.
    pub name: String,
    /// All that follows the first colon, for a value that may hold colons itself.
    pub after_name: Option<&'a str>,
    pub values: Vec<&'a str>,
}

/// Splits at each `+` that a word follows, since a class may be called `A+` or `65+`.
pub fn parts(typed: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    let mut start = 0;
    for (plus, _) in typed.match_indices('+') {
        if typed[plus + 1..].trim_start().starts_with(char::is_alphabetic) {
            parts.push(Part::new(&typed[start..plus]));
            start = plus + 1;
        }
    }
    parts.push(Part::new(&typed[start..]));
    parts
}

impl<'a> Part<'a> {
    fn new(text: &'a str) -> Self {
        let text = text.trim();
        let (name, after_name) = match text.split_once(':') {
            Some((name, rest)) => (name, Some(rest.trim())),
            None => (text, None),
        };
        let values = match after_name {
            Some(rest) => rest.split(':').map(str::trim).collect(),
            None => Vec::new(),
        };
        Self { text, name: name.trim().to_lowercase().replace('_', "-"), after_name, values }
    }
}

pub fn whole_number(value: &str, range: RangeInclusive<usize>) -> Result<usize, Mistake> {
    match value.parse() {
        Ok(number) if range.contains(&number) => Ok(number),
        _ => Err("needs a whole number in its range"),
    }
}

/// A number above 0 and at most `most`.
pub fn positive(value: &str, most: f64) -> Result<f64, Mistake> {
    match value.parse() {
        Ok(number) if number > 0.0 && number <= most => Ok(number),
        _ => Err("needs a number in its range"),
    }
}

/// The same, for a value that may be left out.
pub fn positive_or(default: f64, value: Option<&&str>, most: f64) -> Result<f64, Mistake> {
    match value {
        Some(value) => positive(value, most),
        None => Ok(default),
    }
}
