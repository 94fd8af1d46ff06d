//! What typed text may mean. On a command line `1` may be a number or a name, and `a,b` one value or two.

use serde_json::Value;

/// How many values a setting takes, and how they are typed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arity {
    One,
    /// A list, typed as `a,b`.
    CommaSeparated,
    /// A list whose items may hold commas, so text is one item.
    Repeatable,
}

/// The values that `typed` may stand for, the likeliest first.
pub fn readings(typed: &Value, arity: Arity) -> Vec<Value> {
    let items = match (parsed(typed), arity) {
        (Value::Null, _) => return Vec::new(),
        (list @ Value::Array(_), Arity::One) => return vec![list],
        (value, Arity::One) => return vec![value, as_text(typed)],
        (Value::Array(items), _) => items,
        _ => match typed.as_str() {
            Some("") => Vec::new(),
            Some(text) if arity == Arity::CommaSeparated => split_at_commas(text),
            _ => vec![typed.clone()],
        },
    };
    vec![items.iter().map(parsed).collect(), items.iter().map(as_text).collect()]
}

/// The values of a sweep: a TOML list, or else text with commas between them.
pub fn swept_values(typed: &Value) -> Vec<Value> {
    match (parsed(typed), typed.as_str()) {
        (Value::Array(values), _) => values,
        (_, Some(text)) => split_at_commas(text),
        (_, None) => vec![typed.clone()],
    }
}

pub fn is_list(typed: &Value) -> bool {
    parsed(typed).is_array()
}

/// Text as a TOML value, or as a number that TOML would not take, such as `.5`. Anything else stays as it is.
fn parsed(typed: &Value) -> Value {
    let Some(text) = typed.as_str() else { return typed.clone() };
    let as_toml = text.parse::<toml::Value>().ok().and_then(|value| serde_json::to_value(value).ok());
    match as_toml.or_else(|| text.parse::<f64>().ok().map(Value::from)) {
        // JSON has no infinity or NaN, and turns them into null.
        None | Some(Value::Null | Value::Object(_)) => typed.clone(),
        Some(value) => value,
    }
}

fn as_text(value: &Value) -> Value {
    if value.is_string() { value.clone() } else { value.to_string().into() }
}

fn split_at_commas(text: &str) -> Vec<Value> {
    text.split(',').map(|item| item.trim().into()).collect()
}
