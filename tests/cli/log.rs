//! Audits of what an API has already answered.

use serde_json::json;

use crate::audit::AUDIT;
use crate::sandbox::{Sandbox, each, fixture, loans};

/// The first 150 applications, each with what `predict` says of it, less any columns beyond `columns`.
fn answered(sandbox: &Sandbox, columns: usize) -> String {
    sandbox.write("asked.csv", loans(150));
    let answers = sandbox.ok("predict --target loans.safetensors --data asked.csv");
    let line = |(row, answer)| {
        format!("{row},{answer}").split(',').take(columns).collect::<Vec<_>>().join(",") + "\n"
    };
    loans(150).lines().zip(answers.lines()).map(line).collect()
}

#[test]
fn a_table_of_answers_gives_a_copy_and_its_scores_a_better_one() {
    let sandbox = Sandbox::with_loans();
    let fidelity = |columns: usize| {
        sandbox.write("log.csv", answered(&sandbox, columns));
        let run = sandbox.run(&format!("{AUDIT} --log log.csv --seeds 1 --out run{columns}"));
        assert!(run.stderr.contains("with 0 queries in all, and beside those 0 to probe"), "{}", run.stderr);
        let trial = sandbox.report(&format!("run{columns}"))["trials"][0].clone();
        assert_eq!([&trial["method"], &trial["queries"]], [&json!("log"), &json!(150)]);
        trial["fidelity"].as_f64().unwrap()
    };
    let (from_labels, from_scores) = (fidelity(5), fidelity(7));
    assert!(0.95 < from_labels && from_labels < from_scores, "{from_labels} {from_scores}");
    sandbox
        .write("log.csv", answered(&sandbox, 7).replace("label,p_grant,p_refuse", "Label,P Grant,P_REFUSE"));
    sandbox.ok(&format!("{AUDIT} --log log.csv --seeds 1 --out respelt"));
    assert_eq!(sandbox.report("respelt"), sandbox.report("run7"));
    sandbox.refuses(&format!("{AUDIT} --log log.csv --seeds 1 --out run5"), "the log has changed");
}

#[test]
fn both_of_dices_versions_give_the_same_audit() {
    let sandbox = Sandbox::new();
    for version in ["1", "2"] {
        sandbox.write("log.json", std::fs::read(fixture(&format!("../dice_v{version}.json"))).unwrap());
        let audit = "audit --target @sklearn_pipeline.onnx --data @loans.csv --log log.json --seeds 1";
        sandbox.ok(&format!("{audit} --out {version}"));
    }
    let report = sandbox.report("1");
    assert_eq!(report, sandbox.report("2"));
    assert_eq!(
        (each(&report, "queries"), &each(&report, "explanations")[0]["counterfactuals"]),
        (vec![json!(8)], &json!(24))
    );
    assert!(
        each(&report, "fidelity")[0].as_f64().unwrap() > report["floor"].as_f64().unwrap() + 0.1,
        "{report}"
    );
}

#[test]
fn a_log_that_cannot_be_used_is_named() {
    let sandbox = Sandbox::with_loans();
    let dice = |rows: &str| {
        let names =
            r#""feature_names_including_target": ["age", "debt", "job", "y"], "model_type": "classifier""#;
        format!(
            r#"{{{rows}, {names}, "data_interface": {{"outcome_name": "y"}}, "metadata": {{"version": "2.0"}}}}"#
        )
    };
    let numbered =
        dice(r#""test_data": [[[30.0, 0.5, "clerk", 0.93]]], "cfs_list": [[[70, NaN, "pilot", 0.2]]]"#);
    for (at, (log, cause)) in [
        ("age,debt,job,answer\n30,0.5,clerk,grant\n".to_owned(), "--log-label"),
        ("age,job,label\n30,clerk,grant\n".to_owned(), "\"debt\""),
        ("age,debt,job,label\n30,0.5,clerk,maybe\n".to_owned(), "not the target's classes"),
        ("age,debt,job,label,p_grant\n30,0.5,clerk,refuse,0.2\n".to_owned(), "p_ columns"),
        ("age,debt,job,label\n70,0,clerk,grant\n20,1,clerk,declined\n".to_owned(), "\"declined\" are not"),
        ("age,debt,job,label,p_grant,p_refuse\n30,0.5,clerk,refuse,low,0.8\n".to_owned(), "\"low\""),
        (numbered[..60].to_owned(), "truncated"),
        (dice(r#""test_data": [[[30, 0.5, 1]]], "cfs_list": [null]"#), "3 cells for 4 columns"),
        (numbered.clone(), "--classes"),
    ]
    .into_iter()
    .enumerate()
    {
        sandbox.write("log", log);
        sandbox.refuses(&format!("{AUDIT} --log log --out run{at}"), cause);
    }
    sandbox.ok(&format!("{AUDIT} --log log --classes grant,refuse --out run"));
    sandbox.refuses(&format!("{AUDIT} --method log --out other"), "--log");
}

#[test]
fn a_log_that_is_the_data_itself_gets_its_warnings() {
    let summary =
        Sandbox::with_loans().ok(&format!("{AUDIT} --log loans.csv --copy linear --seeds 1 --out run"));
    assert!(
        summary.contains("if it holds true labels") && summary.contains("saw every scoring input"),
        "{summary}"
    );
}
