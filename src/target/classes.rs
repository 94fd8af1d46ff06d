//! The names that `--classes` gives to a target's classes.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use super::Answers;
use crate::Result;
use crate::error::refuse;
use crate::support::names;

#[derive(Clone, Default)]
pub struct ClassNames {
    /// Empty if the target keeps its own names.
    names: Vec<String>,
    /// Whether a target without scores already gives these names as labels. Its first labels decide that.
    target_uses_names: Arc<OnceLock<bool>>,
}

impl ClassNames {
    pub fn new(names: &[String]) -> Result<Self> {
        if names.iter().collect::<HashSet<_>>().len() < names.len() {
            refuse!("--classes names a class twice");
        }
        Ok(Self { names: names.to_vec(), target_uses_names: Arc::default() })
    }

    pub fn check_one_for_each(&self, classes: &[String]) -> Result<()> {
        let given = self.names.len();
        if given > 0 && given != classes.len() {
            let own = names::list(classes);
            refuse!("--classes has {given} names; give one for each of the target's, in its order: {own}");
        }
        Ok(())
    }

    /// The name of the class with this number.
    pub fn numbered(&self, number: &str) -> Option<&String> {
        self.names.get(number.parse::<usize>().ok()?)
    }

    pub fn apply_to(&self, mut answers: Answers) -> Result<Answers> {
        if self.names.is_empty() {
            return Ok(answers);
        }
        if answers.scores.is_some() {
            self.rename_by_position(&mut answers.classes)?;
        } else {
            self.rename_by_number(&mut answers.classes)?;
        }
        Ok(answers)
    }

    fn rename_by_position(&self, classes: &mut Vec<String>) -> Result<()> {
        self.check_one_for_each(classes)?;
        let are_listed = classes.iter().all(|class| self.names.contains(class));
        let are_numbers = classes.iter().all(|class| self.numbered(class).is_some());
        // If the user only lists the target's own names in another order, that is no reason to swap them.
        if !are_listed || are_numbers {
            classes.clone_from(&self.names);
        }
        Ok(())
    }

    /// Without scores, the classes have no order but their numbers.
    fn rename_by_number(&self, classes: &mut [String]) -> Result<()> {
        if classes.is_empty() {
            return Ok(());
        }
        let is_name = |class: &String| self.names.contains(class) && self.numbered(class).is_none();
        let are_first = self.target_uses_names.get().is_none();
        if *self.target_uses_names.get_or_init(|| classes.iter().any(is_name)) {
            return Ok(());
        }
        for class in classes {
            let Some(name) = self.numbered(class) else {
                // Text after numbers is likely an error message, which the audit's checks look into.
                if !are_first && names::as_number(class).is_none() {
                    continue;
                }
                refuse!(
                    "--classes names the labels from 0 upward, and has no name for {class:?}; leave it out, and spell the data's labels as the target does"
                );
            };
            class.clone_from(name);
        }
        Ok(())
    }
}
