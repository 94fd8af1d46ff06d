//! The names that `--classes` gives to a target's classes.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use super::Answers;
use crate::Result;
use crate::error::refuse;
use crate::support::names;

#[derive(Clone, Default)]
pub struct ClassNames {
    classes: Vec<String>,
    /// Whether labels without scores are among `classes` already. The first ones settle that.
    are_named: Arc<OnceLock<bool>>,
}

impl ClassNames {
    pub fn new(classes: &[String]) -> Result<Self> {
        if classes.iter().collect::<HashSet<_>>().len() < classes.len() {
            refuse!("--classes names a class twice");
        }
        Ok(Self { classes: classes.to_vec(), are_named: Arc::default() })
    }

    pub fn check_names_for(&self, own: &[String]) -> Result<()> {
        if !self.classes.is_empty() && own.len() != self.classes.len() {
            let (given, own) = (self.classes.len(), names::list(own));
            refuse!("--classes has {given} names; give one for each of the target's, in its order: {own}");
        }
        Ok(())
    }

    pub fn renamed(&self, mut answers: Answers) -> Result<Answers> {
        if self.classes.is_empty() {
            return Ok(answers);
        }
        let is_listed = |class: &String| self.classes.contains(class);
        if answers.scores.is_some() {
            self.check_names_for(&answers.classes)?;
            // Another order of the target's own names is no reason to swap them.
            if !answers.classes.iter().all(is_listed)
                || answers.classes.iter().all(|class| self.numbered(class).is_some())
            {
                answers.classes.clone_from(&self.classes);
            }
            return Ok(answers);
        }
        // Without scores the classes have no order but their numbers.
        let are_named =
            || answers.classes.iter().any(|class| is_listed(class) && self.numbered(class).is_none());
        if !answers.classes.is_empty() && !*self.are_named.get_or_init(are_named) {
            for class in &mut answers.classes {
                match self.numbered(class) {
                    Some(name) => class.clone_from(name),
                    None => refuse!(
                        "--classes names the labels from 0 upward, and has no name for {class:?}; leave it out, and spell the data's labels as the target does"
                    ),
                }
            }
        }
        Ok(answers)
    }

    pub fn numbered(&self, number: &str) -> Option<&String> {
        self.classes.get(number.parse::<usize>().ok()?)
    }
}
