//! An explainer of the calling program's, such as DiCE in Python, whose counterfactuals the target labels.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::{Counterfactuals, Explainer, Options};
use crate::data::{AnswerLog, Inputs, Table};
use crate::target::metered::Purpose;
use crate::target::{OpenedTarget, Target};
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

#[derive(Clone)]
pub struct Hosted {
    proposer: Arc<dyn Proposer>,
    target: OpenedTarget,
    /// All that bears on its counterfactuals.
    pub settings: Value,
}

impl Hosted {
    pub fn new(proposer: &Arc<dyn Proposer>, target: &OpenedTarget, options: &Options) -> Self {
        let all = json!(options);
        let mut settings: Map<_, _> =
            proposer.reads().iter().map(|key| (key.clone(), all[key].clone())).collect();
        settings.insert("custom explainer".into(), proposer.fingerprint().into());
        Self { proposer: Arc::clone(proposer), target: target.clone(), settings: settings.into() }
    }

    /// With the settings that a trial stored, unless those are another explainer's.
    pub fn with_stored_settings(
        proposer: &Arc<dyn Proposer>,
        target: &OpenedTarget,
        stored: &BTreeMap<String, Value>,
    ) -> Option<Self> {
        if *stored.get("custom explainer")? != proposer.fingerprint() {
            return None;
        }
        let read = |key: &String| Some((key.clone(), stored.get(key)?.clone()));
        let settings: Map<_, _> = proposer.reads().iter().map(read).collect::<Option<_>>()?;
        Some(Self { proposer: Arc::clone(proposer), target: target.clone(), settings: settings.into() })
    }

    /// `target` is the one that it was made for, perhaps with other books.
    pub fn on(&self, target: &OpenedTarget) -> Self {
        Self { target: target.counted_as(Purpose::Explainer), ..self.clone() }
    }
}

impl Explainer for Hosted {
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
        self.settings.to_string()
    }
}
