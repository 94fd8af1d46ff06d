//! Models as safetensors files. `docs/formats.md` describes the layout.

use std::collections::HashMap;
use std::path::Path;

use burn::tensor::Device;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::nn::layer::{Parameter, Role};
use super::nn::network::Stage;
use super::nn::{loss, tensor};
use super::{Input, Layer, Model, Network, Trees};
use crate::data::Shape;
use crate::support::access::Access;
use crate::support::files;
use crate::{Error, Result};

const FORMAT: u32 = 1;
const METADATA_KEY: &str = "mimetry";

/// The layers are spelt out, so that a file outlives any change to a named architecture.
#[derive(Serialize, Deserialize)]
struct Description {
    format: u32,
    input: Input,
    classes: Vec<String>,
    networks: Vec<Vec<Layer>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    trees: bool,
}

/// A tensor as a file holds it.
pub(super) struct NamedTensor {
    pub name: String,
    pub dtype: Dtype,
    pub dimensions: Vec<usize>,
    /// Little-endian.
    pub bytes: Vec<u8>,
}

impl NamedTensor {
    pub fn view(&self) -> (&str, TensorView<'_>) {
        let view = TensorView::new(self.dtype, self.dimensions.clone(), &self.bytes);
        (&self.name, view.expect("the sizes agree"))
    }
}

fn tensor_name(network: usize, layer: usize, role: Role) -> String {
    format!("{network}.{layer}.{}", role.name())
}

impl Model {
    pub fn save(&self, path: &Path, access: Access) -> Result<()> {
        let mut tensors = Vec::new();
        for (member, network) in self.networks().enumerate() {
            tensors.extend(network_tensors(member, network));
        }
        if let Some(trees) = self.trees() {
            tensors.extend(trees.tensors());
        }
        let description = Description {
            format: FORMAT,
            input: self.input.clone(),
            classes: self.classes.clone(),
            networks: self.networks().map(Network::layers).collect(),
            trees: self.trees().is_some(),
        };
        let description = serde_json::to_string(&description).expect("the description is plain data");
        let metadata = HashMap::from([(METADATA_KEY.into(), description)]);
        let bytes = safetensors::serialize(tensors.iter().map(NamedTensor::view), Some(metadata))
            .map_err(|cause| Error::write(path, std::io::Error::other(cause)))?;
        files::write(path, &bytes, access)
    }

    /// Reads a model from the `bytes` of the file at `path`.
    pub fn parse(path: &Path, bytes: &[u8]) -> Result<Self> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Error::in_file(
                path,
                format_args!("the model is truncated or damaged ({cause}); copy or train it again"),
            )
        };
        let tensors = SafeTensors::deserialize(bytes).map_err(|cause| damaged(&cause))?;
        let (_, header) = SafeTensors::read_metadata(bytes).map_err(|cause| damaged(&cause))?;
        let Some(description) = header.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY))
        else {
            return Err(Error::in_file(path, "Mimetry did not write this file; export other models to ONNX"));
        };
        let Description { input, classes, networks: layers_of_each, trees: has_trees, .. } =
            files::parse_versioned(path, description.as_bytes(), FORMAT)?;
        let shape = input.shape();
        let has_members = has_trees || !layers_of_each.is_empty();
        if !has_members || classes.is_empty() || shape.values() == 0 {
            return Err(damaged(&"it is empty"));
        }

        let mut networks = Vec::new();
        for (member, layers) in layers_of_each.iter().enumerate() {
            let network = read_network(&tensors, member, shape, layers, classes.len());
            networks.push(network.map_err(|cause| damaged(&cause))?);
        }
        let mut model = Self::of(input, classes, networks);
        if has_trees {
            let trees = Trees::read(&tensors, shape.values(), loss::outputs_for(model.classes.len()));
            model = model.with_trees(trees.map_err(|cause| damaged(&cause))?);
        }
        Ok(model)
    }
}

fn network_tensors(member: usize, network: &Network) -> Vec<NamedTensor> {
    let mut tensors = Vec::new();
    for (index, stage) in network.stages.iter().enumerate() {
        for ((role, dimensions), parameter) in
            stage.layer.tensors(stage.input).into_iter().zip(&stage.parameters)
        {
            tensors.push(NamedTensor {
                name: tensor_name(member, index, role),
                dtype: Dtype::F32,
                dimensions,
                bytes: tensor::to_bytes(parameter.values.clone()),
            });
        }
    }
    tensors
}

fn read_network(
    tensors: &SafeTensors,
    member: usize,
    input: Shape,
    layers: &[Layer],
    classes: usize,
) -> Result<Network, String> {
    let shapes = Network::shapes(input, layers).ok_or("its layers do not fit each other")?;
    match layers.last() {
        Some(&Layer::Linear { outputs }) if outputs == classes || (outputs, classes) == (1, 2) => {}
        _ => return Err(format!("its last layer does not give {classes} classes")),
    }
    let mut stages = Vec::new();
    for (index, (&layer, input)) in layers.iter().zip(shapes).enumerate() {
        let mut parameters = Vec::new();
        for (role, dimensions) in layer.tensors(input) {
            let name = tensor_name(member, index, role);
            let view = tensors.tensor(&name).map_err(|cause| cause.to_string())?;
            if view.dtype() != Dtype::F32 || view.shape() != dimensions {
                return Err(format!("tensor {name} is not float32 of shape {dimensions:?}"));
            }
            parameters.push(Parameter { role, values: tensor::from_bytes(view.data()) });
        }
        stages.push(Stage { layer, input, parameters });
    }
    let network = Network { stages, device: Device::flex(), dropout: None };
    network.check_finite().map_err(|_| "its weights are not finite")?;
    Ok(network)
}
