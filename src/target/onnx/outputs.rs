//! Reading an ONNX model's outputs as labels and probabilities, or as numbers.

use std::sync::OnceLock;

use ort::session::{Session, SessionOutputs};
use ort::value::{
    DynValue, DynValueTypeMarker, PrimitiveTensorElementType, TensorElementType as Element, ValueType,
};

use super::graph::Graph;
use crate::error::refuse;
use crate::support::names;
use crate::target::decision::{are_tags, find_output, which_output};
use crate::target::form::{Form, ScoreKind, probabilities};
use crate::target::{Answers, Task};
use crate::{Error, Result};

/// Which of a model's outputs hold its labels and its scores, and what the scores mean.
pub struct ModelOutputs {
    label_output: Option<String>,
    score_output: Option<String>,
    /// In the order of the scores, where the graph lists them.
    classes: Option<Vec<String>>,
    /// If neither the user nor the graph tells, it is worked out from the first answers.
    score_kind: OnceLock<ScoreKind>,
    /// Whether each score comes from a classifier of its own, of one class against the rest.
    is_one_against_rest: bool,
    /// Whether its score is the answer itself.
    pub gives_numbers: bool,
    /// Whether the graph shows that each score is a tag of its own.
    has_tags: bool,
    /// What `--output` says, unless that names a whole output. It then picks a column.
    column: Option<String>,
    /// Why the model's scores are left out, if they are.
    pub score_trouble: Option<&'static str>,
    /// The label output, even where it is not to be read.
    declared_label: Option<String>,
    all_names: Vec<String>,
    /// As the first answers show.
    scores_per_row: OnceLock<usize>,
}

/// Where a file has its answers, for whoever would change them.
pub struct OutputLayout {
    pub label: Option<String>,
    pub scores: String,
    /// How many scores a row has.
    pub width: usize,
    /// `None` for a regressor's number.
    pub kind: Option<ScoreKind>,
    /// As the file names them.
    pub classes: Vec<String>,
    pub others: Vec<String>,
}

/// Labels and scores as the model gave them.
#[derive(Default)]
pub struct RawAnswers {
    labels: Vec<String>,
    /// Set if there are several.
    labels_per_row: usize,
    /// `[rows, scores_per_row]`
    scores: Vec<f64>,
    scores_per_row: usize,
}

impl RawAnswers {
    pub fn followed_by(mut self, later: Self) -> Self {
        self.labels.extend(later.labels);
        self.scores.extend(later.scores);
        Self { labels: self.labels, scores: self.scores, ..later }
    }

    pub fn has_nan(&self) -> bool {
        self.scores.iter().any(|score| score.is_nan())
    }
}

impl ModelOutputs {
    pub fn new(session: &Session, graph: &Graph, form: &Form) -> Result<Self> {
        let mut candidates = Candidates::of(session);
        let column = candidates.keep_only(form.output.as_ref());
        let mut label_output = candidates.label_output()?;
        let mut score_output = candidates.score_output(form.score_output.as_ref())?;
        if label_output.is_none() && score_output.is_none() {
            refuse!("it has no output that could be a label or scores; export it with float32 outputs");
        }
        let classes = label_output.iter().chain(&score_output).find_map(|name| graph.classes_behind(name));

        let declared_label = label_output.clone();
        // CatBoost's documentation says to ignore the label of a model with two classes.
        if graph.producer_name == "CatBoost"
            && score_output.is_some()
            && classes.as_ref().is_some_and(|classes| classes.len() == 2)
        {
            label_output = None;
        }
        let has_pair_margins = score_output.as_ref().is_some_and(|name| graph.gives_pair_margins(name));
        let has_more_pairs_than_classes = classes.as_ref().is_some_and(|classes| classes.len() > 3);
        if has_pair_margins
            && has_more_pairs_than_classes
            && score_output.as_ref().is_some_and(|name| graph.ends_in_zip_map(name))
        {
            refuse!(
                "it has a margin for each pair of classes and a name only for each class, so no runtime can run it; \
                 export it with the option zipmap set to False"
            );
        }
        if has_pair_margins && label_output.is_some() {
            score_output = None;
        }
        let score_trouble = has_pair_margins.then_some(
            "they are margins between pairs of classes; export it with decision_function_shape=\"ovr\"",
        );
        let is_one_against_rest = score_output.as_ref().is_some_and(|name| graph.joins_classifiers(name));

        let last_operation = score_output.as_ref().and_then(|name| graph.last_operation(name));
        // skl2onnx calls every regressor's output "variable".
        let is_regressor = last_operation.is_some_and(|operation| operation.ends_with("Regressor"))
            || score_output.as_deref() == Some("variable")
            || (graph.producer_name == "mimetry" && label_output.is_none());
        let gives_numbers =
            label_output.is_none() && (form.is_regression() || is_regressor && form.scores.is_none());
        if gives_numbers && form.task == Some(Task::Classification) {
            refuse!("it is a regressor; if its output is a class score, say which kind with --scores");
        }
        let has_tags = last_operation == Some("Sigmoid") && label_output.is_none() && form.scores.is_none();
        let shown_by_graph = match last_operation {
            Some("Softmax" | "Sigmoid") => Some(ScoreKind::Probabilities),
            Some("Gemm" | "MatMul" | "LogSoftmax") => Some(ScoreKind::Logits),
            _ => None,
        };
        let score_kind = form.scores.or(shown_by_graph).map_or_else(OnceLock::new, OnceLock::from);
        Ok(Self {
            label_output,
            score_output,
            classes,
            score_kind,
            is_one_against_rest,
            gives_numbers,
            has_tags,
            column,
            score_trouble,
            declared_label,
            all_names: session.outputs().iter().map(|output| output.name().to_owned()).collect(),
            scores_per_row: OnceLock::new(),
        })
    }

    pub fn layout(&self) -> Result<OutputLayout, &'static str> {
        let (Some(scores), Some(&width)) = (self.score_output.clone(), self.scores_per_row.get()) else {
            return Err("it gives no scores");
        };
        if self.column.is_some() {
            return Err("one column of an output cannot be marked; export a model of that column alone");
        }
        let label = self.declared_label.clone();
        let is_other =
            |name: &&String| **name != scores && Some(*name) != label.as_ref() && *name != "class_labels";
        let others = self.all_names.iter().filter(is_other).cloned().collect();
        let kind = self.score_kind.get().copied().filter(|_| !self.gives_numbers);
        Ok(OutputLayout { label, scores, width, kind, classes: self.classes_of(width), others })
    }

    fn classes_of(&self, scores_per_row: usize) -> Vec<String> {
        self.classes
            .clone()
            .unwrap_or_else(|| (0..scores_per_row.max(2)).map(|class| class.to_string()).collect())
    }

    /// Adds the first `keep` of `rows` answers to `raw`.
    pub fn collect(
        &self,
        outputs: &SessionOutputs,
        rows: usize,
        keep: usize,
        raw: &mut RawAnswers,
    ) -> Result<()> {
        if let Some(name) = &self.label_output {
            let labels = extract_labels(&outputs[name.as_str()]).map_err(Error::target)?;
            if labels.len() > rows && labels.len().is_multiple_of(rows) {
                // The scores of several outputs come in as many forms as there are exporters, so they are left.
                raw.labels_per_row = labels.len() / rows;
                raw.labels.extend(labels.into_iter().take(keep * raw.labels_per_row));
                return Ok(());
            }
            if labels.len() != rows {
                refuse!(
                    "the target's output {name:?} has {} labels for {rows} inputs; is it a classifier?",
                    labels.len()
                );
            }
            raw.labels.extend(labels.into_iter().take(keep));
        }
        if let Some(name) = &self.score_output {
            let scores = self.extract_scores(&outputs[name.as_str()]).map_err(Error::target)?;
            if scores.is_empty() || !scores.len().is_multiple_of(rows) {
                refuse!(
                    "the target's output {name:?} has {} scores for {rows} inputs; is it a classifier?",
                    scores.len()
                );
            }
            raw.scores_per_row = scores.len() / rows;
            raw.scores.extend(&scores[..keep * raw.scores_per_row]);
        }
        Ok(())
    }

    pub fn answers(&self, raw: RawAnswers) -> Result<Answers> {
        let RawAnswers { labels, labels_per_row, mut scores, mut scores_per_row } = raw;
        if labels_per_row > 1 {
            return Ok(Answers::from_labels(self.one_column(&labels, labels_per_row)?));
        }
        if scores.is_empty() {
            return Ok(Answers::from_labels(labels));
        }
        self.scores_per_row.get_or_init(|| scores_per_row);
        if !labels.is_empty() && self.column.is_some() {
            refuse!("the target gives one label, so there is no output to choose; leave out --output");
        }
        let may_have_tags = self.score_kind.get().is_none() && labels.is_empty();
        let has_tags = self.has_tags
            || may_have_tags
                && scores.iter().all(|score| (0.0..=1.0).contains(score))
                && scores
                    .chunks(scores_per_row)
                    .any(|row| are_tags(row.iter().copied()) || row.iter().sum::<f64>() < 0.9);
        if self.column.is_some() || (scores_per_row > 1 && (self.gives_numbers || has_tags)) {
            scores = self.one_column(&scores, scores_per_row)?;
            scores_per_row = 1;
        }
        if self.gives_numbers {
            return Answers::from_numbers(scores);
        }
        let mut scores: Vec<f32> = scores.into_iter().map(|score| score as f32).collect();
        let classes = self.classes_of(scores_per_row);
        let scores_fit = classes.len() == scores_per_row || (classes.len() == 2 && scores_per_row == 1);
        // A label with scores of something else, such as pairs of classes, is still an answer.
        if !labels.is_empty() && (!scores_fit || !labels.iter().all(|label| classes.contains(label))) {
            return Ok(Answers::from_labels(labels));
        }

        let score_kind = self.score_kind(&scores, scores_per_row)?;
        if score_kind == ScoreKind::Logits {
            if self.is_one_against_rest {
                margins_against_rest_to_logits(&mut scores);
            } else if scores_per_row == 2 && self.classes.is_some() {
                mirrored_margins_to_logits(&mut scores, &labels, &classes);
            }
        }
        let is_no_probability = |&score: &f32| !(-0.001..=1.001).contains(&score) && !score.is_nan();
        if score_kind == ScoreKind::Probabilities && scores.iter().any(is_no_probability) {
            refuse!("the target gave scores outside 0 to 1; if they are logits, pass --scores logits");
        }
        let probabilities =
            scores.chunks(scores_per_row).flat_map(|row| probabilities(row, score_kind)).collect();
        let answers = Answers::from_scores(classes, probabilities)?;
        if labels.is_empty() { Ok(answers) } else { answers.with_labels(labels) }
    }

    /// The column that `--output` picks from `[rows, width]`.
    fn one_column<T: Clone>(&self, values: &[T], width: usize) -> Result<Vec<T>> {
        let columns: Vec<String> = (0..width).map(|column| column.to_string()).collect();
        let named = self.column.as_deref();
        match named.and_then(|named| find_output(&columns, named)) {
            Some(column) => Ok(values[column..].iter().step_by(width).cloned().collect()),
            None => refuse!("the target cannot be audited whole: {}", which_output(&columns, named)),
        }
    }

    /// What the scores are. If that is not yet known, these ones settle it.
    fn score_kind(&self, scores: &[f32], scores_per_row: usize) -> Result<ScoreKind> {
        if let Some(&known) = self.score_kind.get() {
            return Ok(known);
        }
        if scores_per_row == 1 && scores.iter().all(|score| (0.0..=1.0).contains(score)) {
            refuse!(
                "the target's one score may be a probability or a logit; pass --scores probabilities or --scores logits"
            );
        }
        let are_probabilities = scores_per_row > 1 && scores.chunks(scores_per_row).all(is_distribution);
        let guess = if are_probabilities { ScoreKind::Probabilities } else { ScoreKind::Logits };
        Ok(*self.score_kind.get_or_init(|| guess))
    }

    /// Gives `[rows, scores]`, from a tensor or from a ZipMap's sequence of maps.
    fn extract_scores(&self, output: &DynValue) -> ort::Result<Vec<f64>> {
        match output.dtype().tensor_type() {
            Some(Element::Float64) => Ok(values::<f64>(output)?.to_vec()),
            Some(Element::Float16) => {
                Ok(values::<half::f16>(output)?.iter().map(|score| score.to_f64()).collect())
            }
            Some(_) => Ok(values::<f32>(output)?.iter().map(|&score| score.into()).collect()),
            None => {
                let classes = self.classes.as_deref().unwrap_or_default();
                let mut scores = Vec::new();
                for map in output.try_extract_sequence::<DynValueTypeMarker>()? {
                    let mut pairs = classes_and_scores(&map)?;
                    pairs.sort_by_key(|(name, _)| classes.iter().position(|class| class == name));
                    scores.extend(pairs.into_iter().map(|(_, score)| f64::from(score)));
                }
                Ok(scores)
            }
        }
    }
}

/// The names of the outputs whose types suit labels, and of those whose types suit scores.
#[derive(Default)]
struct Candidates {
    labels: Vec<String>,
    scores: Vec<String>,
}

impl Candidates {
    fn of(session: &Session) -> Self {
        let mut candidates = Self::default();
        for output in session.outputs() {
            let name = output.name().to_owned();
            match output.dtype() {
                ValueType::Tensor {
                    ty: Element::Float16 | Element::Float32 | Element::Float64,
                    shape,
                    ..
                } => {
                    let has_one_value_a_row = shape.iter().skip(1).all(|&size| size == 1);
                    if name.contains("label") && has_one_value_a_row {
                        candidates.labels.push(name);
                    } else {
                        candidates.scores.push(name);
                    }
                }
                ValueType::Tensor {
                    ty: Element::Int64 | Element::Int32 | Element::String | Element::Bool,
                    ..
                } => candidates.labels.push(name),
                ValueType::Sequence(item) if item.is_map() => candidates.scores.push(name),
                _ => {}
            }
        }
        candidates
    }

    /// Drops all but the output that the user `named`. If that is none of them, it is handed back.
    /// A position counts among the outputs only where there are several of one sort, and else among the columns.
    fn keep_only(&mut self, named: Option<&String>) -> Option<String> {
        let named = named?;
        let of_one_sort = [&self.labels, &self.scores].into_iter().find(|names| names.len() > 1);
        let by_position = of_one_sort.and_then(|names| Some(&names[find_output(names, named)?]));
        let by_name = self.labels.iter().chain(&self.scores).find(|name| *name == named);
        let Some(chosen) = by_name.or(by_position).cloned() else { return Some(named.clone()) };
        self.labels.retain(|name| *name == chosen);
        self.scores.retain(|name| *name == chosen);
        None
    }

    fn label_output(&self) -> Result<Option<String>> {
        let labelled: Vec<String> =
            self.labels.iter().filter(|name| name.to_lowercase().contains("label")).cloned().collect();
        // skl2onnx may add the list of the classes as an output.
        let rivals = labelled.iter().filter(|name| *name != "class_labels").count();
        if rivals > 1 {
            return Err(which_output(&labelled, None));
        }
        Ok(labelled.first().or(self.labels.first()).cloned())
    }

    fn score_output(&self, named_by_user: Option<&String>) -> Result<Option<String>> {
        let suggestive = first_containing(&self.scores, &["prob", "logit", "score"]);
        match (named_by_user, suggestive, &self.scores[..]) {
            (Some(name), ..) if self.scores.contains(name) => Ok(Some(name.clone())),
            (None, Some(name), _) | (None, None, [name]) => Ok(Some(name.clone())),
            (None, None, []) => Ok(None),
            _ => refuse!(
                "its scores may be any of {}; name the right one with --score-output, or one of several answers with --output",
                names::list(&self.scores)
            ),
        }
    }
}

/// The first name that contains the earliest of `words` that any does.
fn first_containing<'a>(names: &'a [String], words: &[&str]) -> Option<&'a String> {
    words.iter().find_map(|word| names.iter().find(|name| name.to_lowercase().contains(word)))
}

/// scikit-learn's one margin m for two classes comes as (−m, m), and an SVC's as (m, −m).
/// A softmax of those would count it twice, so they are halved, and put in the order of the classes.
fn mirrored_margins_to_logits(scores: &mut [f32], labels: &[String], classes: &[String]) {
    for (row, margins) in scores.chunks_mut(2).enumerate() {
        if margins[0] != -margins[1] {
            continue;
        }
        let favours_first = margins[0] > 0.0;
        if labels.get(row).is_some_and(|label| favours_first != (*label == classes[0])) {
            margins.swap(0, 1);
        }
        margins[0] /= 2.0;
        margins[1] /= 2.0;
    }
}

/// scikit-learn takes the sigmoid of each margin, and scales those to add up to 1. So does a softmax of their logarithms.
fn margins_against_rest_to_logits(scores: &mut [f32]) {
    for margin in scores {
        *margin = margin.min(0.0) - (-margin.abs()).exp().ln_1p();
    }
}

/// The slack is for half precision.
fn is_distribution(scores: &[f32]) -> bool {
    scores.iter().all(|&score| score > -1e-3) && (scores.iter().sum::<f32>() - 1.0).abs() < 3e-3
}

fn values<T: PrimitiveTensorElementType>(tensor: &DynValue) -> ort::Result<&[T]> {
    let (_shape, values) = tensor.try_extract_tensor()?;
    Ok(values)
}

fn extract_labels(output: &DynValue) -> ort::Result<Vec<String>> {
    fn texts<T: ToString>(values: &[T]) -> Vec<String> {
        values.iter().map(T::to_string).collect()
    }
    Ok(match output.dtype().tensor_type() {
        Some(Element::String) => output.try_extract_strings()?.1,
        Some(Element::Int32) => texts(values::<i32>(output)?),
        Some(Element::Float32) => texts(values::<f32>(output)?),
        Some(Element::Float16) => texts(values::<half::f16>(output)?),
        Some(Element::Float64) => texts(values::<f64>(output)?),
        Some(Element::Bool) => {
            values::<bool>(output)?.iter().map(|&label| u8::from(label).to_string()).collect()
        }
        _ => texts(values::<i64>(output)?),
    })
}

/// One row of a ZipMap.
fn classes_and_scores(map: &DynValue) -> ort::Result<Vec<(String, f32)>> {
    if let ValueType::Map { key: Element::String, .. } = map.dtype() {
        return map.try_extract_key_values::<String, f32>();
    }
    let pairs = map.try_extract_key_values::<i64, f32>()?;
    Ok(pairs.into_iter().map(|(class, score)| (class.to_string(), score)).collect())
}
