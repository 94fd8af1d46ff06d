//! What the oracle needs of the API under audit.

use crate::Result;
use crate::data::Inputs;
use crate::explain::Counterfactuals;
use crate::target::Answers;

/// The target as one trial meets it, with whatever explainer and defence stand before it.
pub trait Api {
    /// Answers the batch that follows the trial's first `spent` queries.
    fn respond(&self, inputs: &Inputs, spent: usize) -> Result<Response>;

    /// On a resume, hands back the state that came with the responses in the ledger.
    fn restore(&self, state: &[Vec<f32>]);
}

pub struct Response {
    pub answers: Answers,
    pub counterfactuals: Option<Counterfactuals>,
    /// What an API with a memory has added to it. The ledger keeps this, and no method sees it.
    pub state: Vec<Vec<f32>>,
}
