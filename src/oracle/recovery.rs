//! Copiers that know the defence. Each is a stage between a method and the oracle, and has no key of the owner's.

use serde::{Deserialize, Serialize};

use crate::defence::Defence;

/// How many queries [`Averaging`](super::Averaging) spends on each input.
pub(super) const VIEWS: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recovery {
    None,
    Average,
    Pbayes,
}

impl Recovery {
    /// Those that may undo some of this defence.
    pub fn against(defence: &Defence) -> Vec<Self> {
        let helping = [(Self::Average, defence.is_random()), (Self::Pbayes, defence.imitation().is_some())];
        helping.into_iter().filter_map(|(recovery, may_help)| may_help.then_some(recovery)).collect()
    }

    pub fn queries_an_input(self) -> usize {
        if self == Self::Average { VIEWS } else { 1 }
    }
}
