//! The baseline for images: ask about uniform noise, and train one copy as CaBaGE trains its clones.

use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::learner::{self, Learner};
use crate::Result;
use crate::data::{Images, Kind};
use crate::method::{Job, Method, Task};
use crate::model::Model;

#[derive(Default, Serialize, Deserialize)]
pub struct Random {}

impl Method for Random {
    const NAME: &str = "random";
    const KIND: Kind = Kind::Image;

    fn plan(&self, task: &Task) -> Result<usize> {
        Ok(learner::Options::default().memory(task, 1))
    }

    fn run(&self, job: Job) -> Result<Model> {
        let Job { task, oracle, mut rng, observer } = job;
        let (shape, options) = (task.image_shape(), learner::Options::default());
        let mut learner = Learner::new(task, &options, 1, &mut rng);
        while oracle.left() > 0 {
            let bytes =
                (0..options.batch.0.min(oracle.left()) * shape.values()).map(|_| rng.random()).collect();
            learner.ask_and_learn(Images { shape, bytes }, oracle, observer, &mut rng)?;
        }
        Ok(learner.copy(oracle))
    }
}
