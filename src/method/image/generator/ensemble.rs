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
use crate::method::Task;
use crate::method::image::generator;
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
struct Share {
    noise: Tensor<2>,
    /// The position of its first image in the batch.
    start: usize,
    grey_channel: Option<usize>,
}

impl Generators {
    pub fn new(task: &Task, count: usize, rate: f64, rng: &mut Rng) -> Self {
        let streams: Vec<Rng> = (0..count).map(|_| rng::fork(rng)).collect();
        let member = |mut rng: Rng| Generator::new(Design::Dfad, task, rate, &mut rng);
        Self {
            members: streams.into_par_iter().map(member).collect(),
            shape: task.image_shape(),
            some_grey: false,
        }
    }

    /// Makes every eighth colour image grey, as DisGUIDE does.
    pub fn with_some_grey(self) -> Self {
        Self { some_grey: self.shape.channels == 3, ..self }
    }

    /// Roughly the bytes that an update takes.
    pub fn memory(task: &Task, count: usize, batch: usize) -> usize {
        count * Design::Dfad.memory(task, batch.div_ceil(count))
    }

    pub fn set_rate_factor(&mut self, factor: f64) {
        self.members.iter_mut().for_each(|member| member.optimiser.rate_factor = factor);
    }

    /// Makes `batches` batches of `batch` images, with at least one from each member in each.
    pub fn generate(&mut self, batches: usize, batch: usize, mode: Mode, rng: &mut Rng) -> Result<Images> {
        self.members.par_iter().try_for_each(|member| member.network.check_finite())?;
        let mut painted = Vec::new();
        for _ in 0..batches {
            let shares = self.shares(batch, rng);
            painted.par_extend(
                self.members.par_iter_mut().zip(shares).map(|(member, share)| paint(member, share, mode)),
            );
        }
        generator::rounded(self.shape, Tensor::cat(painted, 0))
    }

    /// Takes one step on the `loss` of a whole batch, which gets logits by clone, image and class.
    ///
    /// Members meet only in that loss. So each runs forward on a thread of its own, the loss gives
    /// the slope at each member's outputs, and each runs backward from there on its own again.
    pub fn update(
        &mut self,
        clones: &[Network],
        batch: usize,
        loss: impl Fn(Tensor<3>) -> Tensor<1>,
        rng: &mut Rng,
    ) {
        let shares = self.shares(batch, rng);
        let forward = |(member, share): (&mut Generator, Share)| -> Tensor<3> {
            member.network.track();
            let images = paint(member, share, Mode::TRAIN);
            Tensor::stack(clones.iter().map(|clone| clone.eval(images.clone())).collect(), 0)
        };
        let logits: Vec<Tensor<3>> = self.members.par_iter_mut().zip(shares).map(forward).collect();

        let joined = tensor::tracked(Tensor::cat(
            logits.iter().map(|each| each.clone().without_autodiff()).collect(),
            1,
        ));
        let slopes =
            joined.grad_remove(&mut loss(joined.clone()).backward()).expect("the logits were tracked");
        let slopes = slopes.split_with_sizes(logits.iter().map(|each| each.dims()[1]).collect(), 1);

        let backward = self.members.par_iter_mut().zip(logits).zip(slopes);
        backward.for_each(|((member, logits), slopes)| member.step((logits * slopes).sum()));
    }

    /// Splits a batch as evenly as it goes: 250 among eight is 32, 32 and six of 31.
    fn shares(&self, count: usize, rng: &mut Rng) -> Vec<Share> {
        let grey_channel = Some(rng.random_range(0..3)).filter(|_| self.some_grey);
        let (least, extra) = (count / self.members.len(), count % self.members.len());
        let share = |(index, member): (usize, &Generator)| Share {
            noise: member.noise(least + usize::from(index < extra), rng),
            start: index * least + index.min(extra),
            grey_channel,
        };
        self.members.iter().enumerate().map(share).collect()
    }
}

fn paint(member: &mut Generator, share: Share, mode: Mode) -> Tensor<2> {
    let images = member.paint(share.noise, mode);
    let Some(channel) = share.grey_channel else { return images };
    let [count, values] = images.dims();
    make_some_grey(images.reshape([count, 3, values / 3]), share.start, channel).flatten(1, 2)
}

/// Overwrites the other two channels with constant copies of `channel`, in every eighth image.
fn make_some_grey(images: Tensor<3>, start: usize, channel: usize) -> Tensor<3> {
    let count = images.dims()[0];
    let is_overwritten =
        |at: usize| f32::from((start + at / 3).is_multiple_of(GREY_EVERY) && at % 3 != channel);
    let overwritten = tensor::vector((0..3 * count).map(is_overwritten).collect());
    let overwritten = tensor::beside(overwritten, &images).reshape([count, 3, 1]);
    let grey = images.clone().without_autodiff().narrow(1, channel, 1);
    images * (overwritten.clone().neg() + 1.0) + grey * overwritten
}

/// DisGUIDE's loss. It rewards two clones' disagreement on each image and, with the weight `diversity`,
/// an even spread of classes over the batch. Left open, the weight is CaBaGE's.
pub fn dispute(logits: Tensor<3>, diversity: Option<f64>) -> Tensor<1> {
    let (classes, opinions) = (logits.dims()[2], softmax(logits, 2));
    let gap = opinions.clone().narrow(0, 0, 1) - opinions.clone().narrow(0, 1, 1);
    // The unbiased standard deviation of two values.
    let disagreement = gap.abs().mean() / std::f64::consts::SQRT_2;
    let shares = opinions.mean_dim(0).mean_dim(1) + 1e-6;
    let negative_entropy = (shares.clone() * shares.log()).sum();
    negative_entropy * diversity.unwrap_or(4.0 / (10.0 + classes as f64)) - disagreement
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Init;
    use crate::testing::{assert_close, floats, image_task as task, pytorch};

    #[test]
    fn the_loss_and_its_gradient_match_pytorch() {
        let case = &pytorch()["generator_loss"];
        let logits = tensor::tracked(tensor::vector(floats(&case["logits"])).reshape([2, 5, 3]));
        let value = dispute(logits.clone(), None);
        assert_close(&tensor::values(logits.grad(&value.backward()).unwrap()), &floats(&case["gradient"]));
        assert_close(&tensor::values(value), &floats(&case["loss"]));
    }

    #[test]
    fn a_batch_is_shared_as_evenly_as_it_goes() {
        let rng = &mut rng::seeded(0, "test");
        let shares = Generators::new(&task(1, 4, 4), 8, 1e-4, rng).shares(250, rng);
        let parts: Vec<_> = shares.iter().map(|share| (share.start, share.noise.dims()[0])).collect();
        assert_eq!(
            parts,
            [(0, 32), (32, 32), (64, 31), (95, 31), (126, 31), (157, 31), (188, 31), (219, 31)]
        );
    }

    #[test]
    fn every_eighth_colour_image_is_grey_at_any_size() {
        let rng = &mut rng::seeded(0, "test");
        let images = Generators::new(&task(3, 5, 7), 3, 1e-4, rng)
            .with_some_grey()
            .generate(1, 20, Mode::TRAIN, rng)
            .unwrap();
        let is_grey = |&index: &usize| images.image(index)[..70] == images.image(index)[35..];
        assert_eq!((0..images.len()).filter(is_grey).collect::<Vec<_>>(), [0, 8, 16]);
    }

    #[test]
    fn updates_make_the_clones_disagree_more() {
        let (task, rng) = (&task(1, 4, 4), &mut rng::seeded(0, "test"));
        let shape = task.image_shape();
        let clones = [(); 2].map(|()| Network::new(shape, &task.copy.layers(shape, 3), Init::PyTorch, rng));
        let mut generators = Generators::new(task, 2, 1e-3, rng);
        let disagreement = |generators: &mut Generators| {
            let images =
                generators.generate(1, 200, Mode::TRAIN, &mut rng::seeded(1, "test")).unwrap().encode();
            let [a, b] =
                clones.each_ref().map(|clone| softmax(clone.eval(tensor::matrix(images.clone(), 16)), 1));
            (a - b).abs().sum().into_scalar::<f32>()
        };
        let before = disagreement(&mut generators);
        (0..30).for_each(|_| generators.update(&clones, 40, |logits| dispute(logits, None), rng));
        let after = disagreement(&mut generators);
        assert!(after > 1.3 * before, "{before} to {after}");
    }
}
