//! Models as ONNX files that take raw inputs. `docs/formats.md` describes their inputs and outputs.

mod attribute;
mod builder;
mod encoding;
mod logits;
mod signature;

use std::path::Path;

use prost::Message;
pub use signature::{ColumnSource, InputTensor, Signature, TensorContents};

use self::builder::Builder;
use super::Model;
use super::nn::layer::Layer;
use crate::Result;
use crate::onnx::proto::DataType;
use crate::support::access::Access;
use crate::support::files;

/// One member's logits in the graph.
struct Logits {
    name: String,
    /// If not, the first class has no logit of its own, and gets zero.
    covers_all_classes: bool,
}

impl Model {
    /// The outputs cover `classes` in their order, and then any other that the model has.
    pub fn export(&self, path: &Path, signature: &Signature, classes: &[String]) -> Result<()> {
        let mut output_classes: Vec<&str> = classes.iter().map(String::as_str).collect();
        for class in &self.classes {
            if !classes.contains(class) {
                output_classes.push(class);
            }
        }

        let mut graph = Builder::new(&signature.tensors);
        let own_probabilities = self.add_vote(&mut graph, signature); // [batch, the model's classes]
        let probabilities = self.add_reordering(&mut graph, &own_probabilities, &output_classes);
        let (label, label_type) = self.add_label(&mut graph, &own_probabilities, &output_classes);
        graph.output("label", &label, label_type, &[]);
        graph.output("probabilities", &probabilities, DataType::Float, &[output_classes.len()]);
        files::write(path, &graph.finish().encode_to_vec(), Access::Private)
    }

    /// The mean of the members' probabilities, for the model's own classes.
    fn add_vote(&self, graph: &mut Builder, signature: &Signature) -> String {
        let encoded = encoding::encode(graph, signature, &self.input);
        let mut members = Vec::new();
        for network in self.networks() {
            let full_layer = Layer::Linear { outputs: self.classes.len() };
            let covers_all_classes = network.stages.last().is_some_and(|last| last.layer == full_layer);
            members.push(Logits { name: logits::of_network(graph, network, &encoded), covers_all_classes });
        }
        if let Some(trees) = self.trees() {
            let covers_all_classes = trees.outputs == self.classes.len();
            members.push(Logits { name: logits::of_trees(graph, trees, &encoded), covers_all_classes });
        }

        let mut votes = Vec::new();
        for Logits { name, covers_all_classes } in members {
            let logits = if covers_all_classes { name } else { graph.prepend_zero(&name) };
            votes.push(graph.along_rows("Softmax", &[&logits]));
        }
        let votes: Vec<&str> = votes.iter().map(String::as_str).collect();
        graph.node("Mean", &votes)
    }

    /// The probabilities of `output_classes`. A class that the model lacks gets zero.
    fn add_reordering(
        &self,
        graph: &mut Builder,
        own_probabilities: &str,
        output_classes: &[&str],
    ) -> String {
        let zero_and_own = graph.prepend_zero(own_probabilities);
        let source = |class: &&str| match self.classes.iter().position(|own| own == class) {
            Some(position) => position + 1,
            None => 0,
        };
        graph.gather(&zero_and_own, output_classes.iter().map(source))
    }

    /// The label and its type: a whole number if every class is one. A tie goes as it does in Mimetry.
    fn add_label(
        &self,
        graph: &mut Builder,
        own_probabilities: &str,
        output_classes: &[&str],
    ) -> (String, DataType) {
        let along_classes = vec![attribute::int("axis", 1), attribute::int("keepdims", 0)];
        let own_winner = graph.node_with("ArgMax", &[own_probabilities], along_classes); // [batch]
        let output_position = |own: &String| output_classes.iter().position(|class| class == own);
        let output_positions = graph.positions(self.classes.iter().filter_map(output_position));
        let winner = graph.node("Gather", &[&output_positions, &own_winner]);

        let numbers: Option<Vec<i64>> = output_classes.iter().map(|class| as_whole_number(class)).collect();
        let (names, data_type) = match numbers {
            Some(numbers) => (graph.int64s(numbers), DataType::Int64),
            None => (graph.strings(output_classes), DataType::String),
        };
        let label = graph.node("ArrayFeatureExtractor", &[&names, &winner]);
        (graph.reshape(&label, &[]), data_type)
    }
}

/// The number that is written exactly as `class` is, so not for `007`.
fn as_whole_number(class: &str) -> Option<i64> {
    class.parse().ok().filter(|number: &i64| number.to_string() == class)
}
