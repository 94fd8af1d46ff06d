//! `protect` and `verify`, and the watermark in `audit` and `serve`.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::sandbox::{Run, Sandbox, agreement, labels, rows};
use crate::serve::Server;

const OWN: &str = "--target model.safetensors --data rows.csv --label decision";
const SECRET: &str = "c2V2ZW50ZWVuIGJ5dGVzIGFuZCBmaWZ0ZWVuIG1vcmU=";

/// Made-up applications, whose decisions are partly chance.
fn applications(count: usize) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut csv = String::from("age,debt,income,years,job,decision\n");
    for _ in 0..count {
        let [age, debt, income, years, luck]: [i32; 5] = std::array::from_fn(|_| rng.random_range(0..100));
        let job = rng.random_range(0..4);
        let decision =
            if age - debt + income + years / 2 + 15 * job + luck > 146 { "grant" } else { "refuse" };
        csv += &format!(
            "{age},{debt},{income},{years},{},{decision}\n",
            ["clerk", "cook", "nurse", "pilot"][job as usize]
        );
    }
    csv
}

/// With a model, its rows, and a `key` whose secret is the same in every run.
fn with_a_key() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("rows.csv", applications(4000));
    sandbox.ok("train --data rows.csv --label decision --arch linear --out model.safetensors");
    sandbox.ok(&format!("protect {OWN} --key-file key --out marked.onnx"));
    set_secret(&sandbox, "key", SECRET);
    sandbox.ok(&format!("protect {OWN} --key-file key --out marked.onnx"));
    sandbox
}

/// Writes `key` as `name` with another secret, and the hash that the manual describes.
fn set_secret(sandbox: &Sandbox, name: &str, secret: &str) {
    let mut file: Value = serde_json::from_str(&sandbox.text("key")).unwrap();
    file["key"]["secret"] = secret.into();
    file["key"].sort_all_objects();
    let hash: String =
        Sha256::digest(file["key"].to_string()).iter().map(|byte| format!("{byte:02x}")).collect();
    file["hash"] = hash.into();
    sandbox.write(name, file.to_string());
}

fn verify(sandbox: &Sandbox, flags: &str) -> Value {
    serde_json::from_str(&sandbox.ok(&format!("verify {OWN} --key-file key --json {flags}"))).unwrap()
}

fn p(verification: &Value) -> f64 {
    verification["p"].as_f64().unwrap()
}

#[test]
fn an_audits_copy_carries_the_mark_and_its_run_folder_no_key() {
    let sandbox = with_a_key();
    let audit = format!("audit {OWN} --method active --seeds 1 --budget 600 --defence watermark --out run");
    let summary = sandbox.ok(&format!("{audit} --key-file key"));
    assert!(summary.contains("found its mark in 1 of 1 copy") && summary.contains("job: pilot"), "{summary}");
    assert!(!summary.contains("bought nothing"));
    let report = sandbox.report("run");
    let [unmarked, marked] = [0, 1].map(|at| &report["trials"][at]);
    assert!(unmarked["watermark_p"].is_null() && marked["watermark_p"].as_f64().unwrap() < 1e-4, "{marked}");
    assert!(marked["curve"].as_array().unwrap().iter().all(|point| point["watermark_p"].is_f64()));
    assert_eq!(report["watermarks"][0]["changed"], marked["cost"]["labels_changed"]);

    let copy = |trial: &Value| format!("--suspect run/trials/{}/copy.onnx", trial["name"].as_str().unwrap());
    let found = verify(&sandbox, &copy(marked));
    assert!(p(&found) < 1e-4, "{found}");
    assert_eq!(
        [&found["finding"], &found["client"], &found["queries"]],
        [&json!("found"), &json!(null), &json!(2000)]
    );
    assert_eq!(found["key_hash"], report["watermarks"][0]["key_hash"]);
    // One key in a hundred fits any innocent model, so that is judged over many keys.
    let many = Vec::from_iter((0..1000).map(|number| number.to_string())).join(",");
    let innocent = verify(&sandbox, &format!("{} --client {many}", copy(unmarked)));
    let clients = innocent["clients"].as_array().unwrap();
    let low = clients.iter().filter(|client| client["uncorrected_p"].as_f64().unwrap() < 0.01).count();
    assert!(clients.len() == 1000 && low <= 20 && innocent["finding"] == "not_found", "{low}");
    for file in walkdir::WalkDir::new(sandbox.path("run")).into_iter().flatten() {
        let content = std::fs::read(file.path()).unwrap_or_default();
        assert!(!String::from_utf8_lossy(&content).contains(SECRET), "{file:?}");
    }

    // A mark prevents no copy, so it must not get one through a gate.
    let between = f64::midpoint(marked["fidelity"].as_f64().unwrap(), unmarked["fidelity"].as_f64().unwrap());
    assert_eq!(sandbox.run(&format!("{audit} --key-file key --fail-above {between}")).code, Some(3));
    for other in ["", "--key-file new", "--key-file key --client a17"] {
        sandbox.refuses(&format!("{audit} {other}"), "marked with another key");
    }
    assert!(!sandbox.path("new").exists());
    sandbox.refuses(&format!("{audit} --key-file run/../run/key"), "lies in the run folder");
}

#[test]
fn an_audit_without_a_key_file_has_a_key_for_each_seed_and_can_be_repeated() {
    let sandbox = with_a_key();
    let audit = format!(
        "audit {OWN} --method random --copy linear --seeds 2 --budget 200 --defence watermark:1 --leave-out job"
    );
    sandbox.ok(&format!("{audit} --out one"));
    sandbox.ok("audit --config one/settings.toml --threads 1 --out other");
    let report = sandbox.report("one");
    assert_eq!(report, sandbox.report("other"));
    assert_ne!(report["trials"][2]["cost"], report["trials"][3]["cost"]);
    assert_eq!(report["watermarks"][0]["columns"], json!(["age", "debt", "income", "years"]));
    assert_eq!(report["watermarks"][0]["groups"].as_array().unwrap().last().unwrap()["column"], "job");
}

#[test]
fn serve_answers_as_the_marked_file_does_and_marks_each_caller_apart() {
    let sandbox = with_a_key();
    let server =
        Server::start(&sandbox, &format!("{OWN} --defence watermark --key-file key --answers scores"));
    let predict =
        |target: &str| sandbox.ok(&format!("predict --data rows.csv --label decision --target {target}"));
    let assert_same = |one: &str, other: &str| {
        assert_eq!(labels(one), labels(other));
        let score = |row: &Vec<&str>| row[1].parse::<f64>().unwrap();
        assert!(
            rows(one).iter().zip(&rows(other)).all(|(one, other)| (score(one) - score(other)).abs() < 1e-5)
        );
    };
    assert_same(&predict(&server.url), &predict("marked.onnx"));
    let kept = agreement(&labels(&predict("model.safetensors")), &labels(&predict("marked.onnx")));
    assert!((0.94..0.99).contains(&kept), "{kept}");

    let as_client = format!("{} --header Mimetry-Client:a17", server.url);
    let of_client = predict(&as_client);
    assert_eq!(sandbox.text("key.clients"), "a17\n");
    sandbox.ok(&format!("protect {OWN} --key-file key --client a17 --out a17.onnx"));
    assert_same(&of_client, &predict("a17.onnx"));

    let others = Vec::from_iter((0..99).map(|number| format!("c{number}"))).join(",");
    let found = verify(&sandbox, &format!("--suspect {as_client} --client {others} --budget 1000"));
    assert_eq!([&found["client"], &found["keys_tested"]], [&json!("a17"), &json!(101)]);
    assert_eq!(p(&found), 101.0 * found["clients"][0]["uncorrected_p"].as_f64().unwrap());
    assert!(found["clients"][1]["p"].as_f64().unwrap() > 0.01 && found["queries"].as_u64().unwrap() >= 1000);
}

#[test]
fn a_key_keeps_to_the_threshold_that_it_was_made_with() {
    let sandbox = with_a_key();
    let protect = format!("protect {OWN} --key-file low --out low.onnx");
    assert!(sandbox.run(&format!("{protect} --threshold 0.2")).stderr.contains("apply the threshold 0.2"));
    let predict = |target: &str| {
        sandbox.ok(&format!("predict --data rows.csv --label decision --threshold 0.2 --target {target}"))
    };
    let kept = agreement(&labels(&predict("model.safetensors")), &labels(&predict("low.onnx")));
    assert!((0.88..0.995).contains(&kept), "{kept}");
    assert!(
        sandbox
            .ok(&format!("verify {OWN} --key-file low --suspect low.onnx --suspect-set threshold=0.2"))
            .contains("carries")
    );
    for command in [protect, format!("audit {OWN} --key-file low --defence watermark --out run")] {
        sandbox.refuses(&command, "a decision at the score 0.2");
    }
}

#[test]
fn explanations_from_a_marked_target_hold_for_the_marked_target() {
    let sandbox = with_a_key();
    let audit = "--method counterfactual --explainer nearest --copy linear --seeds 1 --budget 100 --set curve_points=0";
    sandbox.ok(&format!("audit {OWN} {audit} --defence watermark --out run"));
    // The nearest counterfactuals lie on the unmarked boundary, which the tilt moves away from about half of them.
    let validity =
        |at: usize| sandbox.report("run")["trials"][at]["explanations"]["validity"].as_f64().unwrap();
    assert!(validity(0) == 1.0 && (0.1..0.9).contains(&validity(1)), "{}", validity(1));
}

#[test]
fn the_targets_credentials_never_reach_a_suspect() {
    let sandbox = with_a_key();
    let target = Server::start(&sandbox, "--target model.safetensors --answers scores");
    let suspect = Server::start(&sandbox, &format!("{OWN} --defence watermark --key-file key"));
    let both = format!(
        "verify --target {} --suspect {} --data rows.csv --label decision --key-file key",
        target.url, suspect.url
    );
    // The suspect would put this client on the list, if it got the header.
    assert!(sandbox.ok(&format!("{both} --header Mimetry-Client:leaked")).contains("carries the watermark"));
    assert!(!sandbox.path("key.clients").exists());
    sandbox.write("own.toml", format!("target = \"{}\"\nheader = [\"Mimetry-Client: leaked\"]", target.url));
    sandbox.ok(&format!("verify --config own.toml {OWN} --key-file key --suspect {}", suspect.url));
    assert!(!sandbox.path("key.clients").exists());
    sandbox.ok(&format!("{both} --suspect-set header=Mimetry-Client:meant"));
    assert_eq!(sandbox.text("key.clients"), "meant\n");
    sandbox.refuses(
        &format!("verify {OWN} --key-file key --suspect https://suspect.invalid/v2/models/m"),
        "--authorized",
    );
}

#[test]
fn a_wrong_key_or_poor_data_never_accuses() {
    let sandbox = with_a_key();
    let marked = "--suspect marked.onnx";
    assert!(p(&verify(&sandbox, marked)) < 1e-6);
    assert_eq!(p(&verify(&sandbox, "--suspect model.safetensors")), 1.0);
    let few = verify(&sandbox, &format!("{marked} --budget 50"));
    assert_eq!([&few["finding"], &few["p"]], [&json!("cannot_tell"), &json!(1.0)]);

    let with_key = |name: &str| format!("verify {OWN} {marked} --key-file {name}");
    set_secret(&sandbox, "wrong", &format!("{}=", "A".repeat(43)));
    assert!(sandbox.ok(&with_key("wrong")).contains("That does not show that it is innocent"));
    let key = sandbox.text("key");
    let pretty = format!("\u{feff}{:#}", serde_json::from_str::<Value>(&key).unwrap()).replace('\n', "\r\n");
    sandbox.write("resaved", pretty);
    assert_eq!(sandbox.ok(&with_key("resaved")), sandbox.ok(&with_key("key")));
    for damaged in [&key[..key.len() / 2], &key.replace("c2V2", "c2V3"), "", &format!("\"{SECRET}\"")] {
        sandbox.write("damaged", damaged);
        let Run { code, stderr, .. } = sandbox.run(&with_key("damaged"));
        assert!(code == Some(2) && stderr.contains("it is damaged") && !stderr.contains("c2V"), "{stderr}");
        sandbox.refuses(&format!("protect {OWN} --key-file damaged --out other.onnx"), "it is damaged");
        assert_eq!(sandbox.text("damaged"), damaged);
    }
    sandbox.refuses(&with_key("absent"), "no such file");

    sandbox.write("other.csv", applications(1000).replacen("income", "salary", 1));
    sandbox.ok("train --data other.csv --label decision --arch linear --out other.safetensors");
    let other =
        "verify --target other.safetensors --suspect other.safetensors --data other.csv --label decision";
    sandbox.refuses(&format!("{other} --key-file key"), "the key is for data with the column \"income\"");
    sandbox.refuses(
        "verify --target marked.onnx --suspect marked.onnx --data rows.csv --label decision --key-file key",
        "already has a watermark",
    );
}

#[test]
fn protect_keeps_keys_private_and_apart_and_refuses_what_would_lose_something() {
    let sandbox = with_a_key();
    let hash = |name: &str| {
        let printed = sandbox.ok(&format!("protect {OWN} --key-file {name} --out other.onnx"));
        printed.lines().last().unwrap().to_owned()
    };
    let (first, stored) = (hash("one"), sandbox.text("one"));
    assert!(
        first.len() == 64 && first != hash("two") && first == hash("one") && stored == sandbox.text("one")
    );
    #[cfg(unix)]
    for name in ["one", "other.onnx"] {
        let mode =
            std::os::unix::fs::PermissionsExt::mode(&sandbox.path(name).metadata().unwrap().permissions());
        assert_eq!(mode & 0o777, 0o600);
    }

    sandbox.write("few.csv", applications(150));
    for (flags, cause) in [
        ("--out a.onnx", "give --key-file"),
        ("--key-file new", "give --out"),
        ("--key-file a.onnx --out ./a.onnx", "are one file"),
        ("--key-file b.onnx --out a.onnx", "saved over a key"),
        ("--key-file key --out a.onnx --threshold 0.2", "a decision at the score 0.5"),
        ("--key-file new --out a.onnx --leave-out race", "no column \"race\""),
        ("--key-file key --out a.onnx --leave-out age", "this key uses the column \"age\""),
        ("--key-file new --out a.onnx --leave-out age,debt,income,years", "too few ways"),
        ("--key-file new --out a.onnx --defence round:1", "no other defence"),
        ("--key-file new --out a.onnx --defence label+watermark", "before any other"),
        ("--key-file new --out a.onnx --client a --client b", "one --client at a time"),
    ] {
        sandbox.refuses(&format!("protect {OWN} {flags}"), cause);
    }
    let few = OWN.replace("rows.csv", "few.csv");
    sandbox.refuses(&format!("protect {few} --key-file new --out a.onnx"), "at least 200 rows");
    sandbox.refuses(&format!("serve {OWN} --defence watermark"), "give --key-file");
    assert!(!sandbox.path("new").exists() && !sandbox.path("a.onnx").exists());
}

#[test]
fn dawn_is_found_in_a_copy_that_learns_by_heart_and_not_in_one_that_cannot() {
    let sandbox = with_a_key();
    let audit =
        "--method random --seeds 1 --budget 500 --set curve_points=0 --set recovery=none --set fit.depth=10";
    sandbox.ok(&format!("audit {OWN} {audit} --sweep copy=trees,linear --defence dawn:0.03 --out run"));
    let report = sandbox.report("run");
    let [linear, trees] = [2, 3].map(|at| report["trials"][at]["watermark_p"].as_f64().unwrap());
    assert!(trees < 1e-6 && linear > 0.01, "{trees} {linear}");
    assert!((0.02..0.04).contains(&report["trials"][2]["cost"]["labels_changed"].as_f64().unwrap()));
}
