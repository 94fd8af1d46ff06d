//! Putting new nodes between a graph's own and its outputs, and changing nothing else.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use prost::Message;

use crate::model::export::Builder;
use crate::onnx::proto::tensor_proto::DataLocation;
use crate::onnx::proto::{
    DataType, GraphProto, ModelProto, NodeProto, OperatorSetIdProto, TensorProto, Version, type_proto,
};
use crate::onnx::{UNMARKED_PREFIX, WATERMARK_PREFIX};
use crate::support::files;
use crate::{Error, Result};

/// The oldest operator sets that have all the new nodes. They mean the same in every later one.
const OPERATOR_SETS: [(&str, i64); 2] = [("", 9), ("ai.onnx.ml", 1)];

pub struct Splice {
    model: ModelProto,
    graph: GraphProto,
    /// The file's nodes that must follow the new ones.
    last_nodes: Vec<NodeProto>,
}

/// A tensor that the new nodes replace.
pub struct Cut {
    /// What the new nodes must call their result.
    pub name: String,
    /// What the file's own is now called.
    pub unmarked: String,
    pub data_type: DataType,
}

impl Splice {
    /// The file must have been opened as a target, which checks it and its weight files.
    pub fn open(path: &Path) -> Result<Self> {
        let mut model =
            ModelProto::decode(&files::read(path)?[..]).map_err(|cause| Error::in_file(path, cause))?;
        if model.ir_version() > Version::IrVersion as i64 {
            return Err(Error::in_file(
                path,
                "its ONNX format is newer than Mimetry can write whole; upgrade Mimetry",
            ));
        }
        let mut graph = model.graph.take().unwrap_or_default();
        let in_nodes = graph.node.iter_mut().flat_map(|node| &mut node.attribute);
        let in_nodes = in_nodes.filter_map(|attribute| attribute.t.as_deref_mut());
        for tensor in graph.initializer.iter_mut().chain(in_nodes) {
            take_in_weights(tensor, path).map_err(|cause| files::unreadable(path, cause))?;
        }
        Ok(Self { model, graph, last_nodes: Vec::new() })
    }

    /// Renames the tensor behind an output. Where that is a ZipMap's, it is the one that goes into the ZipMap.
    pub fn cut(&mut self, output: &str) -> Result<Cut, String> {
        let declared = self.graph.output.iter().find(|declared| declared.name() == output);
        let mut name = output.to_owned();
        let data_type = match declared.and_then(|declared| declared.r#type.as_ref()?.value.as_ref()) {
            Some(type_proto::Value::TensorType(tensor)) => {
                DataType::try_from(tensor.elem_type()).unwrap_or_default()
            }
            _ => {
                name =
                    self.take_zip_map(output).ok_or(format!("its output {output:?} comes from no ZipMap"))?;
                DataType::Float
            }
        };
        let unmarked = format!("{UNMARKED_PREFIX}{name}");
        rename(&mut self.graph, &name, &unmarked);
        Ok(Cut { name, unmarked, data_type })
    }

    /// Moves the nodes from the ZipMap to `output` to the end, and returns the name of its input.
    fn take_zip_map(&mut self, output: &str) -> Option<String> {
        let position =
            self.graph.node.iter().position(|node| node.output.iter().any(|name| name == output))?;
        let node = self.graph.node.remove(position);
        let (input, operation) = (node.input.first()?.clone(), node.op_type().to_owned());
        self.last_nodes.insert(0, node);
        match operation.as_str() {
            "ZipMap" => Some(input),
            "Identity" => self.take_zip_map(&input),
            _ => None,
        }
    }

    pub fn finish(mut self, new: Builder) -> ModelProto {
        let named = |(mut node, number): (NodeProto, usize)| {
            node.name = Some(format!("{WATERMARK_PREFIX}{number}").into());
            node
        };
        self.graph.node.extend(new.into_nodes().into_iter().zip(0..).map(named));
        self.graph.node.extend(self.last_nodes);
        for (domain, least) in OPERATOR_SETS {
            let is_it = |set: &&mut OperatorSetIdProto| {
                set.domain() == domain || (set.domain(), domain) == ("ai.onnx", "")
            };
            let mut sets = self.model.opset_import.iter_mut().filter(is_it).peekable();
            let is_missing = sets.peek().is_none();
            sets.for_each(|set| set.version = Some(set.version().max(least)));
            if is_missing {
                self.model
                    .opset_import
                    .push(OperatorSetIdProto { domain: Some(domain.into()), version: Some(least) });
            }
        }
        ModelProto { graph: Some(self.graph), ..self.model }
    }
}

/// The branches of an `If` or a `Loop` may use the name too.
fn rename(graph: &mut GraphProto, old: &str, new: &str) {
    for node in &mut graph.node {
        for name in node.input.iter_mut().chain(&mut node.output).filter(|name| *name == old) {
            *name = new.into();
        }
        for branch in node.attribute.iter_mut().filter_map(|attribute| attribute.g.as_mut()) {
            rename(branch, old, new);
        }
    }
}

/// Puts weights that lie in a file beside the `model` into the tensor itself.
fn take_in_weights(tensor: &mut TensorProto, model: &Path) -> io::Result<()> {
    if tensor.data_location() != DataLocation::External {
        return Ok(());
    }
    let entries = std::mem::take(&mut tensor.external_data);
    let entry = |key: &str| {
        let found = entries.iter().find(|entry| entry.key() == key);
        found.map(|entry| String::from_utf8_lossy(entry.value()).into_owned())
    };
    let number = |key: &str| entry(key)?.parse::<u64>().ok();
    let mut file = File::open(model.with_file_name(entry("location").unwrap_or_default()))?;
    file.seek(SeekFrom::Start(number("offset").unwrap_or(0)))?;
    let mut bytes = Vec::new();
    file.take(number("length").unwrap_or(u64::MAX)).read_to_end(&mut bytes)?;
    tensor.raw_data = Some(bytes.into());
    tensor.data_location = None;
    Ok(())
}
