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
use burn::tensor::{Device, Int, Tensor};
use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};

use super::batch::{Labelled, LabelledImage};
use super::clones::{CloneOptions, Clones};
use super::generator::{Design, Generator};
use super::lesson::LogitError;
use super::rounds::{self, Rounds, Vote};
use super::student::Student;
use super::{ImageJob, ImageKnowledge, ImageTask, replay};
use crate::Result;
use crate::data::{Augment, Images, Shape};
use crate::method::{Method, Use};
use crate::model::nn::{loss, tensor, transfer};
use crate::model::{Mode, Model, Network};
use crate::support::checked::{Amount, Count};
use crate::support::rng::Rng;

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
    const REVISION: u32 = 2;
    const USES: &[Use] = &[Use::ClassCount];

    fn memory(&self, task: &ImageTask) -> usize {
        let copies_of_the_pool = if self.augment { 3 } else { 1 };
        let pool = copies_of_the_pool * task.budget.min(self.capacity.0) * replay::bytes_per_image(task);
        Design::Ideal.memory(task, self.batch.0) + Student::memory(&task.arch(), task, self.batch.0) + pool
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
        if self.augment {
            // These are never asked about as they are, so their labels are never read.
            let unasked = |at| LabelledImage { pixels: images.image(at).into(), label: 0, scores: None };
            pool.extend((0..images.len()).map(unasked));
        } else {
            pool.extend(clone.ask(images.pick(0..job.affordable(images.len())), job)?.split());
        }
        pool.drain(..pool.len().saturating_sub(self.capacity.0));

        let mut shuffled: Vec<&LabelledImage> = pool.iter().collect();
        shuffled.shuffle(&mut job.rng);
        if !self.augment {
            let batches = shuffled.chunks(self.batch.0).map(|images| Labelled::join(shape, images));
            return clone.learn(batches, &job.task.device);
        }
        shuffled.truncate(job.oracle.left());
        let augment = if shape.channels == 1 { Augment::Flip } else { Augment::ShiftFlip };
        let queries = augment.apply(Labelled::join(shape, &shuffled).images, &mut job.rng);
        clone.ask_and_learn(&queries, self.batch.0, job)
    }

    fn copy(&self, state: &State, _: &ImageJob) -> Result<Option<Vote>> {
        Ok(Some(state.clone.vote()))
    }
}

impl Ideal {
    /// Trains a new generator on one fixed batch of noise, and returns the images of its best step.
    fn generate_every_class(&self, clone: &Clones, job: &mut ImageJob) -> Result<Images> {
        let shape = job.task.shape();
        let classes = clone.classes();
        let mut generator = Generator::new(Design::Ideal, job.task, self.generator_rate.0, &mut job.rng);
        let mut noise = generator.noise(self.batch.0, &mut job.rng);
        // Going on from the last round's class gives every class its turn, whatever the batch.
        let labels: Vec<usize> =
            (job.oracle.spent()..).take(self.batch.0).map(|turn| turn % classes).collect();
        let mut targets = tensor::matrix(loss::one_hot(&labels, classes), classes); // [batch, classes]
        let device = &job.task.device;
        transfer::upload([&mut noise, &mut targets], device);
        let shifts = draw_shifts(self.generator_steps.0 * self.batch.0, shape, device, &mut job.rng);

        // The best step is kept on the device, so that no step waits for its loss.
        let mut lowest_loss = Tensor::<1>::full([1], f32::MAX, device);
        let mut best = Tensor::<2>::full([self.batch.0, shape.values()], f32::NAN, device);
        for shifts in shifts.split(self.batch.0, 0) {
            generator.network.track();
            let generated = generator.generate(noise.clone(), Mode::TRAIN); // [batch, pixels]
            let augmented = shifted_and_flipped(generated.clone(), shifts, shape);
            let loss = generator_loss(clone.first().eval(augmented), targets.clone());
            let value = loss.clone().without_autodiff();
            let is_best = value.clone().lower(lowest_loss.clone());
            lowest_loss = lowest_loss.mask_where(is_best.clone(), value);
            let is_best = is_best.reshape([1, 1]).expand(best.dims());
            best = best.mask_where(is_best, generated.without_autodiff());
            generator.step(loss)?;
        }
        Ok(Images::quantised(shape, &Network::finite_values([], vec![best])?))
    }
}

/// Both are `[batch, classes]`.
fn generator_loss(logits: Tensor<2>, targets: Tensor<2>) -> Tensor<1> {
    let log_probabilities = log_softmax(logits.clone(), 1);
    let cross_entropy = loss::cross_entropy(logits, targets).mean();
    let negative_entropy = (log_probabilities.clone().exp() * log_probabilities).mean();
    cross_entropy + negative_entropy * ENTROPY
}

/// A shift and a flip for each of `count` images, as `[count, row starts and columns]`.
/// Beyond the edge, each is the number of pixels.
fn draw_shifts(count: usize, shape: Shape, device: &Device, rng: &mut Rng) -> Tensor<2, Int> {
    let mut terms = Vec::new();
    for _ in 0..count {
        let (row_starts, columns) = Augment::ShiftFlip.row_starts_and_columns(shape, rng);
        terms.extend(row_starts.into_iter().chain(columns).map(|term| term.unwrap_or(shape.values()) as i32));
    }
    transfer::integers(terms, device).reshape([count as i64, -1])
}

/// Augments images of `[batch, pixels]` so that gradients pass.
fn shifted_and_flipped(images: Tensor<2>, shifts: Tensor<2, Int>, shape: Shape) -> Tensor<2> {
    let [count, pixels] = images.dims();
    let rows = shape.channels * shape.height;
    let row_starts = shifts.clone().narrow(1, 0, rows).reshape([count, rows, 1]);
    let columns = shifts.narrow(1, rows, shape.width).reshape([count, 1, shape.width]);
    let sources = (row_starts + columns).clamp_max(pixels as i32).flatten(1, 2); // [batch, pixels]
    // A pixel that comes from outside the image is taken from one more column, which is black.
    let black = Tensor::full([count, 1], -1.0, &images.device().without_autodiff());
    Tensor::cat(vec![images, black], 1).gather(1, sources)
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
        let shifts = draw_shifts(3, images.shape, &Device::flex(), &mut rng::seeded(0, "test"));
        let after = shifted_and_flipped(before.clone(), shifts, images.shape);
        let expected = Augment::ShiftFlip.apply(images, &mut rng::seeded(0, "test"));
        assert_close(&tensor::values(after.clone()), &expected.encode());
        let kept: Vec<f32> = (1..=252).map(|byte| f32::from(expected.bytes().contains(&byte))).collect();
        assert_eq!(tensor::values(before.grad(&after.sum().backward()).unwrap()), kept);
    }
}
