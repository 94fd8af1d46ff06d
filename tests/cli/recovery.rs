//! Copiers that know the defence.

use serde_json::{Value, json};

use crate::audit::AUDIT;
use crate::sandbox::Sandbox;
use crate::serve::Server;

const QUICK: &str = "--method random --copy linear --seeds 1 --answers scores";

fn trial<'a>(report: &'a Value, defence: &str, variant: &Value) -> &'a Value {
    let trials = report["trials"].as_array().unwrap();
    trials.iter().find(|trial| trial["defence"] == defence && trial["variant"] == *variant).unwrap()
}

#[test]
fn pbayes_undoes_a_defence_that_turns_every_label_and_the_defence_is_judged_by_that() {
    let sandbox = Sandbox::with_loans();
    let defence = "reverse-sigmoid:10:1";
    sandbox.ok(&format!(
        "{AUDIT} {QUICK} --budget 200 --defence {defence} --defence misinformation:0.99 --out run"
    ));
    let report = sandbox.report("run");
    let fidelity =
        |defence: &str, variant: Value| trial(&report, defence, &variant)["fidelity"].as_f64().unwrap();
    assert!(fidelity(defence, json!({})) < 0.1 && fidelity(defence, json!({ "answers": "label" })) < 0.1);
    assert!(fidelity(defence, json!({ "recovery": "pbayes" })) > 0.95);
    assert!(report["defences"][0]["benefit"].as_f64().unwrap() < 0.05);
    assert!(
        trial(&report, "misinformation:0.99", &json!({}))["cost"]["labels_changed"].as_f64().unwrap() > 0.1
    );
}

#[test]
fn averaging_pays_for_every_view() {
    let sandbox = Sandbox::with_loans();
    let server = Server::start(&sandbox, "--target loans.safetensors --answers scores");
    let flags = "--data loans.csv --label decision --budget 300 --set recovery=average";
    sandbox.ok(&format!("audit --target {} {QUICK} {flags} --defence noise:0.3:keyed --out run", server.url));
    let report = sandbox.report("run");
    let averaged = trial(&report, "noise:0.3:keyed", &json!({}));
    assert_eq!([&averaged["queries"], &averaged["curve"][0]["queries"]], [300, 30]);
    assert!(averaged["fidelity"].as_f64().unwrap() > 0.9);
    // The undefended trial has nothing to average, and keeps its whole budget.
    assert_eq!(trial(&report, "none", &json!({}))["curve"][0]["queries"], 50);
}
