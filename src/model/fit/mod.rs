//! Fitting a model to examples that are all at hand.

mod boosting;
pub mod detached;
mod network;
pub mod recipe;
pub mod samples;
mod smooth;
pub mod table;
pub(super) mod train;
