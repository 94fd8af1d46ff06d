//! `mimetry serve`, and audits through it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::mock::{self, result, status, with_mock};
use crate::sandbox::{Sandbox, each};

pub struct Server {
    child: Child,
    pub url: String,
}

impl Server {
    pub fn start(sandbox: &Sandbox, flags: &str) -> Self {
        let mut child =
            sandbox.command(&format!("serve --port 0 {flags}")).stdout(Stdio::piped()).spawn().unwrap();
        let url = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        assert!(url.starts_with("http://127.0.0.1:"));
        Self { child, url }
    }

    fn call(&self, route: &str, body: Option<&[u8]>) -> (u16, Value) {
        let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
        let url = format!("{}{route}", self.url);
        let request = body.map_or_else(|| client.get(&url), |body| client.post(&url).body(body.to_vec()));
        let reply = request.send().unwrap();
        (reply.status().as_u16(), serde_json::from_slice(&reply.bytes().unwrap()).unwrap())
    }

    fn rows(&self) -> usize {
        self.call("/stats", None).1["model_stats"][0]["inference_count"].as_u64().unwrap() as usize
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

#[test]
fn a_served_defence_gives_a_row_the_same_alone_as_in_a_batch() {
    let sandbox = Sandbox::with_loans();
    let flags = "--target loans.safetensors --answers scores --k 3 --explainer random";
    let server = Server::start(
        &sandbox,
        &format!("{flags} --defence noise:0.1:keyed+round:1 --defence fewer:2+one-sided:refuse"),
    );
    let predict = |flags: &str| {
        sandbox.ok(&format!("predict --target {} --data few.csv --label decision {flags}", server.url))
    };
    sandbox.write("few.csv", crate::sandbox::loans(30));
    let batch = predict("");
    assert_eq!(batch, predict("--request-rows 1"));
    assert!(crate::sandbox::rows(&batch).iter().all(|row| row.len() == 3 && row[1].len() <= 3), "{batch}");

    let input =
        |name, datatype, data| json!({ "name": name, "datatype": datatype, "shape": [2, 1], "data": data });
    let inputs = [
        input("age", "FP64", json!([20, 70])),
        input("debt", "FP64", json!([0.9, 0.1])),
        input("job", "BYTES", json!(["clerk", "pilot"])),
    ];
    let found =
        server.call("/explain", Some(json!({ "inputs": inputs }).to_string().as_bytes())).1["cfs_list"]
            .take();
    assert!(found[0].as_array().unwrap().len() == 2 && found[1].is_null(), "{found}");

    sandbox.refuses(&format!("serve --port 0 {flags} --defence top:2"), "only 2 classes");
    sandbox.refuses("serve --port 0 --target loans.safetensors --defence round:1", "--answers scores");
}

#[test]
fn a_defended_audit_of_a_url_counts_every_row_once() {
    let sandbox = Sandbox::with_loans();
    let server = Server::start(&sandbox, "--target loans.safetensors --answers scores");
    let flags = "--method counterfactual,random --explainer remote --budget 20 --seeds 1 --copy linear --answers scores";
    sandbox.ok(&format!("audit --target {} --data loans.csv --label decision {flags} --defence label --defence top:1 --defence push:1 --out run", server.url));
    let traffic = &sandbox.report("run")["traffic"];
    // Each method runs undefended, on labels, and under top:1 with and without pBayes. One is pushed.
    assert_eq!([&traffic["sent"], &traffic["budget"], &traffic["retries"]], [server.rows(), 9 * 20, 0]);
}

#[test]
fn an_audit_through_serve_is_the_audit_of_the_file() {
    let tables = "--data loans.csv --label decision --budget 100 --seeds 1 --method active,equations";
    let images = "--data bars --budget 96 --copy mlp:8 --method random,dfme --set dfme.batch=8";
    for (sandbox, target, flags) in [
        (Sandbox::with_loans(), "loans.safetensors", tables),
        (Sandbox::with_bars(), "bars.safetensors", images),
    ] {
        let server = Server::start(&sandbox, &format!("--target {target} --answers scores"));
        sandbox.ok(&format!("audit --target {target} {flags} --answers scores --out file"));
        sandbox.ok(&format!("audit --target {} {flags} --answers scores --out url", server.url));
        let (file, url) = (sandbox.report("file"), result(&sandbox, "url", server.rows()));
        // The floats of dfme lose their last bits on the way.
        let exact = |report: &Value| {
            report["trials"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|trial| trial["method"] != "dfme")
                .cloned()
                .collect::<Vec<_>>()
        };
        assert_eq!((exact(&url), &url["floor"]), (exact(&file), &file["floor"]));
    }
}

#[test]
fn a_served_explainer_gives_valid_counterfactuals_whatever_the_batch() {
    let sandbox = Sandbox::with_loans();
    let server = Server::start(&sandbox, "--target loans.safetensors --explainer random --k 2 --freeze job");
    let audit = format!(
        "audit --target {} --data loans.csv --label decision --explainer remote --budget 40 --seeds 1",
        server.url
    );
    sandbox.ok(&format!("{audit} --out many"));
    let report = result(&sandbox, "many", server.rows());
    assert_eq!(each(&report, "method"), ["active", "active-counterfactual", "counterfactual", "random"]);
    assert!(report["trials"][2]["explanations"]["validity"].as_f64().unwrap() > 0.9);
    sandbox.ok(&format!("{audit} --set explainer_rows=1 --out one"));
    assert_eq!(sandbox.report("one")["trials"], report["trials"]);

    sandbox.write("rows.csv", "age,debt,job\n30,0.9,nurse\n");
    sandbox.write(
        "found.csv",
        sandbox.ok(&format!(
            "explain --target {} --explainer remote --data loans.csv --rows rows.csv",
            server.url
        )),
    );
    assert_eq!(sandbox.text("found.csv").matches("nurse").count(), 2);
    assert_eq!(
        crate::sandbox::labels(&sandbox.ok("predict --target loans.safetensors --data found.csv")),
        ["grant", "grant"]
    );
}

#[test]
fn a_bad_request_gets_a_400_that_names_the_cause() {
    let sandbox = Sandbox::with_loans();
    let server = Server::start(&sandbox, "--target loans.safetensors");
    let good = json!({ "id": "q", "inputs": [
        { "name": "age", "datatype": "INT64", "shape": [1], "data": [70] },
        { "name": "debt", "datatype": "FP32", "shape": [1, 1], "data": [[0.0]] },
        { "name": "job", "datatype": "BYTES", "shape": [1, 1], "data": ["pilot"] },
    ] })
    .to_string();
    let (code, reply) = server.call("/infer", Some(good.as_bytes()));
    assert_eq!(
        (code, &reply["id"], &reply["outputs"]),
        (
            200,
            &json!("q"),
            &json!([{ "name": "label", "datatype": "BYTES", "shape": [1], "data": ["grant"] }])
        )
    );
    for (from, to, cause) in [
        ("{", "", "not JSON"),
        ("inputs", "instances", "no list of \"inputs\""),
        ("\"age\"", "\"aeg\"", "did you mean \"age\""),
        ("\"age\"", "\"debt\"", "\"age\" is missing"),
        ("INT64", "INT", "unknown variant"),
        ("[70]", "[70.5]", "INT64 cannot hold 70.5"),
        ("[70]", "[70,71]", "does not fit"),
        ("[1],\"data\":[70]", "[4294967296,4294967296],\"data\":[]", "does not fit"),
        ("[1],\"data\":[70]", "[2],\"data\":[70,71]", "has the shape"),
        ("[1],\"data\":[70]", "[0],\"data\":[]", "no rows"),
        ("INT64\",\"shape\":[1],\"data\":[70]", "BYTES\",\"shape\":[1],\"data\":[\"70\"]", "must be numbers"),
        ("0.0", "1e300", "too great"),
        ("\"id\":\"q\"", "\"outputs\":[{\"name\":\"probabilities\"}]", "no output \"probabilities\""),
    ] {
        let (code, reply) = server.call("/infer", Some(good.replacen(from, to, 1).as_bytes()));
        assert!(code == 400 && reply["error"].as_str().unwrap().contains(cause), "{to}: {code} {reply}");
    }
    assert_eq!(server.call("/infer", Some(&vec![b' '; 32_000_001])).0, 413);
    assert_eq!(
        [server.call("/infer", None).0, server.call("/other", None).0, server.call("/versions/0", None).0],
        [405, 404, 404]
    );
    let port = server.url.split([':', '/']).nth(4).unwrap();
    sandbox.refuses(&format!("serve --target loans.safetensors --port {port}"), "another --port");
}

#[test]
fn keyed_noise_has_another_key_in_each_server() {
    let sandbox = Sandbox::with_loans();
    sandbox.write("few.csv", crate::sandbox::loans(30));
    let answers = || {
        let server =
            Server::start(&sandbox, "--target loans.safetensors --answers scores --defence noise:0.1:keyed");
        sandbox.ok(&format!("predict --target {} --data few.csv --label decision", server.url))
    };
    assert_ne!(answers(), answers());
}

#[test]
fn explanations_stay_with_their_rows_when_the_target_refuses_one() {
    let (sandbox, mock) = with_mock(|request| {
        if request.rows.iter().any(|row| row["age"] == 40.0) {
            status(400, "forty")
        } else {
            mock::v2(request)
        }
    });
    let target = format!("--target {} --data loans.csv --label decision", mock.url("/v2/models/loans"));
    let server = Server::start(&sandbox, &format!("{target} --pay-for-explainer --freeze age,job"));
    sandbox.write("rows.csv", "age,debt,job\n30,0.9,pilot\n40,0.9,nurse\n65,0.1,clerk\n");
    let found = sandbox.ok(&format!(
        "explain --target {} --explainer remote --data loans.csv --label decision --rows rows.csv",
        server.url
    ));
    let frozen: Vec<[&str; 3]> =
        crate::sandbox::rows(&found).iter().map(|row| [row[0], row[2], row[4]]).collect();
    assert_eq!(frozen, [["0", "30", "pilot"], ["2", "65", "clerk"]], "{found}");
}

#[cfg(target_os = "linux")]
#[test]
fn memory_stays_bounded_under_many_large_requests() {
    let sandbox = Sandbox::with_loans();
    let server = Server::start(&sandbox, "--target loans.safetensors --threads 1");
    let mut body = vec![b' '; 20_000_000];
    body.extend(b"{}");
    std::thread::scope(|scope| {
        for _ in 0..32 {
            scope.spawn(|| assert_eq!(server.call("/infer", Some(&body)).0, 400));
        }
    });
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    let kilobytes: usize = peak.trim().trim_end_matches(" kB").parse().unwrap();
    // The bodies come to 640 MB.
    assert!(kilobytes < 320_000, "{peak}");
}
