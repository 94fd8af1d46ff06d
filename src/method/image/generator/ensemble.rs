//! An ensemble of generators that look for images on which two clones disagree.
//!
//! Each member makes its own share of every batch, so the arithmetic does not grow with their number.

use std::ops::Range;

use burn::tensor::activation::softmax;
use burn::tensor::{Device, Tensor};
use rand::RngExt;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Design, Generator};
use crate::Result;
use crate::data::{Images, Shape};
use crate::error::refuse;
use crate::method::image::ImageTask;
use crate::model::nn::{tensor, transfer};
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

/// What one batch is made from: a portion for each member.
pub struct Noise(Vec<Portion>);

struct Portion {
    /// `[images, latent]`.
    noise: Tensor<2>,
    grey: Option<Grey>,
}

/// Which images turn grey, by having two channels overwritten with constant copies of the third.
struct Grey {
    kept_channel: usize,
    /// `[images, 3]`, with 1 for each channel that is overwritten.
    overwritten: Tensor<2>,
}

impl Generators {
    pub fn new(task: &ImageTask, count: usize, rate: f64, rng: &mut Rng) -> Self {
        let streams: Vec<Rng> = (0..count).map(|_| rng::fork(rng)).collect();
        let member = |mut rng: Rng| Generator::on_cpu(Design::Dfad, task.shape(), rate, &mut rng);
        let mut members: Vec<Generator> = streams.into_par_iter().map(member).collect();
        Network::upload(members.iter_mut().map(|member| &mut member.network), &task.device);
        Self { members, shape: task.shape(), some_grey: false }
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

    /// Draws the noise of `batches` batches of `batch` images, and sends it to `device` in one piece.
    pub fn noise(&self, batches: usize, batch: usize, device: &Device, rng: &mut Rng) -> Vec<Noise> {
        let mut all: Vec<Noise> = (0..batches).map(|_| Noise(self.portions(batch, rng))).collect();
        let mut tensors = Vec::new();
        for Portion { noise, grey } in all.iter_mut().flat_map(|Noise(portions)| portions) {
            tensors.push(noise);
            tensors.extend(grey.as_mut().map(|grey| &mut grey.overwritten));
        }
        transfer::upload(tensors, device);
        all
    }

    /// One batch, as `[batch, pixels]` on the device.
    pub fn generate(&mut self, Noise(portions): &Noise, mode: Mode) -> Tensor<2> {
        let work = self.members.par_iter_mut().zip(portions);
        Tensor::cat(work.map(|(member, portion)| portion.generate(member, mode)).collect(), 0)
    }

    /// Reads what they have `generated` as images of 8 bits, unless one of them has diverged.
    pub fn images(&self, generated: Vec<Tensor<2>>) -> Result<Images> {
        let networks = self.members.iter().map(|member| &member.network);
        Ok(Images::quantised(self.shape, &Network::finite_values(networks, generated)?))
    }

    /// Takes one step on the `loss` of a whole batch, which gets logits of `[clones, batch, classes]`.
    ///
    /// Members meet only in that loss. So each runs forward on a thread of its own, the loss gives
    /// the gradient at each member's logits, and each runs backward from there on its own again.
    pub fn update(
        &mut self,
        clones: &[Network],
        Noise(portions): &Noise,
        loss: impl Fn(Tensor<3>) -> Tensor<1>,
    ) -> Result<()> {
        let forward = |(member, portion): (&mut Generator, &Portion)| -> Tensor<3> {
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
        let kept_channel = rng.random_range(0..3);
        let mut portions = Vec::new();
        let mut start = 0;
        for (index, member) in self.members.iter().enumerate() {
            let gets_one_more = index < batch % self.members.len();
            let count = batch / self.members.len() + usize::from(gets_one_more);
            let grey = self.some_grey.then(|| Grey::new(start..start + count, kept_channel));
            portions.push(Portion { noise: member.noise(count, rng), grey });
            start += count;
        }
        portions
    }
}

impl Portion {
    /// `[images, pixels]`.
    fn generate(&self, member: &mut Generator, mode: Mode) -> Tensor<2> {
        let images = member.generate(self.noise.clone(), mode);
        let Some(Grey { kept_channel, overwritten }) = &self.grey else { return images };
        let [count, pixels] = images.dims();
        let images = images.reshape([count, 3, pixels / 3]);
        let overwritten = overwritten.clone().reshape([count, 3, 1]);
        let grey = images.clone().without_autodiff().narrow(1, *kept_channel, 1); // [images, 1, area]
        (images * (overwritten.clone().neg() + 1.0) + grey * overwritten).flatten(1, 2)
    }
}

impl Grey {
    /// Every eighth of the images at these `positions` of a batch.
    fn new(positions: Range<usize>, kept_channel: usize) -> Self {
        let mut overwritten = Vec::new();
        for position in positions {
            let is_grey = position.is_multiple_of(GREY_EVERY);
            overwritten.extend((0..3).map(|channel| f32::from(is_grey && channel != kept_channel)));
        }
        Self { kept_channel, overwritten: tensor::matrix(overwritten, 3) }
    }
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
        let counts: Vec<usize> = shares.iter().map(|share| share.noise.dims()[0]).collect();
        assert_eq!(counts, [32, 32, 31, 31, 31, 31, 31, 31]);
    }

    #[test]
    fn every_eighth_colour_image_is_grey_at_any_size() {
        let rng = &mut rng::seeded(0, "test");
        let mut generators = Generators::new(&ImageTask::for_test(3, 5, 7), 3, 1e-4, rng).with_some_grey();
        let noise = generators.noise(1, 20, &Device::flex(), rng);
        let generated = generators.generate(&noise[0], Mode::TRAIN);
        let images = generators.images(vec![generated]).unwrap();
        let is_grey = |&index: &usize| images.image(index)[..70] == images.image(index)[35..];
        assert_eq!((0..images.len()).filter(is_grey).collect::<Vec<_>>(), [0, 8, 16]);
    }

    #[test]
    fn updates_make_the_clones_disagree_more() {
        let (task, rng) = (&ImageTask::for_test(1, 4, 4), &mut rng::seeded(0, "test"));
        let shape = task.shape();
        let clones = [(); 2].map(|()| Network::new(shape, &task.arch().layers(shape, 3), Init::PyTorch, rng));
        let mut generators = Generators::new(task, 2, 1e-3, rng);
        let noise = generators.noise(1, 200, &task.device, &mut rng::seeded(1, "test"));
        let disagreement = |generators: &mut Generators| {
            let images = generators.generate(&noise[0], Mode::TRAIN);
            let [a, b] = clones.each_ref().map(|clone| softmax(clone.eval(images.clone()), 1));
            tensor::values((a - b).abs().sum())[0]
        };
        let before = disagreement(&mut generators);
        for noise in generators.noise(30, 40, &task.device, rng) {
            generators.update(&clones, &noise, |logits| disagreement_loss(logits, None)).unwrap();
        }
        let after = disagreement(&mut generators);
        assert!(after > 1.3 * before, "{before} to {after}");
    }
}
