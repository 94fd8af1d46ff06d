//! Collage: data-free extraction with no generator network. This method is our own.
//!
//! Queries are painted from a procedural prior, so nearly all the compute trains the copy. One round:
//!
//! 1. Paint candidates (`synth/prior.rs`), mostly in the styles that each class has come in, and breed
//!    some from pairs of earlier queries.
//! 2. Ask about those that a running average of the copy is least sure of, evenly by class (`doubt.rs`).
//! 3. Train the copy on class-balanced batches of all the answers, slightly changed each time. In colour
//!    they are also mirrored, if the first rounds show that the target bears it (`symmetry.rs`).
//!
//! The copy is several networks. To finish, those that best foresaw the answers (`track_record.rs`) train as long
//! again while their rate, and the changes, fall to zero. Then they vote.

use burn::tensor::Tensor;
use mimetry_kernels::Rule;
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::batch::{Answers, Labelled, LabelledImage};
use super::lesson::{Lesson, Objective};
use super::replay::{self, Replay};
use super::rounds::{self, Rounds, Vote};
use super::student::{self, Student};
use super::symmetry::Symmetry;
use super::synth::canvas::{self, logistic};
use super::synth::prior::Style;
use super::track_record::TrackRecord;
use super::{ImageJob, ImageKnowledge, ImageTask, doubt};
use crate::Result;
use crate::data::{Images, Shape};
use crate::method::{Method, Use};
use crate::model::features::pixels;
use crate::model::nn::{tensor, transfer};
use crate::model::{Arch, CopyChoice, IMAGE_MLP, Model, Network, Optimiser};
use crate::support::checked::{Amount, Count, Share};
use crate::support::rng::{self, Rng};

const IMAGES_A_STEP: usize = 64;
/// Candidates pass through the copy this many at a time.
const CHUNK: usize = 125;
/// The most answers that are stored.
const CAPACITY: usize = 1_000_000;
/// Scores are softened, since what a confident target says of the other classes is worth learning too.
const OBJECTIVE: Objective = Objective::Softened { smoothing: 0.05, temperature: 3.0 };
/// The first answers teach the most, so this many batches are asked in halves.
const HALVED_BATCHES: usize = 10;
/// The share of itself that the running average keeps at each step.
const AVERAGE_KEPT: f64 = 0.9;
/// A short run gains most from its finish, which gets at least this many steps, up to four for each before it.
const SHORT_FINISH: usize = 600;
/// An MLP has weights for each pixel, and is too large for images of more than this many.
const LARGEST_AREA_FOR_AN_MLP: usize = 64 * 64;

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
    /// The share of grey candidates that are sharpened, and whose contrast is stretched.
    stretched: Share,
    /// Training steps a round.
    steps: Count<1000>,
    /// Left open, it is the optimiser's own.
    rate: Option<Amount>,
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
            bred: Share(0.15),
            inherited: Share(0.85),
            stretched: Share(0.9),
            steps: Count(24),
            rate: None,
            augment: true,
            mirror_above: Share(0.45),
            finish: true,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct State {
    students: Vec<Student>,
    /// A running average of each. It judges candidates far better than a student between two steps does.
    averages: Vec<Network>,
    record: TrackRecord,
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

struct Step {
    lesson: Lesson,
    rate_scale: f64,
}

impl Method for Collage {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "collage";
    const REVISION: u32 = 3;
    const USES: &[Use] = &[Use::OwnCopy];
    const RUNS_BY_DEFAULT: bool = true;

    fn memory(&self, task: &ImageTask) -> usize {
        // The finish trains second students, and candidates and steps are held singly and as a batch.
        let students: usize =
            architectures(task).iter().map(|arch| 2 * Student::memory(arch, task, IMAGES_A_STEP)).sum();
        let candidates = self.batch.0 * self.pool_factor.0;
        let images =
            2 * size_of::<f32>() * (candidates + self.steps.0 * IMAGES_A_STEP) * task.shape().values();
        let store = task.budget.min(CAPACITY) * (replay::bytes_per_image(task) + size_of::<Style>());
        students + images + store
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Collage {
    type State = State;

    fn begin(&self, job: &mut ImageJob) -> State {
        let rate_or = |usual: f64| self.rate.map_or(usual, |rate| rate.0);
        // Muon learns the finer features of photographs. In grey it gains nothing.
        let optimiser = match job.task.shape().channels {
            1 => Optimiser::new(Rule::Adam { momentum: 0.9 }, rate_or(0.002)).with_decay(0.3),
            _ => Optimiser::muon(rate_or(0.003)).with_decay(0.6),
        };
        let student = |arch| Student::new(arch, job.task, 1, optimiser.clone(), &mut job.rng);
        let students: Vec<Student> = architectures(job.task).iter().map(student).collect();
        State {
            record: TrackRecord::new(students.len()),
            students,
            averages: Vec::new(),
            replay: Replay::new(CAPACITY, true),
            styles: Vec::new(),
            symmetry: Symmetry::default(),
        }
    }

    fn round(&self, state: &mut State, job: &mut ImageJob) -> Result<()> {
        let shape = job.task.shape();
        let is_early = job.oracle.spent() < HALVED_BATCHES * self.batch.0;
        let batch = if is_early { self.batch.0.div_ceil(2) } else { self.batch.0 };
        let count = job.affordable(batch);
        let mut chosen = self.ranked_candidates(state, job.task, batch, &mut job.rng);

        // The symmetry test's mirror images go first, and take up to a fifth of a colour batch.
        let mirror_images = state.symmetry.queries(if shape.channels > 1 { count / 5 } else { 0 });
        chosen.truncate(count - mirror_images.len());
        let mut queries = mirror_images.concat();
        for candidate in &chosen {
            queries.extend(&candidate.pixels);
        }
        let batch = Labelled::ask(Images::new(shape, queries), job)?;
        let guesses = state.guess(&batch.images, job.task);

        let classes = job.oracle.classes().len();
        if classes > state.styles.len() {
            state.styles.resize(classes, Vec::new());
            state.students.iter_mut().for_each(|student| student.grow_head(classes, job.task, &mut job.rng));
            state.averages = state.students.iter().map(|student| student.network().clone()).collect();
        }
        let answered = batch.split();
        state.keep_styles(&answered, &chosen);
        state.symmetry.learn(&batch);
        state.replay.add(answered, None, &mut job.rng);
        if classes < 2 {
            return Ok(());
        }

        let steps = self.draw_steps(state, job.task, &vec![1.0; self.steps.0], &mut job.rng);
        state.students.par_iter_mut().zip(&mut state.averages).try_for_each(|(student, average)| {
            steps.iter().try_for_each(|step| {
                step.teach(student).map(|()| average.move_toward(student.network(), AVERAGE_KEPT))
            })
        })?;
        // The guesses are read only now, so that one wait for the device also shows that no student has diverged.
        let guesses = Network::finite_values(state.students.iter().map(Student::network), guesses)?;
        state.record.add(&guesses, &batch.answers.labels);
        Ok(())
    }

    /// This leaves the state as it is, so each point of a curve is what a budget of that size would give.
    fn copy(&self, state: &State, job: &ImageJob) -> Result<Option<Vote>> {
        if job.oracle.left() == 0
            && let Some(kappa) = state.symmetry.kappa()
        {
            let also = if self.learns_mirrored(&state.symmetry) { "also" } else { "not" };
            job.observer.note(&format!(
                "the target's mirror symmetry is {kappa:.2}, so its answers were {also} learned mirrored"
            ));
        }
        let (voters, shares): (Vec<usize>, Vec<f64>) = state.record.votes().into_iter().unzip();
        let architectures = architectures(job.task);
        let names: Vec<String> = voters.iter().map(|&voter| architectures[voter].to_string()).collect();
        job.observer.chose(&names.join("+"), None);

        let mut students: Vec<Student> = voters.iter().map(|&voter| state.students[voter].clone()).collect();
        let mut rng = job.rng.clone();
        let count = self.finishing_steps(students[0].steps_taken());
        let rate_scales: Vec<f64> = (0..count).map(|step| 1.0 - step as f64 / count as f64).collect();
        for rate_scales in rate_scales.chunks(self.steps.0) {
            let steps = self.draw_steps(state, job.task, rate_scales, &mut rng);
            students
                .par_iter_mut()
                .try_for_each(|student| steps.iter().try_for_each(|step| step.teach(student)))?;
        }
        Ok(Some(Vote(students.iter().map(|student| student.network().clone()).zip(shares).collect())))
    }
}

impl Collage {
    fn learns_mirrored(&self, symmetry: &Symmetry) -> bool {
        symmetry.kappa().is_some_and(|kappa| kappa > self.mirror_above.0)
    }

    fn finishing_steps(&self, steps_taken: usize) -> usize {
        if self.finish { SHORT_FINISH.min(4 * steps_taken).max(steps_taken) } else { 0 }
    }

    /// `count` candidates, the most promising first.
    fn ranked_candidates(
        &self,
        state: &State,
        task: &ImageTask,
        count: usize,
        rng: &mut Rng,
    ) -> Vec<Candidate> {
        let shape = task.shape();
        // With one class the copy cannot rank anything, so the search for a second is blind.
        let is_blind = state.styles.len() < 2;
        let pool_size = if is_blind { count } else { count * self.pool_factor.0 };
        let streams: Vec<Rng> = (0..pool_size).map(|_| rng::fork(rng)).collect();
        let pool: Vec<Candidate> =
            streams.into_par_iter().map(|mut rng| self.candidate(state, shape, is_blind, &mut rng)).collect();
        if is_blind {
            return pool;
        }
        let pictures: Vec<&[u8]> = pool.iter().map(|candidate| &candidate.pixels[..]).collect();
        let guesses = state.guess(&Images::new(shape, pictures.concat()), task);
        let guesses = tensor::values(Tensor::cat(guesses, 0)); // [averages, candidates, classes]

        // All have an equal say here, or a network's own doubts would choose the questions that judge it.
        let of_one = guesses.len() / state.averages.len();
        let mean =
            |at: usize| guesses[at..].iter().step_by(of_one).sum::<f32>() / state.averages.len() as f32;
        let means: Vec<f32> = (0..of_one).map(mean).collect();
        let order = doubt::most_doubted(&means, &state.replay.counts(state.styles.len()));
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
            canvas::sharpen(shape, &mut candidate.pixels, rng.random());
            canvas::stretch(&mut candidate.pixels, rng.random_range(1.0..2.2));
        }
        candidate
    }

    /// A step for each of `rate_scales`, which scale the learning rate and also the chance that an image is changed.
    fn draw_steps(&self, state: &State, task: &ImageTask, rate_scales: &[f64], rng: &mut Rng) -> Vec<Step> {
        let shape = task.shape();
        let mirrors = self.learns_mirrored(&state.symmetry);
        let streams: Vec<Rng> = rate_scales.iter().map(|_| rng::fork(rng)).collect();
        let step = |(&rate_scale, mut rng): (&f64, Rng)| {
            let mut places = state.replay.sample(IMAGES_A_STEP, &mut rng);
            places.shuffle(&mut rng);
            let images = state.replay.get(&places);
            let mut augmented = Vec::with_capacity(images.len() * shape.values());
            for image in &images {
                augmented.extend(self.augmented(image, shape, mirrors, rate_scale, &mut rng));
            }
            let augmented = tensor::matrix(augmented, shape.values());
            Step {
                lesson: OBJECTIVE.lesson(augmented, &Answers::of(&images), state.styles.len()),
                rate_scale,
            }
        };
        let mut steps: Vec<Step> = rate_scales.par_iter().zip(streams).map(step).collect();
        Lesson::upload(steps.iter_mut().map(|step| &mut step.lesson), &task.device);
        steps
    }

    /// The image's pixels from −1 to 1. With this `chance` it is warped, and made lighter or darker.
    fn augmented(
        &self,
        image: &LabelledImage,
        shape: Shape,
        mirrors: bool,
        chance: f64,
        rng: &mut Rng,
    ) -> Vec<f32> {
        // A target that bears mirroring bears more warping too.
        let warping = if mirrors { 0.05 } else { 0.01 };
        let (mut pixels, gain) = if self.augment && rng.random_bool(chance) {
            (canvas::warp(shape, &image.pixels, warping, rng), rng.random_range(0.8..1.15))
        } else {
            (image.pixels.iter().copied().map(f32::from).collect(), 1.0)
        };
        if mirrors && rng.random_bool(chance / 2.0) {
            pixels = canvas::mirrored(shape, &pixels);
        }
        for pixel in &mut pixels {
            *pixel = gain * *pixel / 127.5 - 1.0;
        }
        pixels
    }
}

impl State {
    /// Each running average's probabilities, as `[images, classes]`.
    fn guess(&self, images: &Images, task: &ImageTask) -> Vec<Tensor<2>> {
        let images = transfer::on(pixels::to_tensor(images), &task.device);
        self.averages.iter().map(|average| student::probabilities(average, images.clone(), CHUNK)).collect()
    }

    /// Files the style of each query under its class. The answers lack refused queries, and may be
    /// about mirror images, or in a resumed trial about other images altogether.
    fn keep_styles(&mut self, answered: &[LabelledImage], mut asked: &[Candidate]) {
        for image in answered {
            if let Some(at) = asked.iter().position(|candidate| *candidate.pixels == *image.pixels) {
                self.styles[image.label].extend(asked[at].style);
                asked = &asked[at + 1..];
            }
        }
    }
}

impl Step {
    fn teach(&self, student: &mut Student) -> Result<()> {
        student.set_rate_scale(self.rate_scale);
        student.learn(&self.lesson).map(drop)
    }
}

/// Unless the user chose, photographs get a deep network, and grey pictures two that err in different ways.
/// An MLP joins them, since convolutions copy badly a target that makes no use of which pixels are neighbours.
fn architectures(task: &ImageTask) -> Vec<Arch> {
    if task.copy != CopyChoice::Auto {
        return vec![task.arch()];
    }
    let shape = task.shape();
    let mut all = if shape.channels > 1 { vec![Arch::DeepCnn] } else { vec![Arch::Cnn, Arch::Lenet] };
    if shape.area() <= LARGEST_AREA_FOR_AN_MLP {
        all.push(Arch::Mlp(IMAGE_MLP.to_vec()));
    }
    all.retain(|arch| arch.takes(shape));
    all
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_styles_after_a_refused_query_or_a_mirror_image_are_kept() {
        let (shape, rng) = (Shape { channels: 1, height: 1, width: 1 }, &mut rng::seeded(0, "test"));
        let asked = [1, 2, 3, 4]
            .map(|pixel| Candidate { pixels: vec![pixel], style: Some(Style::random(shape, rng)) });
        let answered = [(9, 0), (1, 0), (3, 1), (4, 1)].map(|(pixel, label)| LabelledImage {
            pixels: [pixel].into(),
            label,
            scores: None,
        });
        let mut state = State {
            students: Vec::new(),
            averages: Vec::new(),
            record: TrackRecord::new(0),
            replay: Replay::new(1, true),
            styles: vec![Vec::new(); 2],
            symmetry: Symmetry::default(),
        };
        state.keep_styles(&answered, &asked);
        let expected = vec![vec![asked[0].style], vec![asked[2].style, asked[3].style]];
        assert_eq!(serde_json::json!(state.styles), serde_json::json!(expected));
    }
}
