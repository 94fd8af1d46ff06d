//! The baseline for images: ask about uniform noise, and train one copy as CaBaGE trains its clones.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::replay_trainer::{Learner, Options};
use super::rounds;
use super::rounds::Rounds;
use crate::Result;
use crate::data::{Images, InputKind};
use crate::method::{Job, Method, Task};
use crate::model::{Model, Network};

#[derive(Default, Serialize, Deserialize)]
pub struct Random {}

impl Method for Random {
    const NAME: &str = "random";
    const KIND: InputKind = InputKind::Image;
    const RUNS_BY_DEFAULT: bool = true;

    fn plan(&self, task: &Task) -> Result<usize> {
        Ok(Options::default().memory(task, 1))
    }

    fn run(&self, job: Job) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Random {
    type State = Learner;

    fn begin(&self, job: &mut Job) -> Learner {
        Learner::new(1, &Options::default(), job)
    }

    fn round(&self, learner: &mut Learner, job: &mut Job) -> Result<()> {
        let (shape, options) = (job.task.image_shape(), Options::default());
        let bytes =
            (0..options.batch.0.min(job.oracle.left()) * shape.values()).map(|_| job.rng.random()).collect();
        learner.ask_and_learn(Images::new(shape, bytes), &options, job)
    }

    fn copy(&self, learner: &Learner, _: &Job) -> Option<Vec<Network>> {
        Some(learner.clones.networks())
    }
}
