//! IDEAL: query-efficient data-free learning from black-box models (Zhang, Chen and Lyu, 2023).
//!
//! Each round a new generator learns to make one batch that the clone puts evenly and confidently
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

use super::batch::{Labelled, LabelledImage};
use super::clones::{CloneOptions, Clones};
use super::generator::{self, Design, Generator};
use super::rounds::{self, Rounds};
use super::student::{LogitError, Student};
use super::{ImageJob, ImageKnowledge, ImageTask, replay};
use crate::data::{Augment, Images, Shape};
use crate::method::{Method, Use};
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
    clones: CloneOptions,
}

impl Default for Ideal {
    fn default() -> Self {
        Self {
            augment: false,
            batch: Count(250),
            generator_steps: Count(30),
            generator_rate: Amount(1e-3),
            capacity: Count(100_000),
            clones: CloneOptions::new(Some(0.01), LogitError::Absolute, &[]),
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct State {
    /// There is just one.
    clone: Clones,
    pool: VecDeque<LabelledImage>,
}

impl Method for Ideal {
    type Knowledge = ImageKnowledge;

    const NAME: &str = "ideal";
    const USES: &[Use] = &[Use::ClassCount];

    fn memory(&self, task: &ImageTask) -> usize {
        let pool = task.budget.min(self.capacity.0) * replay::bytes_per_image(task);
        Design::Ideal.memory(task, self.batch.0) + Student::memory(task, self.batch.0) + pool
    }

    fn run(&self, job: ImageJob) -> Result<Model> {
        rounds::run(self, job)
    }
}

impl Rounds for Ideal {
    type State = State;

    fn begin(&self, job: &mut ImageJob) -> State {
        State { clone: Clones::new(1, &self.clones, job), pool: VecDeque::new() }
    }

    fn round(&self, State { clone, pool }: &mut State, job: &mut ImageJob) -> Result<()> {
        let shape = job.task.shape();
        let images = self.generate_every_class(clone, job)?;
        clone.set_rate_scale(self.clones.rate_scale(job));
        let new_batch = if self.augment {
            // These are never asked about as they are, so their labels are never read.
            Labelled { labels: vec![0; images.len()], scores: None, images }
        } else {
            clone.ask(images.pick(0..job.affordable(images.len())), job)?
        };
        pool.extend(new_batch.split());
        pool.drain(..pool.len().saturating_sub(self.capacity.0));

        let mut shuffled: Vec<&LabelledImage> = pool.iter().collect();
        shuffled.shuffle(&mut job.rng);
        for images in shuffled.chunks(self.batch.0) {
            let mut batch = Labelled::join(shape, images.iter().copied());
            if self.augment {
                let count = job.affordable(images.len());
                if count == 0 {
                    break;
                }
                let augment = if shape.channels == 1 { Augment::Flip } else { Augment::ShiftFlip };
                let queries = augment.apply(batch.images.pick(0..count), &mut job.rng);
                batch = clone.ask(queries, job)?;
            }
            clone.learn(&[batch])?;
        }
        Ok(())
    }

    fn copy(&self, state: &State, _: &ImageJob) -> Result<Option<Vec<Network>>> {
        Ok(Some(state.clone.networks()))
    }
}

impl Ideal {
    /// Trains a new generator on one fixed batch of noise, and returns the images of its best step.
    fn generate_every_class(&self, clone: &Clones, job: &mut ImageJob) -> Result<Images> {
        let shape = job.task.shape();
        let classes = clone.classes();
        let mut generator = Generator::new(Design::Ideal, job.task, self.generator_rate.0, &mut job.rng);
        let noise = generator.noise(self.batch.0, &mut job.rng);
        // Going on from the last round's class gives every class its turn, whatever the batch.
        let labels: Vec<usize> =
            (job.oracle.spent()..).take(self.batch.0).map(|turn| turn % classes).collect();
        let targets = tensor::matrix(loss::one_hot(&labels, classes), classes); // [batch, classes]

        let mut lowest_loss = f32::INFINITY;
        let mut best = None;
        for _ in 0..self.generator_steps.0 {
            generator.network.track();
            let generated = generator.generate(noise.clone(), Mode::TRAIN); // [batch, pixels]
            let augmented = shifted_and_flipped(generated.clone(), shape, &mut job.rng);
            let loss = generator_loss(clone.first().eval(augmented), targets.clone());
            let value: f32 = loss.clone().into_scalar();
            if value < lowest_loss {
                lowest_loss = value;
                best = Some(generated.without_autodiff());
            }
            generator.step(loss)?;
        }
        generator::rounded(shape, best.ok_or(Error::Diverged)?)
    }
}

/// Both are `[batch, classes]`.
fn generator_loss(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<1> {
    let log_probabilities = log_softmax(logits.clone(), 1);
    let cross_entropy = loss::cross_entropy(logits, targets).mean();
    let negative_entropy = (log_probabilities.clone().exp() * log_probabilities).mean();
    cross_entropy + negative_entropy * ENTROPY
}

/// Augments images of `[batch, pixels]` so that gradients pass.
fn shifted_and_flipped(images: Tensor<2>, shape: Shape, rng: &mut Rng) -> Tensor<2> {
    let [count, pixels] = images.dims();
    let device = images.device().without_autodiff();
    // A pixel that comes from outside the image is taken from one more column, which is black.
    let with_black = Tensor::cat(vec![images, Tensor::full([count, 1], -1.0, &device)], 1); // [batch, pixels + 1]
    let sources = (0..count).flat_map(|_| Augment::ShiftFlip.sources(shape, rng));
    let sources: Vec<i32> = sources.map(|source| source.unwrap_or(pixels) as i32).collect();
    with_black.gather(1, Tensor::<2, Int>::from_data(TensorData::new(sources, [count, pixels]), &device))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::features::pixels;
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
        let before = tensor::tracked(pixels::to_tensor(&images));
        let after = shifted_and_flipped(before.clone(), images.shape, &mut rng::seeded(0, "test"));
        let expected = Augment::ShiftFlip.apply(images, &mut rng::seeded(0, "test"));
        assert_close(&tensor::values(after.clone()), &expected.encode());
        let kept: Vec<f32> = (1..=252).map(|byte| f32::from(expected.bytes().contains(&byte))).collect();
        assert_eq!(tensor::values(before.grad(&after.sum().backward()).unwrap()), kept);
    }
}
