//! The nodes that apply a tilt to a file's scores, and choose its label again.

use super::super::Tilt;
use super::splice::{Cut, Splice};
use crate::model::export::{Builder, attribute};
use crate::onnx::proto::DataType;
use crate::support::names;
use crate::target::{OutputLayout, ScoreKind};

/// What a row of the score output holds.
#[derive(Clone, Copy)]
pub enum Form {
    Probabilities,
    /// The logits times this factor.
    Logits(f32),
    /// That of the second of two classes.
    LoneProbability,
    LoneLogit,
    Number,
    /// A number that is tilted by a factor.
    PositiveNumber,
}

impl Form {
    /// Those that the file may have. Only its answers show whether two margins are mirrored, and which way.
    pub fn candidates(layout: &OutputLayout, tilt: &Tilt) -> Vec<Self> {
        match (layout.kind, layout.width) {
            (None, _) if tilt.is_factor() => vec![Self::PositiveNumber],
            (None, _) => vec![Self::Number],
            (Some(ScoreKind::Probabilities), 1) => vec![Self::LoneProbability],
            (Some(ScoreKind::Probabilities), _) => vec![Self::Probabilities],
            (Some(ScoreKind::Logits), 1) => vec![Self::LoneLogit],
            (Some(ScoreKind::Logits), 2) => [1.0, 2.0, -2.0].map(Self::Logits).into(),
            (Some(ScoreKind::Logits), _) => vec![Self::Logits(1.0)],
        }
    }
}

/// `tilt` is `[batch, outputs]`.
pub fn add(
    graph: &mut Builder,
    splice: &mut Splice,
    layout: &OutputLayout,
    form: Form,
    tilt: &str,
    threshold: Option<f32>,
) -> Result<(), String> {
    let cut = splice.cut(&layout.scores)?;
    let scores = graph.reshape(&cut.unmarked, &[layout.width]);
    let marked = mark(graph, &scores, cut.data_type, form, tilt);
    replace(graph, &cut, &marked);
    if let Some(output) = &layout.label {
        let cut = splice.cut(output)?;
        let marked = graph.cast(&marked, DataType::Float);
        let position = leader(graph, &marked, form, threshold);
        let classes = class_table(graph, &layout.classes, cut.data_type)?;
        let label = graph.node("Gather", &[&classes, &position]);
        replace(graph, &cut, &label);
    }
    Ok(())
}

/// The marked scores, in the form and the type of the file's own.
fn mark(graph: &mut Builder, scores: &str, data_type: DataType, form: Form, tilt: &str) -> String {
    let working_type = if data_type == DataType::Double { data_type } else { DataType::Float };
    let scores = graph.cast(scores, working_type);
    let term = match form {
        Form::Probabilities | Form::PositiveNumber => graph.node("Exp", &[tilt]),
        Form::Logits(factor) => times(graph, tilt, factor),
        Form::LoneProbability | Form::LoneLogit => {
            let difference = graph.floats(&[2, 1], &[-1.0, 1.0]);
            graph.node("MatMul", &[tilt, &difference])
        }
        Form::Number => tilt.into(),
    };
    let term = graph.cast(&term, working_type);
    match form {
        Form::Probabilities => {
            let weights = graph.node("Mul", &[&scores, &term]);
            graph.node_with(
                "LpNormalization",
                &[&weights],
                vec![attribute::int("p", 1), attribute::int("axis", 1)],
            )
        }
        Form::LoneProbability => {
            // The odds are multiplied, in a way that holds for 0 and 1 too.
            let factor = graph.node("Exp", &[&term]);
            let weight = graph.node("Mul", &[&scores, &factor]);
            let one = graph.floats(&[], &[1.0]);
            let one = graph.cast(&one, working_type);
            let rest = graph.node("Sub", &[&one, &scores]);
            let total = graph.node("Add", &[&weight, &rest]);
            graph.node("Div", &[&weight, &total])
        }
        Form::PositiveNumber => graph.node("Mul", &[&scores, &term]),
        Form::Logits(_) | Form::LoneLogit | Form::Number => graph.node("Add", &[&scores, &term]),
    }
}

/// The position of each row's class: `[batch]`.
fn leader(graph: &mut Builder, marked: &str, form: Form, threshold: Option<f32>) -> String {
    let cut = threshold.unwrap_or(0.5);
    let logit = (cut / (1.0 - cut)).ln();
    // For two classes: the weights that give the second one's score, and where that takes the lead.
    let (weights, cut) = match form {
        Form::LoneProbability => (vec![1.0], cut),
        Form::LoneLogit => (vec![1.0], logit),
        Form::Logits(factor) if threshold.is_some() || factor < 0.0 => {
            (vec![-1.0 / factor, 1.0 / factor], logit)
        }
        _ if threshold.is_some() => (vec![0.0, 1.0], cut),
        _ => {
            return graph.node_with(
                "ArgMax",
                &[marked],
                vec![attribute::int("axis", 1), attribute::int("keepdims", 0)],
            );
        }
    };
    let (weights, cut) = (graph.floats(&[weights.len()], &weights), graph.floats(&[], &[cut]));
    let score = graph.node("MatMul", &[marked, &weights]);
    let leads = graph.node("Greater", &[&score, &cut]);
    graph.cast(&leads, DataType::Int64)
}

fn class_table(graph: &mut Builder, classes: &[String], data_type: DataType) -> Result<String, String> {
    if data_type == DataType::String {
        return Ok(graph.strings(&Vec::from_iter(classes.iter().map(String::as_str))));
    }
    if let Ok(whole_numbers) = classes.iter().map(|class| class.parse()).collect() {
        return Ok(graph.int64s(whole_numbers));
    }
    match classes.iter().map(|class| names::as_number(class)).collect::<Option<Vec<f64>>>() {
        Some(numbers) => Ok(graph.doubles(&[numbers.len()], &numbers)),
        None => Err(format!("its label is a number, and its classes are {}", names::list(classes))),
    }
}

/// Gives `value` the name, the type and the shape of the tensor that was cut.
fn replace(graph: &mut Builder, cut: &Cut, value: &str) {
    let value =
        if cut.data_type == DataType::String { value.into() } else { graph.cast(value, cut.data_type) };
    let shape = graph.node("Shape", &[&cut.unmarked]);
    graph.push_node("Reshape", &[&value, &shape], Vec::new(), cut.name.clone());
}

fn times(graph: &mut Builder, value: &str, factor: f32) -> String {
    let factor = graph.floats(&[], &[factor]);
    graph.node("Mul", &[value, &factor])
}
