//! A service that changes during an audit, or between two runs of it.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::mock::{Mock, Reply, Request, chance, label, predictions, result, status, v2, v2_json, with_mock};
use crate::sandbox::Sandbox;

type Change = fn(&'static str) -> &'static str;

const SWAP: Change = |label| if label == "grant" { "refuse" } else { "grant" };
const CHANGES: [Change; 4] = [SWAP, |_| "grant", |_| "refuse", |_| "quota exceeded"];

/// It changes the labels of the rows that come in `during`, counted from 0. One label in `one_flipped_in` is flipped too.
fn changing(change: Change, during: std::ops::Range<usize>, one_flipped_in: u32) -> (Sandbox, Arc<Mock>) {
    let served = AtomicUsize::new(0);
    with_mock(move |request| {
        predictions(request, |row| {
            let number = served.fetch_add(1, SeqCst);
            let is_flipped = blake3::hash(&number.to_le_bytes()).as_bytes()[0]
                .checked_rem(one_flipped_in as u8)
                == Some(0);
            let label = if is_flipped { SWAP(label(row)) } else { label(row) };
            if during.contains(&number) { change(label) } else { label }.into()
        })
    })
}

fn steady(request: &Request) -> Reply {
    predictions(request, |row| label(row).into())
}

#[test]
fn a_change_at_any_point_stops_the_audit_and_reaches_no_copy() {
    let (sandbox, mock) = with_mock(steady);
    sandbox.ok(&format!("{} --out run", mock.mlflow_audit()));
    let (expected, all_rows) = (result(&sandbox, "run", mock.rows()), mock.rows());

    for change in CHANGES {
        for start in [8, 16, 300, 616, 640, 800, 1000] {
            let (sandbox, mock) = changing(change, start..usize::MAX, 0);
            let audit = format!("{} --out run", mock.mlflow_audit());
            let run = sandbox.run(&audit);
            let case = format!("{:?} from {start}: {}", change("grant"), run.stderr);
            let (_, span) = run.stderr.split_once("it changed between queries ").expect(&case);
            let numbers: Vec<usize> =
                span.split(' ').take(3).filter_map(|word| word.replace(',', "").parse().ok()).collect();
            assert!(run.code == Some(1) && numbers[0] <= start && start < numbers[1], "{case}");

            // What was sound is kept, and with the service mended the audit ends as if nothing had happened.
            let before = mock.rows();
            mock.answer_with(steady);
            sandbox.ok(&audit);
            assert_eq!(result(&sandbox, "run", mock.rows()), expected, "{case}");
            assert!(start < 640 || mock.rows() - before < all_rows - 500, "{case}");
        }
    }
}

#[test]
fn an_error_as_a_label_is_noticed_even_if_it_passes() {
    for (start, flags) in [(100, ""), (700, ""), (700, "--method random --set noisy=false")] {
        let (sandbox, mock) = changing(|_| "try later", start..start + 3, 0);
        let run = sandbox.run(&format!("{} {flags} --out run", mock.mlflow_audit()));
        assert!(
            run.code == Some(1) && run.stderr.contains("an input that got \"try later\""),
            "{}",
            run.stderr
        );
    }
}

#[test]
fn a_change_that_has_ended_before_the_next_check_is_noticed() {
    for change in [SWAP, |_| "refuse"] {
        for during in [100..500, 660..820] {
            let (sandbox, mock) = changing(change, during.clone(), 0);
            let audit = format!("{} --method random --out run", mock.mlflow_audit());
            let run = sandbox.run(&audit);
            assert!(run.code == Some(1) && run.stderr.contains("it changed"), "{during:?}: {}", run.stderr);
            sandbox.ok(&audit);
            assert!(sandbox.report("run")["trials"][0]["fidelity"].as_f64().unwrap() > 0.9);
        }
    }
}

#[test]
fn a_change_and_then_an_outage_leave_a_folder_that_resumes() {
    let flags = "--method active --retries 1 --out run";
    let (sandbox, mock) = with_mock(steady);
    sandbox.ok(&format!("{} {flags}", mock.mlflow_audit()));
    let expected = result(&sandbox, "run", mock.rows());

    let served = AtomicUsize::new(0);
    let (sandbox, mock) = with_mock(move |request| match served.fetch_add(request.rows.len(), SeqCst) {
        0..650 => steady(request),
        650..750 => predictions(request, |row| SWAP(label(row)).into()),
        _ => status(503, "down"),
    });
    let audit = format!("{} {flags}", mock.mlflow_audit());
    assert_eq!(sandbox.run(&audit).code, Some(1));
    mock.answer_with(steady);
    let run = sandbox.run(&audit);
    assert!(run.code == Some(0) && run.stderr.contains("dropping the answers"), "{}", run.stderr);
    assert_eq!(result(&sandbox, "run", mock.rows()), expected);
}

#[test]
fn a_steady_service_raises_no_alarm_and_its_checks_are_few() {
    for (flags, budget) in
        [("--budget 20 --seeds 30", 600), ("--budget 3000 --seeds 2 --knowledge ranges", 6000)]
    {
        // Rare classes keep appearing.
        let (sandbox, mock) = with_mock(|request| {
            predictions(request, |row| {
                if row["debt"] == 0.5 { json!(format!("review {}", row["age"])) } else { label(row).into() }
            })
        });
        let audit = mock.mlflow_audit().replace("--budget 200 --seeds 1", flags);
        sandbox.ok(&format!("{audit} --method random --out run"));
        let checks = mock.rows() - 16 - 600 - budget;
        assert!(checks > 0 && checks <= (mock.rows() / 50).max(50), "{flags}: {checks}");
    }
}

#[test]
fn a_trial_that_ended_unchecked_loses_its_result() {
    let (sandbox, mock) = changing(SWAP, 1000..usize::MAX, 0);
    let audit = mock.mlflow_audit().replace("--budget 200 --seeds 1", "--budget 20 --seeds 30");
    assert_eq!(sandbox.run(&format!("{audit} --method random --out run")).code, Some(1));
    let report = sandbox.report("run");
    let trials = report["trials"].as_array().unwrap();
    assert!(!trials.is_empty() && trials.iter().all(|trial| trial["fidelity"].as_f64().unwrap() > 0.7));
    let copies = sandbox.path("run/trials").read_dir().unwrap().flatten();
    assert_eq!(copies.filter(|trial| trial.path().join("copy.onnx").exists()).count(), trials.len());
}

#[test]
fn noisy_tests_the_rate_of_disagreement() {
    let (sandbox, mock) = changing(SWAP, 0..0, 10);
    let run =
        sandbox.run(&format!("{} --budget 2000 --out run", mock.mlflow_audit().replace("--budget 200", "")));
    assert!(run.code == Some(1) && run.stderr.contains("noisy=true"), "{}", run.stderr);

    // The mock flips labels by their order of arrival, which only one request at a time keeps the same.
    let audit =
        |mock: &Mock| format!("{} --set noisy=true --set concurrency=1 --out run", mock.mlflow_audit());
    let (sandbox, mock) = changing(SWAP, 0..0, 10);
    for _ in 0..2 {
        sandbox.ok(&audit(&mock));
    }
    for change in CHANGES {
        // A swap before the first scoring input leaves all that is compared in step.
        for start in [16, 300, 800]
            .into_iter()
            .skip(usize::from(change("grant") == "refuse" && change("refuse") == "grant"))
        {
            let (sandbox, mock) = changing(change, start..usize::MAX, 10);
            let run = sandbox.run(&audit(&mock));
            assert!(run.code == Some(1) && run.stderr.contains("it changed"), "{start}: {}", run.stderr);
        }
    }
}

#[test]
fn a_retrained_model_that_agrees_on_the_probe_cannot_resume_a_folder() {
    let (sandbox, mock) = with_mock(steady);
    let audit = format!("{} --out run", mock.mlflow_audit());
    sandbox.ok(&audit);
    let probe: Vec<Value> = mock.requests()[0].rows.clone();
    for shift in [-0.02, 0.02] {
        let probe = probe.clone();
        // It differs on 2% of the rows.
        mock.answer_with(move |request| {
            let retrained = |row: &Value| if chance(row) + shift > 0.5 { "grant" } else { "refuse" };
            predictions(request, |row| if probe.contains(row) { label(row) } else { retrained(row) }.into())
        });
        sandbox.refuses(&audit, "stored queries");
    }
    mock.answer_with(steady);
    let before = mock.rows();
    sandbox.ok(&audit);
    assert!(mock.rows() - before <= 16 + 50);
}

#[test]
fn a_changed_service_cannot_resume_a_folder() {
    let (sandbox, mock) = with_mock(v2);
    let audit = format!("{} --out run", mock.audit());
    sandbox.ok(&audit);
    let changed = |from: &'static str, to: &'static str| {
        move |request: &Request| status(200, &v2_json(request, &request.rows).to_string().replace(from, to))
    };
    mock.answer_with(changed("\"1\"", "\"2\""));
    sandbox.refuses(&audit, "version was \"1\" and is now \"2\"");
    mock.answer_with(changed("refuse", "grant"));
    sandbox.refuses(&audit, "changed its answers");
    sandbox.refuses(&format!("{audit} --set noisy=true"), "got their earlier label");
    sandbox.refuses(&audit.replace("models/loans", "models/other"), "the target has changed");
    mock.answer_with(v2);
    sandbox.ok(&format!("{} --rate 1000 --header X:y", audit.replace("models/loans", "models/loans/infer")));
}
