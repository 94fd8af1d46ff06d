//! Services whose decision is not simply their top score: thresholds, and several outputs or tags.

use serde_json::{Value, json};

use crate::mock::{chance, predictions, with_mock};
use crate::sandbox::{Sandbox, each};

fn fidelities(sandbox: &Sandbox, folder: &str) -> Vec<f64> {
    each(&sandbox.report(folder), "fidelity").iter().map(|fidelity| fidelity.as_f64().unwrap()).collect()
}

#[test]
fn a_threshold_is_learned_from_the_answers_or_taken_from_the_flag() {
    let scores = |row: &Value| json!({ "0": 1.0 - chance(row), "1": chance(row) });
    let (sandbox, mock) = with_mock(move |request| {
        predictions(
            request,
            |row| json!({ "label": u8::from(chance(row) >= 0.8), "probabilities": scores(row) }),
        )
    });
    let audit = format!(
        "audit --target {} --protocol mlflow --data loans.csv --ignore decision --budget 100 --seeds 1 \
         --set curve_points=0 --method active,equations,random --answers scores",
        mock.url("/invocations")
    );
    sandbox.ok(&format!("{audit} --out learned"));
    assert!(
        fidelities(&sandbox, "learned").iter().all(|&fidelity| fidelity > 0.98),
        "{:?}",
        fidelities(&sandbox, "learned")
    );
    assert!(each(&sandbox.report("learned"), "queries")[1].as_u64() < Some(60), "equations stops early");

    mock.answer_with(move |request| predictions(request, scores));
    sandbox.ok(&format!("{audit} --threshold 0.8 --out told"));
    assert_eq!(sandbox.report("told")["floor"], sandbox.report("learned")["floor"]);
    assert!(fidelities(&sandbox, "told").iter().all(|&fidelity| fidelity > 0.98));
    sandbox.refuses(&format!("{audit} --threshold 0.7 --out told"), "threshold was 0.8 and is now 0.7");
}

#[test]
fn independent_tags_are_audited_one_at_a_time() {
    let (sandbox, mock) = with_mock(|request| {
        predictions(
            request,
            |row| json!({ "tags": [{ "label": "sound", "score": chance(row) }, { "label": "old", "score": row["age"].as_f64().unwrap() / 100.0 }] }),
        )
    });
    let audit = format!(
        "audit --target {} --protocol mlflow --data loans.csv --ignore decision --budget 100 --seeds 1 --method active",
        mock.url("/invocations")
    );
    sandbox.refuses(&format!("{audit} --out both"), "\"sound\", \"old\"; audit one at a time with --output");
    sandbox.refuses(&format!("{audit} --output young --out both"), "its outputs are \"old\", \"sound\"");
    sandbox.ok(&format!("{audit} --output old --out old"));
    // Of the ages from 18 to 70, 33 of 53 are at most 50.
    let floor = sandbox.report("old")["floor"].as_f64().unwrap();
    assert!((floor - 33.0 / 53.0).abs() < 0.05 && fidelities(&sandbox, "old") == [1.0]);
}
