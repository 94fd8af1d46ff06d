//! Fitting a model to examples that are all at hand.

pub mod boosting;
pub mod network;
pub mod recipe;
pub mod samples;
pub mod smooth;
pub mod table;
pub mod train;
