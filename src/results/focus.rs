//! The class that matters, and how well a copy finds it.

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::refuse;
use crate::support::names;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Focus {
    pub class: String,
}

impl Focus {
    /// The one of the `classes` that the target gave which the user `named`.
    pub fn among(classes: &[String], named: &str) -> Result<Self> {
        match names::find_level(classes, named) {
            Some(class) => Ok(Self { class: classes[class].clone() }),
            None if classes.is_empty() => {
                refuse!("--focus names a class, and the target gives numbers; leave it out")
            }
            None => refuse!(
                "--focus is {named:?}, which the target gave to no scoring input; it gave {}",
                names::list(classes)
            ),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct FocusScore {
    /// Of the inputs to which the target gives the class, the share to which the copy does.
    pub recall: f64,
    /// Of those to which the copy gives it, the share to which the target does. 0 if the copy never gives it.
    /// `None` where a trial's record does not tell.
    pub precision: Option<f64>,
}
