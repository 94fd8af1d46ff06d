//! Models as safetensors files. `docs/formats.md` describes the layout.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use burn::tensor::Device;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};
use serde::{Deserialize, Serialize};

use super::features::encoder::Encoder;
use super::head_file::StoredHead;
use super::nn::layer::{Parameter, Role};
use super::nn::network::Stage;
use super::nn::tensor;
use super::{Function, Input, Layer, Member, Model, Network, Output, Readout, Trees, View};
use crate::data::Shape;
use crate::support::access::Access;
use crate::support::files;
use crate::{Error, Result};

const FORMAT: u32 = 2;
const METADATA_KEY: &str = "mimetry";

/// The layers and views are spelt out, so that a file outlives any change to a named one.
#[derive(Serialize, Deserialize)]
struct Description {
    format: u32,
    input: Input,
    /// A regressor has none.
    classes: Vec<String>,
    networks: Vec<Vec<Layer>>,
    /// Whether any member is of trees.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    trees: bool,
    #[serde(default)]
    views: Vec<View>,
    /// First those of the networks, and then those of trees.
    #[serde(default)]
    members: Vec<StoredMember>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    head: Option<StoredHead>,
}

#[derive(Clone, Serialize, Deserialize)]
struct StoredMember {
    /// A position among the views.
    view: Option<usize>,
    weight: f64,
    #[serde(flatten)]
    readout: Readout,
}

impl Description {
    /// In format 1, all members saw the range view and had equal votes, and at most one was of trees.
    fn migrated(mut self) -> Self {
        if self.format == 1 {
            if let Input::Table(schema) = &self.input {
                self.views = vec![View::range(schema)];
            }
            let count = self.networks.len() + usize::from(self.trees);
            let view = self.views.first().map(|_| 0);
            self.members =
                vec![StoredMember { view, weight: 1.0 / count as f64, readout: Readout::PLAIN }; count];
        }
        self
    }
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

/// What the tensors' names begin with, for the first, second or later member of trees.
fn trees_prefix(number: usize) -> String {
    if number == 0 { "trees".into() } else { format!("trees{number}") }
}

impl Model {
    pub fn save(&self, path: &Path, access: Access) -> Result<()> {
        let views = self.views();
        let mut members: Vec<&Member> = self.members.iter().collect();
        members.sort_by_key(|member| matches!(member.function, Function::Trees(_)));
        let mut networks = Vec::new();
        let mut tensors = Vec::new();
        for (position, member) in members.iter().enumerate() {
            match &member.function {
                Function::Network(network) => {
                    networks.push(network.layers());
                    tensors.extend(network_tensors(position, network));
                }
                Function::Trees(trees) => {
                    tensors.extend(trees.tensors(&trees_prefix(position - networks.len())))
                }
            }
        }
        let stored = |member: &&Member| StoredMember {
            view: member.view.as_ref().map(|_| member.position_among(&views)),
            weight: member.weight,
            readout: member.readout,
        };
        let (head, head_tensors) = self.head.as_ref().map(|head| head.stored()).unzip();
        tensors.extend(head_tensors.into_iter().flatten());
        let description = Description {
            head,
            format: FORMAT,
            input: self.input.clone(),
            classes: self.classes().to_vec(),
            trees: members.len() > networks.len(),
            networks,
            members: members.iter().map(stored).collect(),
            views: views.iter().map(|view| View::clone(view)).collect(),
        };
        let description = serde_json::to_string(&description).expect("the description is plain data");
        let metadata = HashMap::from([(METADATA_KEY.into(), description)]);
        let bytes = safetensors::serialize(tensors.iter().map(NamedTensor::view), Some(metadata))
            .map_err(|cause| Error::write(path, std::io::Error::other(cause)))?;
        files::write(path, &bytes, access)
    }

    /// Reads a model from the `bytes` of the file at `path`. Its encoder, if it has one, may be in `encoder_folder`.
    pub fn parse(path: &Path, bytes: &[u8], encoder_folder: Option<&Path>) -> Result<Self> {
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
        let description: Description = files::parse_versioned(path, description.as_bytes(), FORMAT)?;
        let encoder = match &description.head {
            Some(head) => head.open_encoder(&description.input, encoder_folder)?,
            None => None,
        };
        Self::read(description.migrated(), &tensors, encoder).map_err(|cause| damaged(&cause))
    }

    fn read(
        description: Description,
        tensors: &SafeTensors,
        encoder: Option<Arc<Encoder>>,
    ) -> Result<Self, String> {
        let Description { input, classes, networks, views, members: stored_members, head, .. } = description;
        if head.is_none() && (stored_members.is_empty() || input.shape().values() == 0) {
            return Err("it is empty".into());
        }
        let weights =
            stored_members.iter().map(|member| member.weight).chain(head.iter().map(|head| head.weight));
        if weights.clone().any(|weight| weight < 0.0) || (weights.sum::<f64>() - 1.0).abs() > 1e-6 {
            return Err("the weights of its members do not add up to 1".into());
        }
        let output = if classes.is_empty() { Output::Number } else { Output::Classes(classes) };
        let views: Vec<Arc<View>> = views.into_iter().map(Arc::new).collect();

        let mut members = Vec::new();
        for (position, StoredMember { view, weight, readout }) in stored_members.into_iter().enumerate() {
            let view = view.and_then(|view| views.get(view)).cloned();
            let shape = match (&input, &view) {
                (Input::Table(schema), Some(view)) if view.fits(schema) => Shape::flat(view.width()),
                (Input::Image(shape), None) => *shape,
                _ => return Err("a member's view does not fit its input".into()),
            };
            let function = match networks.get(position) {
                Some(layers) => {
                    Function::Network(read_network(tensors, position, shape, layers, output.width())?)
                }
                None => {
                    let prefix = trees_prefix(position - networks.len());
                    Function::Trees(Trees::read(tensors, &prefix, shape.values(), output.outputs())?)
                }
            };
            members.push(Member { view, function, readout, weight });
        }
        let head = head.map(|head| head.read(tensors, &input, output.width(), encoder)).transpose()?;
        Ok(Self { input, output, members, head })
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
    let network = Network { stages, device: Device::flex(), dropout: None, frozen: 0 };
    Network::check_finite([&network]).map_err(|_| "its weights are not finite")?;
    Ok(network)
}
