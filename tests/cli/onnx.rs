//! ONNX files from the real exporters, beside the answers of the models that they came from.

use std::fs;

use crate::sandbox::{Run, Sandbox, each, fixture, labels, rows};

#[track_caller]
fn assert_answers(model: &str, flags: &str) {
    let actual = Sandbox::new().ok(&format!("predict --target @{model}.onnx {flags}"));
    let expected = fs::read_to_string(fixture(&format!("{model}.expected.csv"))).unwrap();
    assert_eq!(actual.lines().next(), expected.lines().next());
    assert_eq!(labels(&actual), labels(&expected));
    for (actual, expected) in rows(&actual).iter().zip(rows(&expected)) {
        for (actual, expected) in actual.iter().zip(expected).skip(1) {
            let gap = actual.parse::<f64>().unwrap() - expected.parse::<f64>().unwrap();
            assert!(gap.abs() < 1e-5, "{model}: {actual}, not {expected}");
        }
    }
}

#[test]
fn one_input_a_column_with_strings_and_a_zipmap() {
    assert_answers("sklearn_pipeline", "--data @loans.csv");
}

#[test]
fn one_tensor_from_each_exporter() {
    for model in [
        "sklearn_forest",
        "sklearn_mlp",
        "sklearn_svm",
        "sklearn_svc",
        "xgboost",
        "lightgbm",
        "torch_lone_logit",
        "torch_lone_sigmoid",
    ] {
        assert_answers(model, "--data @loans_coded.csv");
    }
}

#[test]
fn levels_reach_a_tensor_by_their_codes() {
    assert_answers(
        "sklearn_mlp",
        "--data @loans.csv --label decision --codes job=pilot,clerk,nurse --categorical zone",
    );
    Sandbox::new()
        .refuses("predict --target @sklearn_mlp.onnx --data @loans.csv --label decision", "--codes");
}

#[test]
fn images_in_each_layout() {
    for model in ["torch_fixed_batch", "torch_channels_last", "torch_flat"] {
        assert_answers(model, "--data @colour");
    }
    assert_answers("torch_normalised", "--data @colour --pixel-mean 0.4,0.5,0.6 --pixel-std 0.2,0.3,0.25");
}

#[test]
fn classes_can_be_renamed_so_that_accuracy_counts() {
    let sandbox = Sandbox::new();
    let audit = "audit --target @sklearn_forest.onnx --data @loans.csv --label decision --codes job=pilot,clerk,nurse \
                 --method random --seeds 1 --budget 20";
    let run = sandbox.run(&format!("{audit} --out unnamed"));
    assert!(run.code == Some(0) && run.stderr.contains("--classes"), "{}", run.stderr);
    assert!(sandbox.report("unnamed")["target_accuracy"].is_null());

    sandbox.ok(&format!("{audit} --out named --classes review,accept,refuse"));
    assert!(sandbox.report("named")["target_accuracy"].as_f64().unwrap() > 0.7);
    sandbox.refuses(&format!("{audit} --out short --classes a,b"), "\"3\", \"7\", \"10\"");
}

#[test]
fn a_pipeline_is_audited_with_the_random_explainer() {
    let sandbox = Sandbox::new();
    sandbox
        .ok("audit --target @sklearn_pipeline.onnx --data @loans.csv --method counterfactual --budget 30 --k 3 --seeds 1 --out run");
    let report = sandbox.report("run");
    assert!(sandbox.text("run/settings.toml").contains("explainer = \"random\""));
    assert_eq!(each(&report, "explanations")[0]["counterfactuals"], 90);
    assert!(each(&report, "fidelity")[0].as_f64().unwrap() > report["floor"].as_f64().unwrap() + 0.1);
}

#[test]
fn a_target_with_one_answer_gets_a_report_that_says_so() {
    let sandbox = Sandbox::new();
    let summary = sandbox
        .ok("audit --target @torch_constant.onnx --data @loans_coded.csv --budget 10 --seeds 1 --out run");
    assert!(summary.starts_with("Not assessed") && summary.contains("only one class"), "{summary}");
    let report = sandbox.report("run");
    assert_eq!(report["floor"], 1.0);
    assert!(report["warnings"][0].as_str().unwrap().contains("only one class"));
    assert_eq!(each(&report, "explanations")[1]["unexplained"], 10);
}

#[test]
fn weights_in_a_second_file_are_part_of_the_target() {
    let sandbox = Sandbox::new();
    let audit = "audit --target torch_fixed_batch.onnx --data @colour --method random --copy mlp:4 --budget 9 --out run";
    sandbox.write("torch_fixed_batch.onnx", fs::read(fixture("torch_fixed_batch.onnx")).unwrap());
    sandbox.refuses(audit, "torch_fixed_batch.onnx.data");

    let mut weights = fs::read(fixture("torch_fixed_batch.onnx.data")).unwrap();
    sandbox.write("torch_fixed_batch.onnx.data", &weights[..100]);
    sandbox.refuses(audit, "cannot load");
    sandbox.write("torch_fixed_batch.onnx.data", &weights);
    sandbox.ok(audit);
    weights[0] ^= 1;
    sandbox.write("torch_fixed_batch.onnx.data", &weights);
    sandbox.refuses(audit, "the target has changed");
}

#[test]
fn what_does_not_fit_is_named() {
    let sandbox = Sandbox::with_bars();
    let loans = fs::read_to_string(fixture("loans.csv")).unwrap();
    sandbox.write("new_job.csv", loans.replacen("nurse", "judge", 1));
    sandbox.write("half_years.csv", loans + "30.5,0.1,clerk,01,accept\n");
    sandbox.write("cut.onnx", &fs::read(fixture("xgboost.onnx")).unwrap()[..700]);
    for (flags, cause) in [
        ("--target @sklearn_pipeline.onnx --data new_job.csv", "job=\"judge\""),
        ("--target @sklearn_pipeline.onnx --data half_years.csv", "cannot hold 30.5"),
        ("--target @sklearn_pipeline.onnx --data bars", "holds images"),
        ("--target @xgboost.onnx --data @loans.csv", "takes 4 columns, but there are 5"),
        ("--target @torch_fixed_batch.onnx --data bars --shape 1x8x8", "images of 1x8x8 do not fit"),
        ("--target @torch_fixed_batch.onnx --data @loans_coded.csv", "--shape"),
        ("--target @torch_flat.onnx --data @colour --scores probabilities", "--scores logits"),
        ("--target @sklearn_regressor.onnx --data @loans_coded.csv --task classification", "regressor"),
        ("--target @xgboost.onnx --data @loans_coded.csv --codes jobs=a,b", "no column \"jobs\""),
        ("--target cut.onnx --data @loans_coded.csv", "truncated"),
    ] {
        sandbox.refuses(&format!("predict {flags}"), cause);
    }
    sandbox.refuses(
        "audit --target @xgboost.onnx --data @loans_coded.csv --explainer gradient --out run",
        "--explainer random",
    );
}

#[test]
fn a_missing_runtime_gets_the_remedy() {
    let sandbox = Sandbox::new();
    let mut predict = sandbox.command("predict --target @xgboost.onnx --data @loans_coded.csv");
    let run = Run::of(predict.env("ORT_DYLIB_PATH", sandbox.path("absent.so")));
    assert!(run.code == Some(2) && run.stderr.contains("pip install onnxruntime"), "{}", run.stderr);
}

#[test]
fn scores_that_the_file_leaves_in_doubt_must_be_named() {
    let predict = "predict --target @torch_two_outputs.onnx --data @loans_coded.csv";
    Sandbox::new().refuses(predict, "--score-output");
    Sandbox::new().refuses(&format!("{predict} --score-output sub"), "--scores probabilities");
    assert_answers("torch_two_outputs", "--data @loans_coded.csv --score-output sub --scores probabilities");
}

#[test]
fn what_an_encoder_would_pass_over_in_silence_gets_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", fs::read_to_string(fixture("loans.csv")).unwrap().replace("nurse", "nurses"));
    let warnings = sandbox.run("predict --target @sklearn_lenient.onnx --data rows.csv").stderr;
    assert!(
        warnings.contains("never saw \"nurses\"") && warnings.contains("\"age\" as levels"),
        "{warnings}"
    );
    assert_eq!(
        sandbox.run("predict --target @sklearn_lenient.onnx --data @loans.csv --categorical age").stderr,
        ""
    );
}
