//! Counterfactual clamping (Dissanayake and Dutta, 2024; arXiv:2405.05369).
//!
//! A counterfactual lies near the boundary, and learning it as a full member of its class pushes the
//! copy's boundary too far. So its loss pulls it up to the boundary and is zero beyond.

use serde::{Deserialize, Serialize};

use super::transfer;
use crate::Result;
use crate::data::InputKind;
use crate::error::refuse;
use crate::method::{Job, Method, Task, Use};
use crate::model::fit::table::Treatment;
use crate::model::{Arch, Model};
use crate::support::checked::Share;

#[derive(Serialize, Deserialize)]
pub struct Clamping {
    /// The probability of its label that a counterfactual is pulled up to: the paper's κ.
    level: Share,
}

impl Default for Clamping {
    fn default() -> Self {
        Self { level: Share(0.5) }
    }
}

impl Method for Clamping {
    const NAME: &str = "clamping";
    const KIND: InputKind = InputKind::Table;
    const USES: &[Use] = &[Use::Explainer];

    fn plan(&self, task: &Task) -> Result<usize> {
        if task.copy.candidates().iter().all(|arch| *arch == Arch::Trees) {
            refuse!("clamping has a loss of its own, which trees cannot learn; use another --copy");
        }
        if !(0.001..=0.999).contains(&self.level.0) {
            refuse!("clamping.level must be from 0.001 to 0.999");
        }
        Ok(transfer::memory(task))
    }

    fn run(&self, job: Job) -> Result<Model> {
        transfer::query_and_fit(job, Treatment::Clamped(self.level.0 as f32))
    }
}
