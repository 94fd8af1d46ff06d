//! Mimetry as its users meet it. This is one test program, since each takes long to link.

mod audit;
mod bad_input;
mod explain;
mod gpu;
mod images;
mod library;
mod log;
mod methods;
mod onnx;
mod presets;
mod resume;
mod sandbox;
mod tables;
mod train;
