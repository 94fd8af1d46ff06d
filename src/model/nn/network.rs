//! A sequence of layers with their parameters.

use burn::tensor::{Device, Gradients, Tensor};
use serde::{Deserialize, Serialize};

use super::layer::{Init, Layer, Parameter};
use super::{stored, tensor};
use crate::data::Shape;
use crate::support::rng::{self, Rng};
use crate::{Error, Result};

/// Cloning is cheap: tensors are shared until one side changes them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Network {
    pub(crate) stages: Vec<Stage>,
    #[serde(skip, default = "stored::device")]
    pub(crate) device: Device,
    /// The source of its masks, if it has dropout and is to be trained.
    pub(crate) dropout: Option<Box<Rng>>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stage {
    pub layer: Layer,
    #[serde(with = "AnyShape")]
    pub input: Shape,
    pub parameters: Vec<Parameter>,
}

/// A layer's input may be past the limit that `Shape` holds images to.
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
        let (mut shapes, mut other_paths) = (vec![input], Vec::new());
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
        other_paths.is_empty().then_some(shapes)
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
        let has_weights = |(layer, _): &(&Layer, &[Shape])| {
            matches!(layer, Layer::Conv(_) | Layer::ConvTranspose(_) | Layer::Linear { .. })
        };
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
        let stages = layers.iter().zip(shapes).map(stage).collect();
        let dropout = layers.contains(&Layer::Dropout).then(|| Box::new(rng::fork(rng)));
        Self { stages, device: Device::flex(), dropout }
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
    pub fn grow_head(&mut self, outputs: usize, init: Init, rng: &mut Rng) {
        let (present, input, parameters) = self.head();
        if outputs > *present {
            let rows = Layer::Linear { outputs: outputs - *present }.initialise(input, init, rng);
            for (parameter, rows) in parameters.iter_mut().zip(rows) {
                let rows = tensor::beside(rows.values, &parameter.values);
                parameter.values = Tensor::cat(vec![parameter.values.clone(), rows], 0);
            }
            *present = outputs;
        }
    }

    /// The same network with only its first `outputs`.
    pub fn with_head_cut(mut self, outputs: usize) -> Self {
        let (present, input, parameters) = self.head();
        for (parameter, row) in parameters.iter_mut().zip([input.channels, 1]) {
            parameter.values = parameter.values.clone().narrow(0, 0, outputs * row);
        }
        *present = outputs;
        self
    }

    fn head(&mut self) -> (&mut usize, Shape, &mut [Parameter]) {
        match self.stages.last_mut() {
            Some(Stage { layer: Layer::Linear { outputs }, input, parameters }) => {
                (outputs, *input, parameters)
            }
            _ => unreachable!("a classifier ends in a linear layer"),
        }
    }

    /// Keeps the share `kept` of every parameter and statistic, and takes the rest from `other`.
    pub fn move_toward(&mut self, other: &Self, kept: f64) {
        let others = other.stages.iter().flat_map(|stage| &stage.parameters);
        for (own, other) in self.stages.iter_mut().flat_map(|stage| &mut stage.parameters).zip(others) {
            own.values = own.values.clone() * kept + other.values.clone() * (1.0 - kept);
        }
    }

    /// The outputs can look sound when the parameters are not, since ReLU turns NaN into zero.
    pub fn check_finite(&self) -> Result<()> {
        let sums =
            self.stages.iter().flat_map(|stage| &stage.parameters).map(|each| each.values.clone().sum());
        let total = sums.reduce(Tensor::add).map_or(0.0, Tensor::into_scalar::<f32>);
        if total.is_finite() { Ok(()) } else { Err(Error::Diverged) }
    }

    pub(crate) fn learned(&mut self) -> impl Iterator<Item = &mut Parameter> {
        self.stages.iter_mut().flat_map(|stage| &mut stage.parameters).filter(|each| each.role.is_learned())
    }
}
