//! The baseline for images: ask about uniform noise, and train one copy as CaBaGE trains its clones.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::replay_trainer::{ReplayTrainer, TrainerOptions};
use super::rounds::{self, Rounds, Vote};
use super::{ImageJob, ImageKnowledge, ImageTask};
use crate::Result;
use crate::data::Images;
use crate::method::Method;
use crate::model::Model;

#[derive(Default, Serialize, Deserialize)]
pub struct Random {}

impl Method for Random {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "random";
    const REVISION: u32 = 3;
    const RUNS_BY_DEFAULT: bool = true;

    fn memory(&self, task: &ImageTask) -> usize {
        TrainerOptions::default().memory(task, 1)
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Random {
    type State = ReplayTrainer;

    fn begin(&self, job: &mut ImageJob) -> ReplayTrainer {
        ReplayTrainer::new(1, &TrainerOptions::default(), job)
    }

    fn round(&self, trainer: &mut ReplayTrainer, job: &mut ImageJob) -> Result<()> {
        let options = TrainerOptions::default();
        let shape = job.task.shape();
        let count = job.affordable(options.batch.0);
        let noise = (0..count * shape.values()).map(|_| job.rng.random()).collect();
        trainer.ask_and_learn(Images::new(shape, noise), &options, job)
    }

    fn copy(&self, trainer: &ReplayTrainer, _: &ImageJob) -> Result<Option<Vote>> {
        Ok(Some(trainer.clones.vote()))
    }
}
