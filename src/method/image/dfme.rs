//! DFME: data-free model extraction (Truong, Maini, Walls and Papernot, 2021).
//!
//! A generator looks for images on which one clone and the target itself disagree. The target passes
//! no gradient, so that is estimated: each image is asked about again with a tiny shift, in a random
//! direction. One round is one such update, and then five clone updates on newly asked batches.
//!
//! The shift is far below one level of 8 bits, so the images are sent as floats.

use burn::tensor::Tensor;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::clones::{CloneOptions, Clones};
use super::generator::{Design, Generator};
use super::lesson::{Lesson, LogitError, Objective};
use super::rounds::{self, Rounds, Vote};
use super::student::Student;
use super::{ImageJob, ImageKnowledge, ImageTask};
use crate::Result;
use crate::data::Images;
use crate::error::refuse;
use crate::method::{Method, Use};
use crate::model::features::pixels;
use crate::model::nn::{tensor, transfer};
use crate::model::{Mode, Model};
use crate::support::checked::{Amount, Count};
use crate::support::rng::{self, Rng};

#[derive(Serialize, Deserialize)]
pub struct Dfme {
    batch: Count<10_000>,
    clone_steps: Count<1000>,
    generator_steps: Count<1000, 0>,
    generator_rate: Amount,
    /// How many shifts of each image an estimate rests on.
    directions: Count<1000>,
    /// The length of a shift, before tanh.
    epsilon: Amount,
    #[serde(flatten)]
    clones: CloneOptions,
}

impl Default for Dfme {
    fn default() -> Self {
        Self {
            batch: Count(256),
            clone_steps: Count(5),
            generator_steps: Count(1),
            generator_rate: Amount(1e-4),
            directions: Count(1),
            epsilon: Amount(1e-3),
            clones: CloneOptions::new(Some(0.1), LogitError::Absolute, &[0.1, 0.3, 0.5]),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct State {
    generator: Generator,
    /// There is just one.
    clone: Clones,
}

impl Method for Dfme {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "dfme";
    const REVISION: u32 = 2;
    const USES: &[Use] = &[Use::Scores, Use::Floats];

    fn check(&self, _task: &ImageTask) -> Result<()> {
        if self.epsilon.0 == 0.0 {
            refuse!("dfme.epsilon must be above 0");
        }
        Ok(())
    }

    fn memory(&self, task: &ImageTask) -> usize {
        // Each batch is held as a tensor, as numbers and as images.
        let batches = self.clone_steps.0.max(2 * self.directions.0 + 1);
        let images = 3 * size_of::<f32>() * batches * self.batch.0 * task.shape().values();
        images + Design::Dfad.memory(task, self.batch.0) + Student::memory(&task.arch(), task, self.batch.0)
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Dfme {
    type State = State;

    fn begin(&self, job: &mut ImageJob) -> State {
        let generator = Generator::new(Design::Dfad, job.task, self.generator_rate.0, &mut job.rng);
        State { generator, clone: Clones::new(1, &self.clones, job) }
    }

    fn round(&self, State { generator, clone }: &mut State, job: &mut ImageJob) -> Result<()> {
        let batch = self.batch.0;
        generator.optimiser.rate_scale = self.clones.rate_scale(job);
        clone.set_rate_scale(self.clones.rate_scale(job));

        let cost_of_an_update = batch * (1 + self.directions.0);
        for _ in 0..self.generator_steps.0 {
            // An update is paid for only if a batch is left to profit from it.
            if job.oracle.left() < cost_of_an_update + batch {
                break;
            }
            generator.network.track();
            let noise = generator.noise(batch, &mut job.rng);
            let before_tanh = generator.generate_before_tanh(noise, Mode::TRAIN); // [batch, pixels]
            let gradient =
                self.estimate_gradient(before_tanh.clone().without_autodiff(), generator, clone, job)?;
            generator.step((before_tanh * gradient).sum())?;
        }

        let batches = self.clone_steps.0.min(job.oracle.left().div_ceil(batch));
        let mut noise: Vec<Tensor<2>> = (0..batches).map(|_| generator.noise(batch, &mut job.rng)).collect();
        transfer::upload(&mut noise, &job.task.device);
        let generated = noise.into_iter().map(|noise| generator.generate(noise, Mode::TRAIN)).collect();
        clone.ask_and_learn(&to_images(generator.read(generated)?, job.task), batch, job)
    }

    fn copy(&self, state: &State, _: &ImageJob) -> Result<Option<Vote>> {
        Ok(Some(state.clone.vote()))
    }
}

impl Dfme {
    /// The gradient of the generator's loss at `before_tanh`, scaled as in the source. Both are `[batch, pixels]`.
    fn estimate_gradient(
        &self,
        before_tanh: Tensor<2>,
        generator: &Generator,
        clone: &mut Clones,
        job: &mut ImageJob,
    ) -> Result<Tensor<2>> {
        let batch = self.batch.0;
        let shifts =
            Shifts::new(&before_tanh, self.directions.0, self.epsilon.0, &mut rng::fork(&mut job.rng));
        let generated = shifts.points(&before_tanh).map(Tensor::tanh).collect();
        let images = to_images(generator.read(generated)?, job.task);

        let mut lessons = Vec::new();
        for start in (0..images.len()).step_by(batch) {
            lessons.extend(ask_for_scores(images.pick(start..start + batch), clone, job)?);
        }
        if lessons.len() <= self.directions.0 {
            return Ok(before_tanh.zeros_like());
        }
        Lesson::upload(&mut lessons, &job.task.device);
        // The generator's loss is minus the clone's error.
        let losses =
            lessons.iter().map(|lesson| lesson.losses(clone.first().eval(lesson.images.clone())).neg());
        let logit_count = batch * clone.classes();
        Ok(shifts.gradient(&losses.collect::<Vec<_>>()) * (1.0 / logit_count as f64))
    }
}

/// `None` unless the target gave scores for these very `queries`.
fn ask_for_scores(queries: Images, clone: &mut Clones, job: &mut ImageJob) -> Result<Option<Lesson>> {
    if job.oracle.left() == 0 {
        return Ok(None);
    }
    let batch = clone.ask(queries.pick(0..job.affordable(queries.len())), job)?;
    // A resumed trial may get the answers to other images, which say nothing of this gradient.
    if batch.images != queries || batch.answers.scores.is_none() {
        return Ok(None);
    }
    let objective = Objective::Logits(LogitError::Absolute);
    Ok(Some(objective.lesson(pixels::to_tensor(&queries), &batch.answers, clone.classes())))
}

/// Forward differences, which estimate a function's gradient at each row of a point.
struct Shifts {
    /// Each is `[rows, width]`, with rows of length 1.
    directions: Vec<Tensor<2>>,
    length: f64,
}

impl Shifts {
    fn new(point: &Tensor<2>, count: usize, length: f64, rng: &mut Rng) -> Self {
        let [rows, width] = point.dims();
        let normal =
            |_| tensor::matrix((0..rows * width).map(|_| rng.sample(StandardNormal)).collect(), width);
        let mut normals: Vec<Tensor<2>> = (0..count).map(normal).collect();
        transfer::upload(&mut normals, &point.device());
        let unit = |normal: Tensor<2>| normal.clone() / normal.square().sum_dim(1).sqrt();
        Self { directions: normals.into_iter().map(unit).collect(), length }
    }

    /// Where the function is needed: at `point`, and then after each shift.
    fn points(&self, point: &Tensor<2>) -> impl Iterator<Item = Tensor<2>> {
        let shifted = self.directions.iter().map(|direction| point.clone() + direction.clone() * self.length);
        std::iter::once(point.clone()).chain(shifted)
    }

    /// From the function's `values` at those points, each `[rows, 1]`.
    fn gradient(&self, values: &[Tensor<2>]) -> Tensor<2> {
        let mut sum = self.directions[0].zeros_like();
        for (direction, value) in self.directions.iter().zip(&values[1..]) {
            sum = sum + (value.clone() - values[0].clone()) * direction.clone();
        }
        let width = sum.dims()[1];
        sum * (width as f64 / self.length / self.directions.len() as f64)
    }
}

/// The images are rounded to 8 bits only if the target takes nothing finer.
fn to_images(values: Vec<f32>, task: &ImageTask) -> Images {
    if task.takes_floats {
        Images::unrounded(task.shape(), values)
    } else {
        Images::quantised(task.shape(), &values)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_nears_the_gradient_of_a_sum_of_squares() {
        let at = tensor::matrix(vec![0.5, -1.0, 0.0, 0.25, 0.25, 1.0], 3);
        let shifts = Shifts::new(&at, 4000, 1e-3, &mut rng::seeded(0, "test"));
        let squares: Vec<Tensor<2>> = shifts.points(&at).map(|rows| rows.square().sum_dim(1)).collect();
        assert!(tensor::values((shifts.gradient(&squares) - at * 2.0).abs().max())[0] < 0.1);
    }
}
