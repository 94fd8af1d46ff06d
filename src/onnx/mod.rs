//! The ONNX format, and the runtime that runs it.

pub mod proto;
pub mod runtime;

/// Starts the name of every node that `protect` adds to a file.
pub const WATERMARK_PREFIX: &str = "/watermark/";
/// Is put before the name of each tensor that those nodes replace.
pub const UNMARKED_PREFIX: &str = "/unmarked/";
