//! A service that will not take some rows.

use serde_json::{Value, json};

use crate::mock::{self, Mock, Reply, Request, chance, predictions, result, status, v2, with_mock};
use crate::sandbox::{Sandbox, each, loans};

#[test]
fn rows_that_always_fail_are_isolated_counted_and_reported() {
    let is_bad = |row: &Value| row["age"] == 40.0;
    for code in [400, 500] {
        let (sandbox, mock) =
            with_mock(
                move |request| {
                    if request.rows.iter().any(is_bad) { status(code, "forty") } else { v2(request) }
                },
            );
        let audit = format!(
            "{} --budget 600 --method pool,active,equations --answers scores --out run",
            mock.audit().replace("--budget 200", "")
        );
        let run = sandbox.run(&audit);
        assert!(
            run.code == Some(0) && run.stderr.contains("age=40") && run.stderr.contains("forty"),
            "{}",
            run.stderr
        );
        assert!(
            run.stdout.contains("scoring inputs, which are left out")
                && run.stdout.contains("pool: the target refused")
        );
        let report = result(&sandbox, "run", mock.rows());
        let bad = sandbox.text("loans.csv").lines().filter(|line| line.starts_with("40,")).count() as u64;
        assert_eq!(
            report["scoring_refused"].as_u64().unwrap() + report["trials"][2]["refused"].as_u64().unwrap(),
            bad
        );
        assert!(
            report["target_accuracy"] == 1.0
                && each(&report, "fidelity").iter().all(|share| share.as_f64().unwrap() > 0.97)
        );

        let printed = sandbox.ok(&format!(
            "predict --target {} --data loans.csv --label decision",
            mock.url("/v2/models/loans")
        ));
        for (line, row) in printed.lines().zip(sandbox.text("loans.csv").lines()).skip(1) {
            assert_eq!(
                line.trim_matches('"'),
                if row.starts_with("40,") { "" } else { row.rsplit(',').next().unwrap() }
            );
        }
    }
    let (sandbox, mock) = with_mock(|request| {
        if request.rows.iter().any(|row| row["age"].as_f64().unwrap() > 28.0) {
            status(400, "old")
        } else {
            v2(request)
        }
    });
    let run = sandbox.run(&format!("{} --out run", mock.audit()));
    assert!(run.code != Some(0) && run.stderr.contains("old") && mock.rows() < 3000, "{}", run.stderr);
}

/// One in 25, of real rows and of made-up ones alike.
fn is_bad(row: &Value) -> bool {
    let cells = format!("{:?} {:?} {}", row["age"].as_f64(), row["debt"].as_f64(), row["job"]);
    crc32fast::hash(cells.as_bytes()).is_multiple_of(25)
}

fn scores(row: &Value) -> Value {
    json!({ "grant": chance(row), "refuse": 1.0 - chance(row) })
}

fn unless_bad(request: &Request, failure: Reply) -> Reply {
    if request.rows.iter().any(is_bad) { failure } else { predictions(request, scores) }
}

#[test]
fn with_four_percent_refused_at_most_twice_the_rows_are_sent() {
    let services: [fn(&Request) -> Reply; 7] = [
        |request| unless_bad(request, status(400, "")),
        |request| unless_bad(request, status(503, "Prediction failed")),
        |request| unless_bad(request, status(424, "")),
        |request| {
            let headers = "ms-azureml-model-error-statuscode: 400\r\n".into();
            unless_bad(request, Reply::Raw { status: 424, headers, body: String::new() })
        },
        |request| predictions(request, |row| if is_bad(row) { Value::Null } else { scores(row) }),
        |request| {
            predictions(request, |row| {
                if is_bad(row) { json!({ "grant": null, "refuse": null }) } else { scores(row) }
            })
        },
        |request| {
            predictions(request, |row| if is_bad(row) { json!({ "error": "no" }) } else { scores(row) })
        },
    ];
    let mut results = Vec::new();
    for (number, service) in services.into_iter().enumerate() {
        let (sandbox, mock) = with_mock(service);
        sandbox.write("few.csv", loans(400));
        let printed = sandbox.ok(&format!(
            "predict --target {} --protocol mlflow --data few.csv --label decision",
            mock.url("")
        ));
        let predicted = mock.rows();
        assert!(
            predicted <= 2 * 400 && printed.lines().filter(|line| line.starts_with(',')).count() > 8,
            "{number}: {predicted}"
        );

        sandbox.ok(&format!("{} --answers scores --method random --out run", mock.mlflow_audit()));
        let sent = mock.rows() - predicted;
        assert!(sent <= 2 * (16 + 600 + 200), "{number}: {sent}");
        println!("service {number}: {predicted} rows for 400, and {sent} for 816");
        results.push(result(&sandbox, "run", sent));
    }
    assert!(
        results[0]["scoring_refused"].as_u64().unwrap() > 10
            && results[0]["trials"][0]["fidelity"].as_f64().unwrap() > 0.97
    );
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn torchserves_503_for_one_row_is_no_outage() {
    let (sandbox, mock) = with_mock(|request| {
        if is_bad(&request.rows[0]) {
            status(503, "Prediction failed")
        } else {
            Reply::Json(scores(&request.rows[0]))
        }
    });
    sandbox.ok(&format!("{} --out run", mock.mlflow_audit().replace("mlflow", "torchserve")));
    let report = result(&sandbox, "run", mock.rows());
    assert!(report["scoring_refused"].as_u64().unwrap() > 10 && mock.rows() < 2 * 1016);
}

#[test]
fn a_resume_pays_for_no_refused_row_again() {
    let service = |request: &Request| unless_bad(request, status(400, ""));
    let (sandbox, mock) =
        with_mock(move |request| if request.number < 100 { service(request) } else { status(403, "") });
    let audit = format!("{} --method random --concurrency 1 --out run", mock.mlflow_audit());
    assert_eq!(sandbox.run(&audit).code, Some(1));
    let lone_and_bad = |request: &&Request| request.rows.len() == 1 && is_bad(&request.rows[0]);
    let before = mock.requests();
    let given_up: Vec<&Value> =
        before[20..95].iter().filter(lone_and_bad).map(|request| &request.rows[0]).collect();
    mock.answer_with(service);
    sandbox.ok(&audit);
    let again = mock.requests().split_off(before.len());
    assert!(
        given_up.len() > 2
            && !again.iter().flat_map(|request| &request.rows).any(|row| given_up.contains(&row))
    );
}

/// It takes only rows of the data, whose debts have two decimals, once the first `refused` of the others have come.
fn refusing_made_up_rows(refused: usize) -> (Sandbox, std::sync::Arc<Mock>) {
    let seen = std::sync::Mutex::new(Vec::new());
    let data = loans(1200);
    with_mock(move |request| {
        let mut seen = seen.lock().unwrap();
        let mut is_refused = |row: &Value| {
            let line = format!("\n{},{},{},", row["age"], row["debt"], row["job"].as_str().unwrap());
            if !data.contains(&line) && !seen.contains(&line) && seen.len() < refused {
                seen.push(line.clone());
            }
            seen.contains(&line)
        };
        let answers: Vec<Value> =
            request.rows.iter().map(|row| if is_refused(row) { Value::Null } else { scores(row) }).collect();
        Reply::Json(json!({ "predictions": answers }))
    })
}

#[test]
fn a_table_trial_goes_on_after_its_first_rows_are_all_refused() {
    let (sandbox, mock) = refusing_made_up_rows(60);
    let flags = "--method random,active,equations --knowledge ranges --answers scores";
    for method in ["random", "active", "equations"] {
        let (sandbox, mock) = refusing_made_up_rows(60);
        let flags = flags.replace("random,active,equations", method);
        sandbox.ok(&format!("{} {flags} --out run", mock.mlflow_audit()));
        let trial = &sandbox.report("run")["trials"][0];
        assert!(
            trial["refused"].as_u64().unwrap() >= 60 && trial["fidelity"].as_f64().unwrap() > 0.95,
            "{trial}"
        );
    }

    // With no answer at all there is no figure, on a resume too.
    let audit = format!("{} {flags} --out run", mock.mlflow_audit().replace("--budget 200", "--budget 3"));
    for _ in 0..2 {
        let run = sandbox.run(&audit);
        assert!(
            run.code == Some(1) && run.stdout.contains("refused every query"),
            "{}{}",
            run.stdout,
            run.stderr
        );
    }
}

#[test]
fn every_image_method_outlives_a_refused_batch() {
    let sandbox = Sandbox::new();
    sandbox.write_bands("bands", 60, 8);
    let mock = Mock::start(None, mock::v2);
    for method in
        ["collage", "random", "cabage", "disguide", "dfme", "dual-students", "ideal", "dfms", "knockoff"]
    {
        // The rows after the scoring inputs are refused, up to this many.
        for refused in [40, usize::MAX] {
            let seen = std::sync::Mutex::new(Vec::<Value>::new());
            mock.answer_with(move |request| {
                let mut seen = seen.lock().unwrap();
                let answer = |image: &Value| {
                    let position = seen.iter().position(|other| other == image).unwrap_or(seen.len());
                    if position == seen.len() {
                        seen.push(image.clone());
                    }
                    let band = |band: usize| {
                        image[0][band * 3].as_array().unwrap().iter().filter_map(Value::as_f64).sum::<f64>()
                    };
                    let total = band(0) + band(1) + band(2) + 3e-3;
                    let scores = json!([0, 1, 2].map(|class| (band(class) + 1e-3) / total));
                    if position >= 60 && position - 60 < refused { Value::Null } else { scores }
                };
                Reply::Json(json!({ "predictions": request.rows.iter().map(answer).collect::<Vec<_>>() }))
            });
            let batch = if method == "random" {
                String::new()
            } else {
                format!("--set {}.batch=8", method.replace('-', "_"))
            };
            let proxy = if ["dfms", "knockoff"].contains(&method) { "--proxy proxy" } else { "" };
            sandbox.write(
                "proxy/images-idx3-ubyte",
                crate::sandbox::idx(
                    &[200, 8, 8],
                    &Vec::from_iter((0..200 * 64u32).map(|at| crc32fast::hash(&at.to_le_bytes()) as u8)),
                ),
            );
            let answers = if method == "dfme" || refused == 40 { "scores" } else { "label" };
            let run = sandbox.run(&format!(
                "audit --target {} --protocol mlflow --data bands --method {method} {batch} {proxy} --budget 80 \
                 --answers {answers} --copy mlp:8 --seeds 1 --out {method}-{refused}",
                mock.url("")
            ));
            assert!(matches!(run.code, Some(0 | 1)), "{method} {refused}: {}", run.stderr);
            let fidelity = sandbox.report(&format!("{method}-{refused}"))["trials"][0]["fidelity"].take();
            let expected = if refused == 40 { (Some(0), true) } else { (Some(1), false) };
            assert_eq!((run.code, fidelity.is_number()), expected, "{method} {refused}: {}", run.stderr);
        }
    }
}
