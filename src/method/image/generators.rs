//! An ensemble of generators that look for images on which two clones disagree.
//!
//! Each member makes its own share of every batch, so the arithmetic does not grow with their number.

use burn::tensor::Tensor;
use burn::tensor::activation::softmax;
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::clones::Clones;
use crate::data::{Images, Shape};
use crate::method::Task;
use crate::model::{Init, Layer, Mode, Network, Optimiser, Rule, tensor};
use crate::support::rng::{self, Rng};
use crate::{Error, Result};

const LATENT: usize = 256;
/// One colour image in this many is made grey, as in DisGUIDE.
const GREY_EVERY: usize = 8;

pub struct Generators {
    members: Vec<(Network, Optimiser)>,
    shape: Shape,
}

/// One member's part of a batch.
struct Share {
    latent: Tensor<2>,
    /// The position of its first image in the batch.
    start: usize,
    grey_channel: usize,
}

/// The generator of DisGUIDE and DFME. It paints at the next multiple of four.
fn layers(image: Shape) -> Vec<Layer> {
    let shape = Shape { channels: 128, height: image.height.div_ceil(4), width: image.width.div_ceil(4) };
    let norm = Layer::BatchNorm { affine: true };
    let mut layers = vec![Layer::Linear { outputs: shape.values() }, Layer::Unflatten { shape }, norm];
    for channels in [128, 64] {
        layers.extend([Layer::Upsample, Layer::Conv { channels, kernel: 3 }, norm, Layer::LeakyRelu]);
    }
    // With no scale to learn, the last norm keeps the images from fading or saturating.
    layers.extend([
        Layer::Conv { channels: image.channels, kernel: 3 },
        Layer::BatchNorm { affine: false },
        Layer::Tanh,
    ]);
    layers
}

impl Generators {
    pub fn new(task: &Task, count: usize, rate: f64, rng: &mut Rng) -> Self {
        let shape = task.image_shape();
        let member = |mut rng: Rng| {
            let network = Network::new(Shape::flat(LATENT), &layers(shape), Init::PyTorch, &mut rng);
            (network.on(&task.device), Optimiser::new(Rule::Adam, rate))
        };
        let streams: Vec<Rng> = (0..count).map(|_| rng::fork(rng)).collect();
        Self { members: streams.into_par_iter().map(member).collect(), shape }
    }

    /// Roughly the bytes that an update takes.
    pub fn memory(shape: Shape, count: usize, batch: usize) -> usize {
        count * Network::training_memory(Shape::flat(LATENT), &layers(shape), batch.div_ceil(count))
    }

    /// Makes `batches` batches of `batch` images, with at least one from each member in each.
    pub fn generate(&mut self, batches: usize, batch: usize, mode: Mode, rng: &mut Rng) -> Result<Images> {
        let mut painted = Vec::new();
        for _ in 0..batches {
            let (shape, shares) = (self.shape, self.shares(batch, rng));
            let paint = |((network, _), share): (&mut (Network, Optimiser), Share)| {
                paint(network, share, shape, mode)
            };
            painted.par_extend(self.members.par_iter_mut().zip(shares).map(paint));
        }
        let values = tensor::values(Tensor::cat(painted, 0));
        if values.iter().all(|value| value.is_finite()) {
            Ok(Images::quantised(self.shape, &values))
        } else {
            Err(Error::Diverged)
        }
    }

    /// Takes one step on the loss of a whole batch.
    ///
    /// Members meet only in that loss. So each runs forward on a thread of its own, the loss gives
    /// the slope at each member's outputs, and each runs backward from there on its own again.
    pub fn update(&mut self, clones: &Clones, batch: usize, rng: &mut Rng) {
        let (shape, shares) = (self.shape, self.shares(batch, rng));
        let judges: Vec<&Network> = clones.networks().collect();
        let forward = |((network, _), share): (&mut (Network, Optimiser), Share)| -> Tensor<3> {
            network.track();
            let images = paint(network, share, shape, Mode::TRAIN);
            Tensor::stack(judges.iter().map(|clone| softmax(clone.eval(images.clone()), 1)).collect(), 0)
        };
        let opinions: Vec<Tensor<3>> = self.members.par_iter_mut().zip(shares).map(forward).collect();

        let joined = tensor::tracked(Tensor::cat(
            opinions.iter().map(|each| each.clone().without_autodiff()).collect(),
            1,
        ));
        let slopes =
            joined.grad_remove(&mut loss(joined.clone()).backward()).expect("the opinions were tracked");
        let slopes = slopes.split_with_sizes(opinions.iter().map(|each| each.dims()[1]).collect(), 1);

        self.members.par_iter_mut().zip(opinions).zip(slopes).for_each(
            |(((network, optimiser), opinions), slopes)| {
                optimiser.step(network, (opinions * slopes).sum());
            },
        );
    }

    pub fn check_finite(&self) -> Result<()> {
        self.members.par_iter().try_for_each(|(network, _)| network.check_finite())
    }

    /// Splits a batch as evenly as it goes: 250 among eight is 32, 32 and six of 31.
    fn shares(&self, count: usize, rng: &mut Rng) -> Vec<Share> {
        let grey_channel = rng.random_range(0..3);
        let (least, extra) = (count / self.members.len(), count % self.members.len());
        let share = |member: usize| {
            let size = least + usize::from(member < extra);
            let latent = (0..size * LATENT).map(|_| rng.sample(StandardNormal)).collect();
            Share {
                latent: tensor::matrix(latent, LATENT),
                start: member * least + member.min(extra),
                grey_channel,
            }
        };
        (0..self.members.len()).map(share).collect()
    }
}

fn paint(network: &mut Network, share: Share, shape: Shape, mode: Mode) -> Tensor<2> {
    let Shape { channels, height, width } = shape;
    let count = share.latent.dims()[0];
    let canvas = [count, channels, height.next_multiple_of(4), width.next_multiple_of(4)];
    let images = network.forward(share.latent, mode).reshape(canvas).slice([
        0..count,
        0..channels,
        0..height,
        0..width,
    ]);
    if channels == 3 { make_some_grey(images, share.start, share.grey_channel) } else { images }.flatten(1, 3)
}

/// Overwrites the other two channels with constant copies of `channel`, in every eighth image.
fn make_some_grey(images: Tensor<4>, start: usize, channel: usize) -> Tensor<4> {
    let count = images.dims()[0];
    let is_overwritten =
        |at: usize| f32::from((start + at / 3).is_multiple_of(GREY_EVERY) && at % 3 != channel);
    let overwritten = tensor::vector((0..3 * count).map(is_overwritten).collect());
    let overwritten = tensor::beside(overwritten, &images).reshape([count, 3, 1, 1]);
    let grey = images.clone().without_autodiff().narrow(1, channel, 1);
    images * (overwritten.clone().neg() + 1.0) + grey * overwritten
}

/// Rewards the two clones' disagreement on each image, and an even spread of classes over the batch.
/// `opinions` holds probabilities by clone, image and class.
fn loss(opinions: Tensor<3>) -> Tensor<1> {
    let classes = opinions.dims()[2];
    let gap = opinions.clone().narrow(0, 0, 1) - opinions.clone().narrow(0, 1, 1);
    // The unbiased standard deviation of two values.
    let disagreement = gap.abs().mean() / std::f64::consts::SQRT_2;
    let shares = opinions.mean_dim(0).mean_dim(1) + 1e-6;
    let negative_entropy = (shares.clone() * shares.log()).sum();
    negative_entropy * (4.0 / (10.0 + classes as f64)) - disagreement
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::method::Knowledge;
    use crate::model::Arch;
    use crate::testing::{assert_close, floats, pytorch};

    fn task(channels: usize, height: usize, width: usize) -> Task {
        let knowledge = Knowledge::Image(Shape { channels, height, width });
        Task {
            knowledge,
            budget: 1,
            copy: Arch::Mlp(vec![16]),
            fit: Default::default(),
            device: burn::tensor::Device::flex(),
        }
    }

    #[test]
    fn the_loss_and_its_gradient_match_pytorch() {
        let case = &pytorch()["generator_loss"];
        let opinions = tensor::tracked(tensor::vector(floats(&case["opinions"])).reshape([2, 5, 3]));
        let value = loss(opinions.clone());
        assert_close(&tensor::values(opinions.grad(&value.backward()).unwrap()), &floats(&case["gradient"]));
        assert_close(&tensor::values(value), &floats(&case["loss"]));
    }

    #[test]
    fn a_batch_is_shared_as_evenly_as_it_goes() {
        let rng = &mut rng::seeded(0, "test");
        let shares = Generators::new(&task(1, 4, 4), 8, 1e-4, rng).shares(250, rng);
        let parts: Vec<_> = shares.iter().map(|share| (share.start, share.latent.dims()[0])).collect();
        assert_eq!(
            parts,
            [(0, 32), (32, 32), (64, 31), (95, 31), (126, 31), (157, 31), (188, 31), (219, 31)]
        );
    }

    #[test]
    fn every_eighth_colour_image_is_grey_at_any_size() {
        let rng = &mut rng::seeded(0, "test");
        let images = Generators::new(&task(3, 5, 7), 3, 1e-4, rng).generate(1, 20, Mode::TRAIN, rng).unwrap();
        let is_grey = |&index: &usize| images.image(index)[..70] == images.image(index)[35..];
        assert_eq!((0..images.len()).filter(is_grey).collect::<Vec<_>>(), [0, 8, 16]);
    }

    #[test]
    fn updates_make_the_clones_disagree_more() {
        let (task, rng) = (&task(1, 4, 4), &mut rng::seeded(0, "test"));
        let mut clones = Clones::new(task, 2, 0.1, 1.0, rng);
        clones.grow_heads(3, rng);
        let mut generators = Generators::new(task, 2, 1e-3, rng);
        let disagreement = |generators: &mut Generators| {
            let opinions = clones
                .opinions(&generators.generate(1, 200, Mode::TRAIN, &mut rng::seeded(1, "test")).unwrap());
            opinions[0].iter().zip(&opinions[1]).map(|(a, b)| (a - b).abs()).sum::<f32>()
        };
        let before = disagreement(&mut generators);
        (0..30).for_each(|_| generators.update(&clones, 40, rng));
        let after = disagreement(&mut generators);
        assert!(after > 1.3 * before, "{before} to {after}");
    }
}
