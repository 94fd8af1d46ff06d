//! Collage: data-free extraction with no generator network. This method is our own.
//!
//! Queries are painted from a procedural prior, so nearly all the compute trains the copy. One round:
//!
//! 1. Paint candidates (`parts/prior.rs`), mostly in the styles that each class has come in, and breed
//!    others from pairs of earlier queries.
//! 2. Ask about those for which the copy's second choice is likeliest, evenly by class.
//! 3. Train the copy on class-balanced batches of all the answers, slightly changed each time. In colour
//!    they are also mirrored, if the first rounds show that the target bears it (`parts/symmetry.rs`).
//!
//! To finish, the copy trains on while its rate, and the warping, fall to zero.

use burn::tensor::activation::softmax;
use mimetry_kernels::Rule;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::batch::Lesson;
use super::replay::{Example, Replay};
use super::rounds;
use super::rounds::Rounds;
use super::student::{Clones, encoded};
use super::symmetry::Symmetry;
use super::synth::canvas;
use super::synth::canvas::logistic;
use super::synth::prior::Style;
use crate::Result;
use crate::data::{Images, InputKind, Shape};
use crate::method::{Job, Method, Task};
use crate::model::nn::{loss, tensor};
use crate::model::{Mode, Model, Network, Optimiser};
use crate::support::checked::{Amount, Count, Share};
use crate::support::numbers::{self, argmax};
use crate::support::rng::{self, Rng};

const STEP_IMAGES: usize = 64;
const JUDGED_AT_A_TIME: usize = 125;
const CAPACITY: usize = 1_000_000;
const DECAY: f64 = 0.3;
const SMOOTHING: f32 = 0.05;
/// Softens scores, since what a confident target says of the other classes is worth learning too.
const TEMPERATURE: f32 = 3.0;
/// A short run gains most from its finish, which gets at least this many steps, up to four for each before it.
const SHORT_FINISH: usize = 600;

#[derive(Serialize, Deserialize)]
pub struct Collage {
    /// Queries a round.
    batch: Count<10_000>,
    /// Candidates for each query.
    pool_factor: Count<100>,
    /// The share of the candidates that are bred.
    bred: Share,
    /// The share of the painted ones whose style comes from an earlier query.
    inherited: Share,
    /// The share of grey candidates whose contrast is stretched.
    stretched: Share,
    /// Training steps a round.
    steps: Count<1000>,
    rate: Amount,
    augment: bool,
    /// The symmetry beyond which a colour target's answers are also learned mirrored.
    mirror_above: Share,
    finish: bool,
}

impl Default for Collage {
    fn default() -> Self {
        Self {
            batch: Count(250),
            pool_factor: Count(4),
            bred: Share(0.25),
            inherited: Share(0.7),
            stretched: Share(0.9),
            steps: Count(24),
            rate: Amount(0.003),
            augment: true,
            mirror_above: Share(0.45),
            finish: true,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct State {
    student: Student,
    replay: Replay,
    /// For each class, the styles of its painted queries.
    styles: Vec<Vec<Style>>,
    symmetry: Symmetry,
}

#[derive(Clone, Serialize, Deserialize)]
struct Student {
    network: Network,
    optimiser: Optimiser,
    steps: usize,
    learns_mirrored: bool,
}

impl Method for Collage {
    const NAME: &str = "collage";
    const KIND: InputKind = InputKind::Image;
    const RUNS_BY_DEFAULT: bool = true;

    fn plan(&self, task: &Task) -> Result<usize> {
        let pool = 2 * self.batch.0 * self.pool_factor.0 * task.image_shape().values();
        Ok(Clones::memory(2, task, STEP_IMAGES)
            + pool
            + task.budget.min(CAPACITY) * (Example::memory(task) + size_of::<Style>()))
    }

    fn run(&self, job: Job) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Collage {
    type State = State;

    fn begin(&self, job: &mut Job) -> State {
        let (shape, Task { copy, device, .. }) = (job.task.image_shape(), job.task);
        let network = Network::new(shape, &copy.layers(shape, 1), copy.init(), &mut job.rng).on(device);
        let optimiser = Optimiser::new(Rule::Adam { momentum: 0.9 }, self.rate.0).with_decay(DECAY);
        let student = Student { network, optimiser, steps: 0, learns_mirrored: false };
        State {
            student,
            replay: Replay::new(CAPACITY, true),
            styles: Vec::new(),
            symmetry: Symmetry::default(),
        }
    }

    fn round(&self, state: &mut State, job: &mut Job) -> Result<()> {
        let (shape, count) = (job.task.image_shape(), self.batch.0.min(job.oracle.left()));
        // With one class the copy has no opinion, so the search for a second is blind.
        let is_blind = state.styles.len() < 2;
        let pool = if is_blind { count } else { self.batch.0 * self.pool_factor.0 };
        let seeds: Vec<Rng> = (0..pool).map(|_| rng::fork(&mut job.rng)).collect();
        let (styles, pictures): (Vec<_>, Vec<_>) =
            seeds.into_par_iter().map(|mut rng| self.candidate(state, shape, is_blind, &mut rng)).unzip();
        let pool = Images::new(shape, pictures.concat());
        let mut chosen =
            if is_blind { (0..count).collect() } else { most_doubted(&state.student.opinions(&pool)) };
        let mut queries = state.symmetry.queries(if shape.channels > 1 { count / 5 } else { 0 }).concat();
        let mirrors = queries.len() / shape.values();
        chosen.truncate(count - mirrors);
        chosen.iter().for_each(|&candidate| queries.extend(pool.image(candidate)));

        let lesson = Lesson::ask(Images::new(shape, queries), job.oracle)?;
        let classes = job.oracle.classes().len();
        state.student.network.grow_head(classes, job.task.copy.init(), &mut job.rng);
        state.styles.resize(classes, Vec::new());
        for ((at, &label), &candidate) in lesson.labels.iter().enumerate().skip(mirrors).zip(&chosen) {
            // A resumed trial may get the answers to other images, whose styles are not known.
            state.styles[label]
                .extend(styles[candidate].filter(|_| lesson.images.image(at) == pool.image(candidate)));
        }
        state.symmetry.learn(&lesson);
        state.student.learns_mirrored =
            state.symmetry.kappa().is_some_and(|kappa| kappa > self.mirror_above.0);
        state.replay.admit(lesson.examples(), &mut job.rng);

        if classes > 1 {
            (0..self.steps.0)
                .for_each(|_| self.train(&mut state.student, &state.replay, shape, 1.0, &mut job.rng));
        }
        state.student.network.check_finite()
    }

    /// This leaves the state as it is, so each point of a curve is what a budget of that size would give.
    fn copy(&self, state: &State, job: &Job) -> Option<Vec<Network>> {
        if let Some(kappa) = state.symmetry.kappa().filter(|_| job.oracle.left() == 0) {
            let also = if state.student.learns_mirrored { "also" } else { "not" };
            job.observer.note(&format!(
                "the target's mirror symmetry is {kappa:.2}, so its answers were {also} learned mirrored"
            ));
        }
        let (mut student, rng) = (state.student.clone(), &mut job.rng.clone());
        let steps =
            if self.finish { (student.steps / 3).max(SHORT_FINISH.min(4 * student.steps)) } else { 0 };
        for step in 0..steps {
            self.train(
                &mut student,
                &state.replay,
                job.task.image_shape(),
                1.0 - step as f64 / steps as f64,
                rng,
            );
        }
        Some(vec![student.network])
    }
}

impl Collage {
    /// A picture, with its style unless it was bred.
    fn candidate(
        &self,
        state: &State,
        shape: Shape,
        is_blind: bool,
        rng: &mut Rng,
    ) -> (Option<Style>, Vec<u8>) {
        let (style, mut picture) = if !is_blind && rng.random_bool(self.bred.0) {
            let parents = [(); 2].map(|()| &state.replay.get(&state.replay.sample(1, rng))[0].pixels[..]);
            (None, breed(shape, parents, rng))
        } else {
            let parent = state.styles.choose(rng).and_then(|of_a_class| of_a_class.choose(rng));
            let style = match parent {
                Some(parent) if !is_blind && rng.random_bool(self.inherited.0) => parent.child(shape, rng),
                _ => Style::random(shape, rng),
            };
            (Some(style), style.paint(shape, rng))
        };
        if shape.channels == 1 && rng.random_bool(self.stretched.0) {
            canvas::stretch(&mut picture, rng.random_range(1.0..1.6));
        }
        (style, picture)
    }

    /// One step. `vigour` scales the rate, and the chance that an image is warped.
    fn train(&self, student: &mut Student, replay: &Replay, shape: Shape, vigour: f64, rng: &mut Rng) {
        let mut places = replay.sample(STEP_IMAGES, rng);
        places.shuffle(rng);
        let examples = replay.get(&places);
        // A target that bears mirroring bears more warping too.
        let (mirrors, warping) = if student.learns_mirrored { (true, 0.05) } else { (false, 0.03) };
        let change = |(example, mut rng): (&&Example, Rng)| {
            let mut pixels = match self.augment && rng.random_bool(vigour) {
                true => canvas::warp(shape, &example.pixels, warping, &mut rng),
                false => example.pixels.iter().copied().map(f32::from).collect(),
            };
            if mirrors && rng.random_bool(vigour / 2.0) {
                pixels = canvas::mirrored(shape, &pixels);
            }
            let gain = if self.augment { rng.random_range(0.8..1.2) } else { 1.0 };
            pixels.iter_mut().for_each(|pixel| *pixel = gain * *pixel / 127.5 - 1.0);
            pixels
        };
        let seeds: Vec<Rng> = examples.iter().map(|_| rng::fork(rng)).collect();
        let images = examples.par_iter().zip(seeds).map(change).collect::<Vec<_>>().concat();

        student.network.track();
        let logits = student.network.forward(tensor::matrix(images, shape.values()), Mode::TRAIN);
        let classes = logits.dims()[1];
        let targets = examples.iter().flat_map(|example| target(example, classes)).collect();
        student.optimiser.rate_factor = vigour;
        let losses = loss::cross_entropy(logits, tensor::matrix(targets, classes));
        student.optimiser.step(&mut student.network, losses.mean());
        student.steps += 1;
    }
}

impl Student {
    /// The probabilities of the classes for each picture.
    fn opinions(&self, pictures: &Images) -> Vec<Vec<f32>> {
        let opinions = |start: usize| {
            let some = pictures.pick(start..pictures.len().min(start + JUDGED_AT_A_TIME));
            let all = tensor::values(softmax(self.network.eval(encoded(&some)), 1));
            all.chunks(all.len() / some.len()).map(Vec::from).collect::<Vec<_>>()
        };
        (0..pictures.len()).step_by(JUDGED_AT_A_TIME).flat_map(opinions).collect()
    }
}

/// The first parent, warped, laid over patches of the second.
fn breed(shape: Shape, [first, second]: [&[u8]; 2], rng: &mut Rng) -> Vec<u8> {
    let mut child: Vec<f32> = second.iter().copied().map(f32::from).collect();
    let (patches, cover) =
        (canvas::field(shape, rng.random_range(1.5..2.5), rng), rng.random_range(0.0..1.5));
    let mask: Vec<f32> = patches.iter().map(|patch| logistic(5.0 * (patch + cover))).collect();
    canvas::lay(&mut child, &canvas::warp(shape, first, 0.08, rng), &mask);
    child.iter().map(|pixel| (pixel + 0.5) as u8).collect()
}

/// The candidates in the order of their worth: each class's most doubted, then each one's next, and so on.
fn most_doubted(opinions: &[Vec<f32>]) -> Vec<usize> {
    let rate = |(candidate, opinion): (usize, &Vec<f32>)| {
        let class = argmax(opinion);
        let others = opinion[..class].iter().chain(&opinion[class + 1..]);
        (candidate, class, others.copied().fold(0.0, f32::max))
    };
    let mut rated: Vec<(usize, usize, f32)> = opinions.iter().enumerate().map(rate).collect();
    rated.sort_by(|a, b| b.2.total_cmp(&a.2));
    let mut taken = vec![0; opinions[0].len()];
    let mut ranked: Vec<(usize, usize)> = Vec::with_capacity(rated.len());
    for (candidate, class, _) in rated {
        taken[class] += 1;
        ranked.push((taken[class], candidate));
    }
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, candidate)| candidate).collect()
}

/// The probabilities that the copy is to give.
fn target(example: &Example, classes: usize) -> Vec<f32> {
    let Some(logits) = &example.logits else {
        let smooth = |share: f32| share + SMOOTHING * (1.0 / classes as f32 - share);
        return loss::one_hot(&[example.label], classes).into_iter().map(smooth).collect();
    };
    let top = logits[argmax(logits)];
    numbers::softmax(&logits.iter().map(|logit| (logit - top) / TEMPERATURE).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_takes_its_turn_with_its_most_doubted_candidate() {
        let opinions =
            [[0.9, 0.1, 0.0], [0.5, 0.2, 0.3], [0.0, 0.2, 0.8], [0.6, 0.4, 0.0], [0.05, 0.0, 0.95]];
        assert_eq!(most_doubted(&opinions.map(Vec::from)), [3, 2, 1, 4, 0]);
    }

    #[test]
    fn labels_are_smoothed_and_scores_softened() {
        let scores = Some(loss::pseudo_logits(&[8.0 / 9.0, 1.0 / 9.0]));
        for (logits, first) in [(None, 0.975), (scores, 2.0 / 3.0)] {
            let target = target(&Example::new(&[], 0, logits), 2);
            assert!((target[0] - first).abs() < 1e-6 && (target[0] + target[1] - 1.0).abs() < 1e-6);
        }
    }
}
