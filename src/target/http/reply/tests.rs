//! Replies as services write them, from their JSON to answers.

use serde_json::Value;

use super::*;
use crate::target::Answers;

fn owned(names: &[&str]) -> Vec<String> {
    names.iter().map(|name| name.to_string()).collect()
}

/// `json` lists what the service says of each input.
fn read(json: &str, true_labels: &[&str]) -> Result<Answers, Unclear> {
    let values: Vec<Value> = serde_json::from_str(json).unwrap();
    let hints = Hints { true_labels: &owned(true_labels), ..Hints::default() };
    let reading = infer_reading(&Vec::from_iter(&values), &hints)?.unwrap();
    let predictions: Vec<Prediction> =
        values.iter().filter_map(|value| reading.apply(value).ok().unwrap()).collect();
    let predictions = Vec::from_iter(&predictions);
    Ok(ScoreLayout::infer(&predictions, &hints).answers(&predictions).unwrap())
}

/// `@` stands for the label, `#` for the score of "dog" and `%` for that of "cat", and `^` for the higher of them.
fn for_two_inputs(form: &str) -> String {
    let fill =
        |label, dog, cat| form.replace('@', label).replace('#', dog).replace('%', cat).replace('^', "0.75");
    format!("[{}, {}]", fill("dog", "0.75", "0.25"), fill("cat", "0.25", "0.75"))
}

#[test]
fn labels_are_found_in_every_usual_form() {
    for form in [
        r#""@""#,
        r#"[["@"]]"#,
        r#"{"pet": "@"}"#,
        r#"{"status": "ok", "pet": "@"}"#,
        r#"{"status": "ok", "result": {"Label": "@", "note": "@@"}}"#,
        r#"{"predictedLabel": "@", "embedding": [0.1, 0.9], "took": #}"#,
        r#"{"displayNames": ["@"], "confidences": [^], "ids": ["7"]}"#,
        r#"{"pet": "@", "pet_score": #}"#,
        r#"{"@": ^}"#,
        r#"{"prediction": "@", "class": "economy"}"#,
    ] {
        let answers = read(&for_two_inputs(form), &[]).unwrap();
        assert_eq!(answers.labels().collect::<Vec<_>>(), ["dog", "cat"], "{form}");
    }
    assert_eq!(read(r#"[true, {"b64": "Y2F0"}]"#, &[]).unwrap(), Answers::from_labels(["1", "cat"]));
    assert_eq!(
        read(r#"[{"id": 0, "y": 1}, {"id": 1, "y": 0}]"#, &[]).unwrap(),
        Answers::from_labels(["1", "0"])
    );
}

#[test]
fn scores_are_found_in_every_usual_form() {
    let expected = Answers::from_scores(["cat", "dog"], vec![0.25, 0.75, 0.75, 0.25]).unwrap();
    for form in [
        r#"{"cat": %, "dog": #}"#,
        r#"[["cat", %], ["dog", #]]"#,
        r#"[{"label": "cat", "score": %}, {"label": "dog", "score": #}]"#,
        r#"{"classes": ["cat", "dog"], "scores": [%, #]}"#,
        r#"{"id": 7, "predict_proba": [%, #], "predict": "@"}"#,
        r#"{"prob_cat": %, "prob_dog": #}"#,
        r#"{"predict": "@", "p_cat": %, "p_dog": #}"#,
        r#"{"label": "@", "confidence": ^}"#,
        r#"{"label": "@", "score": #}"#,
        r#"{"pet": "@", "pet_odds": [%, #], "hidden": [3.5, -1, 2]}"#,
        r#"{"label": "@", "probabilities": {"cat": %, "dog": #}, "reasons": ["age", "debt"]}"#,
    ] {
        assert_eq!(read(&for_two_inputs(form), &[]).unwrap(), expected, "{form}");
    }
}

#[test]
fn a_class_may_have_the_name_of_a_field() {
    for other in ["probe", "scoreboard", "score", "label", "id", "error", "prediction", "p1"] {
        let json = for_two_inputs(&format!(r#"{{"dos": %, "{other}": #}}"#));
        assert!(read(&json, &[]).unwrap().labels().eq([other, "dos"]), "{other}");
    }
    let json = for_two_inputs(r#"{"score_low": %, "score_high": #}"#);
    assert!(read(&json, &["score_high", "score_low"]).unwrap().labels().eq(["score_high", "score_low"]));
}

#[test]
fn ranked_scores_go_to_their_classes() {
    let expected =
        Answers::from_scores(["0", "1", "2"], vec![0.25, 0.125, 0.625, 0.125, 0.5, 0.375]).unwrap();
    let json = r#"[{"C": [2, 0, 1], "S": [0.625, 0.25, 0.125]}, {"C": [1, 2, 0], "S": [0.5, 0.375, 0.125]}]"#;
    for (classes, scores) in [("classes", "scores"), ("displayNames", "confidences")] {
        assert_eq!(read(&json.replace('C', classes).replace('S', scores), &[]).unwrap(), expected);
    }
    let unclear = read(&json.replace('C', "best").replace('S', "scores"), &[]).unwrap_err();
    assert!(unclear.choices.iter().any(|paths| paths.classes == Some(owned(&["best"]))));
}

#[test]
fn a_field_of_unlisted_name_is_the_label_only_if_its_values_bear_that_out() {
    let json = r#"[{"status": "dos", "confidence": 0.93}, {"status": "normal", "confidence": 0.71}]"#;
    assert!(read(json, &["dos", "normal"]).unwrap().labels().eq(["dos", "normal"]));
    let choices = read(json, &[]).unwrap_err().choices;
    assert_eq!(
        choices.iter().map(|paths| paths.label.clone()).collect::<Vec<_>>(),
        [Some(owned(&["status"])), None]
    );

    let with_ids: Vec<String> =
        (0..8).map(|id| format!(r#"{{"customer": {id}, "odds": [0.{id}, 0.5]}}"#)).collect();
    assert_eq!(read(&format!("[{}]", with_ids.join(",")), &[]).unwrap().classes, ["0", "1"]);
}

#[test]
fn replies_with_several_readings_are_refused() {
    for form in [
        r#"{"a": "@", "b": "@@"}"#,
        r#"{"first": [%, #], "second": [#, %]}"#,
        r#"{"output": [-#, 3], "hidden": [1, 2, -%]}"#,
        r#"{"region": "@", "score": 0.9}"#,
        r#"{"cat": -%, "dog": #}"#,
        "{}",
    ] {
        assert!(read(&for_two_inputs(form), &[]).is_err(), "{form}");
    }
    let with_true_label =
        r#"[{"label": 0, "prediction": 0}, {"label": 1, "prediction": 0}, {"label": 1, "prediction": 1}]"#;
    assert!(read(with_true_label, &[]).is_err());
}

#[test]
fn a_field_that_was_constant_may_not_begin_to_vary() {
    let value = |status: &str| serde_json::json!({ "status": status, "confidence": 0.9 });
    let reading = infer_reading(&[&value("normal"), &value("normal")], &Hints::default()).unwrap().unwrap();
    assert!(reading.apply(&value("normal")).is_ok());
    assert!(matches!(reading.apply(&value("dos")), Err(Unreadable::Disproved)));
}

#[test]
fn nulls_and_errors_are_no_answers() {
    for refused in [
        "null",
        "[null, null]",
        r#"{"scores": null}"#,
        r#"{"scores": [0.5, null]}"#,
        r#"{"error": "bad row"}"#,
    ] {
        let answers = read(&format!(r#"[{refused}, {{"scores": [0.25, 0.75]}}]"#), &[]).unwrap();
        assert_eq!(answers.scores.unwrap(), [0.25, 0.75], "{refused}");
    }
}

#[test]
fn lone_numbers_are_labels_only_if_all_are_whole() {
    assert_eq!(read("[1, 0.0]", &[]).unwrap(), Answers::from_labels(["1", "0"]));
    let scored = Answers::from_scores(["0", "1"], vec![0.0, 1.0, 0.75, 0.25]).unwrap();
    assert_eq!(read("[1, 0.25]", &[]).unwrap(), scored);
}

#[test]
fn scores_get_the_classes_that_the_labels_bear_out() {
    let yes = r#"{"label": "yes", "scores": [0.75, 0.25]}"#;
    let both = read(&format!(r#"[{yes}, {{"label": "no", "scores": [0.5, 1]}}]"#), &["no", "yes"]).unwrap();
    assert_eq!(both, Answers::from_scores(["yes", "no"], vec![0.75, 0.25, 0.5, 1.0]).unwrap());
    assert_eq!(read(&format!("[{yes}]"), &["no", "yes"]).unwrap(), Answers::from_labels(["yes"]));
    assert_eq!(read(r#"[{"label": 1, "scores": [0.75, 0.25]}]"#, &["1", "2"]).unwrap().classes, ["1", "2"]);
}

#[test]
fn a_top_few_are_scores_only_where_all_the_classes_are_known() {
    let top = r#"[{"b": 0.5, "a": 0.25}, {"c": 0.75, "a": 0.125}]"#;
    assert_eq!(read(top, &[]).unwrap(), Answers::from_labels(["b", "c"]));
    assert_eq!(read(top, &["a", "b", "c"]).unwrap().scores.unwrap(), [0.25, 0.5, 0.0, 0.125, 0.0, 0.75]);
    let confident = r#"[{"label": "b", "confidence": 0.375}, {"label": "c", "confidence": 0.75}]"#;
    assert_eq!(read(confident, &["a", "b", "c"]).unwrap().scores.unwrap(), [0.0, 0.375, 0.0, 0.0, 0.0, 0.75]);
}
