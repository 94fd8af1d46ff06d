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
use super::generator::{self, Design, Generator};
use super::rounds::{self, Rounds};
use super::student::{LogitError, Objective, Student};
use super::{ImageJob, ImageKnowledge, ImageTask};
use crate::Result;
use crate::data::Images;
use crate::error::refuse;
use crate::method::{Method, Use};
use crate::model::features::pixels;
use crate::model::nn::tensor;
use crate::model::{Mode, Model, Network};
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
    const USES: &[Use] = &[Use::Scores, Use::Floats];

    fn check(&self, _task: &ImageTask) -> Result<()> {
        if self.epsilon.0 == 0.0 {
            refuse!("dfme.epsilon must be above 0");
        }
        Ok(())
    }

    fn memory(&self, task: &ImageTask) -> usize {
        Design::Dfad.memory(task, self.batch.0) + Student::memory(task, self.batch.0)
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
            let gradient = self.estimate_gradient(before_tanh.clone().without_autodiff(), clone, job)?;
            generator.step((before_tanh * gradient).sum())?;
        }

        for _ in 0..self.clone_steps.0 {
            if job.oracle.left() == 0 {
                break;
            }
            let noise = generator.noise(batch, &mut job.rng);
            let images = to_images(generator.generate(noise, Mode::TRAIN), job.task)?;
            let labelled = clone.ask(images.pick(0..job.affordable(batch)), job)?;
            clone.learn(&[labelled])?;
        }
        Ok(())
    }

    fn copy(&self, state: &State, _: &ImageJob) -> Result<Option<Vec<Network>>> {
        Ok(Some(state.clone.networks()))
    }
}

impl Dfme {
    /// The gradient of the generator's loss at `before_tanh`, scaled as in the source. Both are `[batch, pixels]`.
    fn estimate_gradient(
        &self,
        before_tanh: Tensor<2>,
        clone: &mut Clones,
        job: &mut ImageJob,
    ) -> Result<Tensor<2>> {
        let mut rng = rng::fork(&mut job.rng);
        let mut all_were_answered = true;
        let loss = |shifted: Tensor<2>| {
            let loss = generator_loss(shifted.clone().tanh(), clone, job)?;
            all_were_answered &= loss.is_some();
            // Any value of the right shape will do, since the estimate is then multiplied by zero.
            Ok(loss.unwrap_or_else(|| shifted.narrow(1, 0, 1)))
        };
        let estimate = forward_differences(&before_tanh, loss, self.directions.0, self.epsilon.0, &mut rng)?;
        let logit_count = before_tanh.dims()[0] * clone.classes();
        Ok(estimate * (f64::from(all_were_answered) / logit_count as f64))
    }
}

/// Asks about `generated`, and gives minus the clone's error on each image, as `[batch, 1]`.
/// It is `None` unless the target gave scores for these very images.
fn generator_loss(generated: Tensor<2>, clone: &mut Clones, job: &mut ImageJob) -> Result<Option<Tensor<2>>> {
    let count = generated.dims()[0];
    let queries = to_images(generated, job.task)?.pick(0..job.affordable(count));
    if queries.is_empty() {
        return Ok(None);
    }
    let labelled = clone.ask(queries.clone(), job)?;
    // A resumed trial may get the answers to other images, which say nothing of this gradient.
    if labelled.images != queries || queries.len() < count || labelled.scores.is_none() {
        return Ok(None);
    }
    let logits = clone.first().eval(pixels::to_tensor(&queries)); // [batch, classes]
    Ok(Some(Objective::Logits(LogitError::Absolute).losses(logits, &labelled).neg()))
}

/// Estimates the gradient of `function` at each row of `point`, which is `[rows, width]`.
/// The function takes that shape, and gives `[rows, 1]`.
fn forward_differences(
    point: &Tensor<2>,
    mut function: impl FnMut(Tensor<2>) -> Result<Tensor<2>>,
    directions: usize,
    epsilon: f64,
    rng: &mut Rng,
) -> Result<Tensor<2>> {
    let [rows, width] = point.dims();
    let value_here = function(point.clone())?;
    let mut sum = point.zeros_like();
    for _ in 0..directions {
        let normal = (0..rows * width).map(|_| rng.sample(StandardNormal)).collect();
        let normal = tensor::beside(tensor::matrix(normal, width), point);
        let direction = normal.clone() / normal.square().sum_dim(1).sqrt();
        let value_there = function(point.clone() + direction.clone() * epsilon)?;
        sum = sum + (value_there - value_here.clone()) * direction;
    }
    Ok(sum * (width as f64 / epsilon / directions as f64))
}

/// The images are rounded to 8 bits only if the target takes nothing finer.
fn to_images(generated: Tensor<2>, task: &ImageTask) -> Result<Images> {
    if task.takes_floats {
        Ok(Images::unrounded(task.shape(), generator::finite_values(generated)?))
    } else {
        generator::rounded(task.shape(), generated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_estimate_nears_the_gradient_of_a_sum_of_squares() {
        let at = tensor::matrix(vec![0.5, -1.0, 0.0, 0.25, 0.25, 1.0], 3);
        let squares = |rows: Tensor<2>| Ok(rows.square().sum_dim(1));
        let estimate = forward_differences(&at, squares, 4000, 1e-3, &mut rng::seeded(0, "test")).unwrap();
        assert!((estimate - at * 2.0).abs().max().into_scalar::<f32>() < 0.1);
    }
}
