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

fn tensor_name(network: usize, layer: usize, role: Role) -> String {
    format!("{network}.{layer}.{}", role.name())
}

impl Model {
    pub fn save(&self, path: &Path, access: Access) -> Result<()> {
        let mut tensors = Vec::new();
        for (member, network) in self.networks.iter().enumerate() {
            for (index, stage) in network.stages.iter().enumerate() {
                for ((role, dimensions), parameter) in
                    stage.layer.tensors(stage.input).into_iter().zip(&stage.parameters)
                {
                    let bytes = tensor::to_bytes(parameter.values.clone());
                    tensors.push((tensor_name(member, index, role), Dtype::F32, dimensions, bytes));
                }
            }
        }
        tensors.extend(self.trees.iter().flat_map(Trees::tensors));
        let views = tensors.iter().map(|(name, kind, dimensions, bytes)| {
            (name, TensorView::new(*kind, dimensions.clone(), bytes).expect("the sizes agree"))
        });
        let layers = |network: &Network| network.stages.iter().map(|stage| stage.layer).collect();
        let description = Description {
            format: FORMAT,
            input: self.input.clone(),
            classes: self.classes.clone(),
            networks: self.networks.iter().map(layers).collect(),
            trees: self.trees.is_some(),
        };
        let description = serde_json::to_string(&description).expect("the description is plain data");
        let bytes = safetensors::serialize(views, Some(HashMap::from([(METADATA_KEY.into(), description)])))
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
        let Description { input, classes, networks, trees, .. } =
            files::parse_versioned(path, description.as_bytes(), FORMAT)?;
        if networks.is_empty() && !trees || classes.is_empty() || input.shape().values() == 0 {
            return Err(damaged(&"it is empty"));
        }
        let read = |(member, layers): (usize, &Vec<Layer>)| {
            read_network(&tensors, member, input.shape(), layers, classes.len())
                .map_err(|cause| damaged(&cause))
        };
        let networks = networks.iter().enumerate().map(read).collect::<Result<_>>()?;
        let trees =
            trees.then(|| Trees::read(&tensors, input.shape().values(), loss::outputs_for(classes.len())));
        Ok(Self { trees: trees.transpose().map_err(|cause| damaged(&cause))?, input, classes, networks })
    }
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
        let read = |(role, dimensions): (Role, Vec<usize>)| {
            let name = tensor_name(member, index, role);
            let view = tensors.tensor(&name).map_err(|cause| cause.to_string())?;
            if view.dtype() != Dtype::F32 || view.shape() != dimensions {
                return Err(format!("tensor {name} is not float32 of shape {dimensions:?}"));
            }
            Ok(Parameter { role, values: tensor::from_bytes(view.data()) })
        };
        let parameters = layer.tensors(input).into_iter().map(read).collect::<Result<_, _>>()?;
        stages.push(Stage { layer, input, parameters });
    }
    let network = Network { stages, device: Device::flex(), dropout: None };
    network.check_finite().map_err(|_| "its weights are not finite")?;
    Ok(network)
}
