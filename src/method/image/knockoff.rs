//! Knockoff Nets (Orekondy, Schiele and Fritz, 2019): ask about real images of something else.
//!
//! No proxy image is asked about twice. They are drawn at random or, adaptively, by a bandit that
//! learns which of the proxy's own classes get telling answers. At each point of the curve a new
//! copy is fitted to all the answers so far.

use std::collections::BTreeMap;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::bandit::Bandit;
use super::rounds::Rounds;
use super::student::Clones;
use super::{rounds, student};
use crate::data::{Images, InputKind, Inputs};
use crate::error::refuse;
use crate::method::{Job, Method, Proxy, Task, Use};
use crate::model::fit::network::{Examples, Fitting, Rows};
use crate::model::fit::recipe::{Recipe, Schedule};
use crate::model::nn::{loss, tensor};
use crate::model::{Input, Mode, Model, Network, Optimiser, Rule};
use crate::oracle::Reveal;
use crate::support::checked::{Amount, Count};
use crate::{Error, Result};

const QUERIES_AT_A_TIME: usize = 250;
const RULE: Rule = Rule::Sgd { momentum: 0.5, decay: 5e-4 };

#[derive(Serialize, Deserialize)]
pub struct Knockoff {
    adaptive: bool,
    epochs: Count<100_000>,
    batch: Count<10_000>,
    rate: Amount,
}

impl Default for Knockoff {
    fn default() -> Self {
        Self { adaptive: false, epochs: Count(100), batch: Count(64), rate: Amount(0.01) }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// The proxy images not yet asked about, shuffled: all in one list, or one list a class.
    unused: Vec<Vec<usize>>,
    bandit: Bandit,
    /// The copy that the bandit's rewards rest on, which learns from each answer once.
    scout: Option<(Network, Optimiser)>,
    #[serde(with = "serde_bytes")]
    pixels: Vec<u8>,
    labels: Vec<usize>,
    scores: Vec<f32>,
    fitting: Option<Fitting>,
}

impl Method for Knockoff {
    const NAME: &str = "knockoff";
    const KIND: InputKind = InputKind::Image;
    const USES: &[Use] = &[Use::Proxy];
    const RUNS_BY_DEFAULT: bool = true;

    fn plan(&self, task: &Task) -> Result<usize> {
        if self.adaptive && task.answers != Reveal::Scores {
            refuse!("knockoff.adaptive takes its rewards from scores; add --answers scores");
        }
        if self.adaptive && proxy(task).labels.is_none() {
            refuse!(
                "knockoff.adaptive chooses among the classes of --proxy, which has no labels; give one that has"
            );
        }
        Ok(Clones::memory(1 + usize::from(self.adaptive), task, self.batch.0)
            + 2 * task.budget * task.image_shape().values())
    }

    fn run(&self, job: Job) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Knockoff {
    type State = State;

    fn begin(&self, job: &mut Job) -> State {
        let (proxy, mut lists) = (proxy(job.task), BTreeMap::<_, Vec<usize>>::new());
        for image in 0..proxy.images.len() {
            let class = proxy.labels.as_ref().filter(|_| self.adaptive).map(|labels| &labels[image]);
            lists.entry(class).or_default().push(image);
        }
        lists.values_mut().for_each(|list| list.shuffle(&mut job.rng));
        State { bandit: Bandit::new(lists.len()), unused: lists.into_values().collect(), ..State::default() }
    }

    fn round(&self, state: &mut State, job: &mut Job) -> Result<()> {
        if state.fitting.as_ref().is_none_or(|fitting| fitting.epochs_left == 0) {
            state.fitting = None;
            let milestone = next_milestone(job);
            self.ask(state, milestone - job.oracle.spent(), job)?;
            if job.oracle.spent() < milestone {
                return Ok(());
            }
        }
        self.fit_an_epoch(state, job)
    }

    fn copy(&self, state: &State, _: &Job) -> Option<Vec<Network>> {
        state
            .fitting
            .as_ref()
            .filter(|fitting| fitting.epochs_left == 0)
            .map(|fitting| vec![fitting.network.clone()])
    }

    /// Nearly all the time goes to the fits, each in proportion to its queries.
    fn share_done(&self, state: &State, job: &Job) -> f64 {
        let (milestones, spent) = (job.task.milestones(), job.oracle.spent());
        let begun: usize = milestones.iter().filter(|&&milestone| milestone <= spent).sum();
        let left = state.fitting.as_ref().map_or(0, |fitting| spent * fitting.epochs_left / self.epochs.0);
        begun.saturating_sub(left) as f64 / milestones.iter().sum::<usize>() as f64
    }
}

impl Knockoff {
    fn ask(&self, state: &mut State, at_most: usize, job: &mut Job) -> Result<()> {
        let list = state.bandit.choose(|list| !state.unused[list].is_empty(), &mut job.rng);
        let count = if self.adaptive { 1 } else { at_most.min(QUERIES_AT_A_TIME) };
        let chosen = std::iter::from_fn(|| state.unused[list].pop()).take(count);
        let reply = job.oracle.ask(Inputs::Images(proxy(job.task).images.pick(chosen)))?;
        let Inputs::Images(images) = reply.inputs else { unreachable!("images were asked about") };
        if let Some(scores) = reply.scores.as_ref().filter(|scores| self.adaptive && !scores.is_empty()) {
            let scores = &scores[..job.oracle.classes().len()];
            let loss = self.train_scout(&mut state.scout, &images.pick([0]), scores, job)?;
            state.bandit.learn(list, scores, loss);
        }
        state.pixels.extend(images.bytes);
        state.labels.extend(reply.labels);
        state.scores.extend(reply.scores.into_iter().flatten());
        Ok(())
    }

    /// Returns its loss on the image before it learned from it.
    fn train_scout(
        &self,
        scout: &mut Option<(Network, Optimiser)>,
        image: &Images,
        scores: &[f32],
        job: &mut Job,
    ) -> Result<f32> {
        let (network, optimiser) = scout.get_or_insert_with(|| {
            let Task { copy, device, .. } = job.task;
            let network =
                Network::new(image.shape, &copy.layers(image.shape, scores.len()), copy.init(), &mut job.rng);
            (network.on(device), Optimiser::new(RULE, self.rate.0).with_clip(1.0))
        });
        network.track();
        let logits = network.forward(student::encoded(image), Mode::TRAIN);
        let loss = loss::cross_entropy(logits, tensor::matrix(scores.to_vec(), scores.len())).mean();
        let value: f32 = loss.clone().into_scalar();
        optimiser.step(network, loss);
        if value.is_finite() { Ok(value) } else { Err(Error::Diverged) }
    }

    fn fit_an_epoch(&self, state: &mut State, job: &mut Job) -> Result<()> {
        let (shape, classes) = (job.task.image_shape(), job.oracle.classes());
        let targets = if state.scores.is_empty() {
            &loss::one_hot(&state.labels, classes.len())
        } else {
            &state.scores
        };
        let images = Images::new(shape, state.pixels.clone());
        let examples =
            Examples { input: &Input::Image(shape), classes, rows: Rows::Images(&images), targets };
        let recipe = Recipe {
            epochs: self.epochs.0,
            batch: self.batch.0,
            rate: self.rate.0,
            l1: 0.0,
            rule: RULE,
            schedule: Schedule::Steps { every: 0.6, factor: 0.1 },
            augment: Default::default(),
            ..job.task.recipe()
        };
        let begin = || Fitting::new(&job.task.copy, &examples, &recipe, &job.task.device, &mut job.rng);
        match state.fitting.get_or_insert_with(begin) {
            Fitting { epochs_left: 0, .. } => Ok(()),
            fitting => fitting.epoch(&examples, &recipe, &mut job.rng, &|_| {}),
        }
    }
}

fn proxy(task: &Task) -> &Proxy {
    task.proxy.as_deref().expect("an audit gives a method what it uses")
}

fn next_milestone(job: &Job) -> usize {
    job.task
        .milestones()
        .into_iter()
        .find(|&milestone| milestone > job.oracle.spent())
        .expect("some budget is left")
}
