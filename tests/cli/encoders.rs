//! Getting an encoder from a hub, which is a server of the test's own.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::http::{Method, StatusCode, Uri};
use axum::response::IntoResponse;
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::photographs::with_tints;
use crate::sandbox::{Run, Sandbox};

const AUDIT: &str =
    "audit --target tints.safetensors --data tints --method active --budget 10 --set encoder_side=8";

struct Hub {
    url: String,
    /// The files that were sent.
    sent: Arc<Mutex<Vec<String>>>,
}

/// It has the default encoder of pictures. Its weights may have one bit wrong.
fn hub(sandbox: &Sandbox, is_damaged: bool) -> Hub {
    let names = ["config.json", "preprocessor_config.json", "model.safetensors"];
    let files = HashMap::from(names.map(|name| (name, sandbox.read(&format!("dinov2/{name}")))));
    let sent = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&sent);
    let answer = async move |method: Method, uri: Uri| {
        if uri.path() == "/api/models/facebook/dinov2-small" {
            let tensors = json!({ "parameters": { "F32": 500_000 }, "total": 500_000 });
            return json!({ "id": "x", "cardData": { "license": "mit" }, "safetensors": tensors })
                .to_string()
                .into_response();
        }
        let name = uri.path().trim_start_matches("/facebook/dinov2-small/resolve/main/");
        let Some(mut bytes) = files.get(name).cloned() else { return StatusCode::NOT_FOUND.into_response() };
        let hash: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        if is_damaged && name == "model.safetensors" {
            bytes[30_000] ^= 1;
        }
        log.lock().unwrap().extend((method == Method::GET).then(|| name.to_owned()));
        ([("etag", format!("\"{hash}\"")), ("x-repo-commit", "a".repeat(40))], bytes).into_response()
    };
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let router = Router::new().fallback(move |method: Method, uri: Uri| {
        let answer = answer.clone();
        async move { answer(method, uri).await }
    });
    std::thread::spawn(move || runtime.block_on(axum::serve(listener, router).into_future()));
    Hub { url, sent }
}

fn run(sandbox: &Sandbox, hub: &Hub, flags: &str) -> Run {
    let mut command = sandbox.command(&format!("{AUDIT} {flags}"));
    Run::of(command.env_remove("HF_HUB_OFFLINE").env("HF_ENDPOINT", &hub.url).env("NO_PROXY", "127.0.0.1"))
}

#[test]
fn a_download_is_announced_and_made_once() {
    let sandbox = with_tints(32);
    let hub = hub(&sandbox, false);
    let announcement = "the encoder facebook/dinov2-small (2.00 MB, licence mit)";
    let dry = run(&sandbox, &hub, "--dry-run");
    assert!(dry.stdout.contains(&format!("will download {announcement}")), "{}{}", dry.stdout, dry.stderr);
    assert!(hub.sent.lock().unwrap().is_empty());

    let first = run(&sandbox, &hub, "--out run");
    assert!(
        first.code == Some(0) && first.stderr.contains(&format!("downloading {announcement}")),
        "{}",
        first.stderr
    );
    let hash = Sha256::digest(sandbox.read("dinov2/model.safetensors"));
    let hash: String = hash.iter().map(|byte| format!("{byte:02x}")).collect();
    assert!(sandbox.text("run/trials/active-seed0/trial.json").contains(&hash));

    // These run offline.
    sandbox.ok(&format!("{AUDIT} --out again"));
    sandbox.ok("predict --target run/trials/active-seed0/copy.safetensors --data tints");
    assert!(sandbox.ok(&format!("{AUDIT} --dry-run")).contains("The encoder will work for about"));
    assert_eq!(hub.sent.lock().unwrap().len(), 3);
}

#[test]
fn an_encoder_that_cannot_be_had_stops_the_audit_and_says_how_to_bring_it() {
    let sandbox = with_tints(32);
    sandbox.refuses(&format!("{AUDIT} --out run"), "hf download facebook/dinov2-small config.json");
    sandbox
        .refuses(&format!("{AUDIT} --encoder ../dinov3 --out run"), "is no folder, and no Hugging Face name");
    sandbox.write_encoder("bert");
    sandbox.refuses(&format!("{AUDIT} --encoder bert --out run"), "which an encoder of pictures needs");
    let hub = hub(&sandbox, true);
    for (flags, cause) in
        [("--out run", "the download is damaged"), ("--encoder no/such --out run", "no such model")]
    {
        let run = run(&sandbox, &hub, flags);
        assert!(run.code == Some(2) && run.stderr.contains(cause), "{}", run.stderr);
    }
    assert!(!sandbox.path("run").exists());
}
