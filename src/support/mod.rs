//! Small helpers that every layer may use.

pub mod checkpoint;
pub mod files;
pub mod interrupt;
pub mod memory;
pub mod names;
pub mod numbers;
pub mod panics;
pub mod progress;
pub mod records;
pub mod rng;
pub mod text;
pub mod threads;
