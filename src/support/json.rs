//! JSON as Python writes it, which may hold `NaN` and `Infinity`.

use serde_json::Value;

/// Those become null.
pub fn from_python(text: &str) -> Result<Value, String> {
    // JSON5 has the two words, but its parser has no limit on nesting, so the strict one goes first.
    let strict = text.replace("NaN", "0.0").replace("Infinity", "0.000000");
    serde_json::from_str::<Value>(&strict).map_err(|cause| cause.to_string())?;
    json5::from_str(text).map_err(|cause| cause.to_string())
}
