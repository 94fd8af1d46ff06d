//! An ensemble of generators that look for images on which two clones disagree.
//!
//! Each member makes its own share of every batch, so the arithmetic does not grow with their number.

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Design, Generator};
use crate::Result;
use crate::data::{Images, Shape};
use crate::error::refuse;
use crate::method::image::{ImageTask, generator};
use crate::model::nn::tensor;
use crate::model::{Mode, Network};
use crate::support::rng::{self, Rng};

/// Batch norm takes its running statistics from one batch alone. Without that the first images are flat grey.
pub const SETTLE: Mode = Mode::Train { momentum: 1.0 };
const GREY_EVERY: usize = 8;

#[derive(Serialize, Deserialize)]
pub struct Generators {
    members: Vec<Generator>,
    shape: Shape,
    some_grey: bool,
}

/// One member's part of a batch.
struct Portion {
    /// `[images, latent]`.
    noise: Tensor<2>,
    /// The position of its first image in the batch.
    start: usize,
    /// The channel that the grey images repeat, if some are to be grey.
    grey_channel: Option<usize>,
}

impl Generators {
    pub fn new(task: &ImageTask, count: usize, rate: f64, rng: &mut Rng) -> Self {
        let streams: Vec<Rng> = (0..count).map(|_| rng::fork(rng)).collect();
        let member = |mut rng: Rng| Generator::new(Design::Dfad, task, rate, &mut rng);
        Self { members: streams.into_par_iter().map(member).collect(), shape: task.shape(), some_grey: false }
    }

    /// Makes every eighth colour image grey, as DisGUIDE does.
    pub fn with_some_grey(self) -> Self {
        Self { some_grey: self.shape.channels == 3, ..self }
    }

    /// Roughly the bytes that an update takes.
    pub fn memory(task: &ImageTask, count: usize, batch: usize) -> usize {
        count * Design::Dfad.memory(task, batch.div_ceil(count))
    }

    pub fn set_rate_scale(&mut self, scale: f64) {
        for member in &mut self.members {
            member.optimiser.rate_scale = scale;
        }
    }

    /// Makes `batches` batches of `batch` images, with at least one from each member in each.
    pub fn generate(&mut self, batches: usize, batch: usize, mode: Mode, rng: &mut Rng) -> Result<Images> {
        self.members.par_iter().try_for_each(|member| member.network.check_finite())?;
        let mut generated = Vec::new();
        for _ in 0..batches {
            let portions = self.portions(batch, rng);
            let work = self.members.par_iter_mut().zip(portions);
            generated.par_extend(work.map(|(member, portion)| portion.generate(member, mode)));
        }
        generator::rounded(self.shape, Tensor::cat(generated, 0))
    }

    /// Takes one step on the `loss` of a whole batch, which gets logits of `[clones, batch, classes]`.
    ///
    /// Members meet only in that loss. So each runs forward on a thread of its own, the loss gives
    /// the gradient at each member's logits, and each runs backward from there on its own again.
    pub fn update(
        &mut self,
        clones: &[Network],
        batch: usize,
        loss: impl Fn(Tensor<3>) -> Tensor<1>,
        rng: &mut Rng,
    ) -> Result<()> {
        let portions = self.portions(batch, rng);
        let forward = |(member, portion): (&mut Generator, Portion)| -> Tensor<3> {
            member.network.track();
            let images = portion.generate(member, Mode::TRAIN);
            Tensor::stack(clones.iter().map(|clone| clone.eval(images.clone())).collect(), 0)
        };
        // For each member, [clones, its images, classes].
        let logits: Vec<Tensor<3>> = self.members.par_iter_mut().zip(portions).map(forward).collect();

        let detached = logits.iter().map(|of_member| of_member.clone().without_autodiff()).collect();
        let joined = tensor::tracked(Tensor::cat(detached, 1)); // [clones, batch, classes]
        let gradient =
            joined.grad_remove(&mut loss(joined.clone()).backward()).expect("the logits were tracked");
        let gradients =
            gradient.split_with_sizes(logits.iter().map(|of_member| of_member.dims()[1]).collect(), 1);

        let backward = self.members.par_iter_mut().zip(logits).zip(gradients);
        backward.try_for_each(|((member, logits), gradient)| member.step((logits * gradient).sum()))
    }

    /// Splits a batch as evenly as it goes: 250 among eight is 32, 32 and six of 31.
    fn portions(&self, batch: usize, rng: &mut Rng) -> Vec<Portion> {
        let channel = rng.random_range(0..3);
        let grey_channel = self.some_grey.then_some(channel);
        let mut portions = Vec::new();
        let mut start = 0;
        for (index, member) in self.members.iter().enumerate() {
            let gets_one_more = index < batch % self.members.len();
            let count = batch / self.members.len() + usize::from(gets_one_more);
            portions.push(Portion { noise: member.noise(count, rng), start, grey_channel });
            start += count;
        }
        portions
    }
}

impl Portion {
    /// `[images, pixels]`.
    fn generate(self, member: &mut Generator, mode: Mode) -> Tensor<2> {
        let images = member.generate(self.noise, mode);
        let Some(channel) = self.grey_channel else { return images };
        let [count, pixels] = images.dims();
        make_some_grey(images.reshape([count, 3, pixels / 3]), self.start, channel).flatten(1, 2)
    }
}

/// In every eighth image of the batch, overwrites the other two channels with constant copies of `kept`.
/// `images` are `[images, 3, area]`, and begin at position `start` of the batch.
fn make_some_grey(images: Tensor<3>, start: usize, kept: usize) -> Tensor<3> {
    let count = images.dims()[0];
    let mut overwritten = Vec::new();
    for position in start..start + count {
        let is_grey = position.is_multiple_of(GREY_EVERY);
        overwritten.extend((0..3).map(|channel| f32::from(is_grey && channel != kept)));
    }
    let overwritten = tensor::beside(tensor::vector(overwritten), &images).reshape([count, 3, 1]);
    let grey = images.clone().without_autodiff().narrow(1, kept, 1); // [images, 1, area]
    images * (overwritten.clone().neg() + 1.0) + grey * overwritten
}

/// DisGUIDE's loss, from logits of `[2 clones, batch, classes]`. It rewards the clones' disagreement on each
/// image and, with the weight `diversity`, an even spread of classes. Left open, the weight is CaBaGE's.
pub fn disagreement_loss(logits: Tensor<3>, diversity: Option<f64>) -> Tensor<1> {
    let classes = logits.dims()[2];
    let probabilities = softmax(logits, 2);
    let gap = probabilities.clone().narrow(0, 0, 1) - probabilities.clone().narrow(0, 1, 1);
    // The unbiased standard deviation of two values.
    let disagreement = gap.abs().mean() / std::f64::consts::SQRT_2;
    let class_shares = probabilities.mean_dim(0).mean_dim(1) + 1e-6; // [1, 1, classes]
    let negative_entropy = (class_shares.clone() * class_shares.log()).sum();
    negative_entropy * diversity.unwrap_or(4.0 / (10.0 + classes as f64)) - disagreement
}

/// Refuses a `method` whose generators would not each get an image of a batch.
pub fn check_batch(method: &str, batch: usize, generators: usize) -> Result<()> {
    if batch < generators {
        refuse!("{method}.batch is {batch}, too few for {generators} generators to share; raise it");
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Init;
    use crate::testing::{assert_close, floats, pytorch};

    #[test]
    fn the_loss_and_its_gradient_match_pytorch() {
        let case = &pytorch()["generator_loss"];
        let logits = tensor::tracked(tensor::vector(floats(&case["logits"])).reshape([2, 5, 3]));
        let value = disagreement_loss(logits.clone(), None);
        assert_close(&tensor::values(logits.grad(&value.backward()).unwrap()), &floats(&case["gradient"]));
        assert_close(&tensor::values(value), &floats(&case["loss"]));
    }

    #[test]
    fn a_batch_is_shared_as_evenly_as_it_goes() {
        let rng = &mut rng::seeded(0, "test");
        let shares = Generators::new(&ImageTask::for_test(1, 4, 4), 8, 1e-4, rng).portions(250, rng);
        let parts: Vec<_> = shares.iter().map(|share| (share.start, share.noise.dims()[0])).collect();
        assert_eq!(
            parts,
            [(0, 32), (32, 32), (64, 31), (95, 31), (126, 31), (157, 31), (188, 31), (219, 31)]
        );
    }

    #[test]
    fn every_eighth_colour_image_is_grey_at_any_size() {
        let rng = &mut rng::seeded(0, "test");
        let images = Generators::new(&ImageTask::for_test(3, 5, 7), 3, 1e-4, rng)
            .with_some_grey()
            .generate(1, 20, Mode::TRAIN, rng)
            .unwrap();
        let is_grey = |&index: &usize| images.image(index)[..70] == images.image(index)[35..];
        assert_eq!((0..images.len()).filter(is_grey).collect::<Vec<_>>(), [0, 8, 16]);
    }

    #[test]
    fn updates_make_the_clones_disagree_more() {
        let (task, rng) = (&ImageTask::for_test(1, 4, 4), &mut rng::seeded(0, "test"));
        let shape = task.shape();
        let clones = [(); 2].map(|()| Network::new(shape, &task.arch().layers(shape, 3), Init::PyTorch, rng));
        let mut generators = Generators::new(task, 2, 1e-3, rng);
        let disagreement = |generators: &mut Generators| {
            let images =
                generators.generate(1, 200, Mode::TRAIN, &mut rng::seeded(1, "test")).unwrap().encode();
            let [a, b] =
                clones.each_ref().map(|clone| softmax(clone.eval(tensor::matrix(images.clone(), 16)), 1));
            (a - b).abs().sum().into_scalar::<f32>()
        };
        let before = disagreement(&mut generators);
        for _ in 0..30 {
            generators.update(&clones, 40, |logits| disagreement_loss(logits, None), rng).unwrap();
        }
        let after = disagreement(&mut generators);
        assert!(after > 1.3 * before, "{before} to {after}");
    }
}
