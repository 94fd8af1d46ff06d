//! The nodes that compute a tilt from a file's own inputs.
//!
//! All the numbers go through one small layer of ramps, which takes far less time than a few nodes for each column.

use nalgebra::RowDVector;

use super::super::Tilt;
use super::super::features::Shape;
use crate::Result;
use crate::error::refuse;
use crate::model::export::{Builder, ColumnSource, Signature, TensorContents, attribute};
use crate::onnx::proto::DataType;
use crate::support::names;

/// Inputs are cut off here, since infinity times a weight of zero is NaN.
const LARGEST: f32 = 1e19;

/// A feature that rises from 0 to 1 as one input number goes from `low` to `high`.
struct Ramp<'a> {
    source: &'a ColumnSource,
    low: f64,
    high: f64,
    /// What stands in for a missing number.
    usual: f64,
    /// `[outputs]`
    weights: RowDVector<f64>,
}

/// Gives `[batch, outputs]`.
pub fn add(graph: &mut Builder, tilt: &Tilt, strength: f64, signature: &Signature) -> Result<String> {
    let TensorContents::Columns(sources) = &signature.contents else {
        refuse!("only a model of tables can be marked")
    };
    let source_names: Vec<&String> = sources.iter().map(|source| &source.column).collect();
    let mut rows = tilt.weights.row_iter().map(|row| row * strength);
    let mut offset = Some(tilt.offset.transpose() * strength);
    let (mut ramps, mut terms) = (Vec::new(), Vec::new());
    for column in &tilt.design.columns {
        let weights: Vec<RowDVector<f64>> = rows.by_ref().take(column.width()).collect();
        let Some(source) = names::find_column(&source_names, &column.name).map(|position| &sources[position])
        else {
            refuse!("the key uses the column {:?}, which the target does not take", column.name);
        };
        let takes_text = signature.tensors[source.tensor].data_type == DataType::String;
        match &column.shape {
            Shape::Ramps { .. } if takes_text => {
                refuse!(
                    "the target takes the numbers of column {:?} as text; pass it to --leave-out",
                    column.name
                )
            }
            Shape::Ramps { knots, usual } => {
                let ramp = |(ends, weights): (&[f64], _)| Ramp {
                    source,
                    low: ends[0],
                    high: ends[1],
                    usual: *usual,
                    weights,
                };
                ramps.extend(knots.windows(2).zip(weights).map(ramp));
            }
            Shape::Flags { levels } if takes_text => {
                terms.push(look_up(graph, signature, source, levels, &weights, offset.take()));
            }
            Shape::Flags { levels } => ramps.extend(coded_levels(source, levels, weights)),
        }
    }
    if !ramps.is_empty() {
        terms.push(layer(graph, signature, &ramps, offset));
    }
    Ok(graph.node("Sum", &Vec::from_iter(terms.iter().map(String::as_str))))
}

/// The weights of each row's level, with the `offset` if there is one.
fn look_up(
    graph: &mut Builder,
    signature: &Signature,
    source: &ColumnSource,
    levels: &[String],
    weights: &[RowDVector<f64>],
    offset: Option<RowDVector<f64>>,
) -> String {
    let tensor = &signature.tensors[source.tensor];
    let width: usize = tensor.sizes.iter().product();
    let mut cells = tensor.name.clone();
    if width > 1 {
        cells = graph.reshape(&cells, &[width]);
        cells = graph.gather(&cells, [source.position]);
    }
    let mapping = vec![
        attribute::strings("cats_strings", levels.iter().map(String::as_str)),
        attribute::ints("cats_int64s", 1..=levels.len()),
        attribute::int("default_int64", 0),
    ];
    let positions = graph.node_with("CategoryMapper", &[&cells], mapping);
    let positions = graph.reshape(&positions, &[]);

    let outputs = weights[0].len();
    let offset = offset.unwrap_or(RowDVector::zeros(outputs));
    let mut table = as_floats(&offset);
    table.extend(weights.iter().flat_map(|weights| as_floats(&(weights + &offset))));
    let table = graph.floats(&[levels.len() + 1, outputs], &table);
    graph.node("Gather", &[&table, &positions])
}

/// A level that comes as a code has a ramp up to that code and another down, both clear of the other codes.
fn coded_levels<'a>(
    source: &'a ColumnSource,
    levels: &[String],
    weights: Vec<RowDVector<f64>>,
) -> Vec<Ramp<'a>> {
    let (coded, codes): (Vec<String>, Vec<f64>) = source.codes.iter().cloned().unzip();
    let mut ramps = Vec::new();
    for ((level, position), weights) in levels.iter().zip(names::find_levels(&coded, levels)).zip(weights) {
        let Some(code) = position.map(|position| codes[position]).or(names::as_number(level)) else {
            continue;
        };
        let gap = codes.iter().map(|other| (other - code).abs()).filter(|&gap| gap > 0.0).fold(1.0, f64::min);
        let usual = -f64::from(LARGEST);
        ramps.push(Ramp { source, low: code, high: code + gap, usual, weights: -&weights });
        ramps.push(Ramp { source, low: code - gap, high: code, usual, weights });
    }
    ramps
}

fn layer(
    graph: &mut Builder,
    signature: &Signature,
    ramps: &[Ramp],
    offset: Option<RowDVector<f64>>,
) -> String {
    // Join the tensors that have ramps, and note where each begins.
    let mut starts = vec![0; signature.tensors.len()];
    let (mut parts, mut width) = (Vec::new(), 0);
    for (position, tensor) in signature.tensors.iter().enumerate() {
        if ramps.iter().any(|ramp| ramp.source.tensor == position) {
            let columns = tensor.sizes.iter().product();
            let flat = graph.reshape(&tensor.name, &[columns]);
            parts.push(graph.cast(&flat, DataType::Float));
            starts[position] = width;
            width += columns;
        }
    }
    let mut numbers = match &parts[..] {
        [only] => only.clone(),
        _ => graph.along_rows("Concat", &Vec::from_iter(parts.iter().map(String::as_str))),
    };

    let mut usual = vec![0.0; width];
    let mut slopes = vec![0.0; width * ramps.len()]; // [numbers, ramps]
    let mut intercepts = Vec::new();
    for (position, ramp) in ramps.iter().enumerate() {
        let number = starts[ramp.source.tensor] + ramp.source.position;
        usual[number] = ramp.usual as f32;
        slopes[number * ramps.len() + position] = (ramp.high - ramp.low).recip() as f32;
        intercepts.push((-ramp.low / (ramp.high - ramp.low)) as f32);
    }
    let filling = vec![
        attribute::floats("imputed_value_floats", usual),
        attribute::float("replaced_value_float", f32::NAN),
    ];
    numbers = graph.node_with("Imputer", &[&numbers], filling);
    for (operation, bound) in [("Min", LARGEST), ("Max", -LARGEST)] {
        let bound = graph.floats(&[], &[bound]);
        numbers = graph.node(operation, &[&numbers, &bound]);
    }
    let (slopes, intercepts) =
        (graph.floats(&[width, ramps.len()], &slopes), graph.floats(&[ramps.len()], &intercepts));
    let lines = graph.node("Gemm", &[&numbers, &slopes, &intercepts]);
    let unit_ramp = vec![attribute::float("alpha", 1.0), attribute::float("beta", 0.0)];
    let features = graph.node_with("HardSigmoid", &[&lines], unit_ramp);

    let outputs = ramps[0].weights.len();
    let weights: Vec<f32> = ramps.iter().flat_map(|ramp| as_floats(&ramp.weights)).collect();
    let weights = graph.floats(&[ramps.len(), outputs], &weights);
    let offset = graph.floats(&[outputs], &as_floats(&offset.unwrap_or(RowDVector::zeros(outputs))));
    graph.node("Gemm", &[&features, &weights, &offset])
}

fn as_floats(values: &RowDVector<f64>) -> Vec<f32> {
    values.iter().map(|&value| value as f32).collect()
}
