//! A network that makes images from noise.

pub mod ensemble;
pub mod selection;

use burn::tensor::Tensor;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::ImageTask;
use crate::Result;
use crate::data::{Images, Shape};
use crate::model::nn::tensor;
use crate::model::{Filter, Init, Layer, Mode, Network, Optimiser, Rule};
use crate::support::rng::Rng;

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
    /// The length of the noise that one image is made from.
    fn latent(self) -> usize {
        match self {
            Self::Dfad | Self::Ideal => 256,
            Self::Dcgan => 100,
        }
    }

    /// How many times it enlarges its first image. Other sizes are made at the next multiple, and cropped.
    fn scale(self) -> usize {
        match self {
            Self::Dfad | Self::Ideal => 4,
            Self::Dcgan => 8,
        }
    }

    fn layers(self, image: Shape) -> Vec<Layer> {
        let first_image = Shape {
            channels: if self == Self::Dcgan { 512 } else { 128 },
            height: image.height.div_ceil(self.scale()),
            width: image.width.div_ceil(self.scale()),
        };
        let mut layers = vec![
            Layer::Linear { outputs: first_image.values() },
            Layer::Unflatten { shape: first_image },
            Layer::NORM,
        ];
        if self == Self::Dcgan {
            for channels in [256, 128, 64] {
                let doubling = Filter { channels, kernel: 4, stride: 2, padding: 1, bias: false };
                layers.extend([Layer::Relu, Layer::ConvTranspose(doubling), Layer::NORM]);
            }
            let to_colours = Filter { bias: false, ..Filter::same(image.channels, 1) };
            layers.extend([Layer::Relu, Layer::Conv(to_colours)]);
            return layers;
        }
        for channels in [128, 64] {
            let conv = Layer::Conv(Filter { bias: self == Self::Dfad, ..Filter::same(channels, 3) });
            layers.extend([Layer::Upsample, conv, Layer::NORM, Layer::LeakyRelu]);
        }
        layers.push(Layer::Conv(Filter::same(image.channels, 3)));
        if self == Self::Dfad {
            // With no scale to learn, the last norm keeps the images from fading or saturating.
            layers.push(Layer::BatchNorm { affine: false });
        }
        layers
    }

    /// Roughly the bytes that an update takes.
    pub fn memory(self, task: &ImageTask, batch: usize) -> usize {
        Network::training_memory(Shape::flat(self.latent()), &self.layers(task.shape()), batch)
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
    pub fn new(design: Design, task: &ImageTask, rate: f64, rng: &mut Rng) -> Self {
        let on_cpu = Self::on_cpu(design, task.shape(), rate, rng);
        Self { network: on_cpu.network.on(&task.device), ..on_cpu }
    }

    fn on_cpu(design: Design, shape: Shape, rate: f64, rng: &mut Rng) -> Self {
        let (init, momentum) = match design {
            Design::Dfad => (Init::PyTorch, 0.9),
            Design::Ideal | Design::Dcgan => (Init::Gan, 0.5),
        };
        let network = Network::new(Shape::flat(design.latent()), &design.layers(shape), init, rng);
        Self { network, optimiser: Optimiser::new(Rule::Adam { momentum }, rate), design, shape }
    }

    /// `[count, latent]`.
    pub fn noise(&self, count: usize, rng: &mut Rng) -> Tensor<2> {
        let latent = self.design.latent();
        tensor::matrix((0..count * latent).map(|_| rng.sample(StandardNormal)).collect(), latent)
    }

    /// From `[batch, latent]` to `[batch, pixels]`, which run from −1 to 1.
    pub fn generate(&mut self, noise: Tensor<2>, mode: Mode) -> Tensor<2> {
        self.generate_before_tanh(noise, mode).tanh()
    }

    pub fn generate_before_tanh(&mut self, noise: Tensor<2>, mode: Mode) -> Tensor<2> {
        let Shape { channels, height, width } = self.shape;
        let count = noise.dims()[0];
        let scale = self.design.scale();
        let uncropped = [count, channels, height.next_multiple_of(scale), width.next_multiple_of(scale)];
        let images = self.network.forward(noise, mode).reshape(uncropped);
        let cropped = images.slice([0..count, 0..channels, 0..height, 0..width]).flatten(1, 3); // [batch, pixels]
        // A sigmoid from 0 to 1 is the tanh of half the value, from −1 to 1.
        if self.design == Design::Ideal { cropped / 2.0 } else { cropped }
    }

    /// Takes a step down `loss`, for which the network was tracked.
    pub fn step(&mut self, loss: Tensor<1>) -> Result<()> {
        self.optimiser.step(&mut self.network, loss)
    }

    /// The values of batches that it made, each `[batch, pixels]`, unless it has diverged.
    pub fn read(&self, generated: Vec<Tensor<2>>) -> Result<Vec<f32>> {
        Network::finite_values([&self.network], generated)
    }

    /// The same, as images of 8 bits.
    pub fn images(&self, generated: Tensor<2>) -> Result<Images> {
        Ok(Images::quantised(self.shape, &self.read(vec![generated])?))
    }
}

/// Generated pixels as the target will get them, at the nearest level of 8 bits.
pub fn rounded(generated: Tensor<2>) -> Tensor<2> {
    ((generated + 1.0) * 127.5 + 0.5).floor() / 127.5 - 1.0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tensors_are_rounded_as_the_images_that_are_sent() {
        let values: Vec<f32> = (-2000..=2000).map(|step| step as f32 / 2000.0).collect();
        let sent = Images::quantised(Shape::flat(1), &values).encode();
        assert_eq!(tensor::values(rounded(tensor::matrix(values, 1))), sent);
    }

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
