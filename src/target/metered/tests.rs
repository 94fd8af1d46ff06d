//! A metered target against a small service on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};

use serde_json::{Value, json};

use super::{Metered, Purpose, RowCounts};
use crate::Error;
use crate::data::{self, Inputs, Table};
use crate::support::cancel::CancelToken;
use crate::target::{self, OpenedTarget, Target};

/// A service that labels each row with its own number, and takes one row a request.
/// It calls `before_reply` for each of `requests`, and then ends and returns the numbers that it got.
fn service(
    requests: usize,
    before_reply: impl Fn() + Send + 'static,
) -> (OpenedTarget, JoinHandle<Vec<i64>>) {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let url = format!("http://{}/model", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        let mut numbers = Vec::new();
        for stream in listener.incoming().take(requests) {
            let mut stream = stream.unwrap();
            let number = read_request(BufReader::new(&stream))["instances"][0][0].as_i64().unwrap();
            numbers.push(number);
            before_reply();
            let body = json!({ "predictions": [number] }).to_string();
            let head = format!("HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: {}", body.len());
            write!(stream, "{head}\r\n\r\n{body}").unwrap();
        }
        numbers
    });
    let settings = json!({ "protocol": "v1", "request_rows": 1, "concurrency": 1, "retries": 0 });
    let for_urls = serde_json::from_value(settings).unwrap();
    (OpenedTarget::named(Path::new(&url), &target::Options::default(), &for_urls, None).unwrap(), server)
}

fn read_request(mut request: impl BufRead) -> Value {
    let mut length = 0;
    for line in request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()) {
        if let Some(value) = line.to_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        }
    }
    serde_json::from_reader(request.take(length)).unwrap()
}

fn three_rows() -> Inputs {
    let rows = [1.0, 2.0, 3.0].map(|number| vec![data::Value::Number(number)]);
    Inputs::Table(Table::new(&["x"], &rows).unwrap())
}

#[test]
fn a_request_in_flight_when_the_work_is_cancelled_is_not_paid_for_again() {
    let token = CancelToken::default();
    token.attach();
    let requests = AtomicUsize::new(0);
    let (target, server) = service(4, move || {
        if requests.fetch_add(1, Relaxed) == 1 {
            token.cancel();
        }
    });
    // This stands for the probe, whose replies are not cached.
    target.answer(&three_rows().pick([2])).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let row_counts = folder.path().join("row_counts");
    let run = || {
        let metered = Metered::new(&target, &row_counts, &folder.path().join("cache")).unwrap();
        metered.begin_batch(0).unwrap();
        metered.answer(&three_rows())
    };

    assert!(matches!(run(), Err(Error::Cancelled)));
    assert_eq!(RowCounts::sums(&row_counts).unwrap()[&Purpose::Sent], 1);

    CancelToken::default().attach();
    assert!(run().unwrap().labels().eq(["1", "2", "3"]));
    assert_eq!(RowCounts::sums(&row_counts).unwrap()[&Purpose::Sent], 3);
    assert_eq!(server.join().unwrap(), [3, 1, 2, 3]);
}

#[test]
fn a_purpose_counts_only_the_rows_that_are_asked_under_it() {
    let (target, server) = service(6, || ());
    let folder = tempfile::tempdir().unwrap();
    let row_counts = folder.path().join("row_counts");
    let metered = Metered::new(&target, &row_counts, &folder.path().join("cache")).unwrap();
    metered.counted_as(Purpose::Explainer).answer(&three_rows()).unwrap();
    metered.answer(&three_rows()).unwrap();

    let sums = RowCounts::sums(&row_counts).unwrap();
    assert_eq!((sums[&Purpose::Sent], sums[&Purpose::Explainer]), (6, 3));
    assert_eq!(server.join().unwrap().len(), 6);
}
