//! Fitting a model to examples that are all at hand.
//!
//! For a table, `selection` chooses a `blend` of `candidate`s, and `table` fits it with `smooth`, `boosting`
//! and `network`. For pictures and texts, `head` fits a kernel machine with `ridge`.

pub mod blend;
mod boosting;
mod candidate;
pub mod head;
mod loss;
mod network;
mod race;
pub mod recipe;
mod ridge;
mod samples;
mod selection;
mod smooth;
pub mod table;
pub mod targets;
mod thinning;
pub(super) mod train;
mod tree;
pub(super) mod whitening;

pub use selection::Selection;
pub use thinning::MOST_LEARNED;
