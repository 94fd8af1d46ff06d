//! A node's attributes, by their type.

use crate::onnx::proto::{AttributeProto, AttributeType, TensorProto};

pub fn int(name: &str, value: i64) -> AttributeProto {
    AttributeProto { i: Some(value), ..empty(name, AttributeType::Int) }
}

pub fn ints(name: &str, values: impl IntoIterator<Item = usize>) -> AttributeProto {
    let ints = values.into_iter().map(|value| value as i64).collect();
    AttributeProto { ints, ..empty(name, AttributeType::Ints) }
}

pub fn float(name: &str, value: f32) -> AttributeProto {
    AttributeProto { f: Some(value), ..empty(name, AttributeType::Float) }
}

pub fn tensor(name: &str, value: TensorProto) -> AttributeProto {
    AttributeProto { t: Some(value.into()), ..empty(name, AttributeType::Tensor) }
}

pub fn floats(name: &str, floats: Vec<f32>) -> AttributeProto {
    AttributeProto { floats, ..empty(name, AttributeType::Floats) }
}

pub fn strings<'a>(name: &str, values: impl IntoIterator<Item = &'a str>) -> AttributeProto {
    let strings = values.into_iter().map(Vec::from).collect();
    AttributeProto { strings, ..empty(name, AttributeType::Strings) }
}

fn empty(name: &str, holds: AttributeType) -> AttributeProto {
    AttributeProto { name: Some(name.into()), r#type: Some(holds.into()), ..AttributeProto::default() }
}
