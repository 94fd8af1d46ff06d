//! A target that the calling program supplies.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Answers, Target};
use crate::Result;
use crate::data::{InputSpec, Inputs};

/// A target of the calling program's.
#[derive(Clone)]
pub struct Custom {
    /// What answers.
    pub target: Arc<dyn Target>,
    /// The data that it takes.
    pub input_spec: InputSpec,
    /// Whether pixels may be finer than 8 bits.
    pub takes_floats: bool,
    /// By the name of a column, the levels that the target's encoder knows.
    pub known_levels: HashMap<String, Vec<String>>,
    /// The same target, if it is a Python object.
    pub python: Option<Arc<dyn PythonModel>>,
}

impl Custom {
    /// A Rust program's target, which says nothing of what it takes.
    pub fn new(target: Arc<dyn Target>) -> Self {
        Self {
            target,
            input_spec: InputSpec::All,
            takes_floats: true,
            known_levels: HashMap::new(),
            python: None,
        }
    }
}

/// The further ways in which a Python model can be asked, to check that it is asked rightly.
pub trait PythonModel: Send + Sync {
    /// `None` if the model raises an exception.
    fn try_answer(&self, inputs: &Inputs) -> Result<Option<Answers>>;

    /// Its answers to the user's own inputs at these positions, which do not pass through Mimetry.
    /// `None` where the user gave none that the model takes, as with a path.
    fn answer_own(&self, positions: &[usize]) -> Result<Option<Answers>>;
}
