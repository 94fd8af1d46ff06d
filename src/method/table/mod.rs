//! Methods for tables, one file each, and the parts that they share.

methods! {
    active: Active, ActiveCounterfactual;
    counterfactual: Counterfactual;
    dualcf: DualCf;
    clamping: Clamping;
    equations: Equations;
    log: Log;
    pool: Pool;
    random: Random;
}

mod candidates;
mod knowledge;
mod learner;
mod scouting;
mod texts;
mod threshold;
mod transfer_set;

pub use knowledge::{KnowledgeLevel, TableKnowledge};
use knowledge::{TableJob, TableTask};
pub use learner::TableLearner;
