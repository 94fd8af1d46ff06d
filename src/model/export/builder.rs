//! Building an ONNX graph. Each call that adds a node or a constant returns the name of its result.

use super::attribute;
use super::signature::InputTensor;
use crate::onnx::proto::tensor_shape_proto::{Dimension, dimension};
use crate::onnx::proto::{
    AttributeProto, DataType, GraphProto, ModelProto, NodeProto, OperatorSetIdProto, TensorProto,
    TensorShapeProto, TypeProto, ValueInfoProto, type_proto,
};

const ML_DOMAIN: &str = "ai.onnx.ml";
const ML_OPERATIONS: [&str; 5] =
    ["ArrayFeatureExtractor", "CategoryMapper", "Imputer", "LabelEncoder", "TreeEnsembleRegressor"];

pub struct Builder {
    graph: GraphProto,
    /// Starts every name that is made here, and no input's name.
    prefix: String,
}

impl Builder {
    pub fn new(inputs: &[InputTensor]) -> Self {
        let mut prefix = String::from("/");
        while inputs.iter().any(|input| input.name.starts_with(&prefix)) {
            prefix.insert(0, '_');
        }
        let input = inputs.iter().map(|input| batch_of(&input.name, input.data_type, &input.sizes)).collect();
        Self { graph: GraphProto { name: Some("copy".into()), input, ..GraphProto::default() }, prefix }
    }

    /// For nodes that are to join another graph.
    pub fn with_prefix(prefix: &str) -> Self {
        Self { graph: GraphProto::default(), prefix: prefix.into() }
    }

    /// The constants come as nodes too, since an old file would have to list an initializer among its inputs.
    pub fn into_nodes(mut self) -> Vec<NodeProto> {
        let operations = std::mem::take(&mut self.graph.node);
        for mut constant in std::mem::take(&mut self.graph.initializer) {
            let name = constant.name.take().unwrap_or_default();
            self.push_node("Constant", &[], vec![attribute::tensor("value", constant)], name);
        }
        self.graph.node.extend(operations);
        self.graph.node
    }

    /// Makes `value` an output. Its name gets leading underscores if an input has the same one.
    pub fn output(&mut self, name: &str, value: &str, data_type: DataType, sizes: &[usize]) {
        let mut name = name.to_owned();
        while self.graph.input.iter().any(|input| input.name() == name) {
            name.insert(0, '_');
        }
        self.graph.output.push(batch_of(&name, data_type, sizes));
        self.push_node("Identity", &[value], Vec::new(), name);
    }

    pub fn finish(self) -> ModelProto {
        let operator_set = |domain: &str, version| OperatorSetIdProto {
            domain: Some(domain.into()),
            version: Some(version),
        };
        ModelProto {
            ir_version: Some(8),
            producer_name: Some("mimetry".into()),
            producer_version: Some(env!("CARGO_PKG_VERSION").into()),
            graph: Some(self.graph),
            opset_import: vec![operator_set("", 17), operator_set(ML_DOMAIN, 3)],
            ..ModelProto::default()
        }
    }

    pub fn node(&mut self, operation: &str, inputs: &[&str]) -> String {
        self.node_with(operation, inputs, Vec::new())
    }

    pub fn node_with(&mut self, operation: &str, inputs: &[&str], attributes: Vec<AttributeProto>) -> String {
        let output = format!("{}{operation}{}", self.prefix, self.graph.node.len());
        self.push_node(operation, inputs, attributes, output.clone());
        output
    }

    /// An operation along the second axis, which holds a row's values.
    pub fn along_rows(&mut self, operation: &str, inputs: &[&str]) -> String {
        self.node_with(operation, inputs, vec![attribute::int("axis", 1)])
    }

    pub fn cast(&mut self, value: &str, to: DataType) -> String {
        self.node_with("Cast", &[value], vec![attribute::int("to", to as i64)])
    }

    /// Gives `value` the axes `[batch, sizes...]`.
    pub fn reshape(&mut self, value: &str, sizes: &[usize]) -> String {
        let mut shape = vec![-1];
        shape.extend(sizes.iter().map(|&size| size as i64));
        let shape = self.int64s(shape);
        self.node("Reshape", &[value, &shape])
    }

    /// The values at these positions in each row.
    pub fn gather(&mut self, value: &str, positions: impl IntoIterator<Item = usize>) -> String {
        let positions = self.positions(positions);
        self.along_rows("Gather", &[value, &positions])
    }

    /// Each row with a zero before its values.
    pub fn prepend_zero(&mut self, value: &str) -> String {
        let padding = self.int64s(vec![0, 1, 0, 0]);
        self.node("Pad", &[value, &padding])
    }

    pub fn floats(&mut self, sizes: &[usize], values: &[f32]) -> String {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(sizes, DataType::Float, raw_tensor(bytes))
    }

    pub fn double(&mut self, value: f64) -> String {
        self.doubles(&[1], &[value])
    }

    pub fn doubles(&mut self, sizes: &[usize], values: &[f64]) -> String {
        let bytes = values.iter().flat_map(|value| value.to_le_bytes()).collect();
        self.constant(sizes, DataType::Double, raw_tensor(bytes))
    }

    pub fn int64s(&mut self, int64_data: Vec<i64>) -> String {
        let sizes = [int64_data.len()];
        self.constant(&sizes, DataType::Int64, TensorProto { int64_data, ..TensorProto::default() })
    }

    pub fn positions(&mut self, positions: impl IntoIterator<Item = usize>) -> String {
        self.int64s(positions.into_iter().map(|position| position as i64).collect())
    }

    pub fn strings(&mut self, values: &[&str]) -> String {
        let string_data = values.iter().map(|&value| value.into()).collect();
        let tensor = TensorProto { string_data, ..TensorProto::default() };
        self.constant(&[values.len()], DataType::String, tensor)
    }

    fn constant(&mut self, sizes: &[usize], data_type: DataType, values: TensorProto) -> String {
        let name = format!("{}constant{}", self.prefix, self.graph.initializer.len());
        self.graph.initializer.push(TensorProto {
            name: Some(name.clone()),
            dims: sizes.iter().map(|&size| size as i64).collect(),
            data_type: Some(data_type.into()),
            ..values
        });
        name
    }

    pub fn push_node(
        &mut self,
        operation: &str,
        inputs: &[&str],
        attribute: Vec<AttributeProto>,
        output: String,
    ) {
        self.graph.node.push(NodeProto {
            input: inputs.iter().map(|&input| input.into()).collect(),
            output: vec![output],
            op_type: Some(operation.into()),
            attribute,
            domain: ML_OPERATIONS.contains(&operation).then(|| ML_DOMAIN.into()),
            ..NodeProto::default()
        });
    }
}

fn raw_tensor(bytes: Vec<u8>) -> TensorProto {
    let raw_data = if bytes.is_empty() { None } else { Some(bytes.into()) };
    TensorProto { raw_data, ..TensorProto::default() }
}

/// Declares an input or output with the axes `[batch, sizes...]`, for a batch of any size.
fn batch_of(name: &str, data_type: DataType, sizes: &[usize]) -> ValueInfoProto {
    let mut dim = vec![Dimension::default()];
    for &size in sizes {
        dim.push(Dimension { value: Some(dimension::Value::DimValue(size as i64)), denotation: None });
    }
    let tensor =
        type_proto::Tensor { elem_type: Some(data_type.into()), shape: Some(TensorShapeProto { dim }) };
    ValueInfoProto {
        name: Some(name.into()),
        r#type: Some(TypeProto { value: Some(type_proto::Value::TensorType(tensor)), denotation: None }),
        ..ValueInfoProto::default()
    }
}
