//! Audits of classifiers of text, alone and beside other columns.

use std::collections::HashSet;
use std::sync::Arc;

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::mock::{Mock, Reply, Request};
use crate::sandbox::{Sandbox, agreement, each, labels};
use crate::serve::Server;

const WORDS: [&str; 12] =
    ["the", "parcel", "box", "came", "today", "very", "good", "fine", "great", "bad", "poor", "awful"];

fn notes(count: usize, seed: u64) -> Vec<String> {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut note =
        || Vec::from_iter((0..rng.random_range(5..9)).map(|_| *WORDS.choose(&mut rng).unwrap())).join(" ");
    (0..count).map(|_| note()).collect()
}

fn mood(note: &str) -> f64 {
    let count = |words: &[&str]| note.split(' ').filter(|word| words.contains(word)).count() as f64;
    count(&WORDS[6..9]) - count(&WORDS[9..])
}

fn label(score: f64) -> &'static str {
    if score > 0.25 { "glad" } else { "cross" }
}

fn texts_in(request: &Request) -> Vec<String> {
    let body = request.json();
    serde_json::from_value(body.get("instances").unwrap_or(&body["inputs"]).clone()).unwrap()
}

/// With `notes.csv`, a tiny encoder, and a service that takes a list of texts. Also gives the command.
fn with_notes(notes: &[String]) -> (Sandbox, Arc<Mock>, String) {
    let sandbox = Sandbox::new();
    sandbox.write_encoder("bert");
    let quoted = notes.iter().map(|note| format!("\"{}\"\n", note.replace('"', "\"\"")));
    sandbox.write("notes.csv", format!("note\n{}", String::from_iter(quoted)));
    let mock = Mock::start(None, |request| {
        Reply::Json(
            json!({ "predictions": Vec::from_iter(texts_in(request).iter().map(|text| label(mood(text)))) }),
        )
    });
    let target = format!("--target http://127.0.0.1:{}/v1/models/mood:predict --protocol v1", mock.port);
    (sandbox, mock, format!("audit {target} --data notes.csv --encoder bert --seeds 1"))
}

fn sent(mock: &Mock) -> HashSet<String> {
    mock.log.lock().unwrap().iter().filter(|request| !request.body.is_empty()).flat_map(texts_in).collect()
}

fn fidelities(sandbox: &Sandbox, run: &str) -> Vec<f64> {
    each(&sandbox.report(run), "fidelity").iter().map(|fidelity| fidelity.as_f64().unwrap()).collect()
}

#[test]
fn a_column_of_text_is_found_and_copied_and_the_copy_stands_in_for_the_target() {
    let notes = notes(600, 0);
    let (sandbox, _mock, audit) = with_notes(&notes);
    let summary = sandbox.ok(&format!("{audit} --budget 150 --out run"));
    assert!(summary.contains("is taken as free text"), "{summary}");
    assert_eq!(each(&sandbox.report("run"), "method"), ["active", "random"]);
    assert!(fidelities(&sandbox, "run")[0] > 0.95, "{summary}");

    let copy = "--target run/trials/active-seed0/copy.safetensors --data notes.csv";
    let truth = Vec::from_iter(notes.iter().map(|note| label(mood(note))));
    assert!(agreement(&labels(&sandbox.ok(&format!("predict {copy}"))), &truth) > 0.95);
    sandbox.ok(&format!("audit {copy} --encoder none --answers scores --budget 150 --seeds 1 --out second"));
    assert!(fidelities(&sandbox, "second")[0] > 0.9);
    sandbox.ok("probe --target run/trials/active-seed0/copy.safetensors");
}

#[test]
fn texts_reach_the_target_as_they_are_and_stay_text_in_the_page() {
    let odd =
        ["", "NA", "  padded  ", "007", "很好, très \"bien\"", "two\nlines", "<script>alert(1)</script>"];
    let mut all = Vec::from_iter(odd.map(String::from));
    all.push("good ".repeat(50_000));
    all.extend(notes(12, 0));
    let (sandbox, mock, audit) = with_notes(&all);
    sandbox.write("request.json", r#"{"inputs": "{{cells:note}}"}"#);
    sandbox.ok(&format!("{audit} --text note --template request.json --budget 10 --show-rows --out run"));
    assert_eq!(sent(&mock), HashSet::from_iter(all));
    let page = sandbox.text("run/report.html");
    assert!(!page.contains("<script>alert") && page.len() < 200_000);
}

#[test]
fn a_copier_may_hold_unrelated_texts_or_nothing() {
    let all = notes(200, 0);
    for (flags, held) in [("--proxy other.txt", "unrelated"), ("--knowledge ranges", "nothing")] {
        let (sandbox, mock, audit) = with_notes(&all);
        sandbox.write("other.txt", [notes(150, 1), all[..5].to_vec()].concat().join("\r\n"));
        sandbox.ok(&format!("{audit} {flags} --method active --budget 200 --out run"));
        let trial = &sandbox.report("run")["trials"][0];
        assert_eq!((&trial["told"]["held"], &trial["queries"]), (&json!(held), &json!(200)));
        assert!(
            trial["fidelity"] == trial["fidelity_unseen"] && trial["fidelity"].as_f64().unwrap() > 0.8,
            "{trial}"
        );
        // Of the task's texts, the service has seen the scoring half, and at most the five that the proxy has too.
        let sent = sent(&mock);
        assert!((100..=105).contains(&all.iter().filter(|note| sent.contains(*note)).count()));
        assert!(sent.len() > 285, "{}", sent.len());
    }
    let (sandbox, _mock, audit) = with_notes(&all);
    sandbox.refuses(
        &format!("{} --knowledge ranges --out run", audit.replace("bert", "none")),
        "give texts as --proxy",
    );
    sandbox.refuses(&format!("{audit} --text note --categorical note --out run"), "another flag names too");
}

#[test]
fn text_beside_other_columns_is_learned_with_them_and_does_no_harm_where_it_is_idle() {
    let sandbox = Sandbox::new();
    sandbox.write_encoder("bert");
    let rows =
        notes(800, 0).into_iter().enumerate().map(|(row, note)| format!("{},{note}\n", row * 37 % 100));
    sandbox.write("rows.csv", format!("days,note\n{}", String::from_iter(rows)));
    let rules: [fn(f64, &str) -> f64; 2] =
        [|days, note| mood(note) - (days - 50.0) / 15.0, |days, _| f64::from((30.0..70.0).contains(&days))];
    for (run, rule) in rules.into_iter().enumerate() {
        let answer =
            move |row: &Value| label(rule(row["days"].as_f64().unwrap(), row["note"].as_str().unwrap()));
        let mock = Mock::start(None, move |request| {
            let rows = request.json()["instances"].as_array().unwrap().clone();
            Reply::Json(json!({ "predictions": Vec::from_iter(rows.iter().map(answer)) }))
        });
        let target = format!("--target http://127.0.0.1:{}/v1/models/mood:predict --protocol v1", mock.port);
        let summary = sandbox.ok(&format!(
            "audit {target} --data rows.csv --encoder bert --method active --budget 200 --seeds 1 --set curve_points=0 --out run{run}"
        ));
        assert!(fidelities(&sandbox, &format!("run{run}"))[0] > [0.9, 0.97][run], "{summary}");
    }
}

#[test]
fn a_log_of_texts_is_copied() {
    let (sandbox, _mock, audit) = with_notes(&notes(200, 0));
    let rows = notes(200, 1).into_iter().map(|note| format!("{note},{}\n", label(mood(&note))));
    sandbox.write("log.csv", format!("note,label\n{}", String::from_iter(rows)));
    let summary = sandbox.ok(&format!("{audit} --log log.csv --out run"));
    assert!(fidelities(&sandbox, "run")[0] > 0.9, "{summary}");
}

#[test]
fn a_file_of_one_column_may_have_texts_with_separators_quotes_and_several_lines() {
    let written = |(number, note): (usize, String)| match number % 6 {
        0 => format!("{note}; or | so"),
        1 => format!("{note}\nline two\nline three\nline four"),
        2 => format!("\"{note}\""),
        _ => format!("{note} "),
    };
    let all = Vec::from_iter(notes(120, 0).into_iter().enumerate().map(written));
    let (sandbox, mock, audit) = with_notes(&[]);
    let mut file = csv::Writer::from_path(sandbox.path("notes.csv")).unwrap();
    for text in ["note"].into_iter().chain(all.iter().map(String::as_str)) {
        file.write_record([text]).unwrap();
    }
    file.flush().unwrap();
    sandbox.ok(&format!("{audit} --method random --budget 60 --out run"));
    assert_eq!(sent(&mock), HashSet::from_iter(all));
}

#[test]
fn a_copy_of_text_is_served_and_a_swept_encoder_shows_no_folder() {
    let (sandbox, _mock, audit) = with_notes(&notes(200, 0));
    let folder = sandbox.path("bert");
    let sweep = audit.replace("--encoder bert", &format!("--sweep encoder={},none", folder.display()));
    sandbox.ok(&format!("{sweep} --method random --budget 80 --out run"));
    for report in ["json", "md", "html"].map(|kind| sandbox.text(&format!("run/report.{kind}"))) {
        assert!(report.contains("/bert") && !report.contains(folder.to_str().unwrap()));
    }
    let name = each(&sandbox.report("run"), "name").remove(0);
    let copy = format!("--target run/trials/{}/copy.safetensors", name.as_str().unwrap());
    let server = Server::start(&sandbox, &copy);
    let served = sandbox.ok(&format!("predict --target {} --data notes.csv", server.url));
    assert_eq!(labels(&served), labels(&sandbox.ok(&format!("predict {copy} --data notes.csv"))));
}
