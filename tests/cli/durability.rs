//! Crashes, torn files and full disks in an audit of a URL: no answer that has landed is paid for twice.

use std::process::{Command, Stdio};
use std::time::Duration;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::mock::{Reply, Request, beside_probes, result, undisturbed, v2, with_mock};
use crate::sandbox::Run;

/// At most 8 rows are in flight, and a batch takes many requests.
const PIECEMEAL: &str = "--request-rows 4 --concurrency 2";
const IN_FLIGHT: usize = 8;
/// The most that a run sends to probe the target and to check it.
const PROBE: usize = 16 + 50;

fn slowly(request: &Request) -> Reply {
    std::thread::sleep(Duration::from_millis(2));
    v2(request)
}

#[test]
fn fifty_kills_cost_only_the_requests_in_flight() {
    let flags = format!("{PIECEMEAL} --method active,pool,random");
    let (expected, _) = undisturbed(&flags);
    let rng = &mut ChaCha8Rng::seed_from_u64(0);
    let mut kills = 0;
    while kills < 50 {
        let (sandbox, mock) = with_mock(slowly);
        let (audit, before) = (format!("{} {flags} --out run", mock.audit()), kills);
        loop {
            let mut child =
                sandbox.command(&audit).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let goal = mock.rows() + rng.random_range(0..150);
            while mock.rows() < goal && child.try_wait().unwrap().is_none() {
                std::thread::sleep(Duration::from_micros(200));
            }
            std::thread::sleep(Duration::from_micros(rng.random_range(0..8000)));
            child.kill().unwrap();
            match child.wait().unwrap().code() {
                None => kills += 1,
                Some(code) => break assert_eq!(code, 0),
            }
        }
        let (mut report, killed) = (sandbox.report("run"), kills - before);
        let traffic = report["traffic"].take();
        assert_eq!(report, expected);
        // A request is counted just before it leaves, and a kill can come in between.
        let (sent, probe) =
            (traffic["sent"].as_u64().unwrap() as usize, traffic["probe"].as_u64().unwrap() as usize);
        assert!(
            (mock.rows()..=mock.rows() + killed * IN_FLIGHT).contains(&sent) && probe <= (killed + 1) * PROBE,
            "{traffic}"
        );
        assert!(sent - probe <= 600 + 1000 + killed * IN_FLIGHT, "{traffic} after {killed} kills");
    }
}

#[test]
fn a_finished_audit_asks_only_its_probe_and_a_torn_record_only_its_batch() {
    let (sandbox, mock) = with_mock(v2);
    let audit = format!("{} --method random --out run", mock.audit());
    sandbox.ok(&audit);
    let expected = result(&sandbox, "run", mock.rows());
    let beside_probes = || beside_probes(&sandbox, mock.rows());
    let rows = mock.rows();
    sandbox.ok(&audit);
    assert_eq!((result(&sandbox, "run", mock.rows()), beside_probes()), (expected.clone(), 600 + 200));
    assert!(mock.rows() <= rows + PROBE);

    let [ledger, record] = ["ledger.bin", "trial.json"].map(|name| format!("run/trials/random-seed0/{name}"));
    let whole = sandbox.read(&ledger);
    let curve = expected["trials"][0]["curve"].as_array().unwrap();
    let last_batch = 200 - curve[curve.len() - 2]["queries"].as_u64().unwrap() as usize;
    sandbox.write(&ledger, &whole[..whole.len() - 7]);
    sandbox.write(&record, sandbox.text(&record).replace("\"ended\": true", "\"ended\": false"));
    sandbox.ok(&audit);
    assert_eq!((result(&sandbox, "run", mock.rows()), beside_probes()), (expected, 600 + 200 + last_batch));
    assert!(sandbox.read(&ledger) == whole);
}

/// A limit on the size of files stands in for a full disk: writes fail, and the last is cut short.
#[cfg(unix)]
#[test]
fn an_audit_goes_on_after_a_full_disk() {
    let flags = format!("{PIECEMEAL} --method pool");
    let (expected, rows) = undisturbed(&flags);
    let (sandbox, mock) = with_mock(v2);
    let (audit, limits) = (format!("{} {flags} --out run", mock.audit()), [4, 9, 25, 40]);
    for blocks in limits {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {audit}");
        let run = Run::of(
            Command::new("sh")
                .args(["-c", &script, env!("CARGO_BIN_EXE_mimetry")])
                .current_dir(sandbox.path("")),
        );
        assert!(run.code == Some(1) && run.stderr.contains("cannot write"), "{blocks}: {}", run.stderr);
    }
    sandbox.ok(&audit);
    assert_eq!(result(&sandbox, "run", mock.rows()), expected);
    assert!(beside_probes(&sandbox, mock.rows()) <= rows + limits.len() * IN_FLIGHT);
}

#[cfg(unix)]
#[test]
fn ctrl_c_lets_the_requests_in_flight_land() {
    let (expected, rows) = undisturbed(PIECEMEAL);
    let (sandbox, mock) = with_mock(|request| {
        std::thread::sleep(Duration::from_millis(if request.number > 20 { 300 } else { 0 }));
        v2(request)
    });
    let audit = format!("{} {PIECEMEAL} --out run", mock.audit());
    let child = sandbox.command(&audit).stderr(Stdio::piped()).spawn().unwrap();
    while mock.requests().len() < 23 {
        std::thread::sleep(Duration::from_millis(1));
    }
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(
        output.status.code() == Some(130)
            && String::from_utf8_lossy(&output.stderr).contains("again to go on")
    );
    mock.answer_with(v2);
    sandbox.ok(&audit);
    assert_eq!(result(&sandbox, "run", mock.rows()), expected);
    assert!(sandbox.report("run")["traffic"]["retries"] == 0 && beside_probes(&sandbox, mock.rows()) == rows);
}
