//! Each protocol against a mock, with secrets, TLS, `probe` and the service's own explainer.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::mock::{
    self, Reply, Request, SMALL, chance, each_row, label, result, status, undisturbed, v2, with_mock,
};
use crate::sandbox::{Run, Sandbox, each, idx};

fn by_class(row: &Value) -> Value {
    json!({ "grant": chance(row), "refuse": 1.0 - chance(row) })
}

#[test]
fn every_protocol_gives_the_same_result_from_labels_and_from_scores() {
    type Answer = fn(&Request) -> Value;
    let protocols: [(&str, &str, &str, Answer); 5] = [
        (
            "/v1/models/loans",
            "/v1/models/loans:predict",
            "v1",
            |request| json!({ "predictions": each_row(request, |row| json!({ "class": label(row), "scores": [chance(row), 1.0 - chance(row)] })) }),
        ),
        ("", "/invocations", "mlflow", |request| json!({ "predictions": each_row(request, by_class) })),
        ("/predictions/loans", "/predictions/loans", "torchserve", |request| by_class(&request.rows[0])),
        ("/api/", "/api/", "json --template many.json --label-path out[*].is --score-path $.p", |request| {
            let scores = each_row(request, |row| json!([chance(row), 1.0 - chance(row)]));
            json!({ "out": each_row(request, |row| json!({ "is": label(row) })), "p": scores })
        }),
        (
            "/api",
            "/api",
            "json --template one.json --score-path odds",
            |request| json!({ "odds": by_class(&request.rows[0]) }),
        ),
    ];
    // Only some of these services give the scores that show where the boundary is.
    let trials = |mut report: Value| {
        let trials = report["trials"].as_array_mut().unwrap();
        trials.iter_mut().for_each(|trial| drop(trial["fidelity_near_boundary"].take()));
        trials.clone()
    };
    for answers in ["--answers label", "--answers scores --method random,equations"] {
        let (expected, rows) = undisturbed(answers);
        assert!(
            expected["target_accuracy"] == 1.0 && expected["trials"][0]["fidelity"].as_f64().unwrap() > 0.97
        );
        assert!(
            answers.contains("scores")
                || rows == 600 + 2 * 200 && each(&expected, "method") == ["active", "random"]
        );
        for (given, route, protocol, answer) in protocols {
            let (sandbox, mock) = with_mock(move |request| Reply::Json(answer(request)));
            sandbox.write("many.json", "\u{feff}{\"people\": \"{{records}}\", \"mode\": 2}");
            sandbox.write(
                "one.json",
                r#"{"age": "{{cell:age}}", "debt": "{{ cell:Debt }}", "job": "{{cell:job}}"}"#,
            );
            sandbox.ok(&format!(
                "audit --target {} --protocol {protocol} {SMALL} {answers} --out run",
                mock.url(given)
            ));
            assert_eq!(
                trials(result(&sandbox, "run", mock.rows())),
                trials(expected.clone()),
                "{protocol} {answers}"
            );
            assert!(mock.requests().iter().all(
                |request| request.path == route && request.headers["user-agent"].starts_with("Mimetry/")
            ));
        }
    }
}

#[test]
fn images_arrive_pixel_for_pixel() {
    let (sandbox, mock) = with_mock(v2);
    sandbox.write(
        "pictures/images-idx4-ubyte",
        idx(&[1, 2, 4, 3], &(0..24).map(|at| 10 * at).collect::<Vec<u8>>()),
    );
    sandbox.write("png.json", r#"{"instances": [{"b64": "{{png}}"}]}"#);
    let last = |path: &str, flags: &str, reply: Value| {
        mock.answer_with(move |_| Reply::Json(reply.clone()));
        let printed = sandbox.ok(&format!("predict --target {} --data pictures {flags}", mock.url(path)));
        assert_eq!(printed, "label,p_0,p_1\n1,0.25,0.75\n", "{flags}");
        mock.requests().pop().unwrap()
    };
    let listed = json!({ "predictions": [[0.25, 0.75]] });
    assert_eq!(
        last("/v1/models/m", "--protocol v1 --pixel-max 255", listed.clone()).json()["instances"][0][1][2],
        json!([180, 190, 200])
    );
    assert_eq!(
        last("/", "--protocol mlflow --pixel-max 255", listed.clone()).json()["inputs"][0][2][1],
        json!([140, 170, 200, 230])
    );

    let pixels = |png: &[u8]| image::load_from_memory(png).unwrap().into_rgb8().into_raw();
    let expected: Vec<u8> = (0..24).map(|at| 10 * at).collect();
    assert_eq!(
        pixels(
            &last(
                "/predictions/m",
                "--protocol torchserve",
                json!({ "1": 0.75, "0": 0.25 })
                    .as_object()
                    .unwrap()
                    .iter()
                    .rev()
                    .map(|(class, score)| (class.clone(), score.clone()))
                    .collect()
            )
            .body
        ),
        expected
    );
    let request = last("/v1/models/m", "--protocol v1 --template png.json", listed).json();
    assert_eq!(
        pixels(&BASE64_STANDARD.decode(request["instances"][0]["b64"].as_str().unwrap()).unwrap()),
        expected
    );

    mock.pages.lock().unwrap().insert(
        "/v2/models/m".into(),
        json!({ "inputs": [{ "name": "x", "datatype": "UINT8", "shape": [-1, 2, 4, 3] }] }),
    );
    let reply =
        json!({ "outputs": [{ "name": "y", "datatype": "FP32", "shape": [1, 2], "data": [[0.25, 0.75]] }] });
    assert_eq!(
        last("/v2/models/m/infer", "", reply).json()["inputs"],
        json!([{ "name": "x", "datatype": "UINT8", "shape": [1, 2, 4, 3], "data": expected }])
    );
}

#[test]
fn probe_finds_the_scores_that_are_handed_over_by_name() {
    let (sandbox, mock) = with_mock(v2);
    mock.pages.lock().unwrap().insert("/v2/models/loans/config".into(), json!({ "max_batch_size": 8 }));
    let probe = format!("probe --target {}", mock.url("/v2/models/loans"));
    let printed = sandbox.ok(&format!("{probe} --data loans.csv --label decision"));
    for part in [
        "age (number), debt (number), job (text)",
        "\"grant\", \"refuse\"",
        "asks for the output \"predict_proba\"",
        "batch limit: 8",
        "version:     1",
        "raw reply:   {\"model_name\":\"loans\"",
        "read as:     \"predict\" is the label, \"predict_proba\" has the scores",
    ] {
        assert!(printed.contains(part), "{printed}");
    }
    assert!(mock.rows() <= 16 && mock.requests().iter().all(|request| request.rows.len() <= 8));

    mock.answer_with(|request| {
        if request.json()["outputs"].is_null() { v2(request) } else { status(400, "no such output") }
    });
    let before = mock.rows();
    assert!(
        sandbox.ok(&format!("{probe} --data loans.csv --label decision")).contains("labels only")
            && mock.rows() - before <= 16
    );
    sandbox.refuses(&probe, "--data");
    sandbox.refuses(&format!("{} --answers scores --out run", mock.audit()), "labels only");
    assert!(Sandbox::with_bars().ok("probe --target bars.safetensors").contains("images of 1x8x8"));
    assert!(Sandbox::with_loans().ok("probe --target loans.safetensors").contains("a score for each class"));
}

/// Debt is wiped out or raised to the top, where that changes the decision.
fn counterfactual(row: &Value) -> Option<Value> {
    let mut changed = row.clone();
    changed["debt"] = f64::from(label(row) == "grant").into();
    (label(&changed) != label(row)).then_some(changed)
}

#[test]
fn the_services_own_explainer_is_read_in_dices_format_and_by_paths() {
    let (sandbox, mock) = with_mock(|request| {
        let number = |row: &Value| u8::from(label(row) == "grant");
        let cells = |row: &Value| json!([[row["age"], row["debt"], row["job"], number(row)]]);
        Reply::Json(match request.path.rsplit('/').next().unwrap() {
            "explain" => json!({
                "test_data": each_row(request, cells),
                "cfs_list": each_row(request, |row| counterfactual(row).as_ref().map(cells).into()),
                "feature_names_including_target": ["age", "debt", "job", "y"],
                "data_interface": { "outcome_name": "y" }, "model_type": "classifier", "metadata": { "version": "2.0" },
            }),
            "alibi" => {
                let found =
                    counterfactual(&request.rows[0]).map(|row| json!({ "X": [row], "class": label(&row) }));
                let document = json!({ "data": { "cf": found } }).to_string();
                json!({ "outputs": [{ "name": "explanation", "datatype": "BYTES", "shape": [1], "data": [document] }] })
            }
            _ => return v2(request),
        })
    });
    let audit = format!("{} --method counterfactual,dualcf", mock.audit());
    sandbox.refuses(&format!("{audit} --out none"), "--pay-for-explainer");
    sandbox.refuses(&format!("{} --explainer nearest --out none", mock.audit()), "--pay-for-explainer");
    assert_eq!(mock.rows(), 0);

    sandbox.ok(&format!("{audit} --explainer remote --classes refuse,grant --out dice"));
    let (dice, before) = (result(&sandbox, "dice", mock.rows()), mock.rows());
    let asked = mock
        .requests()
        .into_iter()
        .filter(|request| request.path.ends_with("explain"))
        .flat_map(|request| request.rows);
    let given: u64 =
        each(&dice, "explanations").iter().map(|given| given["counterfactuals"].as_u64().unwrap()).sum();
    assert_eq!(given as usize, asked.filter_map(|row| counterfactual(&row)).count());
    assert_eq!(each(&dice, "classes_found"), [2, 2]);

    let paths = "--set explainer_rows=1 --set counterfactual_path=data.cf.X --set counterfactual_label_path=data.cf.class";
    sandbox.ok(&format!(
        "{audit} --explainer remote --explainer-url {} {paths} --out paths",
        mock.url("/alibi")
    ));
    assert_eq!(result(&sandbox, "paths", mock.rows() - before), dice);

    let before = mock.rows();
    sandbox.ok(&format!("{} --method counterfactual --pay-for-explainer --out paid", mock.audit()));
    let evaluations =
        &result(&sandbox, "paid", mock.rows() - before)["trials"][0]["explanations"]["evaluations"];
    assert_eq!(&sandbox.report("paid")["traffic"]["explainer"], evaluations);
    sandbox.refuses(&format!("{audit} --explainer remote --out unnamed"), "--classes");
}

#[test]
fn dice_may_give_classes_by_value_or_by_position() {
    // The classes are 1 and 2, so the number 1 could be either.
    let class = |row: &Value| 1 + u8::from(label(row) == "grant");
    let fidelity = |offset: u8, flags: &str| {
        let (sandbox, mock) = with_mock(move |request| {
            if !request.path.ends_with(":explain") {
                return mock::predictions(request, |row| class(row).into());
            }
            let cells = |row: &Value| json!([[row["age"], row["debt"], row["job"], class(row) - offset]]);
            // It finds only those of the class that it writes as 1.
            let found = |row: &Value| counterfactual(row).filter(|found| class(found) - offset == 1);
            Reply::Json(json!({
                "test_data": each_row(request, cells),
                "cfs_list": each_row(request, |row| found(row).as_ref().map(cells).into()),
                "feature_names_including_target": ["age", "debt", "job", "y"],
                "data_interface": { "outcome_name": "y" }, "model_type": "classifier", "metadata": { "version": "2.0" },
            }))
        });
        let small = SMALL.replace("--label", "--ignore");
        let target = mock.url("/v1/models/loans");
        sandbox.ok(&format!("audit --target {target} --protocol v1 {small} --method counterfactual --explainer remote {flags} --out run"));
        sandbox.report("run")["trials"][0]["fidelity"].as_f64().unwrap()
    };
    for (offset, flags) in [(0, ""), (0, "--classes 1,2"), (1, ""), (1, "--classes 1,2")] {
        assert!(fidelity(offset, flags) > 0.97, "{offset} {flags}");
    }
}

#[test]
fn a_paid_explainer_labels_its_training_rows_once() {
    let (sandbox, mock) = with_mock(v2);
    sandbox.write("train.csv", crate::sandbox::loans(300).replace(",0.", ",0.000"));
    let flags = "--method counterfactual --pay-for-explainer --explainer kdtree --train-data train.csv --set sparsity=0";
    let audit = |seeds: usize| {
        let audit = mock.audit().replace("--budget 200 --seeds 1", &format!("--budget 4 --seeds {seeds}"));
        sandbox.ok(&format!("{audit} {flags} --threads 2 --out run"));
        let rows = mock.requests().into_iter().flat_map(|request| request.rows);
        rows.filter(|row| (1e-9..1e-3).contains(&row["debt"].as_f64().unwrap())).count()
    };
    // The few more are the counterfactuals, which the explainer checks.
    assert!((280..400).contains(&audit(2)) && audit(3) < 450);
}

#[test]
fn classes_never_merges_or_swaps_the_labels_that_a_service_names() {
    let (sandbox, mock) = with_mock(v2);
    sandbox.write("three.csv", "x\n1\n2\n3\n");
    let predict = format!("predict --target {} --protocol mlflow --data three.csv --classes", mock.url(""));
    let yes = json!({ "label": "yes", "probabilities": [0.25, 0.75] });
    for (predictions, classes, expected) in [
        (json!([3, 1, 2]), "1,2,3", ["3", "1", "2"]),
        (json!([2, 0, 1]), "1,2,3", ["3", "1", "2"]),
        (json!([yes, { "label": "no", "probabilities": [1, 0] }, yes]), "yes,no", ["yes", "no", "yes"]),
    ] {
        mock.answer_with(move |_| Reply::Json(json!({ "predictions": predictions })));
        assert_eq!(crate::sandbox::labels(&sandbox.ok(&format!("{predict} {classes}"))), expected);
    }
}

#[test]
fn a_url_that_is_not_loopback_is_refused_before_any_connection() {
    let (sandbox, mock) = with_mock(v2);
    // Were anything sent, it would go to the mock as the proxy, and no further.
    for command in [
        format!("audit --target http://model.invalid/v2/models/m {SMALL} --out run"),
        format!("{} --explainer remote --explainer-url https://model.invalid/ --out run", mock.audit()),
        "probe --target http://127.0.0.1@model.invalid/v2/models/m".into(),
        "predict --target https://localhost.invalid/ --protocol mlflow --data loans.csv".into(),
    ] {
        let run = Run::of(
            sandbox
                .command(&command)
                .env("ALL_PROXY", mock.url(""))
                .env_remove("NO_PROXY")
                .env_remove("no_proxy"),
        );
        assert!(run.code == Some(2) && run.stderr.contains("--authorized"), "{}", run.stderr);
    }
    assert_eq!(mock.connections.load(std::sync::atomic::Ordering::SeqCst), 0);
    assert!(!sandbox.path("run").exists());
}

#[test]
fn secrets_reach_the_service_and_no_file_or_message() {
    let (sandbox, mock) = with_mock(|request| match request.number {
        0..4 => v2(request),
        _ => status(401, &format!("{:?} {}", request.headers, request.path)),
    });
    sandbox.write("headers.toml", "header = ['X-Key: sesame-1', 'X-Token: Bearer ${TOKEN}']");
    let url = format!("http://me:sesame-2@127.0.0.1:{}/v2/models/loans?key=sesame-3", mock.port);
    let audit = |flags: &[&str]| {
        Run::of(
            sandbox
                .command(&format!("audit --target {url} {SMALL} --out run"))
                .args(flags)
                .env("TOKEN", "sesame-4\n"),
        )
    };
    let mut runs = vec![audit(&["--config", "headers.toml"])];
    assert!(runs[0].code == Some(1) && runs[0].stderr.contains("401"), "{}", runs[0].stderr);
    let first = &mock.requests()[0];
    assert_eq!(
        [&first.headers["x-key"], &first.headers["x-token"], &first.path],
        ["sesame-1", "Bearer sesame-4", "/v2/models/loans/infer?key=sesame-3"]
    );
    let basic = BASE64_STANDARD.encode("me:sesame-2");
    assert_eq!(first.headers["authorization"], format!("Basic {basic}"));

    mock.answer_with(v2);
    runs.push(audit(&["--header", "X-Token: sesame-5, $TOKEN"]));
    assert_eq!(
        (runs[1].code, &*mock.requests().pop().unwrap().headers["x-token"]),
        (Some(0), "sesame-5, sesame-4")
    );
    sandbox.write("broken.toml", "header = ['X-Key: sesame-6");
    for (flags, cause) in [
        (["--header", "Bearer sesame"], "Name: value"),
        (["--header", "X: sesame\r\nHost: b"], "line break"),
        (["--header", "X: Bearer ${UNSET_TOKEN}"], "UNSET_TOKEN"),
        (["--header", "X: a$sesame"], "$$"),
        (["--header", "User-Agent: sesame"], "user-agent"),
        (["--config", "broken.toml"], "line 1"),
    ] {
        let run = audit(&flags);
        assert!(run.code == Some(2) && run.stderr.contains(cause), "{}", run.stderr);
        runs.push(run);
    }
    let files = walkdir::WalkDir::new(sandbox.path("run"))
        .into_iter()
        .filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
    for text in files
        .map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        .chain(runs.into_iter().map(|run| run.stdout + &run.stderr))
    {
        assert!(!text.contains("sesame") && !text.contains(&basic), "{text}");
    }
}

#[test]
fn a_mistake_in_the_settings_is_named_before_any_row_is_sent() {
    let (sandbox, mock) = with_mock(v2);
    sandbox.write("bare.json", "{\"x\": {{rows}}}");
    sandbox.write("typo.json", "{\"x\": \"{{rws}}\"}");
    sandbox.write("png.json", "{\"x\": \"{{png}}\"}");
    for (flags, cause) in [
        ("", "/v2/models/NAME"),
        ("--protocol grpc", "`torchserve`"),
        ("--protocol json", "--template"),
        ("--protocol v1 --template bare.json", "in quotes"),
        ("--protocol v1 --template typo.json", "{{records}}"),
        ("--protocol v1 --template png.json", "not for tables"),
        ("--protocol v1 --label-path a[", "JSONPath"),
        ("--protocol mlflow --explainer remote", "--explainer-url"),
        ("--protocol v1 --rate 0", "rate"),
    ] {
        sandbox.refuses(&format!("audit --target {} {SMALL} {flags} --out run", mock.url("/")), cause);
    }
    assert_eq!(mock.rows(), 0);
}
