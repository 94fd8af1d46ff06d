//! The nodes that read an exported model's raw inputs: pixels, or the cells of a table.

use std::collections::HashMap;

use super::attribute;
use super::builder::Builder;
use super::signature::{ColumnSource, InputTensor, Signature, TensorContents};
use crate::data::{Column, Domain, Schema, Shape};
use crate::model::Input;
use crate::onnx::proto::DataType;
use crate::support::names;

/// What the graph has made of its inputs, for all members alike.
pub enum Read {
    /// As [`Input::encode`] gives them, but as `[batch, channels, height, width]`.
    Pixels(String),
    /// For each column its numbers as doubles, `[batch, 1]`, or whether it has each level, `[batch, levels]`.
    Columns(Vec<String>),
}

pub fn read(graph: &mut Builder, signature: &Signature, input: &Input) -> Read {
    let tensors = &signature.tensors;
    match (input, &signature.contents) {
        (Input::Table(schema), TensorContents::Columns(sources)) => {
            Read::Columns(read_columns(graph, schema, tensors, sources))
        }
        (Input::Image(shape), TensorContents::Pixels { is_channels_last, is_bgr, black_and_white }) => {
            let images = channels_first(graph, &tensors[0], *shape, *is_channels_last);
            let images = scale_pixels(graph, &images, black_and_white);
            Read::Pixels(if *is_bgr { graph.gather(&images, [2, 1, 0]) } else { images })
        }
        (Input::Table(_), TensorContents::Pixels { .. }) | (Input::Image(_), TensorContents::Columns(_)) => {
            unreachable!("a copy takes what its target does")
        }
    }
}

/// Gives `[batch, channels, height, width]`.
fn channels_first(graph: &mut Builder, tensor: &InputTensor, shape: Shape, is_channels_last: bool) -> String {
    let Shape { channels, height, width } = shape;
    let pixels = graph.cast(&tensor.name, DataType::Float);
    if is_channels_last {
        let images = graph.reshape(&pixels, &[height, width, channels]);
        graph.node_with("Transpose", &[&images], vec![attribute::ints("perm", [0, 3, 1, 2])])
    } else {
        graph.reshape(&pixels, &[channels, height, width])
    }
}

/// Takes black to −1 and white to 1.
fn scale_pixels(graph: &mut Builder, images: &str, black_and_white: &[[f64; 2]]) -> String {
    let mut midpoints = Vec::new();
    let mut half_ranges = Vec::new();
    for &[black, white] in black_and_white {
        midpoints.push(f64::midpoint(black, white) as f32);
        half_ranges.push(((white - black) / 2.0) as f32);
    }
    let per_channel = [black_and_white.len(), 1, 1];
    let midpoints = graph.floats(&per_channel, &midpoints);
    let half_ranges = graph.floats(&per_channel, &half_ranges);
    let centred = graph.node("Sub", &[images, &midpoints]);
    graph.node("Div", &[&centred, &half_ranges])
}

fn read_columns(
    graph: &mut Builder,
    schema: &Schema,
    tensors: &[InputTensor],
    sources: &[ColumnSource],
) -> Vec<String> {
    let mut flat_tensors = Vec::new(); // each [batch, columns]
    for tensor in tensors {
        flat_tensors.push(graph.reshape(&tensor.name, &[tensor.sizes.iter().product()]));
    }
    let mut columns = Vec::new();
    let source_by_name: HashMap<&String, &ColumnSource> =
        sources.iter().map(|source| (&source.column, source)).collect();
    for Column { name, domain, is_text, .. } in &schema.columns {
        // No view has a feature of free text.
        if *is_text {
            columns.push(String::new());
            continue;
        }
        let source = source_by_name[name];
        let data_type = tensors[source.tensor].data_type;
        let cells = graph.gather(&flat_tensors[source.tensor], [source.position]); // [batch, 1]
        columns.push(match (domain, data_type) {
            (Domain::Numeric { .. }, DataType::String) => look_up_numbers(graph, &cells, source),
            (&Domain::Numeric { decimals, .. }, DataType::Float) => widen_as_typed(graph, &cells, decimals),
            (Domain::Numeric { .. }, _) => graph.cast(&cells, DataType::Double),
            (Domain::Categorical { levels }, DataType::String) => {
                match_level_names(graph, &cells, levels, source)
            }
            (Domain::Categorical { levels }, _) => match_level_codes(graph, &cells, levels, source),
        });
    }
    columns
}

/// ONNX cannot parse a date, so the texts of the audit's data are looked up. Any other is missing.
fn look_up_numbers(graph: &mut Builder, texts: &str, source: &ColumnSource) -> String {
    // The lookup cannot give doubles, so it gives positions among them.
    let mut numbers: Vec<f64> = source.codes.iter().map(|&(_, number)| number).collect();
    let lookup = vec![
        attribute::strings("keys_strings", source.codes.iter().map(|(text, _)| text.as_str())),
        attribute::ints("values_int64s", 0..numbers.len()),
        attribute::int("default_int64", numbers.len() as i64),
    ];
    numbers.push(f64::NAN);
    let positions = graph.node_with("LabelEncoder", &[texts], lookup);
    let numbers = graph.doubles(&[numbers.len()], &numbers);
    graph.node("Gather", &[&numbers, &positions])
}

/// In 32 bits 0.3 is 0.30000001, which may lie on the other side of a tree's threshold. This gives 0.3 back.
fn widen_as_typed(graph: &mut Builder, floats: &str, decimals: u8) -> String {
    let doubles = graph.cast(floats, DataType::Double);
    let scale = graph.double(10f64.powi(decimals.into()));
    let steps = graph.node("Mul", &[&doubles, &scale]);
    let whole_steps = graph.node("Round", &[&steps]);
    let rounded = graph.node("Div", &[&whole_steps, &scale]);
    let narrowed = graph.cast(&rounded, DataType::Float);
    let is_same = graph.node("Equal", &[&narrowed, floats]);
    graph.node("Where", &[&is_same, &rounded, &doubles])
}

/// Whether each text is each level, as `[batch, levels]`.
fn match_level_names(graph: &mut Builder, cells: &str, levels: &[String], source: &ColumnSource) -> String {
    let mut spellings: Vec<&str> = levels.iter().map(String::as_str).collect();
    let mut positions: Vec<usize> = (0..levels.len()).collect();
    if let Some(position) = levels.iter().position(|level| level == names::EMPTY_STRING)
        && !levels.contains(&String::new())
    {
        spellings[position] = "";
    } else if let Some(marker) = &source.missing_marker
        && !levels.contains(marker)
        && let Some(position) = names::find_level(levels, marker)
    {
        spellings.push(marker);
        positions.push(position);
    }
    let lookup =
        vec![attribute::strings("keys_strings", spellings), attribute::ints("values_int64s", positions)];
    let position = graph.node_with("LabelEncoder", &[cells], lookup);
    let all_positions = graph.positions(0..levels.len());
    graph.node("Equal", &[&position, &all_positions])
}

/// Whether each number is the code of each level, as `[batch, levels]`.
fn match_level_codes(graph: &mut Builder, cells: &str, levels: &[String], source: &ColumnSource) -> String {
    let (coded_levels, codes): (Vec<String>, Vec<f64>) = source.codes.iter().cloned().unzip();
    // NaN equals nothing. So it stands for a level with no code, and a missing value is compared as infinity.
    let mut level_codes = Vec::new();
    for position in names::find_levels(&coded_levels, levels) {
        level_codes.push(match position {
            None => f32::NAN,
            Some(position) if codes[position].is_nan() => f32::INFINITY,
            Some(position) => codes[position] as f32,
        });
    }
    let level_codes = graph.floats(&[levels.len()], &level_codes);
    let infinity = graph.floats(&[1], &[f32::INFINITY]);
    let cells = graph.cast(cells, DataType::Float);
    let is_missing = graph.node("IsNaN", &[&cells]);
    let cells = graph.node("Where", &[&is_missing, &infinity, &cells]);
    graph.node("Equal", &[&cells, &level_codes])
}
