//! The loop of every image method: rounds, with the curve's points and checkpoints between them.

use std::time::Instant;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::method::Job;
use crate::model::nn::stored;
use crate::model::{Input, Model, Network};

pub trait Rounds {
    /// All that one round leaves for the next. A checkpoint holds it.
    type State: Serialize + DeserializeOwned;

    fn begin(&self, job: &mut Job) -> Self::State;

    /// Does a short piece of the work, and spends no more than is left.
    fn round(&self, state: &mut Self::State, job: &mut Job) -> Result<()>;

    /// The networks that vote as the copy, or `None` while they are being made.
    /// Rounds go on until the budget is spent and there is a copy.
    fn copy(&self, state: &Self::State, job: &Job) -> Option<Vec<Network>>;

    fn share_done(&self, _state: &Self::State, job: &Job) -> f64 {
        job.share_spent()
    }
}

pub fn run<R: Rounds>(method: &R, mut job: Job) -> Result<Model> {
    let (mut state, mut last_point) = match stored::restore(job.checkpoint, &job.task.device) {
        Some((spent, last_point, seconds, rng, state)) if job.oracle.skip_to(spent)? => {
            tracing::info!("going on from the checkpoint at query {spent}");
            job.observer.add_seconds(seconds);
            job.rng = rng;
            (state, last_point)
        }
        _ => (method.begin(&mut job), 0),
    };
    let milestones = job.task.milestones();
    loop {
        method.round(&mut state, &mut job)?;
        job.observer.progress(method.share_done(&state, &job));
        let spent = job.oracle.spent();
        let is_due = milestones.iter().any(|milestone| (last_point + 1..=spent).contains(milestone));
        let start = Instant::now();
        if let Some(networks) = is_due.then(|| method.copy(&state, &job)).flatten() {
            let copy = model(networks, &job)?;
            if job.oracle.left() == 0 {
                return Ok(copy);
            }
            // A copy that only the curve needs is no part of the method's time.
            job.observer.add_seconds(-start.elapsed().as_secs_f64());
            job.observer.point(spent, &copy)?;
            last_point = spent;
        }
        job.checkpoint.save_if_due(&(spent, last_point, job.observer.seconds(), &job.rng, &state))?;
    }
}

/// A method that was told the class count has outputs for classes whose names it never heard.
fn model(networks: Vec<Network>, job: &Job) -> Result<Model> {
    networks.iter().try_for_each(Network::check_finite)?;
    let classes = job.oracle.classes().to_vec();
    let networks = networks.into_iter().map(|network| network.with_head_cut(classes.len())).collect();
    Ok(Model::of(Input::Image(job.task.image_shape()), classes, networks))
}
