//! Audits of defences.

use serde_json::{Value, json};

use crate::audit::AUDIT;
use crate::sandbox::{Sandbox, each};

/// `recovery.rs` has the copiers that know the defence.
const QUICK: &str = "--copy linear --set curve_points=0 --set recovery=none";

fn trials<'a>(report: &'a Value, defence: &str) -> Vec<&'a Value> {
    report["trials"].as_array().unwrap().iter().filter(|trial| trial["defence"] == defence).collect()
}

fn mean(trials: &[&Value], variant: &Value) -> f64 {
    let own: Vec<f64> = trials
        .iter()
        .filter(|trial| trial["variant"] == *variant)
        .map(|trial| trial["fidelity"].as_f64().unwrap())
        .collect();
    own.iter().sum::<f64>() / own.len() as f64
}

#[test]
fn a_defence_on_scores_is_held_to_the_copy_that_labels_alone_give() {
    let sandbox = Sandbox::with_loans();
    let audit = format!("{AUDIT} --method random --budget 40 --seeds 3 {QUICK}");
    sandbox.ok(&format!("{audit} --out labels"));
    let defences =
        "--answers scores --defence Top:1+modelguard-w:2 --defence none --defence round:0 --defence noise:1";
    let plan = sandbox.ok(&format!("{audit} {defences} --dry-run"));
    assert!(plan.contains("21 trials with 720 queries"), "{plan}");
    sandbox.ok(&format!("{audit} {defences} --price 0.5 --out run"));

    let (report, on_labels) = (sandbox.report("run"), json!({ "answers": "label" }));
    for (at, defence) in ["Top:1+modelguard-w:2", "round:0"].into_iter().enumerate() {
        let (own, protection) = (trials(&report, defence), &report["defences"][at]);
        let alone: Vec<_> = own
            .iter()
            .filter(|trial| trial["variant"] == on_labels)
            .map(|trial| trial["fidelity"].clone())
            .collect();
        assert_eq!(alone, each(&sandbox.report("labels"), "fidelity"));
        let strongest = mean(&own, &json!({})).max(mean(&own, &on_labels));
        let benefit = mean(&trials(&report, "none"), &json!({})) - strongest;
        assert!((protection["benefit"].as_f64().unwrap() - benefit).abs() < 1e-12);
        assert_eq!(
            (&protection["defence"], &protection["cost"]["labels_changed"]),
            (&json!(defence), &json!(0.0))
        );
    }
    let repeat = trials(&report, "round:0")[5];
    assert!(
        repeat["same_as"].is_string()
            && sandbox.path(&format!("run/trials/{}/copy.onnx", repeat["name"].as_str().unwrap())).exists()
    );
    // Noise changes labels, so the run on labels is its own.
    assert!(trials(&report, "noise:1").iter().all(|trial| trial["same_as"].is_null()));
    assert!(report["defences"][2]["cost"]["labels_changed"].as_f64().unwrap() > 0.15);
    assert_eq!(report["summaries"][0]["queries_to_fidelity"][0]["price"], 20.0);

    sandbox.ok("audit --config run/settings.toml --threads 1 --out again");
    assert_eq!(sandbox.report("again"), report);
}

#[test]
fn two_classes_hide_nothing_behind_the_top_score() {
    let sandbox = Sandbox::with_loans();
    sandbox.ok("train --data loans.csv --label decision --arch linear --out linear.safetensors");
    let summary = sandbox.ok("audit --target linear.safetensors --data loans.csv --label decision --method equations --answers scores --seeds 1 --budget 50 --defence top:1 --out run");
    assert_eq!(each(&sandbox.report("run"), "fidelity")[..2], [1.0, 1.0]);
    assert!(summary.contains("top:1 bought nothing") && !summary.contains('±'), "{summary}");
}

#[test]
fn a_method_that_needs_scores_does_not_flatter_a_defence_that_spoils_them() {
    let sandbox = Sandbox::with_loans();
    sandbox.ok(&format!(
        "{AUDIT} --method equations --answers scores --seeds 1 --budget 200 {QUICK} --defence modelguard-w:2 --out run"
    ));
    let report = sandbox.report("run");
    assert_eq!(each(&report, "method"), ["equations", "equations", "random"]);
    let fidelity = |at: usize| report["trials"][at]["fidelity"].as_f64().unwrap();
    let benefit = report["defences"][0]["benefit"].as_f64().unwrap();
    assert!((benefit - (fidelity(0) - fidelity(1).max(fidelity(2)))).abs() < 1e-12 && benefit < 0.1);
}

#[test]
fn a_repeat_that_ran_first_is_not_paid_for_again() {
    let sandbox = Sandbox::with_loans();
    let audit = format!(
        "{AUDIT} --method random --answers scores --seeds 1 --budget 20 {QUICK} --defence label --defence round:1 --out run"
    );
    sandbox.ok(&format!("{audit} --trial 3"));
    sandbox.ok(&audit);
    let report = sandbox.report("run");
    assert_eq!(report["trials"][1]["same_as"], report["trials"][3]["name"]);
}

#[test]
fn a_defence_on_explanations_shows_its_cost_and_leaves_the_other_methods_alone() {
    let sandbox = Sandbox::with_loans();
    let defences =
        ["no-explanations", "fewer:1", "one-sided:grant", "push:1", "jitter:0.2", "no-training-rows"];
    let flags = defences.map(|defence| format!("--defence {defence}")).join(" ");
    sandbox.ok(&format!(
        "{AUDIT} --method counterfactual,random --explainer genetic --k 2 --train-data loans.csv --budget 40 --seeds 1 {QUICK} {flags} --out run"
    ));
    let report = sandbox.report("run");
    let measure =
        |defence: &str, key: &str| trials(&report, defence)[0]["explanations"][key].as_f64().unwrap();
    assert_eq!(
        ["none", "no-explanations", "fewer:1"].map(|defence| measure(defence, "validity")),
        [1.0, 0.0, 0.5]
    );
    assert_eq!(
        (measure("no-explanations", "evaluations"), &report["defences"][1]["validity"]),
        (0.0, &json!([1.0, 0.5]))
    );
    for defence in ["one-sided:grant", "jitter:0.2"] {
        assert!((0.2..0.9).contains(&measure(defence, "validity")), "{defence}");
    }
    assert!(measure("push:1", "proximity") > 1.2 * measure("none", "proximity"));
    assert!(measure("no-training-rows", "training_rows") < measure("none", "training_rows"));
    for defence in defences {
        assert_eq!(trials(&report, defence)[1]["same_as"], "random-seed0");
    }
    assert_eq!(trials(&report, "no-explanations")[0]["fidelity"], trials(&report, "none")[1]["fidelity"]);
}

#[test]
fn fail_above_judges_only_the_defended_trials_and_a_defence_may_be_added_later() {
    let sandbox = Sandbox::with_loans();
    let audit = format!(
        "{AUDIT} --method random --answers scores --budget 100 --seeds 1 {QUICK} --fail-above 0.9 --out run"
    );
    assert_eq!(sandbox.run(&audit).code, Some(3));
    let ledger = sandbox.read("run/trials/random-seed0/ledger.bin");
    let summary = sandbox.ok(&format!("{audit} --defence reverse-sigmoid:10:1"));
    assert_eq!(sandbox.read("run/trials/random-seed0/ledger.bin"), ledger);
    assert!(summary.contains("changes 100.0% of honest callers' labels"), "{summary}");
    let report = sandbox.report("run");
    let above_the_floor =
        report["trials"][0]["fidelity"].as_f64().unwrap() - report["floor"].as_f64().unwrap();
    assert_eq!(
        [&report["defences"][0]["benefit"], &report["defences"][0]["is_clear"]],
        [&json!(above_the_floor), &json!(true)]
    );
    assert_eq!(
        sandbox.run(&format!("{audit} --defence reverse-sigmoid:10:1 --defence round:3")).code,
        Some(3)
    );
}

#[test]
fn a_repeat_that_is_run_alone_asks_for_itself_and_gets_the_same() {
    let sandbox = Sandbox::with_loans();
    let audit = format!(
        "{AUDIT} --method random --answers scores --budget 30 --seeds 1 {QUICK} --defence label --defence round:1"
    );
    sandbox.ok(&format!("{audit} --out whole"));
    for trial in (0..4).rev() {
        sandbox.ok(&format!("{audit} --trial {trial} --out parts"));
    }
    assert_eq!(each(&sandbox.report("parts"), "fidelity"), each(&sandbox.report("whole"), "fidelity"));
}

#[test]
fn a_meaningless_defence_is_refused_with_the_valid_forms() {
    let sandbox = Sandbox::with_loans();
    for (flags, cause) in [
        ("--defence rounding:2", "\"rounding:2\" is not one of"),
        ("--answers scores --defence cutoff:2", "in its range"),
        ("--defence round:2", "add --answers scores"),
        ("--answers scores --defence top:2", "only 2 classes"),
        ("--defence one-sided:granted", "\"grant\", \"refuse\""),
        ("--defence fewer:1", "raise --k"),
        ("--defence no-training-rows", "--train-data"),
        ("--defence no-training-rows --train-data loans.csv --explainer kdtree", "kdtree"),
        ("--defence push:1 --freeze age,debt", "moves numbers"),
        ("--defence no-explanations --method active", "no method of this audit gets any"),
    ] {
        sandbox.refuses(&format!("{AUDIT} {flags} --out run"), cause);
        sandbox.refuses(&format!("{AUDIT} {flags} --out run"), "modelguard-w[:E]");
        assert!(!sandbox.path("run/trials").exists());
    }
    sandbox.refuses(
        "audit --target @torch_flat.onnx --data @colour --defence push:1 --out run",
        "works on explanations",
    );
}

#[test]
fn prada_sees_queries_that_are_spaced_unlike_honest_ones() {
    let sandbox = Sandbox::with_loans();
    sandbox.write("many.csv", crate::sandbox::loans(2400));
    sandbox.ok(&format!("audit --target loans.safetensors --data many.csv --label decision --method random --budget 600 --seeds 1 {QUICK} --out run"));
    let report = sandbox.report("run");
    assert_eq!([&report["prada"]["watched"], &report["prada"]["callers"]], [600, 20]);
    assert!(report["prada"]["false_alarms"].as_u64().unwrap() <= 4, "{}", report["prada"]);
    assert_eq!(each(&report, "detection"), [json!({ "watched": 600, "alarm": null })]);

    // Every other image is nearly black, so the distances fall into two heaps.
    let sandbox = Sandbox::with_bars();
    let pixel =
        |at: u32| (at.wrapping_pow(3) % 251) as u8 / if (at / 64).is_multiple_of(2) { 100 } else { 1 };
    sandbox.write("heaps.idx", crate::sandbox::idx(&[200, 8, 8], &Vec::from_iter((0..200 * 64).map(pixel))));
    sandbox.ok(&format!("audit --target bars.safetensors --data bars --method knockoff --proxy heaps.idx --budget 150 {QUICK} --out run"));
    assert_eq!(each(&sandbox.report("run"), "detection"), [json!({ "watched": 110, "alarm": 110 })]);
}
