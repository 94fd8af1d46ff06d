//! The loop of every image method: rounds, with the curve's points and checkpoints between them.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::ImageJob;
use super::enlarging::Enlarging;
use crate::method::Job;
use crate::model::nn::stored;
use crate::model::nn::transfer::{self, Counts};
use crate::model::{Input, Model, Network};
use crate::support::rng::Rng;
use crate::{Error, Result};

pub trait Rounds {
    /// All that one round leaves for the next. A checkpoint holds it.
    type State: Serialize + DeserializeOwned;

    fn begin(&self, job: &mut ImageJob) -> Self::State;

    /// Does a short piece of the work, and spends no more than is left.
    fn round(&self, state: &mut Self::State, job: &mut ImageJob) -> Result<()>;

    /// The copy, or `None` while it is being made.
    /// Rounds go on until the budget is spent and there is a copy.
    fn copy(&self, state: &Self::State, job: &ImageJob) -> Result<Option<Vote>>;

    fn share_done(&self, _state: &Self::State, job: &ImageJob) -> f64 {
        job.share_spent()
    }
}

/// The networks of a copy, each with its share of the vote.
pub struct Vote(pub Vec<(Network, f64)>);

impl Vote {
    pub fn of_equals(networks: Vec<Network>) -> Self {
        let share = 1.0 / networks.len() as f64;
        Self(networks.into_iter().map(|network| (network, share)).collect())
    }
}

/// What a checkpoint holds.
#[derive(Serialize, Deserialize)]
struct Snapshot<S> {
    spent: usize,
    /// The query count of the curve's latest point.
    last_point: usize,
    seconds: f64,
    rng: Rng,
    state: S,
}

pub fn run<R: Rounds>(method: &R, job: ImageJob) -> Result<Model> {
    if job.task.shape() == job.task.knowledge.target_shape {
        return run_rounds(method, job);
    }
    let Job { task, oracle, class_count, rng, checkpoint, observer } = job;
    let (task, mut oracle) = Enlarging::new(task, oracle)?;
    run_rounds(method, Job { task: &task, oracle: &mut oracle, class_count, rng, checkpoint, observer })
}

fn run_rounds<R: Rounds>(method: &R, mut job: ImageJob) -> Result<Model> {
    let (mut state, mut last_point) =
        match stored::restore::<Snapshot<R::State>>(job.checkpoint, &job.task.device) {
            Some(snapshot) if job.oracle.skip_to(snapshot.spent)? => {
                tracing::info!("going on from the checkpoint at query {}", snapshot.spent);
                job.observer.set_seconds(snapshot.seconds);
                job.rng = snapshot.rng;
                (snapshot.state, snapshot.last_point)
            }
            _ => (method.begin(&mut job), 0),
        };
    let milestones = job.task.milestones();
    let mut most_transfers = Counts::default();
    loop {
        let transfers_before = Counts::so_far(&job.task.device);
        match method.round(&mut state, &mut job) {
            Ok(()) | Err(Error::AllRefused) => job.observer.progress(method.share_done(&state, &job)),
            Err(failure) => return Err(failure),
        }
        most_transfers = most_transfers.max(Counts::so_far(&job.task.device) - transfers_before);
        let has_no_answer = job.oracle.classes().is_empty();
        if has_no_answer && job.oracle.left() == 0 {
            return Err(Error::AllRefused);
        }

        let spent = job.oracle.spent();
        let passed_a_milestone =
            milestones.iter().any(|&milestone| last_point < milestone && milestone <= spent);
        let seconds = job.observer.seconds();
        if passed_a_milestone
            && !has_no_answer
            && let Some(vote) = method.copy(&state, &job)?
        {
            let copy = model(vote, &job)?;
            if job.oracle.left() == 0 {
                if transfer::is_gpu(&job.task.device) {
                    let Counts { waits, uploads } = most_transfers;
                    tracing::info!(
                        "the most in one round, of waits for the GPU: {waits}, of uploads: {uploads}"
                    );
                }
                return Ok(copy);
            }
            // A copy that only the curve needs is no part of the method's time.
            job.observer.set_seconds(seconds);
            job.observer.point(spent, &copy)?;
            last_point = spent;
        }
        let seconds = job.observer.seconds();
        job.checkpoint.save_if_due(&Snapshot {
            spent,
            last_point,
            seconds,
            rng: job.rng.clone(),
            state: &state,
        })?;
    }
}

fn model(Vote(voters): Vote, job: &ImageJob) -> Result<Model> {
    Network::check_finite(voters.iter().map(|(network, _)| network))?;
    let classes = job.oracle.classes().to_vec();
    let shape = job.task.knowledge.target_shape;
    let for_the_target = |network: Network| {
        // A method that was told the class count has outputs for classes whose names it never heard.
        let network = network.with_head_cut(classes.len());
        if shape == job.task.shape() { network } else { network.for_larger(shape) }
    };
    let voters = voters.into_iter().map(|(network, share)| (for_the_target(network), share)).collect();
    Ok(Model::of_voters(Input::Image(shape), classes, voters))
}
