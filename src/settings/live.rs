//! Objects of the calling program that take the place of a file or a built-in explainer. They are never stored.

use std::sync::Arc;

use crate::explain::{Explainer, Proposer};
use crate::target::Custom;

#[derive(Clone, Default)]
pub struct Live {
    pub target: Option<Custom>,
    /// The model that `verify` tests.
    pub suspect: Option<Custom>,
    pub explainer: Option<CustomExplainer>,
    /// What the report must say of how the calling program prepared the data.
    pub notes: Vec<String>,
}

#[derive(Clone)]
pub enum CustomExplainer {
    /// It labels its own counterfactuals.
    Rust(Arc<dyn Explainer>),
    /// It only proposes them, and the target labels them.
    Python(Arc<dyn Proposer>),
}
