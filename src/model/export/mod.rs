//! Models as ONNX files that take raw inputs. `docs/formats.md` describes their inputs and outputs.

mod builder;
mod logits;
pub mod signature;

use std::path::Path;

use prost::Message;
pub use signature::{Layout, Port, Signature, Source};

use self::builder::{Builder, ML_DOMAIN};
use super::Model;
use super::nn::layer::Layer;
use crate::Result;
use crate::onnx::proto;
use crate::onnx::proto::{Attribute, Constant, Declared, File, Graph, OperatorSet, element};
use crate::support::access::Access;
use crate::support::files;

impl Model {
    /// The outputs cover `classes` in their order, and then any other that the model has.
    pub fn export(&self, path: &Path, signature: &Signature, classes: &[String]) -> Result<()> {
        let unused = |name: &str| {
            let mut name = name.to_owned();
            while signature
                .ports
                .iter()
                .any(|port| port.name == name || name.ends_with('/') && port.name.starts_with(&name))
            {
                name.insert(0, '_');
            }
            name
        };
        let inputs = signature
            .ports
            .iter()
            .map(|port| Declared::batch(&port.name, port.element, &port.sizes))
            .collect();
        let graph = &mut Builder {
            graph: Graph { name: "copy".into(), inputs, ..Graph::default() },
            prefix: unused("/"),
        };
        let own = self.vote(graph, signature);

        let all: Vec<&String> =
            classes.iter().chain(self.classes.iter().filter(|class| !classes.contains(class))).collect();
        let padded = graph.after_a_zero(&own);
        let place =
            |class: &&String| self.classes.iter().position(|own| own == *class).map_or(0, |at| at + 1);
        let probabilities = graph.pick(&padded, all.iter().map(place));
        let (label, element) = self.label(graph, &own, &all);
        for (name, value, element, sizes) in [
            ("label", label, element, &[][..]),
            ("probabilities", probabilities, element::FLOAT, &[all.len()]),
        ] {
            graph.plain("Identity", &[&value]);
            graph.graph.nodes.last_mut().expect("it was just added").outputs = vec![unused(name)];
            graph.graph.outputs.push(Declared::batch(&unused(name), element, sizes));
        }

        let file = File {
            ir_version: 8,
            producer: "mimetry".into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: Some(std::mem::take(&mut graph.graph)),
            operator_sets: [("", 17), (ML_DOMAIN, 3)]
                .map(|(domain, version)| OperatorSet { domain: domain.into(), version })
                .into(),
        };
        files::write(path, &file.encode_to_vec(), Access::Private)
    }

    /// The probabilities of the model's own classes.
    fn vote(&self, graph: &mut Builder, signature: &Signature) -> String {
        let encoded = signature.encode(graph, &self.input);
        let mut voters = Vec::new();
        for network in &self.networks {
            let is_whole = network
                .stages
                .last()
                .is_some_and(|last| last.layer == Layer::Linear { outputs: self.classes.len() });
            voters.push((logits::of_network(graph, network, &encoded), is_whole));
        }
        voters.extend(
            self.trees
                .iter()
                .map(|trees| (logits::of_trees(graph, trees, &encoded), trees.outputs == self.classes.len())),
        );
        let vote = |(logits, is_whole): (String, bool)| {
            let logits = if is_whole { logits } else { graph.after_a_zero(&logits) };
            graph.across("Softmax", &[&logits])
        };
        let votes: Vec<String> = voters.into_iter().map(vote).collect();
        graph.plain("Mean", &Vec::from_iter(&votes))
    }

    /// The label and its type: a whole number if every class is one. A tie goes as it does in Mimetry.
    fn label(&self, graph: &mut Builder, own: &String, all: &[&String]) -> (String, i32) {
        let winner =
            graph.node("ArgMax", &[own], vec![Attribute::one("axis", 1), Attribute::one("keepdims", 0)]);
        let places = self.classes.iter().filter_map(|class| all.iter().position(|other| *other == class));
        let places = graph.wholes(proto::wholes(places));
        let place = graph.plain("Gather", &[&places, &winner]);
        let number =
            |class: &&String| class.parse().ok().filter(|number: &i64| number.to_string() == **class);
        let (names, element) = match all.iter().map(number).collect() {
            Some(numbers) => (graph.wholes(numbers), element::INT64),
            None => {
                let strings = all.iter().map(|class| class.as_bytes().into()).collect();
                let names = Constant { element: element::STRING, strings, ..Constant::default() };
                (graph.constant(&[all.len()], names), element::STRING)
            }
        };
        let label = graph.plain("ArrayFeatureExtractor", &[&names, &place]);
        (graph.reshape(&label, &[]), element)
    }
}
