//! Small helpers that every layer may use.

pub mod checkpoint;
pub mod files;
pub mod memory;
pub mod names;
pub mod numbers;
pub mod progress;
pub mod rng;
pub mod text;
pub mod threads;
