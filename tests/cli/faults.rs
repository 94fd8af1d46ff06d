//! A service that fails, for a while or for good.

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::mock::{Reply, Request, beside_probes, result, status, undisturbed, v2, v2_json, with_mock};

type Fault = fn(&Request) -> Reply;

/// Each with what a message about it must hold.
const FAULTS: [(Fault, &str); 9] = [
    (|_| status(429, "slow down"), "429"),
    (|_| status(500, "{\"error\": \"out of memory\"}"), "out of memory"),
    (|_| status(503, ""), "503"),
    (|_| Reply::HangUp(Duration::ZERO), "connection broke"),
    (|_| status(200, "<html>"), "not JSON"),
    (|_| status(200, "{\"outputs\": [{\"name\": \"predict\"}]}"), "malformed"),
    (|request| Reply::Json(v2_json(request, &request.rows[1..])), "answers to"),
    (|request| Reply::Json(v2_json(request, &[&request.rows[..1], &request.rows].concat())), "answers to"),
    (|_| status(200, &" ".repeat(200_000)), "reply_limit"),
];

#[test]
fn passing_faults_leave_the_result_as_it_is() {
    let (expected, rows) = undisturbed("");
    for (fault, cause) in FAULTS {
        // The probe fails, later four requests in a row, and then one now and again.
        let (sandbox, mock) = with_mock(move |request| {
            if matches!(request.number, 0 | 5..9 | 15 | 25) { fault(request) } else { v2(request) }
        });
        sandbox.ok(&format!("{} --set reply_limit=100k --out run", mock.audit()));
        assert_eq!(result(&sandbox, "run", mock.rows()), expected, "{cause}");
        let again = beside_probes(&sandbox, mock.rows()) - rows;
        assert!(again > 0 && sandbox.report("run")["traffic"]["retries"] == again, "{cause}");
    }
    let (sandbox, mock) =
        with_mock(
            |request| if request.number == 3 { Reply::HangUp(Duration::from_secs(600)) } else { v2(request) },
        );
    sandbox.ok(&format!("{} --timeout 2 --out run", mock.audit()));
    assert_eq!(result(&sandbox, "run", mock.rows()), expected);
}

#[test]
fn lasting_faults_stop_the_audit_with_their_cause_and_it_resumes() {
    let expected = undisturbed("").0;
    let others: [(Fault, &str); 4] = [
        (|_| status(403, ""), "--header"),
        (|_| status(400, "bad luck"), "bad luck"),
        (
            |_| Reply::Raw { status: 429, headers: "Retry-After: 86400\r\n".into(), body: String::new() },
            "pause of 24 hours",
        ),
        (
            |request| {
                Reply::Json(
                    json!({ "model_version": "2", "outputs": v2_json(request, &request.rows)["outputs"] }),
                )
            },
            "from \"1\" to \"2\"",
        ),
    ];
    for (fault, cause) in FAULTS.into_iter().chain(others) {
        let (sandbox, mock) =
            with_mock(move |request| if request.number >= 9 { fault(request) } else { v2(request) });
        let audit = format!("{} --retries 3 --set reply_limit=100k --out run", mock.audit());
        let run = sandbox.run(&audit);
        assert!(
            run.code == Some(1) && run.stderr.contains(cause) && run.stderr.contains("again to go on"),
            "{cause}: {}",
            run.stderr
        );
        assert_eq!(sandbox.report("run")["traffic"]["sent"], mock.rows());
        mock.answer_with(v2);
        sandbox.ok(&audit);
        assert_eq!(result(&sandbox, "run", mock.rows()), expected, "{cause}");
    }
}

#[test]
fn a_reply_whose_scores_do_not_fit_is_asked_for_again() {
    // With requests side by side, two of the faults might meet one row, which is then given up.
    let flags = "--answers scores --method random --concurrency 1";
    let (sandbox, mock) = with_mock(|request| {
        let mut reply = v2_json(request, &request.rows);
        match request.number {
            3 => drop(reply["outputs"].as_array_mut().unwrap().pop()),
            5 => reply["outputs"][1]["data"][0][0] = 7.into(),
            7 => reply["outputs"][0]["data"][0] = Value::Null,
            _ => {}
        }
        Reply::Json(reply)
    });
    sandbox.ok(&format!("{} {flags} --out run", mock.audit()));
    assert_eq!(result(&sandbox, "run", mock.rows()), undisturbed(flags).0);
    assert!(mock.requests().len() > 8);
}

#[test]
fn retry_after_holds_back_every_request() {
    let pause = |value: String| Reply::Raw {
        status: 429,
        headers: format!("Retry-After: {value}\r\n"),
        body: String::new(),
    };
    let (sandbox, mock) = with_mock(move |request| match request.number {
        4 => pause("1".into()),
        8 => pause(httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(2))),
        _ => v2(request),
    });
    sandbox.ok(&format!("{} --concurrency 1 --threads 2 --out run", mock.audit()));
    let requests = mock.requests();
    assert!([4, 8].iter().all(|&at| requests[at + 1].at - requests[at].at >= Duration::from_secs(1)));
}

#[test]
fn a_quota_smaller_than_a_request_and_a_bad_row_with_retry_after_both_end_well() {
    let (sandbox, mock) = with_mock(|request| {
        let pause = |status| Reply::Raw { status, headers: "Retry-After: 0\r\n".into(), body: String::new() };
        match &request.rows {
            rows if rows.len() > 40 => pause(429),
            rows if rows.iter().any(|row| row["age"] == 33.0) => pause(503),
            _ => v2(request),
        }
    });
    sandbox.ok(&format!("{} --out run", mock.audit()));
    assert!(sandbox.report("run")["scoring_refused"].as_u64().unwrap() > 0);
}

#[test]
fn requests_keep_to_the_rate_and_the_concurrency_and_reuse_their_connections() {
    let (sandbox, mock) = with_mock(|request| {
        std::thread::sleep(Duration::from_millis(3));
        v2(request)
    });
    sandbox.ok(&format!("{} --request-rows 5 --concurrency 3 --threads 2 --out parallel", mock.audit()));
    assert!((2..=3).contains(&mock.most_in_flight.load(SeqCst)) && mock.connections.load(SeqCst) <= 4);

    let (before, start) = (mock.requests().len(), std::time::Instant::now());
    sandbox.ok(&format!("{} --rate 500 --out slow", mock.audit()));
    let mut sent = 0;
    for request in &mock.requests()[before..] {
        assert!(
            request.rows.len() <= 50 && sent as f64 <= 500.0 * (request.at - start).as_secs_f64() + 150.0
        );
        sent += request.rows.len();
    }
}

#[test]
fn a_batch_that_is_too_large_is_halved_whatever_the_error_says() {
    let expected = undisturbed("").0;
    let refusals: [Fault; 4] = [
        |_| status(400, "{\"error\": \"inference request batch-size must be <= 40 for 'loans'\"}"),
        |_| {
            status(
                413,
                "<html><center>413 Request Entity Too Large</center><hr><center>nginx/1.25.3</center>",
            )
        },
        |_| status(422, "batch 3 of 7 is no good"),
        |_| status(500, ""),
    ];
    for refusal in refusals {
        let sizes_of_requests = |flags: &str| -> Vec<usize> {
            let (sandbox, mock) =
                with_mock(
                    move |request| if request.rows.len() > 40 { refusal(request) } else { v2(request) },
                );
            sandbox.ok(&format!("{} {flags} --out run", mock.audit()));
            assert_eq!(result(&sandbox, "run", mock.rows()), expected);
            mock.requests().iter().map(|request| request.rows.len()).collect()
        };
        sizes_of_requests("");
        // Side by side, the sizes depend on which reply comes first.
        let sizes = sizes_of_requests("--threads 1 --concurrency 1");
        assert!(sizes.iter().filter(|&&size| size > 40).count() <= 4, "{sizes:?}");
        assert!(sizes.iter().filter(|size| (26..=40).contains(*size)).count() > 10, "{sizes:?}");
    }
}
