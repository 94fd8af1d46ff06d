//! Adding nodes and constants to a graph. Each call gives the name of its result.

use crate::onnx::proto;
use crate::onnx::proto::{Attribute, Constant, Graph, Node, element};

pub const ML_DOMAIN: &str = "ai.onnx.ml";
const ML_OPERATIONS: [&str; 3] = ["ArrayFeatureExtractor", "LabelEncoder", "TreeEnsembleRegressor"];

pub struct Builder {
    pub graph: Graph,
    /// Starts every name that is made here, and none of the inputs'.
    pub prefix: String,
}

impl Builder {
    pub fn node(&mut self, operation: &str, inputs: &[&String], attributes: Vec<Attribute>) -> String {
        let output = format!("{}{operation}{}", self.prefix, self.graph.nodes.len());
        self.graph.nodes.push(Node {
            inputs: inputs.iter().map(|&input| input.clone()).collect(),
            outputs: vec![output.clone()],
            operation: operation.into(),
            attributes,
            domain: if ML_OPERATIONS.contains(&operation) { ML_DOMAIN } else { "" }.into(),
        });
        output
    }

    pub fn plain(&mut self, operation: &str, inputs: &[&String]) -> String {
        self.node(operation, inputs, Vec::new())
    }

    /// An operation along the second axis, which holds a row's values.
    pub fn across(&mut self, operation: &str, inputs: &[&String]) -> String {
        self.node(operation, inputs, vec![Attribute::one("axis", 1)])
    }

    pub fn cast(&mut self, value: &String, element: i32) -> String {
        self.node("Cast", &[value], vec![Attribute::one("to", element.into())])
    }

    pub fn constant(&mut self, dimensions: &[usize], constant: Constant) -> String {
        let name = format!("{}constant{}", self.prefix, self.graph.initializers.len());
        let dimensions = proto::wholes(dimensions.iter().copied());
        self.graph.initializers.push(Constant { name: name.clone(), dimensions, ..constant });
        name
    }

    pub fn floats(&mut self, dimensions: &[usize], values: &[f32]) -> String {
        let raw = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(dimensions, Constant { element: element::FLOAT, raw, ..Constant::default() })
    }

    pub fn doubles(&mut self, values: &[f64]) -> String {
        let raw = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(&[values.len()], Constant { element: element::DOUBLE, raw, ..Constant::default() })
    }

    pub fn wholes(&mut self, int64s: Vec<i64>) -> String {
        self.constant(&[int64s.len()], Constant { element: element::INT64, int64s, ..Constant::default() })
    }

    /// The batch, with each member in this shape.
    pub fn reshape(&mut self, value: &String, sizes: &[usize]) -> String {
        let shape = self.wholes([vec![-1], proto::wholes(sizes.iter().copied())].concat());
        self.plain("Reshape", &[value, &shape])
    }

    /// Some of each row's values.
    pub fn pick(&mut self, value: &String, positions: impl IntoIterator<Item = usize>) -> String {
        let positions = self.wholes(proto::wholes(positions));
        self.across("Gather", &[value, &positions])
    }

    /// Each row with a zero before its values.
    pub fn after_a_zero(&mut self, value: &String) -> String {
        let widths = self.wholes(vec![0, 1, 0, 0]);
        self.plain("Pad", &[value, &widths])
    }
}
