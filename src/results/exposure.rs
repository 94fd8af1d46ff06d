//! What is measured beside the trials: a model that asks nothing, and what each client of a log could make.

use serde::{Deserialize, Serialize};

use super::Level;
use crate::score::HeldOut;

/// How far a model that learned the true labels alone agrees with the target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NoQueries {
    /// How many it learned.
    pub labels: usize,
    #[serde(flatten)]
    pub score: HeldOut,
}

/// One client of a log, and the copy that its own answers give.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Client {
    pub client: String,
    pub queries: usize,
    /// `None` if it asked about every scoring input.
    pub fidelity: Option<f64>,
    pub level: Level,
    /// The fewest of its first queries that were found to reach its level. `None` without a copy.
    pub enough_queries: Option<usize>,
    /// The time of the last of those, as the log writes it.
    pub since: Option<String>,
}

/// The copies from one client's first queries. The last is from all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClientCurve {
    pub client: String,
    pub points: Vec<ClientPoint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClientPoint {
    pub queries: usize,
    /// That of the last of those queries, as the log writes it.
    pub time: Option<String>,
    pub score: HeldOut,
}
