//! What each format version stored opens whole. The samples in `tests/fixtures/formats` are never made anew.

use serde_json::Value;

use crate::sandbox::{Sandbox, each, fixture};

pub fn with_format_1() -> Sandbox {
    with_format(1)
}

fn with_format(version: u32) -> Sandbox {
    let (sandbox, samples) = (Sandbox::new(), fixture(&format!("../formats/{version}")));
    for file in walkdir::WalkDir::new(&samples)
        .into_iter()
        .map(Result::unwrap)
        .filter(|entry| entry.file_type().is_file())
    {
        let name = file.path().strip_prefix(&samples).unwrap();
        sandbox.write(name.to_str().unwrap(), std::fs::read(file.path()).unwrap());
    }
    sandbox
}

/// Whether `now` has all that `stored` has. It may have more keys.
fn holds(now: &Value, stored: &Value) -> bool {
    match (now, stored) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| holds(&now[key], value)),
        (Value::Array(now), Value::Array(stored)) => {
            now.len() == stored.len() && now.iter().zip(stored).all(|(a, b)| holds(a, b))
        }
        _ => now == stored || now.as_f64().zip(stored.as_f64()).is_some_and(|(a, b)| (a - b).abs() < 1e-9),
    }
}

#[test]
fn models_give_the_answers_that_they_gave() {
    for (version, model, data) in [
        (1, "network", "rows.csv"),
        (1, "trees", "rows.csv"),
        (1, "images", "images.npz"),
        (2, "blend", "rows.csv"),
        (2, "regressor", "rows.csv"),
        (2, "words", "notes.csv"),
        (2, "pictures", "images.npz --encoder dinov2"),
    ] {
        let sandbox = with_format(version);
        sandbox.write_encoder("dinov2");
        let now = sandbox.ok(&format!("predict --target {model}.safetensors --data {data}"));
        let stored = sandbox.text(&format!("{model}.answers.csv"));
        let cells = |csv: &str| csv.split([',', '\n']).map(String::from).collect::<Vec<_>>();
        let agree = |(a, b): (String, String)| {
            a == b || (a.parse::<f64>().unwrap() - b.parse::<f64>().unwrap()).abs() < 1e-5
        };
        assert!(
            cells(&now).len() == cells(&stored).len()
                && cells(&now).into_iter().zip(cells(&stored)).all(agree),
            "{model}"
        );
    }
}

#[test]
fn a_report_is_read_whole_and_rebuilt_from_its_folder() {
    let sandbox = with_format_1();
    let stored: Value = serde_json::from_slice(&sandbox.read("table/report.json")).unwrap();
    let typed: mimetry::Report = serde_json::from_value(stored.clone()).unwrap();
    assert!(holds(&serde_json::to_value(typed).unwrap(), &stored));
    sandbox.ok("report table");
    assert!(holds(&serde_json::from_slice(&sandbox.read("table/report.json")).unwrap(), &stored));
}

#[test]
fn an_interrupted_run_resumes_from_its_settings_and_keeps_what_it_paid_for() {
    let sandbox = with_format_1();
    for (run, trial, budget) in [("table", "counterfactual-seed0", 30), ("image", "random-seed0", 300)] {
        let ledger = format!("{run}/trials/{trial}/ledger.bin");
        let paid_for = sandbox.read(&ledger);
        assert!(sandbox.ok(&format!("report {run}")).contains("not finished"));
        sandbox.ok(&format!("audit --config {run}/settings.toml --out {run}"));
        let (now, report) = (sandbox.read(&ledger), sandbox.report(run));
        assert!(now.len() > paid_for.len() && now.starts_with(&paid_for), "{run}");
        assert!(
            report["unfinished"] == Value::Array(Vec::new())
                && each(&report, "queries").iter().all(|spent| spent == budget)
        );
    }
}

#[test]
fn a_ledger_of_numbers_is_replayed_and_added_to() {
    let sandbox = with_format(2);
    let ledger = "numbers/trials/active-seed0/ledger.bin";
    let paid_for = sandbox.read(ledger);
    sandbox.ok("audit --config numbers/settings.toml --out numbers");
    let (now, report) = (sandbox.read(ledger), sandbox.report("numbers"));
    assert!(now.len() > paid_for.len() && now.starts_with(&paid_for));
    assert!(each(&report, "queries") == [40] && each(&report, "r2")[0].as_f64() > Some(0.5));
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_is() {
    for (file, now, newer) in [
        ("table/audit.json", "\"format\": 1", "\"format\": 9"),
        ("table/trials/counterfactual-seed0/trial.json", "\"format\": 1", "\"format\": 9"),
        ("table/settings.toml", "format = 1", "format = 9"),
        ("table/trials/counterfactual-seed0/ledger.bin", "MIMETRYL\x01", "MIMETRYL\x09"),
        ("table/scoring.bin", "MIMETRYL\x01", "MIMETRYL\x09"),
        ("network.safetensors", r#"format\":1"#, r#"format\":9"#),
    ] {
        let sandbox = with_format_1();
        let mut bytes = sandbox.read(file);
        let at = bytes.windows(now.len()).position(|part| part == now.as_bytes()).unwrap();
        bytes[at..at + now.len()].copy_from_slice(newer.as_bytes());
        sandbox.write(file, &bytes);
        sandbox.refuses(
            "audit --config table/settings.toml --out table",
            &format!("{file}: it has format 9, and this release reads up to"),
        );
        assert_eq!(sandbox.read(file), bytes);
    }
}
