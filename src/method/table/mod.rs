//! Methods for tables, and the parts that they share.

pub mod counterfactual;
mod knowledge;
pub mod random;
mod transfer;

pub use knowledge::{KnowledgeLevel, TableKnowledge};
