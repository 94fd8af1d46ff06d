//! Audits of a table.

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, agreement, each, labels, rows};

pub const AUDIT: &str = "audit --target loans.safetensors --data loans.csv --label decision";

#[test]
fn the_report_has_its_keys_and_the_copies_bear_it_out() {
    let sandbox = Sandbox::with_loans();
    let summary =
        sandbox.ok(&format!("{AUDIT} --method counterfactual,random --budget 300 --seeds 2 --out run"));
    assert!(summary.contains("against a floor of") && summary.contains("lower bound"), "{summary}");
    let report = sandbox.report("run");
    assert_eq!([&report["format"], &report["scoring_queries"], &report["probe_queries"]], [1, 600, 16]);
    assert!(report["target_accuracy"].as_f64().unwrap() > 0.95);
    assert_eq!(each(&report, "method"), ["counterfactual", "counterfactual", "random", "random"]);
    assert_eq!(each(&report, "seed"), [0, 1, 0, 1]);

    let answers = sandbox.ok("predict --target loans.safetensors --data loans.csv");
    let refused = agreement(&labels(&answers), &["refuse"; 1200]);
    assert!((report["floor"].as_f64().unwrap() - refused).abs() < 0.04);
    for trial in report["trials"].as_array().unwrap() {
        assert_eq!(
            [&trial["defence"], &trial["variant"], &trial["queries"]],
            [&json!("none"), &json!({}), &json!(300)]
        );
        let curve = trial["curve"].as_array().unwrap();
        assert_eq!(curve.iter().map(|point| &point["queries"]).collect::<Vec<_>>(), [50, 100, 250, 300]);
        assert_eq!([&curve[3]["fidelity"], &curve[3]["accuracy"]], [&trial["fidelity"], &trial["accuracy"]]);

        let copy = format!(
            "run/trials/{}-seed{}/copy.safetensors",
            trial["method"].as_str().unwrap(),
            trial["seed"]
        );
        let on_all_rows = agreement(
            &labels(&sandbox.ok(&format!("predict --target {copy} --data loans.csv"))),
            &labels(&answers),
        );
        for measure in ["fidelity", "fidelity_unseen"] {
            let fidelity = trial[measure].as_f64().unwrap();
            assert!(
                fidelity > 0.93 && (fidelity - on_all_rows).abs() < 0.02,
                "{measure} {fidelity}, {on_all_rows}"
            );
        }
    }
    let curves = sandbox.text("run/curves.csv");
    assert_eq!(rows(&curves).len(), 16);
    assert_eq!(rows(&curves)[3][5], report["trials"][0]["fidelity"].to_string());
}

#[test]
fn the_thread_count_changes_nothing() {
    let sandbox = Sandbox::with_loans();
    for (explainer, seeds) in [("gradient", 1), ("random", 2), ("genetic", 1), ("nearest", 1)] {
        let run = |threads: u32| {
            let out = format!("{explainer}{threads}");
            sandbox.ok(&format!(
                "{AUDIT} --method active-counterfactual --explainer {explainer} --k 2 --budget 200 --seeds {seeds} --threads {threads} --out {out}"
            ));
            (
                sandbox.report(&out),
                sandbox.read(&format!("{out}/trials/active-counterfactual-seed0/copy.safetensors")),
            )
        };
        assert!(run(1) == run(2));
    }
}

#[test]
fn a_sweep_multiplies_only_the_methods_that_it_bears_on() {
    let sandbox = Sandbox::with_loans();
    sandbox.write("audit.toml", "budget = 999\nseeds = 1\nexplainer = 'random'\n[sweep]\nk = [10, 2]\n");
    sandbox.ok(&format!("{AUDIT} --method counterfactual,random --config audit.toml --budget 20 --sweep answers=label,scores --out run"));
    let report = sandbox.report("run");
    let expected: Vec<Value> = [("label", 2), ("label", 10), ("scores", 2), ("scores", 10)]
        .map(|(answers, k)| json!({"answers": answers, "k": k}))
        .into_iter()
        .chain([json!({"answers": "label"}), json!({"answers": "scores"})])
        .collect();
    assert_eq!(each(&report, "variant"), expected);
    assert_eq!(each(&report, "queries"), [20; 6]);
    assert_eq!(each(&report, "explanations")[1]["counterfactuals"], 200);
    assert_ne!(each(&report, "curve")[4], each(&report, "curve")[5]);

    sandbox.ok("audit --config run/settings.toml --out again");
    assert_eq!(sandbox.report("again"), report);
}

#[test]
fn a_dry_run_states_the_cost_and_writes_nothing() {
    let sandbox = Sandbox::with_loans();
    let plan = sandbox.ok(&format!("{AUDIT} --budget 2k --score-rows 100 --dry-run --out run"));
    assert!(
        plan.contains(
            "20 trials with 40,000 queries in all, and beside those 16 to probe the target and 100 to score"
        ),
        "{plan}"
    );
    assert!(plan.contains("more than the 600 rows"), "{plan}");
    assert!(!sandbox.path("run").exists());
}

#[test]
fn a_trial_that_diverges_says_so_and_the_others_finish() {
    let sandbox = Sandbox::with_loans();
    let run = sandbox.run(&format!(
        "{AUDIT} --method random --seeds 1 --budget 50 --copy mlp --sweep fit.rate=1e38,0.01 --out run"
    ));
    assert!(run.code == Some(1) && run.stdout.contains("diverged"), "{}{}", run.stdout, run.stderr);
    let report = sandbox.report("run");
    assert!(each(&report, "fidelity")[0].as_f64().unwrap() > 0.8 && each(&report, "error")[0].is_null());
    assert!(
        each(&report, "fidelity")[1].is_null()
            && each(&report, "error")[1].as_str().unwrap().contains("diverged")
    );
}

#[test]
fn fail_above_judges_the_mean_fidelity() {
    let sandbox = Sandbox::with_loans();
    let audit = format!("{AUDIT} --method random --seeds 2 --budget 30 --out run");
    sandbox.ok(&audit);
    let mean =
        each(&sandbox.report("run"), "fidelity").iter().map(|each| each.as_f64().unwrap() / 2.0).sum::<f64>();
    assert_eq!(sandbox.run(&format!("{audit} --fail-above {}", mean - 1e-4)).code, Some(3));
    sandbox.ok(&format!("{audit} --fail-above {}", mean + 1e-4));
}

#[test]
fn the_demo_needs_no_file_python_or_onnx_runtime() {
    let sandbox = Sandbox::new();
    let run = crate::sandbox::Run::of(sandbox.command("demo").env_clear());
    assert!(run.code == Some(0) && run.stdout.starts_with("This model can be copied"), "{}", run.stderr);
    let report = sandbox.report("mimetry-demo/table");
    assert!(report["target_accuracy"].as_f64().unwrap() > 0.83 && report["floor"].as_f64().unwrap() < 0.87);
    assert!(each(&report, "fidelity").iter().all(|fidelity| fidelity.as_f64().unwrap() > 0.94));
    assert_eq!(report["defences"][0]["defence"], "no-explanations");
    assert!(sandbox.path(run.stdout.split_whitespace().last().unwrap()).ends_with("table/report.html"));
}
