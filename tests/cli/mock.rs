//! A service on loopback that applies the rule behind `loans.csv`, in every protocol, and fails to order.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex, RwLock};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::sandbox::{Sandbox, loans};

#[derive(Clone)]
pub struct Request {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
    /// Each row, as an object. An image is a null.
    pub rows: Vec<Value>,
    /// Counts the requests that hold inputs, from 0.
    pub number: usize,
    pub at: Instant,
}

pub enum Reply {
    Json(Value),
    Raw {
        status: u16,
        headers: String,
        body: String,
    },
    /// With the status 200.
    Bytes {
        headers: &'static str,
        body: Vec<u8>,
    },
    /// Closes the connection, after this long.
    HangUp(Duration),
}

type Handler = Box<dyn Fn(&Request) -> Reply + Send + Sync>;

pub struct Mock {
    pub port: u16,
    pub log: Mutex<Vec<Request>>,
    pub connections: AtomicUsize,
    pub most_in_flight: AtomicUsize,
    in_flight: AtomicUsize,
    handler: RwLock<Handler>,
    /// What GET answers, by path.
    pub pages: Mutex<HashMap<String, Value>>,
}

pub fn status(status: u16, body: &str) -> Reply {
    Reply::Raw { status, headers: String::new(), body: body.into() }
}

pub fn chance(row: &Value) -> f64 {
    let job = ["clerk", "nurse", "pilot"].iter().position(|job| row["job"] == *job).unwrap() as f64;
    let margin =
        2.0 * row["age"].as_f64().unwrap() - 100.0 * row["debt"].as_f64().unwrap() + 20.0 * job - 70.5;
    1.0 / (1.0 + (-margin / 20.0).exp())
}

pub fn label(row: &Value) -> &'static str {
    if chance(row) > 0.5 { "grant" } else { "refuse" }
}

pub fn each_row(request: &Request, answer: impl Fn(&Value) -> Value) -> Value {
    request.rows.iter().map(answer).collect()
}

/// As MLflow and `v1` answer.
pub fn predictions(request: &Request, answer: impl Fn(&Value) -> Value) -> Reply {
    Reply::Json(json!({ "predictions": each_row(request, answer) }))
}

/// As MLServer answers: labels, and scores for those who ask.
pub fn v2(request: &Request) -> Reply {
    Reply::Json(v2_json(request, &request.rows))
}

pub fn v2_json(request: &Request, rows: &[Value]) -> Value {
    let labels: Vec<_> = rows.iter().map(label).collect();
    let scores: Vec<_> = rows.iter().map(|row| [chance(row), 1.0 - chance(row)]).collect();
    let mut outputs =
        vec![json!({ "name": "predict", "datatype": "BYTES", "shape": [rows.len(), 1], "data": labels })];
    if request.json()["outputs"].to_string().contains("predict_proba") {
        outputs.push(
            json!({ "name": "predict_proba", "datatype": "FP64", "shape": [rows.len(), 2], "data": scores }),
        );
    }
    json!({ "model_name": "loans", "model_version": "1", "outputs": outputs })
}

/// With `loans.csv`, and a mock that answers as `handler` says.
pub fn with_mock(handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> (Sandbox, Arc<Mock>) {
    let sandbox = Sandbox::new();
    sandbox.write("loans.csv", loans(1200));
    (sandbox, Mock::start(None, handler))
}

impl Request {
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }
}

impl Mock {
    pub fn start(
        tls: Option<rustls::ServerConfig>,
        handler: impl Fn(&Request) -> Reply + Send + Sync + 'static,
    ) -> Arc<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (log, connections, most_in_flight, in_flight, pages) = Default::default();
        let (port, handler) =
            (listener.local_addr().unwrap().port(), RwLock::new(Box::new(handler) as Handler));
        let mock = Arc::new(Self { port, log, connections, most_in_flight, in_flight, handler, pages });
        let (shared, tls) = (Arc::clone(&mock), tls.map(Arc::new));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (mock, tls) = (Arc::clone(&shared), tls.clone());
                mock.connections.fetch_add(1, SeqCst);
                stream.set_nodelay(true).ok();
                std::thread::spawn(move || match tls {
                    Some(tls) => mock
                        .talk(rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), stream)),
                    None => mock.talk(stream),
                });
            }
        });
        mock
    }

    pub fn answer_with(&self, handler: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        *self.handler.write().unwrap() = Box::new(handler);
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    /// A small audit under v2, but for its `--out`.
    pub fn audit(&self) -> String {
        format!("audit --target {} {SMALL}", self.url("/v2/models/loans"))
    }

    /// The same under `mlflow`.
    pub fn mlflow_audit(&self) -> String {
        format!("audit --target {} --protocol mlflow {SMALL}", self.url(""))
    }

    pub fn requests(&self) -> Vec<Request> {
        self.log.lock().unwrap().clone()
    }

    pub fn rows(&self) -> usize {
        self.log.lock().unwrap().iter().map(|request| request.rows.len()).sum()
    }

    fn talk(&self, stream: impl Read + Write) -> io::Result<()> {
        let mut stream = BufReader::new(stream);
        loop {
            let head: Vec<String> =
                (&mut stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some(path) = head.first().and_then(|line| line.split(' ').nth(1)) else { return Ok(()) };
            let pairs = head[1..].iter().filter_map(|line| line.split_once(": "));
            let headers: HashMap<_, String> =
                pairs.map(|(name, value)| (name.to_lowercase(), value.into())).collect();
            let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
            stream.read_exact(&mut body)?;
            let reply = match head[0].starts_with("GET") {
                true => self.pages.lock().unwrap().get(path).cloned().map_or(status(404, ""), Reply::Json),
                false => self.post(Request {
                    path: path.into(),
                    headers,
                    rows: rows(&body),
                    body,
                    number: 0,
                    at: Instant::now(),
                }),
            };
            let (status, headers, body) = match reply {
                Reply::Json(json) => (200, String::new(), json.to_string().into_bytes()),
                Reply::Raw { status, headers, body } => (status, headers, body.into_bytes()),
                Reply::Bytes { headers, body } => (200, headers.into(), body),
                Reply::HangUp(after) => {
                    std::thread::sleep(after);
                    return Ok(());
                }
            };
            let head = format!("HTTP/1.1 {status} Mock\r\ncontent-length: {}\r\n{headers}\r\n", body.len());
            stream.get_mut().write_all(&[head.into_bytes(), body].concat())?;
        }
    }

    fn post(&self, mut request: Request) -> Reply {
        let mut log = self.log.lock().unwrap();
        request.number = log.len();
        log.push(request.clone());
        drop(log);
        self.most_in_flight.fetch_max(self.in_flight.fetch_add(1, SeqCst) + 1, SeqCst);
        let reply = self.handler.read().unwrap()(&request);
        self.in_flight.fetch_sub(1, SeqCst);
        reply
    }
}

pub const SMALL: &str = "--data loans.csv --label decision --copy linear --budget 200 --seeds 1";

fn rows(body: &[u8]) -> Vec<Value> {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let list = |value: &Value| value.as_array().cloned();
    let frame = &json["dataframe_split"];
    if let Some((names, data)) = list(&frame["columns"]).zip(list(&frame["data"])) {
        let record =
            |row: &Value| names.iter().map(|name| name.as_str().unwrap()).zip(list(row).unwrap()).collect();
        return data.iter().map(record).collect();
    }
    match list(&json["inputs"]).filter(|inputs| inputs[0]["name"].is_string()) {
        Some(tensors) => {
            let record = |row: usize| {
                tensors
                    .iter()
                    .map(|tensor| (tensor["name"].as_str().unwrap(), tensor["data"][row].clone()))
                    .collect()
            };
            (0..tensors[0]["shape"][0].as_u64().unwrap() as usize).map(record).collect()
        }
        None => ["instances", "examples", "inputs", "people"]
            .iter()
            .find_map(|key| list(&json[key]))
            .unwrap_or(vec![json]),
    }
}

/// A run's report without what faults may change. Its account must be the mock's own.
#[track_caller]
pub fn result(sandbox: &Sandbox, folder: &str, rows_served: usize) -> Value {
    let mut report = sandbox.report(folder);
    let traffic = report["traffic"].take();
    let count = |value: &Value| value.as_u64().unwrap() as usize;
    let budget: usize =
        report["trials"].as_array().unwrap().iter().map(|trial| count(&trial["queries"])).sum();
    let others: usize = ["probe", "explainer", "retries"].iter().map(|key| count(&traffic[key])).sum();
    assert_eq!(
        (budget + count(&report["scoring_queries"]) + others, count(&traffic["sent"])),
        (rows_served, rows_served),
        "{traffic}"
    );
    report
}

/// `rows` less those that probed and checked the target in "run". Their number varies with the order of the trials.
pub fn beside_probes(sandbox: &Sandbox, rows: usize) -> usize {
    rows - sandbox.report("run")["traffic"]["probe"].as_u64().unwrap() as usize
}

/// The result of the small audit when nothing goes wrong, and the rows that it takes beside its probes.
pub fn undisturbed(flags: &str) -> (Value, usize) {
    let (sandbox, mock) = with_mock(v2);
    sandbox.ok(&format!("{} {flags} --out run", mock.audit()));
    (result(&sandbox, "run", mock.rows()), beside_probes(&sandbox, mock.rows()))
}
