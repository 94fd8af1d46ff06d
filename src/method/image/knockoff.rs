//! Knockoff Nets (Orekondy, Schiele and Fritz, 2019): ask about real images of something else.
//!
//! No proxy image is asked about twice. They are drawn at random or, adaptively, by a bandit that
//! learns which of the proxy's own classes get telling answers. At each point of the curve a new
//! copy is fitted to all the answers so far.

use std::collections::BTreeMap;

use burn::tensor::Tensor;
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::bandit::Bandit;
use super::batch::{Answers, Labelled, LabelledImage};
use super::lesson::{Lesson, Objective};
use super::rounds::{self, Rounds, Vote};
use super::student::Student;
use super::synth::canvas;
use super::{ImageJob, ImageKnowledge, ImageTask};
use crate::Result;
use crate::data::Shape;
use crate::error::refuse;
use crate::method::{HeldImages, Method, Use};
use crate::model::features::pixels;
use crate::model::fit::recipe::Schedule;
use crate::model::nn::tensor;
use crate::model::{Model, Network, Optimiser, Rule};
use crate::oracle::Reveal;
use crate::support::checked::{Amount, Count};
use crate::support::rng::Rng;

const QUERIES_AT_A_TIME: usize = 250;
const WARPING: f32 = 0.03;
const OBJECTIVE: Objective = Objective::CrossEntropy;

#[derive(Serialize, Deserialize)]
pub struct Knockoff {
    adaptive: bool,
    /// Whether each image is slightly warped each time that it is learned, as `collage` does.
    augment: bool,
    epochs: Count<100_000>,
    batch: Count<10_000>,
    optimiser: OptimiserName,
    /// Left open, it is the optimiser's own.
    rate: Option<Amount>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OptimiserName {
    Adam,
    /// The paper's, which was made for a network that is already trained.
    Sgd,
}

impl OptimiserName {
    /// With its usual rate.
    fn rule(self) -> (Rule, f64) {
        match self {
            Self::Adam => (Rule::Adam { momentum: 0.9 }, 0.004),
            Self::Sgd => (Rule::Sgd { momentum: 0.5, decay: 5e-4 }, 0.01),
        }
    }

    fn schedule(self) -> Schedule {
        match self {
            Self::Adam => Schedule::Peak,
            Self::Sgd => Schedule::Steps { every: 0.6, factor: 0.1 },
        }
    }
}

impl Default for Knockoff {
    fn default() -> Self {
        Self {
            adaptive: false,
            augment: true,
            epochs: Count(30),
            batch: Count(64),
            optimiser: OptimiserName::Adam,
            rate: None,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// The proxy images not yet asked about, shuffled: all in one list, or one list a class.
    unused: Vec<Vec<usize>>,
    bandit: Bandit,
    /// The copy that the bandit's rewards rest on, which learns from each answer once.
    online_copy: Option<Student>,
    answered: Vec<LabelledImage>,
    /// The fit for the latest milestone, until the next query.
    fit: Option<Fit>,
}

/// A new copy, between two passes over all the answers.
#[derive(Serialize, Deserialize)]
struct Fit {
    student: Student,
    /// The answers, in the order of the last pass.
    order: Vec<usize>,
    epochs_left: usize,
}

impl Method for Knockoff {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "knockoff";
    const REVISION: u32 = 3;
    const USES: &[Use] = &[Use::Proxy];
    const RUNS_BY_DEFAULT: bool = true;

    fn needs_scores(&self) -> bool {
        self.adaptive
    }

    fn check(&self, task: &ImageTask) -> Result<()> {
        if self.adaptive && task.answers != Reveal::Scores {
            refuse!("knockoff.adaptive takes its rewards from scores; add --answers scores");
        }
        if self.adaptive && proxy(task).labels.is_none() {
            refuse!(
                "knockoff.adaptive chooses among the classes of --proxy, which has no labels; give one that has"
            );
        }
        Ok(())
    }

    fn memory(&self, task: &ImageTask) -> usize {
        let students = if self.adaptive { 2 } else { 1 };
        students * Student::memory(&task.arch(), task, self.batch.0) + 2 * task.budget * task.shape().values()
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Knockoff {
    type State = State;

    fn begin(&self, job: &mut ImageJob) -> State {
        let proxy = proxy(job.task);
        let labels = if self.adaptive { proxy.labels.as_ref() } else { None };
        let mut by_class = BTreeMap::<_, Vec<usize>>::new();
        for image in 0..proxy.images.len() {
            by_class.entry(labels.map(|labels| &labels[image])).or_default().push(image);
        }
        let mut unused: Vec<Vec<usize>> = by_class.into_values().collect();
        for list in &mut unused {
            list.shuffle(&mut job.rng);
        }
        State { bandit: Bandit::new(unused.len()), unused, ..State::default() }
    }

    /// Asks about some images, or trains for an epoch once a milestone is reached.
    fn round(&self, state: &mut State, job: &mut ImageJob) -> Result<()> {
        if state.fit.as_ref().is_none_or(|fit| fit.epochs_left == 0) {
            state.fit = None;
            let milestone = next_milestone(job);
            self.ask(state, milestone - job.oracle.spent(), job)?;
            if job.oracle.spent() < milestone {
                return Ok(());
            }
        }
        let fit = state.fit.get_or_insert_with(|| self.begin_fit(state.answered.len(), job));
        if fit.epochs_left > 0 {
            self.train_an_epoch(fit, &state.answered, job)?;
        }
        Ok(())
    }

    fn copy(&self, state: &State, _: &ImageJob) -> Result<Option<Vote>> {
        let finished = state.fit.as_ref().filter(|fit| fit.epochs_left == 0);
        Ok(finished.map(|fit| Vote::of_equals(vec![fit.student.network().clone()])))
    }

    /// Nearly all the time goes to the fits, each in proportion to its queries.
    fn share_done(&self, state: &State, job: &ImageJob) -> f64 {
        let milestones = job.task.milestones();
        let spent = job.oracle.spent();
        let begun: usize = milestones.iter().filter(|&&milestone| milestone <= spent).sum();
        let left = state.fit.as_ref().map_or(0, |fit| spent * fit.epochs_left / self.epochs.0);
        begun.saturating_sub(left) as f64 / milestones.iter().sum::<usize>() as f64
    }
}

impl Knockoff {
    fn new_student(&self, job: &mut ImageJob) -> Student {
        let (rule, usual_rate) = self.optimiser.rule();
        let optimiser = Optimiser::new(rule, self.rate.map_or(usual_rate, |rate| rate.0)).with_guard();
        Student::new(&job.task.arch(), job.task, job.oracle.classes().len().max(1), optimiser, &mut job.rng)
    }

    fn ask(&self, state: &mut State, at_most: usize, job: &mut ImageJob) -> Result<()> {
        let list = state.bandit.choose(|list| !state.unused[list].is_empty(), &mut job.rng);
        let count = if self.adaptive { 1 } else { at_most.min(QUERIES_AT_A_TIME) };
        let chosen = std::iter::from_fn(|| state.unused[list].pop()).take(count);
        let batch = Labelled::from(job.ask(proxy(job.task).images.pick(chosen))?);

        if self.adaptive
            && let Some(image) = batch.split().first()
            && let Some(scores) = &image.scores
        {
            let online_copy = state.online_copy.get_or_insert_with(|| self.new_student(job));
            let images = pixels::to_tensor(&batch.images.pick([0]));
            let loss = online_copy.learn(&OBJECTIVE.lesson(
                images,
                &Answers::of(&[image]),
                online_copy.classes(),
            ))?;
            state.bandit.learn(list, scores, Network::finite_values([], vec![loss])?[0]);
        }
        state.answered.extend(batch.split());
        Ok(())
    }

    fn begin_fit(&self, answers: usize, job: &mut ImageJob) -> Fit {
        // With one class there is nothing to learn.
        let epochs_left = if job.oracle.classes().len() > 1 { self.epochs.0 } else { 0 };
        Fit { student: self.new_student(job), order: (0..answers).collect(), epochs_left }
    }

    fn train_an_epoch(&self, fit: &mut Fit, answered: &[LabelledImage], job: &mut ImageJob) -> Result<()> {
        let shape = job.task.shape();
        let all_steps = self.epochs.0 * answered.len().div_ceil(self.batch.0);
        fit.order.shuffle(&mut job.rng);
        let classes = fit.student.classes();
        let lessons = fit.order.chunks(self.batch.0).map(|positions| {
            let images: Vec<&LabelledImage> = positions.iter().map(|&position| &answered[position]).collect();
            OBJECTIVE.lesson(self.augmented(&images, shape, &mut job.rng), &Answers::of(&images), classes)
        });
        for lesson in Lesson::stream(lessons, &job.task.device) {
            let share_done = (fit.student.steps_taken() as f64 + 0.5) / all_steps as f64;
            fit.student.set_rate_scale(self.optimiser.schedule().rate_scale(share_done));
            fit.student.learn(&lesson)?;
        }
        fit.epochs_left -= 1;
        Network::check_finite([fit.student.network()])
    }

    /// `[images, pixels]`
    fn augmented(&self, images: &[&LabelledImage], shape: Shape, rng: &mut Rng) -> Tensor<2> {
        if !self.augment {
            return pixels::to_tensor(&Labelled::join(shape, images).images);
        }
        let warped = images.iter().flat_map(|image| canvas::warp(shape, &image.pixels, WARPING, rng));
        tensor::matrix(warped.map(|value| value / 127.5 - 1.0).collect(), shape.values())
    }
}

fn proxy(task: &ImageTask) -> &HeldImages {
    task.images.as_deref().expect("an audit gives a method what it uses")
}

fn next_milestone(job: &ImageJob) -> usize {
    let spent = job.oracle.spent();
    job.task.milestones().into_iter().find(|&milestone| milestone > spent).expect("some budget is left")
}
