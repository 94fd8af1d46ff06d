//! What ONNX Runtime does not tell: a model's classes, its last operation, and its weight files.

use std::collections::{BTreeSet, HashSet, VecDeque};
use std::path::{Component, Path};

use prost::Message;
use prost::bytes::Bytes;

use crate::onnx::proto::{Attribute, File, Graph, Node};
use crate::support::files;
use crate::{Error, Result};

/// Operations that change only a tensor's shape or type.
const RESHAPING: [&str; 7] = ["Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze", "ZipMap"];

impl Attribute {
    fn list(&self) -> Vec<String> {
        self.ints.iter().map(i64::to_string).chain(text(&self.strings)).collect()
    }
}

fn text(strings: &[Vec<u8>]) -> impl Iterator<Item = String> {
    strings.iter().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
}

impl Graph {
    /// The graph, and a hash of the model together with its weight files.
    pub fn read(path: &Path) -> Result<(Self, blake3::Hash)> {
        let bytes = Bytes::from(files::read(path)?);
        let Ok(File { graph: Some(graph), .. }) = File::decode(bytes.clone()) else {
            return Err(Error::in_file(
                path,
                "it is truncated or not an ONNX model; export or copy it again",
            ));
        };
        let mut hasher = blake3::Hasher::new();
        hasher.update(&bytes);
        for name in graph.weight_files() {
            if !Path::new(name)
                .components()
                .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
            {
                return Err(Error::in_file(
                    path,
                    format_args!("its weight file {name:?} is outside its folder"),
                ));
            }
            let file = std::fs::File::open(path.with_file_name(name));
            file.and_then(|file| hasher.update_reader(file).map(drop)).map_err(|cause| {
                Error::in_file(
                    path,
                    format_args!("its weights are in {name:?} ({cause}); put that file beside it"),
                )
            })?;
        }
        Ok((graph, hasher.finalize()))
    }

    /// The classes in the order of the scores, from the nearest node before `output` that lists them.
    pub fn classes_behind(&self, output: &str) -> Option<Vec<String>> {
        let (mut queue, mut seen) = (VecDeque::from([output]), HashSet::new());
        while let Some(name) = queue.pop_front() {
            let Some(node) = self.producer(name).filter(|_| seen.insert(name)) else { continue };
            if let Some(classes) = self.classes_in(node) {
                return Some(classes);
            }
            // Whatever lies before the choice of a class belongs to the inputs.
            if node.operation != "ArgMax" {
                queue.extend(node.inputs.iter().map(String::as_str));
            }
        }
        None
    }

    /// For each encoder of levels, those that it knows.
    pub fn categories(&self) -> Vec<Vec<String>> {
        let attributes = self.nodes.iter().flat_map(|node| &node.attributes);
        let lists = attributes
            .filter(|attribute| attribute.name.starts_with("cats_") || attribute.name == "keys_strings");
        lists.map(Attribute::list).collect()
    }

    /// The last operation that changes the values of `output`.
    pub fn last_operation(&self, output: &str) -> Option<&str> {
        let before = |node: &&Node| self.producer(node.inputs.first()?);
        let mut chain = std::iter::successors(self.producer(output), before).take(self.nodes.len());
        chain.find(|node| !RESHAPING.contains(&node.operation.as_str())).map(|node| node.operation.as_str())
    }

    fn classes_in(&self, node: &Node) -> Option<Vec<String>> {
        let classes: Vec<String> = if node.operation == "ArrayFeatureExtractor" {
            // skl2onnx looks a label up in a constant where there is no classifier operation.
            let table =
                self.initializers.iter().find(|constant| Some(&constant.name) == node.inputs.first())?;
            let numbers =
                table.int32s.iter().map(|&number| number.into()).chain(table.int64s.iter().copied());
            numbers.map(|number: i64| number.to_string()).chain(text(&table.strings)).collect()
        } else {
            let lists = node.attributes.iter().filter(|attribute| attribute.name.starts_with("classlabels_"));
            lists.flat_map(Attribute::list).collect()
        };
        (!classes.is_empty()).then_some(classes)
    }

    fn producer(&self, name: &str) -> Option<&Node> {
        self.nodes.iter().find(|node| node.outputs.iter().any(|output| output == name))
    }

    fn weight_files(&self) -> BTreeSet<&str> {
        let attributes = self.nodes.iter().flat_map(|node| &node.attributes);
        let constants =
            self.initializers.iter().chain(attributes.filter_map(|attribute| attribute.tensor.as_ref()));
        let entries = constants.flat_map(|constant| &constant.external_data);
        entries.filter(|entry| entry.key == "location").map(|entry| entry.value.as_str()).collect()
    }
}
