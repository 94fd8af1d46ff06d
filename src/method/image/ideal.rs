//! IDEAL: query-efficient data-free learning from black-box models (Zhang, Chen and Lyu, 2023).
//!
//! Each round a new generator learns to paint one batch that the clone puts evenly and confidently
//! into all the classes. That batch joins a pool, and the clone takes one pass over the whole pool.
//!
//! The source augments the pool on each pass and asks the target again, but counts each image once.
//! Without augmentation an answer can be kept, which is the CaBaGE paper's IDEAL* and the default
//! here. With it, every augmented image is charged.

use std::collections::VecDeque;

use burn::tensor::activation::log_softmax;
use burn::tensor::{Int, Tensor, TensorData};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::batch::Lesson;
use super::generator::{Design, Generator};
use super::replay::Example;
use super::rounds::Rounds;
use super::student::{Clones, ScoreLoss};
use super::{generator, rounds, student};
use crate::data::{Augment, Images, InputKind, Shape};
use crate::method::{Job, Method, Task, Use};
use crate::model::nn::{loss, tensor};
use crate::model::{Mode, Model, Network};
use crate::support::checked::{Amount, Count};
use crate::support::rng::Rng;
use crate::{Error, Result};

/// The weight that keeps the clone's answer to each image from being too sure.
const ENTROPY: f64 = 5.0;

#[derive(Serialize, Deserialize)]
pub struct Ideal {
    augment: bool,
    batch: Count<10_000>,
    generator_steps: Count<1000>,
    generator_rate: Amount,
    /// The pool keeps the newest images.
    capacity: Count<100_000_000>,
    #[serde(flatten)]
    clones: student::Options,
}

impl Default for Ideal {
    fn default() -> Self {
        Self {
            augment: false,
            batch: Count(250),
            generator_steps: Count(30),
            generator_rate: Amount(1e-3),
            capacity: Count(100_000),
            clones: student::Options::new(Some(0.01), ScoreLoss::Absolute, &[]),
        }
    }
}

impl Method for Ideal {
    const NAME: &str = "ideal";
    const KIND: InputKind = InputKind::Image;
    const USES: &[Use] = &[Use::ClassCount];

    fn plan(&self, task: &Task) -> Result<usize> {
        let pool = task.budget.min(self.capacity.0) * Example::memory(task);
        Ok(Design::Ideal.memory(task, self.batch.0) + Clones::memory(1, task, self.batch.0) + pool)
    }

    fn run(&self, job: Job) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Ideal {
    type State = (Clones, VecDeque<Example>);

    fn begin(&self, job: &mut Job) -> Self::State {
        (Clones::new(1, &self.clones, job), VecDeque::new())
    }

    fn round(&self, (clone, pool): &mut Self::State, job: &mut Job) -> Result<()> {
        let (shape, painted) = (job.task.image_shape(), self.paint_every_class(clone, job)?);
        clone.set_rate_factor(self.clones.rate_factor(job));
        if self.augment {
            // These are never asked about as they are, and their label is never read.
            pool.extend((0..painted.len()).map(|index| Example::new(painted.image(index), 0, None)));
        } else {
            pool.extend(clone.ask(painted.pick(0..painted.len().min(job.oracle.left())), job)?.examples());
        }
        pool.drain(..pool.len().saturating_sub(self.capacity.0));

        let mut order: Vec<&Example> = pool.iter().collect();
        order.shuffle(&mut job.rng);
        for batch in order.chunks(self.batch.0) {
            let mut lesson = Lesson::of(shape, batch.iter().copied());
            if self.augment {
                let count = batch.len().min(job.oracle.left());
                if count == 0 {
                    break;
                }
                let augment = if shape.channels == 1 { Augment::Flip } else { Augment::ShiftFlip };
                lesson = clone.ask(augment.apply(lesson.images.pick(0..count), &mut job.rng), job)?;
            }
            clone.learn(&[lesson])?;
        }
        Ok(())
    }

    fn copy(&self, (clone, _): &Self::State, _: &Job) -> Option<Vec<Network>> {
        Some(clone.networks())
    }
}

impl Ideal {
    /// Trains a new generator on one fixed batch of noise, and returns the images of its best step.
    fn paint_every_class(&self, clone: &Clones, job: &mut Job) -> Result<Images> {
        let (shape, classes, rng) = (job.task.image_shape(), clone.classes(), &mut job.rng);
        let mut generator = Generator::new(Design::Ideal, job.task, self.generator_rate.0, rng);
        let noise = generator.noise(self.batch.0, rng);
        // Going on from the last round's class gives every class its turn, whatever the batch.
        let wanted: Vec<usize> =
            (job.oracle.spent()..).take(self.batch.0).map(|turn| turn % classes).collect();
        let wanted = tensor::matrix(loss::one_hot(&wanted, classes), classes);

        let (mut lowest, mut best) = (f32::INFINITY, None);
        for _ in 0..self.generator_steps.0 {
            generator.network.track();
            let painted = generator.paint(noise.clone(), Mode::TRAIN);
            let loss = generator_loss(
                clone.logits(shifted_and_flipped(painted.clone(), shape, rng)),
                wanted.clone(),
            );
            let value: f32 = loss.clone().into_scalar();
            if value < lowest {
                (lowest, best) = (value, Some(painted.without_autodiff()));
            }
            generator.step(loss);
        }
        generator::rounded(shape, best.ok_or(Error::Diverged)?)
    }
}

fn generator_loss(logits: Tensor<2>, wanted: Tensor<2>) -> Tensor<1> {
    let logs = log_softmax(logits.clone(), 1);
    loss::cross_entropy(logits, wanted).mean() + (logs.clone().exp() * logs).mean() * ENTROPY
}

/// Augments encoded images so that gradients pass.
fn shifted_and_flipped(images: Tensor<2>, shape: Shape, rng: &mut Rng) -> Tensor<2> {
    let ([count, width], device) = (images.dims(), images.device().without_autodiff());
    let sources = (0..count).flat_map(|_| Augment::ShiftFlip.sources(shape, rng));
    let sources: Vec<i32> = sources.map(|source| source.unwrap_or(width) as i32).collect();
    let with_black = Tensor::cat(vec![images, Tensor::full([count, 1], -1.0, &device)], 1);
    with_black.gather(1, Tensor::<2, Int>::from_data(TensorData::new(sources, [count, width]), &device))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::support::rng;
    use crate::testing::{assert_close, floats, pytorch};

    #[test]
    fn the_loss_matches_pytorch() {
        let case = &pytorch()["losses"];
        let wanted = tensor::matrix(loss::one_hot(&[2, 0, 1, 1], 3), 3);
        let loss = generator_loss(tensor::matrix(floats(&case["logits"]), 3), wanted);
        assert_close(&tensor::values(loss), &floats(&case["ideal"]));
    }

    #[test]
    fn tensors_are_augmented_as_bytes_are_and_pass_their_gradient() {
        let images = Images::new(Shape { channels: 2, height: 6, width: 7 }, (1..=252).collect());
        let before = tensor::tracked(student::encoded(&images));
        let after = shifted_and_flipped(before.clone(), images.shape, &mut rng::seeded(0, "test"));
        let expected = Augment::ShiftFlip.apply(images, &mut rng::seeded(0, "test"));
        assert_close(&tensor::values(after.clone()), &expected.encode());
        let kept: Vec<f32> = (1..=252).map(|byte| f32::from(expected.bytes.contains(&byte))).collect();
        assert_eq!(tensor::values(before.grad(&after.sum().backward()).unwrap()), kept);
    }
}
