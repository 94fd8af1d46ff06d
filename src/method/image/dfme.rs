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

use super::generator::{Design, Generator};
use super::rounds::Rounds;
use super::student::{Clones, ScoreLoss};
use super::{generator, rounds, student};
use crate::Result;
use crate::data::{Images, InputKind};
use crate::error::refuse;
use crate::method::{Job, Method, Task, Use};
use crate::model::nn::{loss, tensor};
use crate::model::{Mode, Model, Network};
use crate::support::checked::{Amount, Count};
use crate::support::rng::{self, Rng};

#[derive(Serialize, Deserialize)]
pub struct Dfme {
    batch: Count<10_000>,
    clone_steps: Count<1000>,
    generator_steps: Count<1000, 0>,
    generator_rate: Amount,
    directions: Count<1000>,
    /// The length of a shift, before tanh.
    epsilon: Amount,
    #[serde(flatten)]
    clones: student::Options,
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
            clones: student::Options::new(Some(0.1), ScoreLoss::Absolute, &[0.1, 0.3, 0.5]),
        }
    }
}

impl Method for Dfme {
    const NAME: &str = "dfme";
    const KIND: InputKind = InputKind::Image;
    const USES: &[Use] = &[Use::Scores, Use::Floats];

    fn plan(&self, task: &Task) -> Result<usize> {
        if self.epsilon.0 == 0.0 {
            refuse!("dfme.epsilon must be above 0");
        }
        Ok(Design::Dfad.memory(task, self.batch.0) + Clones::memory(1, task, self.batch.0))
    }

    fn run(&self, job: Job) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Dfme {
    type State = (Generator, Clones);

    fn begin(&self, job: &mut Job) -> Self::State {
        (
            Generator::new(Design::Dfad, job.task, self.generator_rate.0, &mut job.rng),
            Clones::new(1, &self.clones, job),
        )
    }

    fn round(&self, (generator, clone): &mut Self::State, job: &mut Job) -> Result<()> {
        let batch = self.batch.0;
        generator.optimiser.rate_factor = self.clones.rate_factor(job);
        clone.set_rate_factor(self.clones.rate_factor(job));
        for _ in 0..self.generator_steps.0 {
            // An update is paid for only if a batch is left to profit from it.
            if job.oracle.left() >= batch * (self.directions.0 + 2) {
                generator.network.track();
                let sketch = generator.sketch(generator.noise(batch, &mut job.rng), Mode::TRAIN);
                let slopes = self.slopes(sketch.clone().without_autodiff(), clone, job)?;
                generator.step((sketch * slopes).sum());
            }
        }
        for _ in 0..self.clone_steps.0 {
            if job.oracle.left() > 0 {
                let painted = generator.paint(generator.noise(batch, &mut job.rng), Mode::TRAIN);
                let lesson =
                    clone.ask(images(painted, job.task)?.pick(0..batch.min(job.oracle.left())), job)?;
                clone.learn(&[lesson])?;
            }
        }
        Ok(())
    }

    fn copy(&self, (_, clone): &Self::State, _: &Job) -> Option<Vec<Network>> {
        Some(clone.networks())
    }
}

impl Dfme {
    /// The gradient of the generator's loss at `sketch`, scaled as in the source.
    fn slopes(&self, sketch: Tensor<2>, clone: &mut Clones, job: &mut Job) -> Result<Tensor<2>> {
        let mut rng = rng::fork(&mut job.rng);
        let mut was_answered = true;
        let agreement = |sketch: Tensor<2>| {
            let queries =
                images(sketch.clone().tanh(), job.task)?.pick(0..sketch.dims()[0].min(job.oracle.left()));
            let lesson = if queries.is_empty() { None } else { Some(clone.ask(queries.clone(), job)?) };
            // A resumed trial may get the answers to other images, which say nothing of this slope.
            let own = lesson.filter(|lesson| lesson.images == queries && queries.len() == sketch.dims()[0]);
            let Some(targets) = own.and_then(|lesson| lesson.logits) else {
                was_answered = false;
                return Ok(sketch.narrow(1, 0, 1));
            };
            Ok(loss::absolute_error(
                clone.logits(student::encoded(&queries)),
                tensor::matrix(targets, clone.classes()),
            )
            .neg())
        };
        let estimate = forward_differences(&sketch, agreement, self.directions.0, self.epsilon.0, &mut rng)?;
        Ok(estimate * (f64::from(was_answered) / (clone.classes() * sketch.dims()[0]) as f64))
    }
}

/// Estimates the gradient of `function`, which gives one value a row, at each row of `at`.
fn forward_differences(
    at: &Tensor<2>,
    mut function: impl FnMut(Tensor<2>) -> Result<Tensor<2>>,
    directions: usize,
    epsilon: f64,
    rng: &mut Rng,
) -> Result<Tensor<2>> {
    let ([count, width], here) = (at.dims(), function(at.clone())?);
    let mut sum = at.zeros_like();
    for _ in 0..directions {
        let normal = tensor::beside(
            tensor::matrix((0..count * width).map(|_| rng.sample(StandardNormal)).collect(), width),
            at,
        );
        let direction = normal.clone() / normal.square().sum_dim(1).sqrt();
        sum = sum + (function(at.clone() + direction.clone() * epsilon)? - here.clone()) * direction;
    }
    Ok(sum * (width as f64 / epsilon / directions as f64))
}

fn images(painted: Tensor<2>, task: &Task) -> Result<Images> {
    let (shape, values) = (task.image_shape(), generator::finite(painted)?);
    Ok(if task.takes_floats { Images::unrounded(shape, values) } else { Images::quantised(shape, &values) })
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
