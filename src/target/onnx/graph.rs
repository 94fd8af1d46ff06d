//! What ONNX Runtime does not tell: a model's classes, its last operation, and its weight files.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::fs::File;
use std::path::{Component, Path};

use prost::Message;
use prost::bytes::Bytes;

use crate::onnx::proto::{AttributeProto, GraphProto, ModelProto, NodeProto};
use crate::onnx::{UNMARKED_PREFIX, WATERMARK_PREFIX};
use crate::support::{cancel, files};
use crate::{Error, Result};

/// Operations that change only a tensor's shape or type.
const RESHAPING: [&str; 7] = ["Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze", "ZipMap"];

/// A model's graph, without its weights.
pub struct Graph {
    graph: GraphProto,
    pub producer_name: String,
    pub is_marked: bool,
}

impl Graph {
    /// The graph, and a hash of the model together with its weight files.
    pub fn read(path: &Path) -> Result<(Self, blake3::Hash)> {
        let bytes = Bytes::from(files::read(path)?);
        let Ok(ModelProto { graph: Some(graph), producer_name, .. }) = ModelProto::decode(bytes.clone())
        else {
            let cause = "it is truncated or not an ONNX model; export or copy it again";
            return Err(Error::in_file(path, cause));
        };
        let mut graph = Self { graph, producer_name: producer_name.unwrap_or_default(), is_marked: false };
        let mut hasher = blake3::Hasher::new();
        hasher.update(&bytes);
        for name in graph.weight_files() {
            cancel::check()?;
            hash_weight_file(path, &name, &mut hasher).map_err(|cause| Error::in_file(path, cause))?;
        }
        graph.drop_weights();
        graph.drop_watermark();
        Ok((graph, hasher.finalize()))
    }

    /// The classes in the order of the scores, from the nearest node before `output` that lists them.
    pub fn classes_behind(&self, output: &str) -> Option<Vec<String>> {
        let mut queue = VecDeque::from([output]);
        let mut seen = HashSet::new();
        while let Some(name) = queue.pop_front() {
            if !seen.insert(name) {
                continue;
            }
            let Some(node) = self.producer(name) else { continue };
            let classes = self.classes_in(node);
            if !classes.is_empty() {
                return Some(classes);
            }
            // Whatever lies before the choice of a class belongs to the inputs.
            if node.op_type() != "ArgMax" {
                queue.extend(node.input.iter().map(String::as_str));
            }
        }
        None
    }

    /// For each encoder that `input` reaches, the levels that it knows.
    pub fn categories_after(&self, input: &str) -> Vec<Vec<String>> {
        let lists_levels = |attribute: &&AttributeProto| {
            attribute.name().starts_with("cats_") || attribute.name() == "keys_strings"
        };
        let mut reached = HashSet::from([input]);
        let mut categories = Vec::new();
        // ONNX lists each node after those that feed it.
        for node in &self.graph.node {
            if node.input.iter().any(|name| reached.contains(name.as_str())) {
                reached.extend(node.output.iter().map(String::as_str));
                categories.extend(node.attribute.iter().filter(lists_levels).map(values_as_text));
            }
        }
        categories
    }

    /// Whether `output` has a support vector machine's margin for each pair of classes.
    pub fn gives_pair_margins(&self, output: &str) -> bool {
        let Some(node) = self.last_node(output) else { return false };
        let has = |name: &str| {
            node.attribute.iter().any(|attribute| {
                attribute.name() == name && !(attribute.floats.is_empty() && attribute.ints.is_empty())
            })
        };
        node.op_type() == "SVMClassifier"
            && has("vectors_per_class")
            && !has("prob_a")
            && self.classes_in(node).len() > 2
    }

    pub fn ends_in_zip_map(&self, output: &str) -> bool {
        self.producer(output).is_some_and(|node| node.op_type() == "ZipMap")
    }

    /// Whether the scores are joined from a classifier for each class, each against the rest.
    pub fn joins_classifiers(&self, output: &str) -> bool {
        let classifiers = self.graph.node.iter().filter(|node| node.op_type().ends_with("Classifier"));
        self.last_operation(output) == Some("Concat") && classifiers.count() > 1
    }

    /// The last operation that changes the values of `output`.
    pub fn last_operation(&self, output: &str) -> Option<&str> {
        self.last_node(output).map(NodeProto::op_type)
    }

    fn last_node(&self, output: &str) -> Option<&NodeProto> {
        let mut node = self.producer(output)?;
        // The bound ends the walk in a graph that has a cycle.
        for _ in 0..self.graph.node.len() {
            if !RESHAPING.contains(&node.op_type()) {
                return Some(node);
            }
            node = self.producer(node.input.first()?)?;
        }
        None
    }

    fn classes_in(&self, node: &NodeProto) -> Vec<String> {
        if node.op_type() != "ArrayFeatureExtractor" {
            let lists =
                node.attribute.iter().filter(|attribute| attribute.name().starts_with("classlabels_"));
            return lists.flat_map(values_as_text).collect();
        }
        // skl2onnx looks a label up in a constant where there is no classifier operation.
        let mut classes = Vec::new();
        if let Some(name) = node.input.first()
            && let Some(constant) = self.graph.initializer.iter().find(|constant| constant.name() == name)
        {
            classes.extend(constant.int32_data.iter().map(i32::to_string));
            classes.extend(constant.int64_data.iter().map(i64::to_string));
            classes.extend(constant.string_data.iter().map(|bytes| text(bytes)));
        }
        classes
    }

    fn producer(&self, name: &str) -> Option<&NodeProto> {
        self.graph.node.iter().find(|node| node.output.iter().any(|output| output == name))
    }

    fn attributes(&self) -> impl Iterator<Item = &AttributeProto> {
        self.graph.node.iter().flat_map(|node| &node.attribute)
    }

    fn weight_files(&self) -> BTreeSet<String> {
        let in_nodes = self.attributes().filter_map(|attribute| attribute.t.as_deref());
        let constants = self.graph.initializer.iter().chain(in_nodes);
        let entries = constants.flat_map(|constant| &constant.external_data);
        entries.filter(|entry| entry.key() == "location").map(|entry| text(entry.value())).collect()
    }

    /// A marked file is read as its unmarked one is.
    fn drop_watermark(&mut self) {
        let nodes = &mut self.graph.node;
        self.is_marked =
            nodes.extract_if(.., |node| node.name().starts_with(WATERMARK_PREFIX.as_bytes())).count() > 0;
        for name in nodes.iter_mut().flat_map(|node| node.input.iter_mut().chain(&mut node.output)) {
            if let Some(own) = name.strip_prefix(UNMARKED_PREFIX) {
                *name = own.to_owned();
            }
        }
    }

    /// Frees the weights, and the file's bytes that they point into, before ONNX Runtime loads its own.
    fn drop_weights(&mut self) {
        self.graph.sparse_initializer = Vec::new();
        for constant in &mut self.graph.initializer {
            constant.raw_data = None;
            constant.float_data = Vec::new();
            constant.double_data = Vec::new();
        }
        for attribute in self.graph.node.iter_mut().flat_map(|node| &mut node.attribute) {
            attribute.t = None;
            attribute.g = None;
        }
    }
}

fn hash_weight_file(model: &Path, name: &str, hasher: &mut blake3::Hasher) -> Result<(), String> {
    let stays_inside = |part: Component| matches!(part, Component::Normal(_) | Component::CurDir);
    if !Path::new(name).components().all(stays_inside) {
        return Err(format!("its weight file {name:?} is outside its folder"));
    }
    let unreadable = |cause| format!("its weights are in {name:?} ({cause}); put that file beside it");
    let file = File::open(model.with_file_name(name)).map_err(unreadable)?;
    hasher.update_reader(file).map_err(unreadable)?;
    Ok(())
}

/// The whole numbers or the strings that an attribute lists.
fn values_as_text(attribute: &AttributeProto) -> Vec<String> {
    let numbers = attribute.ints.iter().map(i64::to_string);
    numbers.chain(attribute.strings.iter().map(|bytes| text(bytes))).collect()
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_file_that_is_cut_short_or_is_no_model_is_refused_with_its_name() {
        let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/onnx/sklearn_forest.onnx");
        let whole = fs::read(fixture).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("model.onnx");
        for content in [&whole[..whole.len() / 2], b"", b"age,job\n30,nurse\n"] {
            fs::write(&path, content).unwrap();
            let message = Graph::read(&path).err().unwrap().to_string();
            assert!(message.contains("model.onnx: it is truncated or not an ONNX model"), "{message}");
        }
    }
}
