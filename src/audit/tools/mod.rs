//! The work of the smaller commands, which take an audit's settings.

pub mod demo;
pub mod explain;
pub mod predict;
pub mod probe;
pub mod rehearsal;
pub mod train;
