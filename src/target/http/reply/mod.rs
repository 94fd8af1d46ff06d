//! From what a service says of each input to answers.
//!
//! The first replies of a run settle two things. A `reading` says where in a value its label and scores are, and
//! `inference` finds it unless the user's paths give it. A `score_layout` says what those scores mean.

mod choices;
mod field;
mod field_names;
mod inference;
mod one_output;
mod prediction;
mod reading;
mod score_layout;
#[cfg(test)]
mod tests;
mod volatile;

pub use choices::{Paths, choices_after};
pub use field_names::{is_answer, is_no_answer};
pub use inference::{Unclear, infer_reading};
pub use one_output::{fields_to_number, named_output};
pub use prediction::{Prediction, abridged, json_label};
pub use reading::{Reading, ScoreFields, Unreadable, is_error, listed_classes_in};
pub use score_layout::ScoreLayout;
pub use volatile::volatile_fields;

use crate::support::names;
use crate::target::form::ScoreKind;

/// What is known before the first answer.
#[derive(Clone, Copy, Default)]
pub struct Hints<'a> {
    /// From `--scores`.
    pub kind: Option<ScoreKind>,
    /// From `--classes`.
    pub classes: &'a [String],
    /// The data's true labels, sorted.
    pub true_labels: &'a [String],
    /// The names of fields that differ between two replies to one input.
    pub volatile: &'a [String],
}

impl Hints<'_> {
    fn is_volatile(&self, name: &str) -> bool {
        self.volatile.iter().any(|volatile| volatile == name)
    }

    pub fn names_a_class(&self, name: &str) -> bool {
        [self.classes, self.true_labels].iter().any(|classes| names::find_level(classes, name).is_some())
    }

    fn class_count(&self) -> Option<usize> {
        [self.classes.len(), self.true_labels.len()].into_iter().find(|&count| count > 1)
    }
}
