//! Small helpers that every layer may use.

pub mod access;
pub mod cancel;
pub mod checked;
pub mod checkpoint;
pub mod files;
pub mod interrupt;
pub mod json;
pub mod memory;
pub mod names;
pub mod numbers;
pub mod panics;
pub mod progress;
pub mod records;
pub mod rng;
pub mod setting_types;
pub mod text;
pub mod threads;
