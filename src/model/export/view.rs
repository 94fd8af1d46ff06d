//! The nodes that make a view's features, as [`View::encode`] does.

use super::builder::Builder;
use crate::model::features::{ColumnFeatures, Curve, View};
use crate::onnx::proto::DataType;

/// From [`Read::Columns`](super::encoding::Read::Columns) to `[batch, features]`.
pub fn encode(graph: &mut Builder, view: &View, columns: &[String]) -> String {
    let mut parts = Vec::new();
    for (features, column) in view.columns.iter().zip(columns) {
        match features {
            ColumnFeatures::Curves(curves) => {
                parts.extend(curves.iter().map(|curve| follow(graph, curve, column)))
            }
            ColumnFeatures::Levels(levels) if levels.is_empty() => {}
            ColumnFeatures::Levels(levels) => {
                let is_level = graph.gather(column, levels.iter().copied());
                parts.push(graph.cast(&is_level, DataType::Float));
            }
        }
    }
    let parts: Vec<&str> = parts.iter().map(String::as_str).collect();
    graph.along_rows("Concat", &parts)
}

/// The first knot's feature, plus the part of each piece's rise that the number has come past.
fn follow(graph: &mut Builder, curve: &Curve, numbers: &str) -> String {
    let numbers = match curve.period {
        Some(period) => remainder(graph, numbers, period),
        None => numbers.to_owned(),
    };
    let pieces = curve.knots.len() - 1;
    let of_pieces = |value: fn(&[[f64; 2]]) -> f64| curve.knots.windows(2).map(value).collect::<Vec<f64>>();
    let starts = graph.doubles(&[pieces], &of_pieces(|ends| ends[0][0]));
    let widths = graph.doubles(&[pieces], &of_pieces(|ends| ends[1][0] - ends[0][0]));
    let rises = graph.doubles(&[pieces, 1], &of_pieces(|ends| ends[1][1] - ends[0][1]));

    let past_start = graph.node("Sub", &[&numbers, &starts]);
    let mut parts = graph.node("Div", &[&past_start, &widths]); // [batch, pieces]
    if pieces > 1 {
        let (mut least, mut most) = (vec![0.0; pieces], vec![1.0; pieces]);
        least[0] = f64::MIN;
        most[pieces - 1] = f64::MAX;
        let (least, most) = (graph.doubles(&[pieces], &least), graph.doubles(&[pieces], &most));
        parts = graph.node("Max", &[&parts, &least]);
        parts = graph.node("Min", &[&parts, &most]);
    }
    let risen = graph.node("MatMul", &[&parts, &rises]);
    let first = graph.double(curve.knots[0][1]);
    let features = graph.node("Add", &[&risen, &first]);
    let features = graph.cast(&features, DataType::Float);

    let narrowed = graph.cast(&numbers, DataType::Float);
    let is_missing = graph.node("IsNaN", &[&narrowed]);
    let of_missing = graph.floats(&[1], &[curve.missing as f32]);
    graph.node("Where", &[&is_missing, &of_missing, &features])
}

/// From 0 up to `period`, also for a negative number.
fn remainder(graph: &mut Builder, numbers: &str, period: f64) -> String {
    let period = graph.double(period);
    let keeping_sign = || vec![super::attribute::int("fmod", 1)];
    let signed = graph.node_with("Mod", &[numbers, &period], keeping_sign());
    let positive = graph.node("Add", &[&signed, &period]);
    graph.node_with("Mod", &[&positive, &period], keeping_sign())
}
