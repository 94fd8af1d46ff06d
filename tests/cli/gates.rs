//! What a CI job relies on: the gates, `junit.xml` and `compare`.

use serde_json::Value;

use crate::formats::with_format_1;
use crate::mock::{Reply, Request, label, predictions};
use crate::sandbox::Sandbox;
use crate::verdict::{Service, tossing};

fn by_the_rule(request: &Request) -> Reply {
    predictions(request, |row| label(row).into())
}

/// Clerks get a coin's answer, so a copy closes about two thirds of the gap at best.
fn by_the_rule_but_for_clerks(request: &Request) -> Reply {
    let Reply::Json(tosses) = tossing(request) else { unreachable!() };
    let answer =
        |(row, toss): (&Value, &Value)| if row["job"] == "clerk" { toss.clone() } else { label(row).into() };
    let tosses = tosses["predictions"].as_array().unwrap();
    Reply::Json(
        serde_json::json!({ "predictions": Vec::from_iter(request.rows.iter().zip(tosses).map(answer)) }),
    )
}

fn codes<const N: usize>(sandbox: &Sandbox, folder: &str, gates: [&str; N]) -> [i32; N] {
    gates.map(|gate| sandbox.run(&format!("report {folder} {gate}")).code.unwrap())
}

#[test]
fn fail_at_fails_at_its_level_and_above() {
    let service = Service::new(by_the_rule_but_for_clerks);
    let sandbox = &service.sandbox;
    assert_eq!(sandbox.run(&service.command("--budget 20 --fail-at partly")).code, Some(3));
    assert_eq!(sandbox.report("run")["verdict"]["level"], "partly");
    assert_eq!(
        codes(sandbox, "run", ["--fail-at partly", "--fail-at well", "--fail-at exact", ""]),
        [3, 0, 0, 0]
    );
    sandbox.refuses("report run --fail-at never", "partly");

    assert_eq!(codes(sandbox, "run", ["--fail-above 0.99", "--fail-above 0.5 --fail-at exact"]), [0, 3]);
    let junit = sandbox.text("run/junit.xml");
    assert!(junit.contains(r#"tests="3" failures="1" errors="0""#), "{junit}");
    assert!(junit.contains(r#"name="fail-above 0.5"><failure"#), "{junit}");
}

#[test]
fn a_part_of_an_audit_may_fail_a_gate_but_passes_none() {
    let service = Service::new(by_the_rule_but_for_clerks);
    let (sandbox, gates) = (&service.sandbox, ["--fail-at partly", "--fail-at exact", "--fail-above 0.99"]);
    sandbox.ok(&service.command("--seeds 2 --trial 0"));
    assert_eq!(codes(sandbox, "run", gates), [3, 4, 4]);
    assert!(sandbox.ok("compare run run").starts_with("An audit has not finished"));
    sandbox.ok(&service.command("--seeds 2"));
    assert_eq!(codes(sandbox, "run", gates), [3, 0, 0]);
}

#[test]
fn compare_says_when_the_best_method_ran_only_once() {
    let service = Service::new(by_the_rule);
    let sandbox = &service.sandbox;
    sandbox.ok(&service.command("--method active,random --budget 100 --seeds 2 --out both"));
    sandbox.ok(&service.command("--budget 100 --seeds 2 --out weak"));
    let printed = sandbox.ok("compare both weak");
    assert!(printed.starts_with("The method that copied best ran in only one"), "{printed}");
    assert!(printed.contains("Only the old audit has active."), "{printed}");
}

#[test]
fn compare_tells_a_change_from_noise() {
    let service = Service::new(by_the_rule_but_for_clerks);
    let sandbox = &service.sandbox;
    let audit = |flags: &str| sandbox.ok(&service.command(flags));
    audit("--seeds 3 --out old");
    audit("--seeds 3 --set split_seed=0 --out same");
    service.mock.answer_with(by_the_rule);
    audit("--seeds 3 --out new");
    audit("--seeds 3 --budget 100 --out smaller");
    audit("--out single");
    service.mock.answer_with(|request| predictions(request, |_| "grant".into()));
    audit("--seeds 3 --out constant");

    for (folders, headline) in [
        ("old same", "Nothing changed beyond the noise."),
        ("old new", "The new model is easier to copy."),
        ("new old", "The new model is harder to copy."),
        ("old smaller", "No method ran on the same terms"),
        ("old single", "The figures differ, but one seed"),
        ("new constant", "An audit is not assessed"),
    ] {
        let printed = sandbox.ok(&format!("compare {folders}"));
        assert!(printed.starts_with(headline), "{folders}: {printed}");
    }
    let json: Value = serde_json::from_str(&sandbox.ok("compare old new --json")).unwrap();
    assert_eq!(json["changes"][0]["change"], "easier");
    for (at, folder) in ["old", "new"].into_iter().enumerate() {
        let report = sandbox.report(folder);
        let mean = report["summaries"][0]["fidelity"]["mean"].as_f64().unwrap();
        assert!((json["changes"][0]["fidelity"][at].as_f64().unwrap() - mean).abs() < 1e-12);
        assert_eq!(json[folder], report["verdict"]);
    }
    sandbox.refuses("compare old nowhere", "nowhere");
}

#[test]
fn a_folder_of_the_first_release_is_judged_and_compared() {
    let sandbox = with_format_1();
    let stored = sandbox.read("table/report.json");
    assert!(sandbox.ok("compare table table").contains("within the noise"));
    assert_eq!(sandbox.read("table/report.json"), stored);
    // One of its trials was interrupted.
    let gates = ["--fail-at partly", "--fail-above 0.1", "--fail-above 1"];
    assert_eq!(codes(&sandbox, "table", gates), [3, 3, 4]);
}
