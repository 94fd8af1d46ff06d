//! JSON as Python writes it, which may hold `NaN` and `Infinity`.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{Formatter, Serializer};

/// `NaN` and `Infinity` become null.
pub fn from_python(text: &str) -> Result<Value, String> {
    if !text.contains("NaN") && !text.contains("Infinity") {
        return serde_json::from_str(text).map_err(|cause| cause.to_string());
    }
    // JSON5 has the two words, but its parser has no limit on nesting, so the strict one goes first.
    let strict = text.replace("NaN", "0.0").replace("Infinity", "0.000000");
    serde_json::from_str::<Value>(&strict).map_err(|cause| cause.to_string())?;
    json5::from_str(text).map_err(|cause| cause.to_string())
}

/// Writes each null as `NaN`.
pub fn with_nan(json: &Value) -> Vec<u8> {
    struct NullAsNan;

    impl Formatter for NullAsNan {
        fn write_null<W: ?Sized + Write>(&mut self, writer: &mut W) -> io::Result<()> {
            writer.write_all(b"NaN")
        }
    }

    let mut bytes = Vec::new();
    json.serialize(&mut Serializer::with_formatter(&mut bytes, NullAsNan)).expect("it is JSON");
    bytes
}
