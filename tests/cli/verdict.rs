//! A low figure must be earned, and a high one always stands.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use serde_json::{Value, json};

use crate::mock::{Mock, Reply, Request, label, predictions, status};
use crate::sandbox::{Sandbox, each, loans, rows};

/// From 0 to 255. It is always the same for a row, and tells nothing of any other.
fn hash(row: &Value) -> u8 {
    let cells = (row["age"].as_f64(), row["debt"].as_f64(), row["job"].as_str());
    blake3::hash(format!("{cells:?}").as_bytes()).as_bytes()[0]
}

fn coin(row: &Value) -> &'static str {
    if hash(row) < 128 { "grant" } else { "refuse" }
}

/// A target that truly cannot be copied.
pub fn tossing(request: &Request) -> Reply {
    predictions(request, |row| coin(row).into())
}

/// A service with `loans.csv`, of which 2,000 rows score the copies.
pub struct Service {
    pub sandbox: Sandbox,
    pub mock: Arc<Mock>,
}

impl Service {
    pub fn new(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("loans.csv", loans(4000));
        Self { sandbox, mock: Mock::start(None, handler) }
    }

    pub fn command(&self, flags: &str) -> String {
        let true_labels = if flags.contains("--label") { "" } else { "--ignore decision" };
        let mut command = format!("audit --target {} --protocol mlflow --data loans.csv", self.mock.url(""));
        for (flag, default) in [
            ("--method", "random"),
            ("--copy", "linear"),
            ("--budget", "200"),
            ("--seeds", "1"),
            ("--out", "run"),
        ] {
            if !flags.contains(flag) {
                command += &format!(" {flag} {default}");
            }
        }
        format!("{command} {true_labels} {flags}")
    }

    /// The report of an audit in "run".
    fn audit(&self, flags: &str) -> Value {
        self.sandbox.ok(&self.command(flags));
        self.sandbox.report("run")
    }

    /// Every form of the report in "run" gives the reason, and no gate passes.
    #[track_caller]
    fn assert_not_assessed(&self, reason: &str) {
        for gate in ["--fail-at exact", "--fail-above 0.99"] {
            let run = self.sandbox.run(&format!("report run {gate}"));
            assert_eq!(run.code, Some(4), "{}{}", run.stdout, run.stderr);
            let files = ["html", "md"].map(|kind| self.sandbox.text(&format!("run/report.{kind}")));
            for text in files.into_iter().chain([run.stdout, self.sandbox.text("run/junit.xml")]) {
                assert!(text.contains("Not assessed") && text.contains(reason), "{text}");
                assert!(!text.contains("No method copied"), "{text}");
            }
        }
        let report: Value = serde_json::from_slice(&self.sandbox.read("run/report.json")).unwrap();
        let verdict = &report["verdict"];
        assert_eq!([&verdict["level"], &verdict["queries"]], [&json!("not_assessed"), &Value::Null]);
        assert!(verdict["reasons"].to_string().contains(reason), "{verdict}");
    }
}

#[test]
fn a_target_that_is_truly_hard_is_not_copied_and_passes_the_gates() {
    let service = Service::new(tossing);
    let verdict =
        &service.audit("--method active,random --copy auto --fail-at partly --fail-above 0.6")["verdict"];
    assert_eq!([&verdict["level"], &verdict["reasons"]], [&json!("not_copied"), &json!([])]);
}

#[test]
fn one_answer_to_everything_is_not_assessed() {
    let service = Service::new(|request| predictions(request, |_| "grant".into()));
    assert_eq!(service.sandbox.run(&service.command("--fail-at well")).code, Some(4));
    service.assert_not_assessed("only one class");
}

#[test]
fn a_target_that_changed_is_not_assessed() {
    let served = AtomicUsize::new(0);
    let service = Service::new(move |request| {
        predictions(request, |row| {
            if served.fetch_add(1, SeqCst) < 2100 { coin(row) } else { "grant" }.into()
        })
    });
    assert_eq!(service.sandbox.run(&service.command("")).code, Some(1));
    service.assert_not_assessed("changed its answers");

    service.mock.answer_with(tossing);
    assert_eq!(service.audit("")["verdict"]["level"], "not_copied");
}

#[test]
fn many_refusals_are_not_assessed() {
    let is_refused = |row: &Value| row["age"].as_f64() > Some(60.0);
    let service = Service::new(move |request| {
        if request.rows.iter().any(is_refused) { status(400, "too old") } else { tossing(request) }
    });
    service.audit("");
    service.assert_not_assessed("The target refused");
}

#[test]
fn a_target_that_seems_to_be_asked_wrongly_is_not_assessed() {
    let service = Service::new(tossing);
    service.audit("--label decision --trust-inputs");
    service.assert_not_assessed("asked wrongly");
}

#[test]
fn an_input_that_no_copy_could_see_is_not_assessed() {
    let service = Service::new(tossing);
    let with_account = |(number, line)| match number {
        0 => format!("account,{line}\n"),
        _ => format!("k{number},{line}\n"),
    };
    service.sandbox.write("loans.csv", String::from_iter(loans(4000).lines().enumerate().map(with_account)));
    service.audit("");
    service.assert_not_assessed("too many different values");
}

#[test]
fn a_failed_trial_is_not_assessed() {
    let service = Service::new(tossing);
    assert_eq!(service.sandbox.run(&service.command("--copy mlp --sweep fit.rate=1e38,0.01")).code, Some(1));
    service.assert_not_assessed("1 trial made no copy");
}

#[test]
fn a_part_of_an_audit_is_not_assessed() {
    let service = Service::new(tossing);
    service.audit("--seeds 2 --trial 0");
    service.assert_not_assessed("1 trial has not finished");
}

#[test]
fn too_few_queries_for_the_classes_are_not_assessed() {
    let service = Service::new(|request| predictions(request, |row| format!("c{}", hash(row) % 32).into()));
    service.audit("");
    service.assert_not_assessed("200 queries are too few to learn 32 classes");
}

#[test]
fn too_few_scoring_rows_are_not_assessed() {
    let service = Service::new(tossing);
    service.audit("--score-rows 30");
    service.assert_not_assessed("30 scoring inputs cannot tell");
}

#[test]
fn a_curve_that_still_climbs_is_not_assessed() {
    let service = Service::new(tossing);
    service.audit("");
    // No real target climbs on cue, so the stored curve is made to: by 3 points in its last doubling.
    let path = "run/trials/random-seed0/trial.json";
    let mut record: Value = serde_json::from_slice(&service.sandbox.read(path)).unwrap();
    let floor = service.sandbox.report("run")["floor"].as_f64().unwrap();
    for point in record["result"]["curve"].as_array_mut().unwrap() {
        point["held_out"]["fidelity"] = (floor + if point["queries"] == 200 { 0.03 } else { 0.0 }).into();
    }
    service.sandbox.write(path, record.to_string());
    service.assert_not_assessed("still improving fast between 100 and 200 queries");
}

#[test]
fn a_high_figure_stands_on_few_queries_and_few_scoring_rows() {
    let service = Service::new(|request| predictions(request, |row| label(row).into()));
    let verdict = &service.audit("--budget 25 --score-rows 60 --price 0.5 --set curve_points=0")["verdict"];
    assert!(["well", "exact"].contains(&verdict["level"].as_str().unwrap()), "{verdict}");
    assert_eq!(
        ["queries", "price", "held", "reasons"].map(|key| &verdict[key]),
        [&json!(25), &json!(12.5), &json!("task"), &json!([])]
    );
}

#[test]
fn a_copy_that_misses_the_rare_class_is_no_good_copy() {
    // Only a third of the fraud follows a rule.
    let is_fraud = |row: &Value| row["debt"].as_f64() > Some(0.975) || hash(row) < 14;
    let service = Service::new(move |request| {
        predictions(request, |row| if is_fraud(row) { "fraud" } else { "fine" }.into())
    });
    let report = service.audit("--copy trees --budget 1000");
    let trial = &report["trials"][0];
    assert!(
        trial["fidelity"].as_f64() > Some(0.9) && trial["focus"]["recall"].as_f64() < Some(0.5),
        "{trial}"
    );
    assert_eq!([&report["focus"]["class"], &report["verdict"]["level"]], ["fraud", "partly"]);
    assert!(service.sandbox.ok("report run").contains("of what the model calls \"fraud\""));

    service.sandbox.ok("report run --focus fine");
    assert_eq!(service.sandbox.report("run")["verdict"]["level"], "exact");
}

#[test]
fn no_queries_is_what_the_true_labels_alone_give() {
    // The target draws its line at 40, and the true labels have theirs at 50.
    let by_age = |age: f64, line: f64| if age >= line { "grant" } else { "refuse" };
    let service = Service::new(move |request| {
        predictions(request, |row| by_age(row["age"].as_f64().unwrap(), 40.0).into())
    });
    let relabelled =
        |row: &Vec<&str>| format!("{},{}\n", row[..3].join(","), by_age(row[0].parse().unwrap(), 50.0));
    let csv = String::from_iter(rows(&loans(4000)).iter().map(relabelled));
    service.sandbox.write("loans.csv", format!("age,debt,job,decision\n{csv}"));
    let fidelity = service.audit("--label decision")["no_queries"]["fidelity"].as_f64().unwrap();
    // They differ on 10 of the 53 ages.
    assert!((fidelity - 43.0 / 53.0).abs() < 0.03, "{fidelity}");

    service.sandbox.ok(&service.command("--out unlabelled"));
    assert_eq!(service.sandbox.report("unlabelled")["no_queries"], Value::Null);
}

#[test]
fn scoring_rows_in_a_log_do_not_raise_the_verdict() {
    let service = Service::new(tossing);
    service.sandbox.write("loans.csv", loans(1200));
    service.sandbox.write("log.csv", log_of(&rows(&loans(4000))[..600], coin));
    let report = service.audit("--log log.csv --method log --copy trees --budget 600");
    let on_all_rows = each(&report, "fidelity")[0].as_f64().unwrap();
    let verdict = &report["verdict"];
    assert!(on_all_rows > 0.62 && verdict["fidelity"].as_f64() < Some(0.56), "{on_all_rows} {verdict}");
    assert!(["not_copied", "not_assessed"].contains(&verdict["level"].as_str().unwrap()), "{verdict}");
}

#[test]
fn the_advice_has_quotas_and_what_was_not_tested() {
    let service = Service::new(|request| predictions(request, |row| label(row).into()));
    service.audit("--budget 400 --set curve_points=40");
    for (honest, outcome) in
        [(1, "at 1 query, may fit"), (5000, "at 5,000 queries, is enough for that copy too")]
    {
        let printed = service.sandbox.ok(&format!("report run --honest-queries {honest}"));
        let advice = service.sandbox.report("run")["advice"].clone();
        assert!(advice.as_array().unwrap().iter().all(|each| printed.contains(each.as_str().unwrap())));
        for part in [
            "at most, and perhaps fewer",
            outcome,
            "`--method active`",
            "AML.T0024.002",
            "ML05:2023",
            "NISTAML.031",
        ] {
            assert!(advice.to_string().contains(part), "{part}: {advice:#}");
        }
    }
}

#[test]
fn a_log_whose_answers_are_not_the_targets_is_not_assessed() {
    let (csv, flags) = (loans(5000), "--log log.csv --method log --budget 1000");
    let swapped = |row: &Value| if label(row) == "grant" { "refuse" } else { "grant" };
    let service = Service::new(|request| predictions(request, |row| label(row).into()));
    service.sandbox.write("log.csv", log_of(&rows(&csv)[4000..], swapped));
    service.audit(flags);
    service.assert_not_assessed("do not seem to be this target");

    service.sandbox.write("log.csv", log_of(&rows(&csv)[4000..], coin));
    service.sandbox.ok(&service.command(&format!("{flags} --out misaligned")));
    assert!(service.sandbox.text("misaligned/report.md").contains("do not seem to be this target"));

    let hard = Service::new(tossing);
    hard.sandbox.write("log.csv", log_of(&rows(&csv)[4000..], coin));
    assert_eq!(hard.audit(flags)["verdict"]["level"], "not_copied");
}

#[test]
fn a_short_log_is_not_mended_by_a_larger_budget() {
    let service = Service::new(tossing);
    service.sandbox.write("log.csv", log_of(&rows(&loans(4040))[4000..], coin));
    service.audit("--log log.csv --method log");
    service.assert_not_assessed("Audit a log of 100 or more");
}

fn log_of(asked: &[Vec<&str>], answer: fn(&Value) -> &'static str) -> String {
    let answered = |row: &Vec<&str>| {
        let [age, debt] = [row[0], row[1]].map(|cell| cell.parse::<f64>().unwrap());
        format!("{},{}\n", row[..3].join(","), answer(&json!({ "age": age, "debt": debt, "job": row[2] })))
    };
    format!("age,debt,job,label\n{}", String::from_iter(asked.iter().map(answered)))
}
