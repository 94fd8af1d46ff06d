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
    let choices = read(&json.replace("confidence", "score"), &[]).unwrap_err().choices;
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

/// The labels that `form` gives for two inputs, or `None` if it is refused.
fn labels_in(form: &str, true_labels: &[&str]) -> Option<Vec<String>> {
    Some(read(&for_two_inputs(form), true_labels).ok()?.labels().map(String::from).collect())
}

#[test]
fn other_lists_and_objects_of_numbers_are_not_taken_for_the_scores() {
    for form in [
        r#"{"prediction": #, "columns": [3.5, 1.25]}"#,
        r#"{"result": #, "shap_values": [3.5, -#]}"#,
        r#"{"input": {"age": 31, "debt": #}, "result": #}"#,
        r#"{"stages": {"load": 0.01, "run": 0.02}, "probability": #}"#,
        r#"{"about": {"shard": 3, "load": #}, "result": {"score": #}}"#,
        r##"{"probability": "#"}"##,
    ] {
        assert_eq!(labels_in(form, &[]), Some(owned(&["1", "0"])), "{form}");
    }
    for form in [
        r#"{"model_output": [#], "hidden": [2.5, %, 1]}"#,
        r#"{"fraud_probability": #, "spent": %e-2}"#,
        r#"{"risk": #, "applicant": {"class": "economy"}}"#,
    ] {
        assert_eq!(labels_in(form, &[]), None, "{form}");
    }
}

#[test]
fn everyday_replies_need_no_flag() {
    for form in [
        r#"{"prediction_label": "@", "prediction_score": ^}"#,
        r#"{"top_class": "@", "top_prob": ^}"#,
        r#"{"verdict": "@", "confidence": ^}"#,
        r#"{"label": "@", "error": {}}"#,
        r#"{"label": "pets-v2", "pet": "@"}"#,
        r#"{"classes": ["cat", "dog"], "predictions": [%, #]}"#,
        r#"[{"class": "cat", "probability": %}, {"class": "dog", "probability": #}]"#,
        r##"{"cat": "%", "dog": "#"}"##,
        r#"["@", ^]"#,
    ] {
        assert_eq!(labels_in(form, &["cat", "dog"]), Some(owned(&["dog", "cat"])), "{form}");
    }
    let both = r#"[{"class_name": "dog", "class_id": 1}, {"class_name": "cat", "class_id": 0}]"#;
    assert!(read(both, &["0", "1"]).unwrap().labels().eq(["1", "0"]));
    assert!(read(both, &["cat", "dog"]).unwrap().labels().eq(["dog", "cat"]));
}

#[test]
fn a_label_may_follow_from_any_threshold() {
    let rows = [(0.1, "no"), (0.35, "yes"), (0.2, "no"), (0.9, "yes"), (0.4, "yes")];
    let replies =
        Value::from_iter(rows.map(|(risk, flag)| serde_json::json!({ "risk": risk, "flag": flag })));
    assert!(read(&replies.to_string(), &[]).unwrap().labels().eq(rows.map(|(_, flag)| flag)));
}

#[test]
fn a_label_before_its_score_is_not_a_second_score() {
    let expected = Answers::from_scores(["0", "1"], vec![0.25, 0.75, 0.875, 0.125]).unwrap();
    for json in ["[[1, 0.75], [0, 0.875]]", "[[1, 0.75], [0, 0.125]]", "[[1, 0.25, 0.75], [0, 0.875, 0.125]]"]
    {
        assert_eq!(read(json, &[]).unwrap(), expected, "{json}");
    }
    for json in ["[[1.0, 1e-12], [0.0, 1.0]]", "[[7, 3], [2, 8]]"] {
        assert!(read(json, &[]).unwrap().labels().eq(["0", "1"]), "{json}");
    }
    assert!(read("[[1, 0.75, 12.5], [0, 0.875, 3]]", &[]).is_err());
}

#[test]
fn an_index_is_the_class_unless_it_counts_the_rows() {
    let replies = |name: &str, values: [u8; 4], score: &str| {
        let each = values.iter().zip([0.9, 0.6, 0.7, 0.8]);
        Value::from_iter(each.map(|(value, number)| serde_json::json!({ name: value, score: number })))
            .to_string()
    };
    for name in ["index", "success"] {
        assert!(
            read(&replies(name, [1, 1, 0, 1], "confidence"), &[]).unwrap().labels().eq(["1", "1", "0", "1"])
        );
    }
    assert!(read(&replies("index", [2, 2, 0, 1], "score"), &[]).is_err());
    assert!(read(&replies("index", [0, 1, 2, 3], "score"), &[]).unwrap().labels().eq(["1"; 4]));

    let ranked =
        r#"[{"N": [2, 0, 1], "scores": [0.5, 0.3, 0.2]}, {"N": [1, 2, 0], "scores": [0.7, 0.2, 0.1]}]"#;
    assert!(read(&ranked.replace('N', "ids"), &[]).unwrap().labels().eq(["2", "1"]));
    assert!(read(&ranked.replace('N', "index"), &[]).is_err());
    assert!(read("[[[2, 0.7], [0, 0.3]], [[0, 0.6], [2, 0.4]]]", &[]).unwrap().labels().eq(["2", "0"]));
}

#[test]
fn a_timing_is_volatile_and_a_score_with_a_little_noise_is_not() {
    let parse = |json| serde_json::from_str::<Vec<Value>>(json).unwrap();
    let first = parse(
        r#"[{"risk": 0.9, "run": {"ms": 3}, "trace": "a"}, {"risk": 0.1, "run": {"ms": 5}, "trace": "b"}]"#,
    );
    let again = parse(
        r#"[{"risk": 0.91, "run": {"ms": 4}, "trace": "c"}, {"risk": 0.12, "run": {"ms": 3}, "trace": "d"}]"#,
    );
    assert_eq!(volatile_fields(&Vec::from_iter(&first), &Vec::from_iter(&again)), ["ms", "trace"]);
}
