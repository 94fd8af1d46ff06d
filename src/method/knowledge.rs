//! What a method knows before its first query, which differs with the kind of input.

use super::{ImageKnowledge, TableKnowledge, Task};
use crate::data::{InputKind, Inputs};
use crate::model::Input;

/// The knowledge of any kind of input, as the planner holds it.
#[derive(Clone)]
pub enum Knowledge {
    Table(TableKnowledge),
    Image(ImageKnowledge),
}

impl Knowledge {
    /// What a copy learns from.
    pub fn input(&self) -> Input {
        match self {
            Self::Table(knowledge) => knowledge.input(),
            Self::Image(knowledge) => Input::Image(knowledge.working_shape),
        }
    }
}

/// The knowledge of one kind of input, as a method holds it. Each folder of methods implements it once.
pub trait OfOneKind: Sized {
    const KIND: InputKind;

    /// A batch of queries, such as a table or some images.
    type Queries;

    /// `None` if the knowledge is of another kind.
    fn from_any(knowledge: &Knowledge) -> Option<Self>;

    fn to_inputs(queries: Self::Queries) -> Inputs;

    /// `None` if the inputs are of another kind.
    fn from_inputs(inputs: Inputs) -> Option<Self::Queries>;

    /// Roughly the bytes that a trial takes, for a method that makes no estimate of its own.
    fn usual_memory(task: &Task<Self>) -> usize;
}
