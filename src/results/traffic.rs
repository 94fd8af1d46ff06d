//! The account of all the rows that an endpoint was sent.

use serde::{Deserialize, Serialize};

/// The rows sent to a URL, over all the runs in a folder. `sent` is the sum of the others.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Traffic {
    /// Every row that was sent, which is what the service counts.
    pub sent: usize,
    /// The trials' queries.
    pub budget: usize,
    /// The scoring inputs.
    pub scoring: usize,
    /// The rows with which each run first tried the target, and then checked that it stayed the same.
    pub probe: usize,
    /// The rows that an explainer sent, or that were sent to the service's own explainer.
    pub explainer: usize,
    /// Rows sent again after a fault or a crash, or to find a row that the service refuses.
    /// Answers that no ledger holds yet count here too.
    pub retries: usize,
}
