//! Counterfactual clamping (Dissanayake and Dutta, 2024; arXiv:2405.05369).
//!
//! A counterfactual lies near the boundary, and learning it as a full member of its class pushes the
//! copy's boundary too far. So its loss pulls it up to the boundary and is zero beyond.

use serde::{Deserialize, Serialize};

use super::{TableJob, TableKnowledge, TableTask, transfer_set};
use crate::Result;
use crate::error::refuse;
use crate::method::{Method, Use};
use crate::model::fit::targets::Treatment;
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
    type Knowledge = TableKnowledge;

    const NAME: &str = "clamping";
    const REVISION: u32 = 3;
    const USES: &[Use] = &[Use::Explainer];

    fn check(&self, task: &TableTask) -> Result<()> {
        if task.copy.candidates().iter().all(|arch| *arch == Arch::Trees) {
            refuse!("clamping has a loss of its own, which trees cannot learn; use another --copy");
        }
        if !(0.001..=0.999).contains(&self.level.0) {
            refuse!("clamping.level must be from 0.001 to 0.999");
        }
        Ok(())
    }

    fn run(&self, job: TableJob) -> Result<Model> {
        transfer_set::query_and_fit(job, Treatment::Clamped(self.level.0 as f32))
    }
}
