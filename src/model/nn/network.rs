//! A sequence of layers with their parameters.

use burn::tensor::{Device, Gradients, Tensor};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::layer::{Init, Layer, Parameter};
use super::{stored, tensor, transfer};
use crate::data::Shape;
use crate::support::rng::{self, Rng};
use crate::{Error, Result};

/// Cloning is cheap: tensors are shared until one side changes them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Network {
    pub(in crate::model) stages: Vec<Stage>,
    #[serde(skip, default = "stored::device")]
    pub(in crate::model) device: Device,
    /// The source of its masks, if it has dropout and is to be trained.
    pub(in crate::model) dropout: Option<Box<Rng>>,
    /// This many of its first stages do not learn.
    pub(in crate::model) frozen: usize,
}

/// A layer in its place in a network.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::model) struct Stage {
    pub layer: Layer,
    #[serde(with = "AnyShape")]
    pub input: Shape,
    pub parameters: Vec<Parameter>,
}

/// Reads a `Shape` without the limit on an image's size, which a layer's input may exceed.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Shape")]
struct AnyShape {
    channels: usize,
    height: usize,
    width: usize,
}

impl Network {
    /// The shape that enters each layer and then the one that leaves the last, if the layers fit.
    pub fn shapes(input: Shape, layers: &[Layer]) -> Option<Vec<Shape>> {
        let mut shapes = vec![input];
        // For each open residual block, the shape on the path that is not being followed.
        let mut other_paths = Vec::new();
        for (index, layer) in layers.iter().enumerate() {
            let mut shape = layer.output(shapes[index])?;
            match layer {
                Layer::Branch => other_paths.push(shape),
                Layer::Shortcut => std::mem::swap(&mut shape, other_paths.last_mut()?),
                Layer::Join => shape = other_paths.pop().filter(|other| *other == shape)?,
                Layer::AppendInput if shape.area() > 1 || input.area() > 1 => return None,
                Layer::AppendInput => shape = Shape::flat(shape.channels + input.channels),
                _ => {}
            }
            shapes.push(shape);
        }
        if other_paths.is_empty() { Some(shapes) } else { None }
    }

    pub fn parameter_count(input: Shape, layers: &[Layer]) -> usize {
        let mut count = 0;
        for (layer, shape) in layers.iter().zip(Self::fitting_shapes(input, layers)) {
            for (role, dimensions) in layer.tensors(shape) {
                if role.is_learned() {
                    count += dimensions.iter().product::<usize>();
                }
            }
        }
        count
    }

    /// Roughly the bytes that training takes: parameters with their optimiser's state, and the
    /// outputs that the backward pass keeps, with room for their gradients.
    pub fn training_memory(input: Shape, layers: &[Layer], batch: usize) -> usize {
        let shapes = Self::fitting_shapes(input, layers);
        let mut kept = 0;
        for (index, layer) in layers.iter().enumerate() {
            if matches!(layer, Layer::Conv(_) | Layer::ConvTranspose(_) | Layer::Linear { .. }) {
                let entering = shapes[index].values();
                let leaving = shapes[index + 1].values();
                kept += entering.min(leaving) + leaving;
            }
        }
        let for_parameters = 4 * Self::parameter_count(input, layers);
        let for_each_input = input.values() + 3 * kept / 2;
        size_of::<f32>() * (for_parameters + batch * for_each_input)
    }

    fn fitting_shapes(input: Shape, layers: &[Layer]) -> Vec<Shape> {
        Self::shapes(input, layers).expect("architectures are checked against their input")
    }

    pub fn new(input: Shape, layers: &[Layer], init: Init, rng: &mut Rng) -> Self {
        let mut stages = Vec::new();
        for (&layer, input) in layers.iter().zip(Self::fitting_shapes(input, layers)) {
            stages.push(Stage { layer, input, parameters: layer.initialise(input, init, rng) });
        }
        let dropout = layers.contains(&Layer::Dropout).then(|| Box::new(rng::fork(rng)));
        Self { stages, device: Device::flex(), dropout, frozen: 0 }
    }

    /// A network with these values for its learned parameters, one after another.
    pub fn with_values(input: Shape, layers: &[Layer], mut values: &[f32]) -> Self {
        let mut network = Self::new(input, layers, Init::Glorot, &mut rng::seeded(0, "replaced"));
        for parameter in network.learned() {
            let own = values.split_off(..parameter.values.dims()[0]).expect("each parameter has a value");
            parameter.values = tensor::vector(own.to_vec());
        }
        network
    }

    /// Gives the first layer these weights and biases, and keeps it from learning.
    pub(in crate::model) fn freeze_first_layer(&mut self, values: [Vec<f32>; 2]) {
        for (parameter, values) in self.stages[0].parameters.iter_mut().zip(values) {
            parameter.values = transfer::on(tensor::vector(values), &self.device);
        }
        self.frozen = 1;
    }

    pub(in crate::model) fn layers(&self) -> Vec<Layer> {
        self.stages.iter().map(|stage| stage.layer).collect()
    }

    /// Moves the network to where it is to compute. It starts on the CPU.
    pub fn on(mut self, device: &Device) -> Self {
        Self::upload([&mut self], device);
        self
    }

    /// The same for several together.
    pub fn upload<'a>(networks: impl IntoIterator<Item = &'a mut Self>, device: &Device) {
        let mut tensors = Vec::new();
        for network in networks {
            network.device = device.clone();
            tensors.extend(network.parameters_mut().map(|parameter| &mut parameter.values));
        }
        transfer::upload(tensors, device);
    }

    /// Makes the next forward pass record what [`Self::take_gradients`] needs.
    /// Otherwise the parameters are constants, and no gradient is computed for them.
    pub fn track(&mut self) {
        for parameter in self.learned() {
            parameter.values = tensor::tracked(parameter.values.clone());
        }
    }

    /// The gradient of each learned parameter, in order. The parameters become constants again.
    pub(super) fn take_gradients(&mut self, mut gradients: Gradients) -> Vec<Tensor<1>> {
        let take = |parameter: &mut Parameter| {
            let gradient = parameter.values.grad_remove(&mut gradients).expect("every parameter was used");
            parameter.values = parameter.values.clone().without_autodiff();
            gradient
        };
        self.learned().map(take).collect()
    }

    /// How many outputs a classifier has.
    pub fn outputs(&self) -> usize {
        match self.stages.last() {
            Some(Stage { layer: Layer::Linear { outputs }, .. }) => *outputs,
            _ => unreachable!("a classifier ends in a linear layer"),
        }
    }

    /// Adds outputs to the last layer until it has `outputs`. The rows that it has stay as they are.
    pub fn grow_head(&mut self, outputs: usize, init: Init, rng: &mut Rng) {
        let missing = outputs.saturating_sub(self.outputs());
        if missing == 0 {
            return;
        }
        let device = self.device.clone();
        let head = self.head();
        let mut new_rows = Layer::Linear { outputs: missing }.initialise(head.input, init, rng);
        transfer::upload(new_rows.iter_mut().map(|parameter| &mut parameter.values), &device);
        for (parameter, new_rows) in head.parameters.iter_mut().zip(new_rows) {
            parameter.values = Tensor::cat(vec![parameter.values.clone(), new_rows.values], 0);
        }
        head.layer = Layer::Linear { outputs };
    }

    /// The same network with only its first `outputs`.
    pub fn with_head_cut(mut self, outputs: usize) -> Self {
        let head = self.head();
        let weights_and_biases = [outputs * head.input.channels, outputs];
        for (parameter, length) in head.parameters.iter_mut().zip(weights_and_biases) {
            parameter.values = parameter.values.clone().narrow(0, 0, length);
        }
        head.layer = Layer::Linear { outputs };
        self
    }

    /// The same network for larger images, which it first averages down to its own square.
    pub fn for_larger(mut self, input: Shape) -> Self {
        let layer = Layer::AveragePool { side: self.stages[0].input.width };
        self.stages.insert(0, Stage { layer, input, parameters: Vec::new() });
        self
    }

    fn head(&mut self) -> &mut Stage {
        self.stages.last_mut().expect("a network has a layer")
    }

    /// Keeps the share `kept` of every parameter and statistic, and takes the rest from `other`.
    pub fn move_toward(&mut self, other: &Self, kept: f64) {
        for (own, other) in self.parameters_mut().zip(other.parameters()) {
            own.values = own.values.clone() * kept + other.values.clone() * (1.0 - kept);
        }
    }

    /// The outputs can look sound when the parameters are not, since ReLU turns NaN into zero.
    pub fn check_finite<'a>(networks: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        Self::finite_values(networks, Vec::<Tensor<1>>::new()).map(drop)
    }

    /// The values of `tensors` one after another, if they and the `networks` are finite. It takes one wait.
    pub fn finite_values<'a, const D: usize>(
        networks: impl IntoIterator<Item = &'a Self>,
        tensors: Vec<Tensor<D>>,
    ) -> Result<Vec<f32>> {
        let networks = Vec::from_iter(networks);
        let mut parts: Vec<Tensor<1>> = tensors.into_iter().map(|tensor| tensor.reshape([-1])).collect();
        parts.par_extend(networks.par_iter().map(|network| network.sum()));
        let mut values = tensor::values(Tensor::cat(parts, 0));
        if !values.iter().all(|value| value.is_finite()) {
            return Err(Error::Diverged);
        }
        values.truncate(values.len() - networks.len());
        Ok(values)
    }

    fn sum(&self) -> Tensor<1> {
        let sums = self.parameters().map(|parameter| parameter.values.clone().sum());
        sums.reduce(Tensor::add).unwrap_or_else(|| Tensor::zeros([1], &self.device))
    }

    /// With the running statistics of batch norm.
    pub(super) fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.stages.iter().flat_map(|stage| &stage.parameters)
    }

    pub(super) fn parameters_mut(&mut self) -> impl Iterator<Item = &mut Parameter> {
        self.stages.iter_mut().flat_map(|stage| &mut stage.parameters)
    }

    /// For each learned parameter, how many filters it holds, if it is the weight of a convolution.
    pub(super) fn filter_counts(&self) -> Vec<Option<usize>> {
        let tensors = self.stages[self.frozen..].iter().flat_map(|stage| stage.layer.tensors(stage.input));
        let learned = tensors.filter(|(role, _)| role.is_learned());
        learned.map(|(_, dimensions)| (dimensions.len() == 4).then_some(dimensions[0])).collect()
    }

    /// Without those statistics, or any frozen layer.
    pub(super) fn learned(&mut self) -> impl Iterator<Item = &mut Parameter> {
        let parameters = self.stages[self.frozen..].iter_mut().flat_map(|stage| &mut stage.parameters);
        parameters.filter(|parameter| parameter.role.is_learned())
    }
}
