//! Collage: data-free extraction with no generator network. This method is our own.
//!
//! Queries are painted from a procedural prior, so nearly all the compute trains the copy. One round:
//!
//! 1. Paint candidates (`synth/prior.rs`), mostly in the styles that each class has come in, and breed
//!    others from pairs of earlier queries.
//! 2. Ask about those for which the copy's second choice is likeliest, evenly by class.
//! 3. Train the copy on class-balanced batches of all the answers, slightly changed each time. In colour
//!    they are also mirrored, if the first rounds show that the target bears it (`symmetry.rs`).
//!
//! To finish, the copy trains on while its rate, and the warping, fall to zero.

use mimetry_kernels::Rule;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::batch::{Labelled, LabelledImage};
use super::replay::{self, Replay};
use super::rounds::{self, Rounds};
use super::student::{Objective, Student};
use super::symmetry::Symmetry;
use super::synth::canvas::{self, logistic};
use super::synth::prior::Style;
use super::{ImageJob, ImageKnowledge, ImageTask};
use crate::Result;
use crate::data::{Images, Shape};
use crate::method::Method;
use crate::model::nn::tensor;
use crate::model::{Model, Network, Optimiser};
use crate::support::checked::{Amount, Count, Share};
use crate::support::numbers::argmax;
use crate::support::rng::{self, Rng};

const IMAGES_A_STEP: usize = 64;
/// Candidates pass through the copy this many at a time.
const CHUNK: usize = 125;
/// The most answers that are stored.
const CAPACITY: usize = 1_000_000;
const WEIGHT_DECAY: f64 = 0.3;
/// Scores are softened, since what a confident target says of the other classes is worth learning too.
const OBJECTIVE: Objective = Objective::Softened { smoothing: 0.05, temperature: 3.0 };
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

/// A picture that may be asked about.
#[derive(Clone)]
struct Candidate {
    pixels: Vec<u8>,
    /// A picture that was bred has none.
    style: Option<Style>,
}

impl Method for Collage {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "collage";
    const RUNS_BY_DEFAULT: bool = true;

    fn memory(&self, task: &ImageTask) -> usize {
        // The finish trains a second student, and the candidates are held singly and as a batch.
        let students = 2 * Student::memory(task, IMAGES_A_STEP);
        let candidates = 2 * self.batch.0 * self.pool_factor.0 * task.shape().values();
        let store = task.budget.min(CAPACITY) * (replay::bytes_per_image(task) + size_of::<Style>());
        students + candidates + store
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Collage {
    type State = State;

    fn begin(&self, job: &mut ImageJob) -> State {
        let optimiser = Optimiser::new(Rule::Adam { momentum: 0.9 }, self.rate.0).with_decay(WEIGHT_DECAY);
        State {
            student: Student::new(job.task, 1, optimiser, OBJECTIVE, &mut job.rng),
            replay: Replay::new(CAPACITY, true),
            styles: Vec::new(),
            symmetry: Symmetry::default(),
        }
    }

    fn round(&self, state: &mut State, job: &mut ImageJob) -> Result<()> {
        let shape = job.task.shape();
        let count = job.affordable(self.batch.0);
        let mut chosen = self.ranked_candidates(state, shape, count, &mut job.rng);

        // The symmetry test's mirror images go first, and take up to a fifth of a colour batch.
        let mirror_images = state.symmetry.queries(if shape.channels > 1 { count / 5 } else { 0 });
        let mirror_count = mirror_images.len();
        chosen.truncate(count - mirror_count);
        let mut queries = mirror_images.concat();
        for candidate in &chosen {
            queries.extend(&candidate.pixels);
        }
        let batch = Labelled::ask(Images::new(shape, queries), job)?;

        let classes = job.oracle.classes().len();
        state.student.grow_head(classes, job.task, &mut job.rng);
        state.styles.resize(classes, Vec::new());
        let answered = batch.split();
        for (image, candidate) in answered.iter().skip(mirror_count).zip(&chosen) {
            // A resumed trial may get the answers to other images, whose styles are not known.
            if *image.pixels == *candidate.pixels {
                state.styles[image.label].extend(candidate.style);
            }
        }
        state.symmetry.learn(&batch);
        state.replay.add(answered, None, &mut job.rng);

        if classes > 1 {
            let mirrors = self.learns_mirrored(&state.symmetry);
            for _ in 0..self.steps.0 {
                self.train(&mut state.student, &state.replay, shape, mirrors, 1.0, &mut job.rng)?;
            }
        }
        state.student.network().check_finite()
    }

    /// This leaves the state as it is, so each point of a curve is what a budget of that size would give.
    fn copy(&self, state: &State, job: &ImageJob) -> Result<Option<Vec<Network>>> {
        let mirrors = self.learns_mirrored(&state.symmetry);
        if job.oracle.left() == 0
            && let Some(kappa) = state.symmetry.kappa()
        {
            let also = if mirrors { "also" } else { "not" };
            job.observer.note(&format!(
                "the target's mirror symmetry is {kappa:.2}, so its answers were {also} learned mirrored"
            ));
        }
        let mut student = state.student.clone();
        let mut rng = job.rng.clone();
        let steps = self.finishing_steps(student.steps_taken());
        for step in 0..steps {
            let rate_scale = 1.0 - step as f64 / steps as f64;
            self.train(&mut student, &state.replay, job.task.shape(), mirrors, rate_scale, &mut rng)?;
        }
        Ok(Some(vec![student.network().clone()]))
    }
}

impl Collage {
    fn learns_mirrored(&self, symmetry: &Symmetry) -> bool {
        symmetry.kappa().is_some_and(|kappa| kappa > self.mirror_above.0)
    }

    fn finishing_steps(&self, steps_taken: usize) -> usize {
        if self.finish { SHORT_FINISH.min(4 * steps_taken).max(steps_taken / 3) } else { 0 }
    }

    /// At least `count` candidates, the most promising first.
    fn ranked_candidates(&self, state: &State, shape: Shape, count: usize, rng: &mut Rng) -> Vec<Candidate> {
        // With one class the copy cannot rank anything, so the search for a second is blind.
        let is_blind = state.styles.len() < 2;
        let pool_size = if is_blind { count } else { self.batch.0 * self.pool_factor.0 };
        let streams: Vec<Rng> = (0..pool_size).map(|_| rng::fork(rng)).collect();
        let pool: Vec<Candidate> =
            streams.into_par_iter().map(|mut rng| self.candidate(state, shape, is_blind, &mut rng)).collect();
        if is_blind {
            return pool;
        }
        let pictures: Vec<&[u8]> = pool.iter().map(|candidate| &candidate.pixels[..]).collect();
        let probabilities = state.student.probabilities(&Images::new(shape, pictures.concat()), CHUNK);
        let order = most_doubted(&probabilities, state.student.classes());
        order.into_iter().take(count).map(|position| pool[position].clone()).collect()
    }

    fn candidate(&self, state: &State, shape: Shape, is_blind: bool, rng: &mut Rng) -> Candidate {
        let mut candidate = if !is_blind && rng.random_bool(self.bred.0) {
            let mut parent = || &state.replay.get(&state.replay.sample(1, rng))[0].pixels[..];
            let parents = [parent(), parent()];
            Candidate { pixels: breed(shape, parents, rng), style: None }
        } else {
            let parent = state.styles.choose(rng).and_then(|of_a_class| of_a_class.choose(rng));
            let style = match parent {
                Some(parent) if !is_blind && rng.random_bool(self.inherited.0) => parent.child(shape, rng),
                _ => Style::random(shape, rng),
            };
            Candidate { pixels: style.paint(shape, rng), style: Some(style) }
        };
        if shape.channels == 1 && rng.random_bool(self.stretched.0) {
            canvas::stretch(&mut candidate.pixels, rng.random_range(1.0..1.6));
        }
        candidate
    }

    /// One step. `rate_scale` scales the learning rate, and also the chance that an image is warped or mirrored.
    fn train(
        &self,
        student: &mut Student,
        replay: &Replay,
        shape: Shape,
        mirrors: bool,
        rate_scale: f64,
        rng: &mut Rng,
    ) -> Result<()> {
        let mut places = replay.sample(IMAGES_A_STEP, rng);
        places.shuffle(rng);
        let images = replay.get(&places);
        let streams: Vec<Rng> = images.iter().map(|_| rng::fork(rng)).collect();
        let augmented: Vec<Vec<f32>> = images
            .par_iter()
            .zip(streams)
            .map(|(image, mut rng)| self.augmented(image, shape, mirrors, rate_scale, &mut rng))
            .collect();
        let augmented = tensor::matrix(augmented.concat(), shape.values()); // [batch, pixels]

        student.set_rate_scale(rate_scale);
        student.learn_augmented(augmented, &Labelled::join(shape, images))?;
        Ok(())
    }

    /// The image's pixels from −1 to 1, warped with this `chance`, and brighter or darker.
    fn augmented(
        &self,
        image: &LabelledImage,
        shape: Shape,
        mirrors: bool,
        chance: f64,
        rng: &mut Rng,
    ) -> Vec<f32> {
        // A target that bears mirroring bears more warping too.
        let warping = if mirrors { 0.05 } else { 0.03 };
        let mut pixels = if self.augment && rng.random_bool(chance) {
            canvas::warp(shape, &image.pixels, warping, rng)
        } else {
            image.pixels.iter().copied().map(f32::from).collect()
        };
        if mirrors && rng.random_bool(chance / 2.0) {
            pixels = canvas::mirrored(shape, &pixels);
        }
        let gain = if self.augment { rng.random_range(0.8..1.2) } else { 1.0 };
        for pixel in &mut pixels {
            *pixel = gain * *pixel / 127.5 - 1.0;
        }
        pixels
    }
}

/// The first parent, warped, laid over patches of the second.
fn breed(shape: Shape, [first, second]: [&[u8]; 2], rng: &mut Rng) -> Vec<u8> {
    let mut child: Vec<f32> = second.iter().copied().map(f32::from).collect();
    let smoothness = rng.random_range(1.5..2.5);
    let patches = canvas::field(shape, smoothness, rng);
    let cover = rng.random_range(0.0..1.5);
    let mask: Vec<f32> = patches.iter().map(|patch| logistic(5.0 * (patch + cover))).collect();
    canvas::lay(&mut child, &canvas::warp(shape, first, 0.08, rng), &mask);
    child.iter().map(|pixel| (pixel + 0.5) as u8).collect()
}

/// Orders candidates by `probabilities`, which are `[candidates, classes]`: each class's most doubted one,
/// then each class's next, and so on. The doubt is the probability of the second choice.
fn most_doubted(probabilities: &[f32], classes: usize) -> Vec<usize> {
    let mut first_choices = Vec::new();
    let mut doubts = Vec::new();
    for row in probabilities.chunks(classes) {
        let first = argmax(row);
        let others = row[..first].iter().chain(&row[first + 1..]);
        first_choices.push(first);
        doubts.push(others.copied().fold(0.0, f32::max));
    }
    let mut order: Vec<usize> = (0..doubts.len()).collect();
    order.sort_by(|&a, &b| doubts[b].total_cmp(&doubts[a]));

    let mut seen_of_class = vec![0; classes];
    let mut rank_in_class = vec![0; order.len()];
    for &candidate in &order {
        let class = first_choices[candidate];
        rank_in_class[candidate] = seen_of_class[class];
        seen_of_class[class] += 1;
    }
    order.sort_by_key(|&candidate| rank_in_class[candidate]);
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_class_takes_its_turn_with_its_most_doubted_candidate() {
        let probabilities =
            [[0.9, 0.1, 0.0], [0.5, 0.2, 0.3], [0.0, 0.2, 0.8], [0.6, 0.4, 0.0], [0.05, 0.0, 0.95]];
        assert_eq!(most_doubted(probabilities.as_flattened(), 3), [3, 2, 1, 4, 0]);
    }
}
