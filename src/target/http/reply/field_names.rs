//! The names that settle what a field or an output holds. `docs/endpoints.md` lists them.
//!
//! Each must match whole. Only case and underscores do not count, so `displayNames` is `display_names`.

/// Here and below, an earlier name wins over a later one.
pub const LABELS: &[&str] = &[
    "label",
    "labels",
    "predicted_label",
    "output_label",
    "prediction",
    "predictions",
    "predict",
    "predicted_class",
    "predicted",
    "prediction_label",
    "pred_label",
    "top_class",
    "class",
    "class_name",
    "class_id",
    "class_ids",
    "classes",
    "display_names",
    "decision",
];
pub const SCORES: &[&str] = &[
    "probabilities",
    "probability",
    "predict_proba",
    "output_probability",
    "probs",
    "prob",
    "proba",
    "scores",
    "score",
    "logits",
    "confidences",
    "confidence",
    "prediction_score",
    "top_prob",
];
/// Of those, the ones that go with a label.
pub const CONFIDENCES: &[&str] = &["confidence", "prediction_score", "top_prob"];
/// Names of a label that hold scores just as often.
pub const PREDICTIONS: &[&str] = &["prediction", "predictions", "predict"];
/// Lists that give the class of each score.
pub const CLASS_LISTS: &[&str] =
    &["display_names", "class_names", "classes", "labels", "all_classes", "class_ids", "indices", "ids"];
const NO_ANSWERS: &[&str] = &[
    "id",
    "ids",
    "index",
    "row",
    "request_id",
    "model",
    "model_name",
    "model_version",
    "version",
    "time",
    "timestamp",
    "latency",
    "latency_ms",
    "elapsed_ms",
    "inference_time",
    "timings",
    "meta",
    "metadata",
    "input",
    "inputs",
    "features",
    "shap_values",
    "success",
    "embedding",
    "embeddings",
];
/// Of those, the ones that may be about the class after all.
pub const MAY_HOLD_CLASSES: &[&str] = &["id", "ids", "index", "success"];
/// What may stand before a class in the name of its score. `p` alone goes with a number, as H2O writes `p1`.
const SCORE_PREFIXES: &[&str] = &["probability_", "proba_", "prob_", "score_", "p_"];

/// The position of `name` in a list of these.
pub fn rank(list: &[&str], name: &str) -> Option<usize> {
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    let name = plain(name);
    list.iter().position(|listed| plain(listed) == name)
}

pub fn is_no_answer(name: &str) -> bool {
    rank(NO_ANSWERS, name).is_some()
}

pub fn is_answer(name: &str) -> bool {
    rank(LABELS, name).or(rank(SCORES, name)).is_some()
}

pub fn is_listed(name: &str) -> bool {
    is_answer(name) || is_no_answer(name)
}

/// The class in a name such as `prob_yes`.
pub fn class_in(name: &str) -> Option<&str> {
    let numbered = || name.strip_prefix('p').filter(|class| class.parse::<u32>().is_ok());
    let (start, class) = name.split_at(name.find('_').map_or(0, |underscore| underscore + 1));
    if SCORE_PREFIXES.contains(&start.to_lowercase().as_str()) { Some(class) } else { numbered() }
}
