//! Methods for images, and the parts that they share.

pub mod cabage;
mod clones;
mod generators;
mod learner;
pub mod random;
mod replay;
mod selection;
