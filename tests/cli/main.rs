//! Mimetry as its users meet it. This is one test program, since each takes long to link.

mod audit;
mod bad_input;
mod bench;
mod cells;
mod changes;
mod clients;
mod cluster;
mod columns;
#[cfg(unix)]
mod credentials;
mod decisions;
mod defences;
mod durability;
mod encoders;
mod explain;
mod faults;
mod files;
mod formats;
mod gates;
mod gpu;
mod images;
mod layers;
mod library;
mod log;
mod methods;
mod mock;
mod onnx;
mod photographs;
mod presets;
#[cfg(unix)]
mod privacy;
mod protocols;
mod recovery;
mod refusals;
mod regression;
mod replies;
mod resume;
mod sandbox;
mod serve;
mod tables;
mod texts;
mod train;
mod transport;
mod tutorial;
mod verdict;
mod watermark;
