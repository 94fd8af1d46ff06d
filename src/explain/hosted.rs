//! An explainer of the calling program's, such as DiCE in Python, whose counterfactuals the target labels.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::{Counterfactuals, Explainer};
use crate::data::{AnswerLog, Inputs, Table};
use crate::target::{Metered, Purpose, Target};
use crate::{Error, Result};

/// Proposes counterfactuals, without saying what the target makes of them.
pub trait Proposer: Send + Sync {
    /// Which of `k`, `freeze` and `range` it reads.
    fn reads(&self) -> &[String];

    /// For each counterfactual, the position of the row that it explains, and a list of its cells.
    fn propose(&self, rows: &Table, seed: u64, settings: &Value) -> Result<Vec<(usize, Value)>>;

    /// As [`Explainer::fingerprint`].
    fn fingerprint(&self) -> String;
}

pub struct HostedExplainer {
    proposer: Arc<dyn Proposer>,
    /// An object with the settings that the proposer reads.
    settings: Value,
    target: Metered,
}

impl HostedExplainer {
    pub fn new(proposer: &Arc<dyn Proposer>, settings: Map<String, Value>, target: &Metered) -> Self {
        let target = target.counted_as(Purpose::Explainer);
        Self { proposer: Arc::clone(proposer), settings: settings.into(), target }
    }
}

impl Explainer for HostedExplainer {
    fn explain(&self, rows: &Table, seed: u64) -> Result<Counterfactuals> {
        let proposed = self.proposer.propose(rows, seed, &self.settings)?;
        if proposed.is_empty() {
            return Counterfactuals::new(rows.pick([]), Vec::new(), Vec::new());
        }
        let cells: Vec<&Value> = proposed.iter().map(|(_, cells)| cells).collect();
        let found = AnswerLog::rows_of_json(&cells, rows.schema())
            .map_err(|cause| Error::Input(format!("the explainer's counterfactuals: {cause}")))?;
        let answers = self.target.answer(&Inputs::Table(found.clone()))?;
        let explained = answers.answered().map(|at| proposed[at].0).collect();
        Counterfactuals::new(
            found.pick(answers.answered()),
            explained,
            answers.labels().map(String::from).collect(),
        )
    }

    fn fingerprint(&self) -> String {
        self.proposer.fingerprint()
    }
}
