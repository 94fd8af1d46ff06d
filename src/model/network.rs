//! A sequence of layers with their parameters.

use burn::tensor::{Device, Gradients, Tensor};

use super::layer::{Init, Layer, Parameter};
use super::tensor;
use crate::data::Shape;
use crate::support::rng::Rng;
use crate::{Error, Result};

/// Cloning is cheap: tensors are shared until one side changes them.
#[derive(Clone)]
pub struct Network {
    pub(super) stages: Vec<Stage>,
    pub(super) device: Device,
}

#[derive(Clone)]
pub(super) struct Stage {
    pub layer: Layer,
    pub input: Shape,
    pub parameters: Vec<Parameter>,
}

impl Network {
    /// The shape that enters each layer and then the one that leaves the last, if the layers fit.
    pub fn shapes(input: Shape, layers: &[Layer]) -> Option<Vec<Shape>> {
        let mut shapes = vec![input];
        for (index, layer) in layers.iter().enumerate() {
            shapes.push(layer.output(shapes[index])?);
        }
        Some(shapes)
    }

    pub fn parameter_count(input: Shape, layers: &[Layer]) -> usize {
        let tensors = layers
            .iter()
            .zip(Self::fitting_shapes(input, layers))
            .flat_map(|(layer, shape)| layer.tensors(shape));
        tensors
            .filter(|(role, _)| role.is_learned())
            .map(|(_, dimensions)| dimensions.iter().product::<usize>())
            .sum()
    }

    /// Roughly the bytes that training takes: parameters with their optimiser's state, and the
    /// outputs that the backward pass keeps, with room for their gradients.
    pub fn training_memory(input: Shape, layers: &[Layer], batch: usize) -> usize {
        let shapes = Self::fitting_shapes(input, layers);
        let has_weights =
            |(layer, _): &(&Layer, &[Shape])| matches!(layer, Layer::Conv { .. } | Layer::Linear { .. });
        let around = layers.iter().zip(shapes.windows(2)).filter(has_weights);
        let kept: usize =
            around.map(|(_, shapes)| shapes[0].values().min(shapes[1].values()) + shapes[1].values()).sum();
        size_of::<f32>()
            * (4 * Self::parameter_count(input, layers) + batch * (input.values() + 3 * kept / 2))
    }

    fn fitting_shapes(input: Shape, layers: &[Layer]) -> Vec<Shape> {
        Self::shapes(input, layers).expect("architectures are checked against their input")
    }

    pub fn new(input: Shape, layers: &[Layer], init: Init, rng: &mut Rng) -> Self {
        let shapes = Self::fitting_shapes(input, layers);
        let stage = |(&layer, input): (&Layer, Shape)| Stage {
            layer,
            input,
            parameters: layer.initialise(input, init, rng),
        };
        Self { stages: layers.iter().zip(shapes).map(stage).collect(), device: Device::flex() }
    }

    /// Moves the network to where it is to compute. It starts on the CPU.
    pub fn on(mut self, device: &Device) -> Self {
        for parameter in self.stages.iter_mut().flat_map(|stage| &mut stage.parameters) {
            parameter.values = tensor::on(parameter.values.clone(), device);
        }
        Self { device: device.clone(), ..self }
    }

    /// Makes the next forward pass record what [`Self::take_gradients`] needs.
    /// Otherwise the parameters are constants, and no gradient is computed for them.
    pub fn track(&mut self) {
        for parameter in self.learned() {
            parameter.values = tensor::tracked(parameter.values.clone());
        }
    }

    /// The gradient of each learned parameter, in order. The parameters become constants again.
    pub fn take_gradients(&mut self, mut gradients: Gradients) -> Vec<Tensor<1>> {
        let take = |parameter: &mut Parameter| {
            let gradient = parameter.values.grad_remove(&mut gradients).expect("every parameter was used");
            parameter.values = parameter.values.clone().without_autodiff();
            gradient
        };
        self.learned().map(take).collect()
    }

    /// Adds outputs to the last layer until it has `outputs`. The rows that it has stay as they are.
    pub fn grow_head(&mut self, outputs: usize, rng: &mut Rng) {
        let Some(Stage { layer: Layer::Linear { outputs: present }, input, parameters }) =
            self.stages.last_mut()
        else {
            unreachable!("a classifier ends in a linear layer")
        };
        if outputs > *present {
            let rows = Layer::Linear { outputs: outputs - *present }.initialise(*input, Init::PyTorch, rng);
            for (parameter, rows) in parameters.iter_mut().zip(rows) {
                parameter.values =
                    Tensor::cat(vec![parameter.values.clone(), tensor::on(rows.values, &self.device)], 0);
            }
            *present = outputs;
        }
    }

    /// The outputs can look sound when the parameters are not, since ReLU turns NaN into zero.
    pub fn check_finite(&self) -> Result<()> {
        let sums =
            self.stages.iter().flat_map(|stage| &stage.parameters).map(|each| each.values.clone().sum());
        let total = sums.reduce(Tensor::add).map_or(0.0, Tensor::into_scalar::<f32>);
        if total.is_finite() { Ok(()) } else { Err(Error::Diverged) }
    }

    pub(super) fn learned(&mut self) -> impl Iterator<Item = &mut Parameter> {
        self.stages.iter_mut().flat_map(|stage| &mut stage.parameters).filter(|each| each.role.is_learned())
    }
}
