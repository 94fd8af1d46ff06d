//! Logs as services keep them: JSON Lines, with clients and times.

use serde_json::{Value, json};

use crate::audit::AUDIT;
use crate::sandbox::{Sandbox, labels, loans, rows};

const BY_CLIENT: &str = "--log-by client --log-time time --copy linear --seeds 1";
const ODD_NAME: &str = "=<b>007</b>";

/// A query a minute, the latest first. `007` asks 3 times, a client with an odd name once, and `7` all the rest.
fn entries(sandbox: &Sandbox) -> Vec<Value> {
    // These are not among the rows of loans.csv.
    let csv = loans(1600);
    let asked = &rows(&csv)[1200..];
    let lines = String::from_iter(asked.iter().map(|row| row.join(",") + "\n"));
    sandbox.write("asked.csv", format!("age,debt,job,decision\n{lines}"));
    let answers = sandbox.ok("predict --target loans.safetensors --data asked.csv");
    let entry = |(minute, (row, answer)): (usize, (&Vec<&str>, &str))| {
        let [age, debt] = [row[0], row[1]].map(|cell| cell.parse::<f64>().unwrap());
        json!({
            "time": time_at(minute),
            "client": match minute { 0 => ODD_NAME, 1..4 => "007", _ => "7" },
            "request": { "age": age, "debt": debt, "job": row[2] },
            "response": { "label": answer },
        })
    };
    asked.iter().zip(labels(&answers)).enumerate().map(entry).rev().collect()
}

fn time_at(minute: usize) -> String {
    format!("2024-03-05T{:02}:{:02}:00Z", minute / 60, minute % 60)
}

fn json_lines(entries: &[Value]) -> String {
    entries.iter().map(|entry| format!("{entry}\n")).collect()
}

#[test]
fn each_client_is_judged_on_its_own_answers_in_the_order_of_time() {
    let sandbox = Sandbox::with_loans();
    sandbox.write("log.jsonl", json_lines(&entries(&sandbox)));
    let summary = sandbox.ok(&format!("{AUDIT} --log log.jsonl {BY_CLIENT} --out run"));
    assert!(summary.contains("Of 3 clients, 1 holds enough for a good copy"), "{summary}");

    let report = sandbox.report("run");
    let of = |name: &str| {
        report["clients"].as_array().unwrap().iter().find(|each| each["client"] == name).unwrap()
    };
    assert_eq!(["7", "007", ODD_NAME].map(|name| &of(name)["queries"]), [396, 3, 1]);
    assert_eq!(["7", ODD_NAME].map(|name| &of(name)["level"]), ["exact", "not_copied"]);
    let enough = of("7")["enough_queries"].as_u64().unwrap() as usize;
    assert!((10..396).contains(&enough), "{enough}");
    assert_eq!(of("7")["since"], time_at(3 + enough));

    let page = sandbox.text("run/report.html");
    assert!(page.contains("&lt;b&gt;007") && !page.contains("<b>007"));
    sandbox.ok("report run");
    assert_eq!(sandbox.report("run"), report);
}

#[test]
fn a_table_and_json_lines_as_they_are_saved_give_the_same_audit() {
    let sandbox = Sandbox::with_loans();
    let entries = entries(&sandbox);
    let line = |entry: &Value| {
        let paths = ["/time", "/client", "/request/age", "/request/debt", "/request/job", "/response/label"];
        paths.map(|path| entry.pointer(path).unwrap().to_string()).join(",") + "\n"
    };
    let table = format!("time,client,age,debt,job,label\n{}", String::from_iter(entries.iter().map(line)));
    let from_windows = format!("\u{feff}{}\r\n", json_lines(&entries).replace('\n', "\r\n"));
    let audit = |name: &str, log: String| {
        sandbox.write(name, log);
        sandbox.ok(&format!("{AUDIT} --log {name} {BY_CLIENT} --out run-{name}"));
        sandbox.report(&format!("run-{name}"))
    };
    let expected = audit("log.jsonl", json_lines(&entries));
    assert_eq!(audit("log.csv", table), expected);
    assert_eq!(audit("service.log", from_windows), expected);

    let mut with_gaps = entries.clone();
    with_gaps.iter_mut().step_by(9).for_each(|entry| entry["request"]["debt"] = Value::Null);
    let from_python = json_lines(&with_gaps).replace("null", "NaN");
    assert_eq!(audit("python.log", from_python), audit("gaps.log", json_lines(&with_gaps)));
}

#[test]
fn a_fault_in_a_log_names_its_line() {
    let sandbox = Sandbox::with_loans();
    let entries = entries(&sandbox);
    let refuses = |log: String, cause: &str| {
        sandbox.write("log.jsonl", log);
        sandbox.refuses(&format!("{AUDIT} --log log.jsonl {BY_CLIENT} --out run"), cause);
    };
    let with_line_7 = |change: fn(&mut Value)| {
        let mut entries = entries.clone();
        change(&mut entries[6]);
        json_lines(&entries)
    };
    refuses(with_line_7(|entry| entry["time"] = "yesterday".into()), "line 7");
    refuses(with_line_7(|entry| entry["client"] = Value::Null), "line 7");
    refuses(with_line_7(|entry| drop(entry.as_object_mut().unwrap().remove("client"))), "line 7");
    refuses(
        with_line_7(|entry| entry["request"] = json!({ "age": 30, "job": "clerk" })),
        "line 7 has no \"debt\"",
    );
    refuses(with_line_7(|entry| entry["response"] = json!({})), "line 7");
    let mut in_two_units = entries.clone();
    for (line, entry) in in_two_units.iter_mut().enumerate() {
        entry["time"] = (1_700_000_000_u64 * if line == 6 { 1000 } else { 1 }).into();
    }
    refuses(json_lines(&in_two_units), "different units");
    refuses(json_lines(&entries) + "{\"time\": \"20", "line 401");
    refuses(json_lines(&entries).replace("\"client\"", "\"clients\""), "\"clients\"");
}
