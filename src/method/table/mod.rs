//! Methods for tables, and the parts that they share.

pub mod active;
mod candidates;
pub mod clamping;
pub mod counterfactual;
pub mod dualcf;
pub mod equations;
mod knowledge;
pub mod log;
pub mod pool;
pub mod random;
mod transfer_set;
use transfer_set as transfer;

pub use knowledge::{KnowledgeLevel, TableKnowledge};
pub use transfer::memory;
