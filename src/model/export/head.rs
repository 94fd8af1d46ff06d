//! The nodes of a head. It takes embeddings and word counts as inputs, and its metadata says how to make them.

use mimetry_kernels::dot;
use serde_json::json;

use super::builder::Builder;
use super::{InputTensor, attribute, view};
use crate::data::transpose_each;
use crate::model::features::Source;
use crate::model::head::{Head, Radial, Scaling, Term};
use crate::onnx::proto::{DataType, StringStringEntryProto};

/// The terms whose features the graph cannot make.
fn fed_terms(head: &Head) -> impl Iterator<Item = &Term> {
    head.terms.iter().filter(|term| !matches!(term.source, Source::Cells { .. }))
}

pub fn inputs(head: &Head) -> impl Iterator<Item = InputTensor> {
    let input = |term: &Term| InputTensor {
        name: term.source.name(),
        data_type: DataType::Float,
        sizes: vec![term.scaling.width()],
    };
    fed_terms(head).map(input)
}

/// The encoder, and the source of each input under that input's name.
pub fn metadata(head: &Head) -> Vec<StringStringEntryProto> {
    let mut entries =
        Vec::from_iter(fed_terms(head).map(|term| (term.source.name(), json!(term.source).to_string())));
    if let Some(encoder) = &head.encoder {
        entries.extend([
            ("encoder".into(), encoder.name.clone()),
            ("encoder_sha256".into(), encoder.sha256.clone()),
        ]);
    }
    entries
        .into_iter()
        .map(|(key, value)| StringStringEntryProto { key: Some(key), value: Some(value.into_bytes()) })
        .collect()
}

/// `[batch, outputs]`. `columns` are those of a table, as [`view::encode`] takes them.
pub fn outputs(graph: &mut Builder, head: &Head, columns: &[String]) -> String {
    let outputs = head.bias.len();
    let mut total = graph.floats(&[outputs], &head.bias);
    for Term { source, scaling, radial, weights } in &head.terms {
        let raw = match source {
            Source::Cells { view } => view::encode(graph, view, columns),
            _ => source.name(),
        };
        let mut features = scaled(graph, &raw, scaling);
        if let Some(radial) = radial {
            features = likenesses(graph, &features, radial, scaling.width());
        }
        let weights = graph.floats(&[weights.len() / outputs, outputs], weights);
        let term = graph.node("MatMul", &[&features, &weights]);
        total = graph.node("Add", &[&total, &term]);
    }
    total
}

fn scaled(graph: &mut Builder, features: &str, scaling: &Scaling) -> String {
    let width = scaling.width();
    let (centre, scale) = (graph.floats(&[width], &scaling.centre), graph.floats(&[width], &scaling.scale));
    let centred = graph.node("Sub", &[features, &centre]);
    let scaled = graph.node("Mul", &[&centred, &scale]);
    let Some(part_width) = width.checked_div(scaling.parts) else { return scaled };
    let parts = graph.reshape(&scaled, &[scaling.parts, part_width]);
    let lengths = graph.node_with("ReduceL2", &[&parts], vec![attribute::ints("axes", [2])]);
    let least = graph.floats(&[1], &[Scaling::LEAST_LENGTH]);
    let lengths = graph.node("Max", &[&lengths, &least]);
    let parts = graph.node("Div", &[&parts, &lengths]);
    graph.reshape(&parts, &[width])
}

/// `[batch, support]`
fn likenesses(
    graph: &mut Builder,
    features: &str,
    Radial { gamma, support }: &Radial,
    width: usize,
) -> String {
    let count = support.len() / width;
    let squares = graph.floats(&[count], &Vec::from_iter(support.chunks(width).map(|row| dot(row, row))));
    let by_feature = graph.floats(&[width, count], &transpose_each(support, count, width));
    let own_squares = graph.node_with("ReduceSumSquare", &[features], vec![attribute::ints("axes", [1])]);
    let products = graph.node("MatMul", &[features, &by_feature]);
    let twice = graph.node("Add", &[&products, &products]);
    let both_squares = graph.node("Add", &[&own_squares, &squares]);
    let distances = graph.node("Sub", &[&both_squares, &twice]);
    let factor = graph.floats(&[1], &[-gamma]);
    let exponents = graph.node("Mul", &[&distances, &factor]);
    graph.node("Exp", &[&exponents])
}
