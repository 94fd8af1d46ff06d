//! Reading an ONNX model's outputs as labels and probabilities.

use std::sync::OnceLock;

use ort::session::{Session, SessionOutputs};
use ort::value::{DynValue, DynValueTypeMarker, TensorElementType as Element, ValueType};

use crate::error::refuse;
use crate::onnx::proto::Graph;
use crate::support::names;
use crate::target::Answers;
use crate::target::form::{Form, ScoreKind, probabilities};
use crate::{Error, Result};

pub struct Reader {
    label_output: Option<String>,
    score_output: Option<String>,
    /// In the order of the scores, where the graph lists them.
    classes: Option<Vec<String>>,
    /// Where neither the user nor the graph settles it, the first answers do.
    kind: OnceLock<ScoreKind>,
}

/// Outputs as the model gave them.
#[derive(Default)]
pub struct Raw {
    labels: Vec<String>,
    scores: Vec<f32>,
    scores_a_row: usize,
}

impl Raw {
    pub fn has_nan(&self) -> bool {
        self.scores.iter().any(|score| score.is_nan())
    }
}

impl Reader {
    pub fn new(session: &Session, graph: &Graph, form: &Form) -> Result<Self> {
        let stated = form.scores;
        let (mut labels, mut scores) = (Vec::new(), Vec::new());
        for output in session.outputs() {
            let name = output.name().to_owned();
            match output.dtype() {
                ValueType::Tensor { ty: Element::Float32 | Element::Float64, shape, .. } => {
                    let is_label = name.contains("label") && shape.iter().skip(1).all(|&size| size == 1);
                    if is_label { &mut labels } else { &mut scores }.push(name);
                }
                ValueType::Tensor {
                    ty: Element::Int64 | Element::Int32 | Element::String | Element::Bool,
                    ..
                } => {
                    labels.push(name);
                }
                ValueType::Sequence(item) if item.is_map() => scores.push(name),
                _ => {}
            }
        }
        let label_output = hinted(&labels, &["label"]).or(labels.first()).cloned();
        let score_output =
            match (&form.score_output, hinted(&scores, &["prob", "logit", "score"]), &scores[..]) {
                (Some(name), ..) if scores.contains(name) => Some(name.clone()),
                (None, Some(name), _) | (None, None, [name]) => Some(name.clone()),
                (None, None, []) => None,
                _ => refuse!(
                    "its scores may be any of {}; name the right one with --score-output",
                    names::list(&scores)
                ),
            };
        if label_output.is_none() && score_output.is_none() {
            refuse!("it has no output that could be a label or scores; export it with float32 outputs");
        }
        let classes =
            [&label_output, &score_output].into_iter().flatten().find_map(|name| graph.classes_behind(name));
        let last_operation = score_output.as_ref().and_then(|name| graph.last_operation(name));
        // skl2onnx gives every regressor's output this name.
        let regresses = last_operation.is_some_and(|operation| operation.ends_with("Regressor"))
            || score_output.as_deref() == Some("variable");
        if regresses && label_output.is_none() && stated.is_none() {
            refuse!(
                "it is a regressor, not a classifier; if its output is a class score, say which kind with --scores"
            );
        }
        let evident = match last_operation {
            Some("Softmax" | "Sigmoid") => Some(ScoreKind::Probabilities),
            Some("Gemm" | "MatMul" | "LogSoftmax") => Some(ScoreKind::Logits),
            _ => None,
        };
        Ok(Self {
            label_output,
            score_output,
            classes,
            kind: stated.or(evident).map_or_else(OnceLock::new, OnceLock::from),
        })
    }

    /// Adds the first `keep` of `rows` answers to `raw`.
    pub fn collect(&self, outputs: &SessionOutputs, rows: usize, keep: usize, raw: &mut Raw) -> Result<()> {
        if let Some(name) = &self.label_output {
            let labels = labels(&outputs[name.as_str()]).map_err(Error::target)?;
            if labels.len() != rows {
                refuse!(
                    "the target's output {name:?} has {} labels for {rows} inputs; is it a classifier?",
                    labels.len()
                );
            }
            raw.labels.extend(labels.into_iter().take(keep));
        }
        if let Some(name) = &self.score_output {
            let scores = self.scores(&outputs[name.as_str()]).map_err(Error::target)?;
            if scores.is_empty() || !scores.len().is_multiple_of(rows) {
                refuse!(
                    "the target's output {name:?} has {} scores for {rows} inputs; is it a classifier?",
                    scores.len()
                );
            }
            raw.scores_a_row = scores.len() / rows;
            raw.scores.extend(&scores[..keep * raw.scores_a_row]);
        }
        Ok(())
    }

    pub fn answers(&self, raw: Raw) -> Result<Answers> {
        let Raw { labels, mut scores, scores_a_row } = raw;
        if scores.is_empty() {
            return Ok(Answers::from_labels(labels));
        }
        let numbered = || (0..scores_a_row.max(2)).map(|class| class.to_string()).collect();
        let classes = self.classes.clone().unwrap_or_else(numbered);
        let scores_fit = classes.len() == scores_a_row || (classes.len(), scores_a_row) == (2, 1);
        // A label with scores of something else, such as pairs of classes, is still an answer.
        if !labels.is_empty() && (!scores_fit || !labels.iter().all(|label| classes.contains(label))) {
            return Ok(Answers::from_labels(labels));
        }
        if self.kind.get().is_none()
            && scores_a_row == 1
            && scores.iter().all(|score| (0.0..=1.0).contains(score))
        {
            refuse!(
                "the target's one score may be a probability or a logit; pass --scores probabilities or --scores logits"
            );
        }
        let kind = *self.kind.get_or_init(|| guess_kind(&scores, scores_a_row));
        if kind == ScoreKind::Logits && scores_a_row == 2 {
            // A two-class SVC's margins come as (m, −m), in the opposite order to its classes.
            for (margins, label) in scores.chunks_mut(2).zip(&labels) {
                if margins[0] == -margins[1] && (margins[0] > 0.0) != (*label == classes[0]) {
                    margins.swap(0, 1);
                }
            }
        }
        if kind == ScoreKind::Probabilities
            && scores.iter().any(|score| score.abs() > 1.001 || *score < -0.001)
        {
            refuse!("the target gave scores outside 0 to 1; if they are logits, pass --scores logits");
        }
        let probabilities = scores.chunks(scores_a_row).flat_map(|row| probabilities(row, kind)).collect();
        let answers = Answers::from_scores(classes, probabilities)?;
        if labels.is_empty() { Ok(answers) } else { answers.with_labels(labels) }
    }

    fn scores(&self, output: &DynValue) -> ort::Result<Vec<f32>> {
        match output.dtype().tensor_type() {
            Some(Element::Float64) => {
                Ok(output.try_extract_tensor::<f64>()?.1.iter().map(|&score| score as f32).collect())
            }
            Some(_) => Ok(output.try_extract_tensor::<f32>()?.1.to_vec()),
            None => {
                let mut scores = Vec::new();
                for map in output.try_extract_sequence::<DynValueTypeMarker>()? {
                    let mut pairs = zipped(&map)?;
                    let classes = self.classes.as_deref().unwrap_or_default();
                    pairs.sort_by_key(|(name, _)| classes.iter().position(|class| class == name));
                    scores.extend(pairs.into_iter().map(|(_, score)| score));
                }
                Ok(scores)
            }
        }
    }
}

fn hinted<'a>(names: &'a [String], hints: &[&str]) -> Option<&'a String> {
    hints.iter().find_map(|hint| names.iter().find(|name| name.to_lowercase().contains(hint)))
}

fn labels(output: &DynValue) -> ort::Result<Vec<String>> {
    fn texts<T: ToString>((_, values): (&ort::value::Shape, &[T])) -> Vec<String> {
        values.iter().map(T::to_string).collect()
    }
    Ok(match output.dtype().tensor_type() {
        Some(Element::String) => output.try_extract_strings()?.1,
        Some(Element::Int32) => texts(output.try_extract_tensor::<i32>()?),
        Some(Element::Float32) => texts(output.try_extract_tensor::<f32>()?),
        Some(Element::Float64) => texts(output.try_extract_tensor::<f64>()?),
        Some(Element::Bool) => {
            output.try_extract_tensor::<bool>()?.1.iter().map(|&label| u8::from(label).to_string()).collect()
        }
        _ => texts(output.try_extract_tensor::<i64>()?),
    })
}

/// One row of a ZipMap.
fn zipped(map: &DynValue) -> ort::Result<Vec<(String, f32)>> {
    match map.dtype() {
        ValueType::Map { key: Element::String, .. } => map.try_extract_key_values::<String, f32>(),
        _ => Ok(map
            .try_extract_key_values::<i64, f32>()?
            .into_iter()
            .map(|(class, score)| (class.to_string(), score))
            .collect()),
    }
}

fn guess_kind(scores: &[f32], scores_a_row: usize) -> ScoreKind {
    let is_distribution =
        |row: &[f32]| row.iter().all(|&score| score > -1e-3) && (row.iter().sum::<f32>() - 1.0).abs() < 1e-3;
    if scores_a_row > 1 && scores.chunks(scores_a_row).all(is_distribution) {
        ScoreKind::Probabilities
    } else {
        ScoreKind::Logits
    }
}
