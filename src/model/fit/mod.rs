//! Fitting a model to examples that are all at hand.
//!
//! For a table, `selection` chooses a `blend` of `candidate`s, and `table` fits it with `smooth`, `boosting`
//! and `network`.

pub mod blend;
mod boosting;
mod candidate;
mod loss;
mod network;
mod race;
pub mod recipe;
mod samples;
mod selection;
mod smooth;
pub mod table;
pub mod targets;
pub(super) mod train;
mod tree;

pub use selection::Selection;
