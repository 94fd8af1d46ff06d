//! The work of the smaller commands, which take an audit's settings.

pub mod bench;
pub mod demo;
pub mod explain;
pub mod predict;
pub mod presets;
pub mod probe;
pub mod protect;
pub mod reproduce;
pub mod serve;
pub mod slurm;
pub mod train;
pub mod verify;
