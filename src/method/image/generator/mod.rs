//! A network that paints images from noise.

pub mod ensemble;
pub mod selection;

use burn::tensor::Tensor;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use crate::data::{Images, Shape};
use crate::method::Task;
use crate::model::nn::tensor;
use crate::model::{Filter, Init, Layer, Mode, Network, Optimiser, Rule};
use crate::support::rng::Rng;
use crate::{Error, Result};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Design {
    /// From Data-Free Adversarial Distillation, which DFME, Dual Students, DisGUIDE and CaBaGE all use.
    Dfad,
    /// That one without its last norm and two of its biases, and with a sigmoid.
    Ideal,
    /// The one of DFMS.
    Dcgan,
}

impl Design {
    fn latent(self) -> usize {
        if self == Self::Dcgan { 100 } else { 256 }
    }

    /// How many times it enlarges its first image. It paints at the next multiple, and crops.
    fn scale(self) -> usize {
        if self == Self::Dcgan { 8 } else { 4 }
    }

    fn layers(self, image: Shape) -> Vec<Layer> {
        let (height, width) = (image.height.div_ceil(self.scale()), image.width.div_ceil(self.scale()));
        let shape = Shape { channels: if self == Self::Dcgan { 512 } else { 128 }, height, width };
        let mut layers =
            vec![Layer::Linear { outputs: shape.values() }, Layer::Unflatten { shape }, Layer::NORM];
        if self == Self::Dcgan {
            for channels in [256, 128, 64] {
                let doubling = Filter { channels, kernel: 4, stride: 2, padding: 1, bias: false };
                layers.extend([Layer::Relu, Layer::ConvTranspose(doubling), Layer::NORM]);
            }
            layers.extend([
                Layer::Relu,
                Layer::Conv(Filter { bias: false, ..Filter::same(image.channels, 1) }),
            ]);
            return layers;
        }
        for channels in [128, 64] {
            let conv = Layer::Conv(Filter { bias: self == Self::Dfad, ..Filter::same(channels, 3) });
            layers.extend([Layer::Upsample, conv, Layer::NORM, Layer::LeakyRelu]);
        }
        layers.push(Layer::Conv(Filter::same(image.channels, 3)));
        // With no scale to learn, the last norm keeps the images from fading or saturating.
        layers.extend((self == Self::Dfad).then_some(Layer::BatchNorm { affine: false }));
        layers
    }

    /// Roughly the bytes that an update takes.
    pub fn memory(self, task: &Task, batch: usize) -> usize {
        Network::training_memory(Shape::flat(self.latent()), &self.layers(task.image_shape()), batch)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Generator {
    pub network: Network,
    pub optimiser: Optimiser,
    design: Design,
    shape: Shape,
}

impl Generator {
    pub fn new(design: Design, task: &Task, rate: f64, rng: &mut Rng) -> Self {
        let (init, momentum) = if design == Design::Dfad { (Init::PyTorch, 0.9) } else { (Init::Gan, 0.5) };
        let shape = task.image_shape();
        let network =
            Network::new(Shape::flat(design.latent()), &design.layers(shape), init, rng).on(&task.device);
        Self { network, optimiser: Optimiser::new(Rule::Adam { momentum }, rate), design, shape }
    }

    pub fn noise(&self, count: usize, rng: &mut Rng) -> Tensor<2> {
        let width = self.design.latent();
        tensor::matrix((0..count * width).map(|_| rng.sample(StandardNormal)).collect(), width)
    }

    /// The values whose tanh are the pixels.
    pub fn sketch(&mut self, noise: Tensor<2>, mode: Mode) -> Tensor<2> {
        let (Shape { channels, height, width }, count, scale) =
            (self.shape, noise.dims()[0], self.design.scale());
        let canvas = [count, channels, height.next_multiple_of(scale), width.next_multiple_of(scale)];
        let whole = self.network.forward(noise, mode).reshape(canvas);
        let cropped = whole.slice([0..count, 0..channels, 0..height, 0..width]).flatten(1, 3);
        // A sigmoid from 0 to 1 is the tanh of half the value, from −1 to 1.
        if self.design == Design::Ideal { cropped / 2.0 } else { cropped }
    }

    /// Encoded images.
    pub fn paint(&mut self, noise: Tensor<2>, mode: Mode) -> Tensor<2> {
        self.sketch(noise, mode).tanh()
    }

    /// Takes a step down `loss`, for which the network was tracked.
    pub fn step(&mut self, loss: Tensor<1>) {
        self.optimiser.step(&mut self.network, loss);
    }
}

pub fn finite(painted: Tensor<2>) -> Result<Vec<f32>> {
    Some(tensor::values(painted))
        .filter(|values| values.iter().all(|value| value.is_finite()))
        .ok_or(Error::Diverged)
}

pub fn rounded(shape: Shape, painted: Tensor<2>) -> Result<Images> {
    Ok(Images::quantised(shape, &finite(painted)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Counted by hand from the sources' layers. DCGAN's first layer has 8,192 biases more than theirs.
    #[test]
    fn each_design_has_the_parameters_of_its_source() {
        let image = Shape { channels: 3, height: 32, width: 32 };
        let count =
            |design: Design| Network::parameter_count(Shape::flat(design.latent()), &design.layers(image));
        let dfad = 257 * 8192 + 1153 * 128 + 1153 * 64 + 577 * 3 + 2 * (128 + 128 + 64);
        let dcgan = 16 * (100 * 512 + 512 * 256 + 256 * 128 + 128 * 64) + 64 * 3 + 2 * (512 + 256 + 128 + 64);
        assert_eq!([Design::Dfad, Design::Ideal, Design::Dcgan].map(count), [dfad, dfad - 192, dcgan + 8192]);
    }
}
