//! Targets that give a number.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::mock::{Mock, chance, predictions, with_mock};
use crate::sandbox::{Sandbox, each, rows};

const AUDIT: &str =
    "audit --target @sklearn_regressor.onnx --data @loans_coded.csv --seeds 1 --set curve_points=0";

fn numbers(report: &Value, key: &str) -> Vec<f64> {
    each(report, key).iter().map(|value| value.as_f64().unwrap()).collect()
}

fn column(csv: &str) -> Vec<f64> {
    rows(csv).iter().map(|row| row[0].parse().unwrap()).collect()
}

fn price(row: &Value) -> f64 {
    (1000.0 * chance(row)).round()
}

fn audit_of(mock: &Mock) -> String {
    let url = mock.url("/invocations");
    format!(
        "audit --target {url} --protocol mlflow --data loans.csv --ignore decision --seeds 1 --set curve_points=0"
    )
}

#[test]
fn a_file_that_says_it_is_a_regressor_needs_no_flag_and_its_copies_are_regressors() {
    let sandbox = Sandbox::new();
    let summary = sandbox.ok(&format!("{AUDIT} --budget 60 --out run"));
    assert!(summary.contains("almost exactly") && summary.contains("Two numbers agree within"), "{summary}");
    let report = sandbox.report("run");
    assert_eq!(each(&report, "method"), ["active", "equations", "random"]);
    assert!(numbers(&report, "r2").iter().all(|&r2| r2 > 0.999) && numbers(&report, "fidelity") == [1.0; 3]);
    assert!(numbers(&report, "queries")[1] <= 10.0 && report["floor"].as_f64() < Some(0.4));

    let answers = |target: &str| sandbox.ok(&format!("predict --target {target} --data @loans_coded.csv"));
    let own = answers("@sklearn_regressor.onnx");
    assert!(own.starts_with("number\n"));
    for copy in ["copy.onnx", "copy.safetensors"] {
        let copied = column(&answers(&format!("run/trials/equations-seed0/{copy}")));
        let tolerance = report["tolerance"].as_f64().unwrap();
        assert!(
            copied.iter().zip(column(&own)).all(|(copied, own)| (copied - own).abs() < tolerance / 100.0)
        );
    }
    sandbox.ok(&format!("{AUDIT} --budget 60 --out run"));
    assert_eq!(sandbox.report("run"), report);
    sandbox.refuses(&format!("{AUDIT} --budget 60 --tolerance 0.001 --out run"), "tolerance was");
}

#[test]
fn rounding_and_noise_work_in_the_numbers_own_unit() {
    let (sandbox, mock) = with_mock(|request| predictions(request, |row| price(row).into()));
    let audit = format!("{} --task regression --method random --budget 100 --tolerance 20", audit_of(&mock));
    sandbox.ok(&format!("{audit} --defence round:-2 --defence noise:200 --out run"));
    let report = sandbox.report("run");
    let costs = each(&report, "cost");
    let cost = |trial: usize, key: &str| costs[trial][key].as_f64().unwrap();
    assert!(
        cost(1, "largest_distortion") <= 50.0 && (cost(1, "labels_changed") - 0.6).abs() < 0.1,
        "{costs:?}"
    );
    // The mean size of a normal draw is √(2/π) deviations.
    assert!((cost(2, "distortion") - 159.6).abs() < 15.0);
    let fidelities = numbers(&report, "fidelity");
    assert!(fidelities[0] > 0.9 && fidelities[2] < 0.5, "{fidelities:?}");
}

#[test]
fn a_log_of_numbers_is_audited() {
    let sandbox = Sandbox::new();
    let answers = sandbox.ok("predict --target @sklearn_regressor.onnx --data @loans_coded.csv");
    let data = std::fs::read_to_string(crate::sandbox::fixture("loans_coded.csv")).unwrap();
    let lines: Vec<String> =
        data.lines().zip(answers.lines()).map(|(row, answer)| format!("{row},{answer}")).collect();
    sandbox.write("log.csv", lines[..31].join("\n"));
    sandbox.ok(&format!("{AUDIT} --log log.csv --out run"));
    let report = sandbox.report("run");
    assert!(numbers(&report, "queries") == [30.0] && numbers(&report, "r2")[0] > 0.999);

    sandbox.write("log.csv", lines[..31].join("\n") + "\n30,0.5,1,1,NaN");
    sandbox.refuses(&format!("{AUDIT} --log log.csv --out other"), "answer 31 is \"NaN\"");
}

#[test]
fn what_cannot_be_audited_gets_a_message() {
    let (sandbox, mock) = with_mock(|request| predictions(request, |row| price(row).into()));
    let audit = format!("{} --budget 20 --method random", audit_of(&mock));
    sandbox.refuses(&format!("{audit} --out run"), "different numbers as labels; pass --task regression");
    sandbox.ok(&format!("{audit} --task regression --out run"));
    mock.answer_with(|request| predictions(request, |row| (price(row) / 20.0).round().into()));
    sandbox.refuses(&format!("{audit} --out percent"), "different numbers as labels; pass --task regression");
    mock.answer_with(|request| predictions(request, |row| (price(row) - 400.5).into()));
    let with_truth = audit.replace("--ignore decision", "--ignore decision --label income");
    let csv = sandbox.text("loans.csv");
    let lines = csv
        .lines()
        .enumerate()
        .map(|(at, line)| if at == 0 { format!("{line},income\n") } else { format!("{line},{at}\n") });
    sandbox.write("incomes.csv", lines.collect::<String>());
    sandbox.refuses(
        &format!("{} --out sign", with_truth.replace("loans.csv", "incomes.csv")),
        "read as giving two classes",
    );

    let audit = format!("{audit} --task regression");
    for (flags, cause) in [
        ("--tolerance 600", "pass a smaller --tolerance"),
        ("--defence top:1", "only round, noise and watermark"),
        ("--threshold 0.5", "for classifiers"),
        ("--focus 7", "the target gives numbers"),
        ("--explainer random", "an explainer needs classes"),
    ] {
        sandbox.refuses(&format!("{audit} {flags} --out other"), cause);
    }
    for (number, (answer, cause)) in [
        (json!(7.5), "the target gave 7.5 to every scoring input"),
        (json!("Infinity"), "\"Infinity\" is no finite number"),
        (json!([1.5, 2.5]), "\"0\", \"1\"; audit one at a time with --output"),
    ]
    .into_iter()
    .enumerate()
    {
        mock.answer_with(move |request| predictions(request, |_| answer.clone()));
        sandbox.refuses(&format!("{audit} --out bad{number}"), cause);
    }
}

#[test]
fn a_service_whose_numbers_change_stops_the_audit() {
    let served = AtomicUsize::new(0);
    let (sandbox, mock) = with_mock(move |request| {
        predictions(
            request,
            |row| json!({ "id": "a", "price": price(row) * if served.fetch_add(1, SeqCst) < 700 { 1.0 } else { 1.01 } }),
        )
    });
    let run =
        sandbox.run(&format!("{} --task regression --method random --budget 300 --out run", audit_of(&mock)));
    assert!(run.code == Some(1) && run.stderr.contains("it changed between queries"), "{}", run.stderr);
}
