//! Replies that could be misread, and services that want their inputs in a form of their own.

use serde_json::{Value, json};

use crate::mock::{Mock, Reply, Request, SMALL, chance, each_row, label, predictions, status, with_mock};
use crate::sandbox::{Run, Sandbox, idx, labels, loans};

type OfRow<T> = fn(&Value) -> T;
type Service = fn(&Request) -> Reply;

/// The labels that `predict` prints for the first rows of `loans.csv` must be their true ones.
#[track_caller]
fn assert_reads_rightly(sandbox: &Sandbox, target: &str, flags: &str) -> String {
    let rows = loans(40);
    sandbox.write("few.csv", &rows);
    let printed = sandbox.ok(&format!("predict --target {target} --data few.csv {flags}"));
    let expected: Vec<&str> = rows.lines().skip(1).filter_map(|line| line.rsplit(',').next()).collect();
    assert_eq!(labels(&printed), expected, "{flags}");
    printed
}

fn top(row: &Value) -> f64 {
    chance(row).max(1.0 - chance(row))
}

fn ranked(row: &Value) -> [&'static str; 2] {
    if label(row) == "grant" { ["grant", "refuse"] } else { ["refuse", "grant"] }
}

#[test]
fn ranked_classes_and_a_confidence_give_the_same_scores_as_an_object() {
    let (sandbox, mock) = with_mock(|request| {
        predictions(request, |row| json!({ "grant": chance(row), "refuse": 1.0 - chance(row) }))
    });
    let scores = |flags: &str| {
        let printed = assert_reads_rightly(
            &sandbox,
            &mock.url(""),
            &format!("--protocol mlflow --label decision {flags}"),
        );
        assert!(printed.starts_with("label,p_grant,p_refuse\n"), "{printed}");
        crate::sandbox::rows(&printed)
            .iter()
            .map(|row| (row[1].parse::<f64>().unwrap() * 1e4).round())
            .collect::<Vec<_>>()
    };
    let expected = scores("");
    let forms: [(OfRow<Value>, &str); 6] = [
        (|row| json!({ "classes": ranked(row), "scores": [top(row), 1.0 - top(row)] }), ""),
        (
            |row| json!({ "classes": ranked(row), "scores": [top(row), 1.0 - top(row)] }),
            "--score-path predictions[*].scores",
        ),
        (
            |row| json!({ "ids": ["8", "9"], "displayNames": ranked(row), "confidences": [top(row), 1.0 - top(row)] }),
            "",
        ),
        (
            |row| json!({ "best": ranked(row), "p": [top(row), 1.0 - top(row)] }),
            "--score-path predictions[*].p --class-path predictions[*].best",
        ),
        (|row| json!({ "status": label(row), "confidence": top(row) }), ""),
        (|row| json!({ "label": label(row), "score": top(row) }), ""),
    ];
    for (form, flags) in forms {
        mock.answer_with(move |request| predictions(request, form));
        assert_eq!(scores(flags), expected, "{}", form(&mock.requests()[0].rows[0]));
    }
}

#[test]
fn a_class_of_torchserve_may_be_called_anything() {
    for name in ["probe", "scoreboard", "score", "label"] {
        let (sandbox, mock) = with_mock(move |request| {
            Reply::Json(json!({ name: chance(&request.rows[0]), "dos": 1.0 - chance(&request.rows[0]) }))
        });
        sandbox.write("few.csv", loans(30));
        let printed = sandbox.ok(&format!(
            "predict --target {} --protocol torchserve --data few.csv --ignore decision",
            mock.url("/")
        ));
        let truth = loans(30).replace("grant", name).replace("refuse", "dos");
        assert_eq!(
            labels(&printed),
            Vec::from_iter(truth.lines().skip(1).filter_map(|line| line.rsplit(',').next()))
        );
    }
}

/// The flags of each reading that a refused run offers.
fn offered(run: &Run) -> Vec<String> {
    assert!(run.code == Some(2) && run.stderr.contains("several readings"), "{}", run.stderr);
    run.stderr
        .lines()
        .filter_map(|line| Some(format!("--{}", line.strip_prefix("  --")?.replace('\'', ""))))
        .collect()
}

#[test]
fn a_reply_with_several_readings_stops_the_audit_with_the_flags_for_each() {
    let (sandbox, mock) =
        with_mock(|request| predictions(request, |row| json!({ "status": label(row), "score": top(row) })));
    let run = sandbox.run(&format!("{} --out run", mock.mlflow_audit().replace("--label", "--ignore")));
    let readings = offered(&run);
    assert!(
        readings.len() == 2 && run.stderr.contains("{\"status\": \"") && mock.rows() <= 16 + 8,
        "{}",
        run.stderr
    );
    assert_reads_rightly(
        &sandbox,
        &mock.url(""),
        &format!("--protocol mlflow --ignore decision {}", readings[0]),
    );

    // The doubt may show only once a rare class comes.
    mock.answer_with(|request| predictions(request, |row| json!({ "status": if row["debt"] == 1 { "dos" } else { "normal" }, "confidence": top(row) })));
    let run = sandbox.run(&format!("{} --out rare", mock.mlflow_audit().replace("--label", "--ignore")));
    assert!(
        offered(&run)[0].starts_with("--label-path $.predictions[*].status")
            && !sandbox.path("rare/trials").exists()
    );
}

#[test]
fn a_field_that_differs_between_two_replies_to_one_row_is_passed_over() {
    let (sandbox, mock) = with_mock(|request| {
        let number = request.number;
        predictions(request, move |row| {
            let trace = format!("{number}-{}", chance(row));
            json!({ "risk": 1.0 - chance(row), "took": 0.25 / (number + 1) as f64 + chance(row) / 1e3, "trace": trace })
        })
    });
    assert_reads_rightly(
        &sandbox,
        &mock.url(""),
        "--protocol mlflow --ignore decision --classes grant,refuse",
    );
}

#[test]
fn scores_beside_the_list_of_one_prediction_are_kept() {
    let (sandbox, mock) = with_mock(|request| {
        let row = &request.rows[0];
        Reply::Json(
            json!({ "predictions": [label(row)], "probabilities": [[chance(row), 1.0 - chance(row)]] }),
        )
    });
    let printed =
        assert_reads_rightly(&sandbox, &mock.url("/predictions/m"), "--protocol torchserve --label decision");
    assert!(printed.starts_with("label,p_grant,p_refuse\n"), "{printed}");
}

fn outputs(request: &Request, second: &str) -> Reply {
    let tensor = |name: &str, of_row: fn(&Value) -> Value| json!({ "name": name, "datatype": "FP32", "shape": [request.rows.len(), 2], "data": each_row(request, of_row) });
    let logits = tensor("model_output", |row| json!([chance(row) - 0.5, 0.5 - chance(row)]));
    Reply::Json(json!({ "outputs": [logits, tensor(second, |row| json!([row["age"], row["debt"]]))] }))
}

#[test]
fn an_embedding_is_never_taken_for_the_answer() {
    let (sandbox, mock) = with_mock(|request| outputs(request, "embedding"));
    let (target, flags) = (mock.url("/v2/models/m"), "--label decision --classes grant,refuse");
    assert_reads_rightly(&sandbox, &target, flags);
    mock.answer_with(|request| outputs(request, "pooled"));
    let readings = offered(&sandbox.run(&format!("predict --target {target} --data few.csv {flags}")));
    assert_eq!(readings, ["--score-path model_output", "--score-path pooled"]);
    assert_reads_rightly(&sandbox, &target, &format!("{flags} {}", readings[0]));
    assert_reads_rightly(&sandbox, &target, &format!("{flags} --score-output model_output"));
}

#[test]
fn tensorflow_serving_gets_examples_and_nan_and_may_answer_with_nan() {
    // It refuses null, and gives NaN for a missing number.
    let (sandbox, mock) = with_mock(|request| {
        let body = String::from_utf8_lossy(&request.body);
        let json: Value = serde_json::from_str(&body.replace("NaN", "\"missing\"")).unwrap();
        let Some(examples) = json["examples"].as_array().filter(|_| !body.contains("null")) else {
            return status(400, "");
        };
        let pairs = |example: &Value| match &example["x"] {
            Value::Number(x) if x.is_f64() => format!(r#"[["", {}], ["", {x}]]"#, 1.0 - x.as_f64().unwrap()),
            Value::String(_) if example["y"] == 1 => r#"[["", 1.0], ["", 0.0]]"#.into(),
            _ => r#"[["", NaN], ["", NaN]]"#.into(),
        };
        status(
            200,
            &format!(r#"{{"results": [{}]}}"#, examples.iter().map(pairs).collect::<Vec<_>>().join(",")),
        )
    });
    sandbox.write("x.csv", "x,y\n0.25,1\n1,1\n,1\n,2\n");
    let printed = sandbox
        .ok(&format!("predict --target {} --protocol v1 --data x.csv", mock.url("/v1/models/m:classify")));
    assert_eq!(printed, "label,p_0,p_1\n0,0.75,0.25\n1,0,1\n0,1,0\n,,\n");
}

#[test]
fn the_form_of_a_table_is_found_by_trying() {
    // KServe's v1 wants each cell in a list.
    let (sandbox, mock) = with_mock(|request| {
        if !request.rows[0]["age"].is_array() {
            return status(500, "If using all scalar values, you must pass an index");
        }
        predictions(request, |row| {
            label(&json!({ "age": row["age"][0], "debt": row["debt"][0], "job": row["job"][0] })).into()
        })
    });
    let target = mock.url("/v1/models/m");
    assert_reads_rightly(&sandbox, &target, "--protocol v1 --label decision");
    let before = mock.rows();
    assert_reads_rightly(&sandbox, &target, "--protocol v1 --label decision --set table_form=wrapped");
    assert_eq!(mock.rows() - before, 40);

    // A v2 model with no metadata reads one tensor.
    mock.answer_with(|request| {
        let inputs = request.json()["inputs"].take();
        let [only] = &inputs.as_array().unwrap()[..] else { return status(500, "X has 1 features") };
        let firsts: Vec<&Value> = only["data"].as_array().unwrap().iter().step_by(2).collect();
        Reply::Json(json!({ "outputs": [{ "name": "output-0", "datatype": "FP64", "shape": [only["shape"][0]], "data": firsts }] }))
    });
    sandbox.write("x.csv", "a,b\n1,5\n0,6\n1,7\n");
    assert_eq!(
        sandbox.ok(&format!("predict --target {} --data x.csv", mock.url("/v2/models/m"))),
        "label\n1\n0\n1\n"
    );
}

/// A Triton model with one input of this shape, which gives each row's first value as its second class's score.
fn triton(datatype: &'static str, shape: &'static [usize], rows: usize) -> std::sync::Arc<Mock> {
    let mock = Mock::start(None, move |request| {
        let length: usize = request.headers["inference-header-content-length"].parse().unwrap();
        let (head, data) = request.body.split_at(length);
        let input = serde_json::from_slice::<Value>(head).unwrap()["inputs"][0].take();
        if input["shape"] != json!(shape) || input["datatype"] != datatype {
            return status(400, "unexpected shape");
        }
        let first = |row: &[u8]| match datatype {
            "FP16" => half::f16::from_le_bytes([row[0], row[1]]).to_f32(),
            _ => f32::from_le_bytes([row[0], row[1], row[2], row[3]]),
        };
        let scores: Vec<[f32; 2]> =
            data.chunks(data.len() / rows).map(|row| [1.0 - first(row), first(row)]).collect();
        let shape = if rows == 1 { json!([2, 1, 1]) } else { json!([rows, 2]) };
        Reply::Json(
            json!({ "outputs": [{ "name": "fc6_1", "datatype": datatype, "shape": shape, "data": scores }] }),
        )
    });
    mock.pages.lock().unwrap().extend([
        ("/v2".into(), json!({ "extensions": ["binary_tensor_data"] })),
        (
            "/v2/models/m".into(),
            json!({ "inputs": [{ "name": "data_0", "datatype": datatype, "shape": shape }] }),
        ),
        ("/v2/models/m/config".into(), json!({ "max_batch_size": 0 })),
    ]);
    mock
}

#[test]
fn triton_may_take_no_batch_a_fixed_one_or_half_precision() {
    let sandbox = Sandbox::new();
    sandbox.write("x.csv", "a,b\n0.75,5\n0.25,6\n0.75,7\n");
    sandbox
        .write("pictures/images-idx4-ubyte", idx(&[3, 4, 5, 3], &[[255; 60], [0; 60], [255; 60]].concat()));
    for (data, datatype, shape, rows) in [
        ("x.csv", "FP32", &[2][..], 1),
        ("x.csv", "FP16", &[2, 2], 2),
        ("x.csv", "FP32", &[32, 2], 32),
        ("pictures", "FP32", &[3, 4, 5], 1),
        ("pictures", "FP16", &[2, 3, 4, 5], 2),
    ] {
        let printed = sandbox.ok(&format!(
            "predict --target {} --data {data}",
            triton(datatype, shape, rows).url("/v2/models/m")
        ));
        assert_eq!(labels(&printed), ["1", "0", "1"], "{shape:?}");
    }
}

/// The rows of a body of CSV, as the mock's objects.
fn csv_rows(body: &[u8]) -> Vec<Value> {
    let row = |line: &str| {
        let [age, debt, job] = line.split(',').collect::<Vec<_>>()[..] else { return None };
        Some(json!({ "age": age.parse::<f64>().ok()?, "debt": debt.parse::<f64>().ok()?, "job": job }))
    };
    String::from_utf8_lossy(body).lines().filter_map(row).collect()
}

#[test]
fn csv_is_sent_and_read_as_sagemakers_models_do() {
    let forms: [(OfRow<String>, &str, &str); 5] = [
        (|row| (1.0 - chance(row)).to_string(), "\n", "--classes grant,refuse"),
        (|row| (1.0 - chance(row)).to_string(), ",", "--classes grant,refuse"),
        (|row| format!("{},{}", chance(row), 1.0 - chance(row)), "\r\n", "--classes grant,refuse"),
        (|row| format!("{},{}", label(row), top(row)), "\n", ""),
        (|row| label(row).into(), "\n", "--request-rows 1"),
    ];
    for (form, separator, flags) in forms {
        let (sandbox, mock) = with_mock(move |request| {
            let lines: Vec<String> = csv_rows(&request.body).iter().map(form).collect();
            Reply::Bytes { headers: "content-type: text/csv\r\n", body: lines.join(separator).into_bytes() }
        });
        assert_reads_rightly(
            &sandbox,
            &mock.url("/endpoints/e/invocations"),
            &format!("--protocol csv --label decision {flags}"),
        );
        let first = &mock.requests()[0];
        assert!(first.headers["content-type"] == "text/csv" && first.body[0].is_ascii_digit());
    }
}

#[test]
fn an_image_goes_as_a_file_of_its_own() {
    let (sandbox, mock) = with_mock(|_| Reply::Json(json!([0.25, 0.75])));
    sandbox.write("pictures/images-idx3-ubyte", idx(&[1, 8, 8], &[200; 64]));
    for (format, media_type) in [("png", "image/png"), ("jpeg", "image/jpeg")] {
        let printed = sandbox.ok(&format!(
            "predict --target {} --protocol image --set image_format={format} --data pictures",
            mock.url("/")
        ));
        let request = mock.requests().pop().unwrap();
        assert_eq!(
            (&*printed, &*request.headers["content-type"]),
            ("label,p_0,p_1\n1,0.25,0.75\n", media_type)
        );
        assert_eq!(image::load_from_memory(&request.body).unwrap().into_luma8().into_raw(), [200; 64]);
    }
    mock.answer_with(|_| Reply::Json(json!({ "predictions": [{ "classes": { "b64": "Y2F0" } }] })));
    let printed = sandbox
        .ok(&format!("predict --target {} --protocol v1 --set layout=b64 --data pictures", mock.url("/m")));
    assert!(
        printed == "label\ncat\n"
            && mock.requests().pop().unwrap().rows[0]["b64"].as_str().unwrap().starts_with("iVBOR")
    );
}

/// Each is a recipe of `docs/endpoints.md`, against a stand-in that answers in the maker's format.
#[test]
fn the_recipes_for_hosted_services_work() {
    let recipes: [(&str, &str, Service); 3] = [
        (
            "/v1/projects/p/locations/l/endpoints/1:predict",
            "v1 --set version_path=modelVersionId",
            |request| {
                let of_row =
                    |row: &Value| json!({ "classes": ranked(row), "scores": [top(row), 1.0 - top(row)] });
                Reply::Json(
                    json!({ "predictions": each_row(request, of_row), "deployedModelId": "7", "modelVersionId": "1" }),
                )
            },
        ),
        ("/score", "json --template azure.json", |request| {
            let frame = request.json()["input_data"].take();
            let record = |cells: &Value| {
                (0..3).map(|at| (frame["columns"][at].as_str().unwrap(), cells[at].clone())).collect()
            };
            let labels: Value =
                frame["data"].as_array().unwrap().iter().map(|cells| label(&record(cells))).collect();
            Reply::Json(labels.to_string().into())
        }),
        ("/serving-endpoints/loans/invocations", "mlflow", |request| {
            predictions(request, |row| label(row).into())
        }),
    ];
    for (path, protocol, service) in recipes {
        let (sandbox, mock) = with_mock(service);
        sandbox.write("azure.json", r#"{"input_data": {"columns": "{{columns}}", "data": "{{rows}}"}}"#);
        sandbox.ok(&format!(
            "audit --target {} --protocol {protocol} {SMALL} --method random --out run",
            mock.url(path)
        ));
        let report = sandbox.report("run");
        assert!(report["target_accuracy"] == 1.0 && report["trials"][0]["fidelity"].as_f64().unwrap() > 0.95);
        assert!(mock.requests().iter().all(|request| request.path == path));
    }
}
