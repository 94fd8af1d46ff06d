//! Models as ONNX files that take raw inputs. `docs/formats.md` describes their inputs and outputs.

pub mod attribute;
mod builder;
mod encoding;
mod head;
mod logits;
mod signature;
mod view;

use std::path::Path;

use prost::Message;
pub use signature::{ColumnSource, InputTensor, Signature, TensorContents};

pub use self::builder::Builder;
use self::encoding::Read;
use super::features::Source;
use super::head::Head;
use super::{Function, Model, Output, Readout};
use crate::Result;
use crate::onnx::proto::{DataType, ModelProto};
use crate::support::access::Access;
use crate::support::files;

impl Model {
    /// A classifier's outputs cover `classes` in their order, and then any other that the model has.
    pub fn export(&self, path: &Path, signature: &Signature, classes: &[String]) -> Result<()> {
        // A head takes features in place of pictures and texts, so it may need none of the raw inputs.
        let reads_cells =
            |head: &Head| head.terms.iter().any(|term| matches!(term.source, Source::Cells { .. }));
        let signature =
            (!self.members.is_empty() || self.head.as_ref().is_some_and(reads_cells)).then_some(signature);
        let mut tensors = signature.map(|signature| signature.tensors.clone()).unwrap_or_default();
        tensors.extend(self.head.iter().flat_map(head::inputs));
        let mut graph = Builder::new(&tensors);
        let vote = self.add_vote(&mut graph, signature);
        match self.output {
            Output::Classes(_) => self.add_class_outputs(&mut graph, &vote, classes),
            Output::Number => graph.output("number", &vote, DataType::Double, &[1]),
        }
        let metadata_props = self.head.iter().flat_map(head::metadata).collect();
        files::write(path, &ModelProto { metadata_props, ..graph.finish() }.encode_to_vec(), Access::Private)
    }

    /// The weighted mean of the members' answers: `[batch, the model's classes]`, or `[batch, 1]`.
    fn add_vote(&self, graph: &mut Builder, signature: Option<&Signature>) -> String {
        let read = signature
            .map_or(Read::Columns(Vec::new()), |signature| encoding::read(graph, signature, &self.input));
        let columns = match &read {
            Read::Columns(columns) => &columns[..],
            Read::Pixels(_) => &[],
        };
        let views = self.views();
        let encoded: Vec<String> = views.iter().map(|view| view::encode(graph, view, columns)).collect();
        let mut votes = Vec::new();
        for member in &self.members {
            let features = match &read {
                Read::Columns(_) => &encoded[member.position_among(&views)],
                Read::Pixels(pixels) => pixels,
            };
            let (outputs, width) = match &member.function {
                Function::Network(network) => {
                    (logits::of_network(graph, network, features), network.outputs())
                }
                Function::Trees(trees) => (logits::of_trees(graph, trees, features), trees.outputs),
            };
            votes.push(self.add_answers(graph, outputs, width, member.readout, member.weight));
        }
        if let Some(head) = &self.head {
            let outputs = head::outputs(graph, head, columns);
            votes.push(self.add_answers(graph, outputs, head.bias.len(), head.readout, head.weight));
        }
        let votes: Vec<&str> = votes.iter().map(String::as_str).collect();
        graph.node("Sum", &votes)
    }

    /// The answers that a voter's `outputs` stand for, times its weight.
    fn add_answers(
        &self,
        graph: &mut Builder,
        mut outputs: String,
        width: usize,
        readout: Readout,
        weight: f64,
    ) -> String {
        if readout != Readout::PLAIN || self.output == Output::Number {
            outputs = add_readout(graph, &outputs, readout);
        }
        let Output::Classes(classes) = &self.output else {
            let weight = graph.double(weight);
            return graph.node("Mul", &[&outputs, &weight]);
        };
        let outputs = graph.cast(&outputs, DataType::Float);
        // A single output for two classes is the logit of the second.
        let logits = if width == classes.len() { outputs } else { graph.prepend_zero(&outputs) };
        let probabilities = graph.along_rows("Softmax", &[&logits]);
        let weight = graph.floats(&[1], &[weight as f32]);
        graph.node("Mul", &[&probabilities, &weight])
    }

    fn add_class_outputs(&self, graph: &mut Builder, own_probabilities: &str, classes: &[String]) {
        let mut output_classes: Vec<&str> = classes.iter().map(String::as_str).collect();
        for class in self.classes() {
            if !classes.contains(class) {
                output_classes.push(class);
            }
        }
        let probabilities = self.add_reordering(graph, own_probabilities, &output_classes);
        let (label, label_type) = self.add_label(graph, own_probabilities, &output_classes);
        graph.output("label", &label, label_type, &[]);
        graph.output("probabilities", &probabilities, DataType::Float, &[output_classes.len()]);
    }

    /// The probabilities of `output_classes`. A class that the model lacks gets zero.
    fn add_reordering(
        &self,
        graph: &mut Builder,
        own_probabilities: &str,
        output_classes: &[&str],
    ) -> String {
        let zero_and_own = graph.prepend_zero(own_probabilities);
        let source = |class: &&str| match self.classes().iter().position(|own| own == class) {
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
        let output_positions = graph.positions(self.classes().iter().filter_map(output_position));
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

/// Gives doubles.
fn add_readout(graph: &mut Builder, outputs: &str, readout: Readout) -> String {
    let mut values = graph.cast(outputs, DataType::Double);
    if readout.is_log {
        let highest = graph.double(Readout::HIGHEST_OUTPUT);
        values = graph.node("Min", &[&values, &highest]);
    }
    let (scale, shift) = (graph.double(readout.scale), graph.double(readout.shift));
    values = graph.node("Mul", &[&values, &scale]);
    values = graph.node("Add", &[&values, &shift]);
    if readout.is_log { graph.node("Exp", &[&values]) } else { values }
}

/// The number that is written exactly as `class` is, so not for `007`.
fn as_whole_number(class: &str) -> Option<i64> {
    class.parse().ok().filter(|number: &i64| number.to_string() == class)
}
