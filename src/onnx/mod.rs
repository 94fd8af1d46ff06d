//! The ONNX format, and the runtime that runs it.

pub mod proto;
pub mod runtime;
