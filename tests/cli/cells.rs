//! The target is asked what the user's data says, or the audit stops.

use serde_json::{Value, json};

use crate::mock::{Reply, Request, SMALL, status, v2_json, with_mock};
use crate::sandbox::{self, Sandbox};

const QUICK: &str = "--method random --copy linear --budget 100 --seeds 1";

/// A service that knows the three jobs by these names, and takes any other as a clerk or refuses it.
fn knowing(names: [&'static str; 3], refuses_others: bool) -> impl Fn(&Request) -> Reply + Send + Sync {
    move |request| {
        let mut rows = request.rows.clone();
        for row in &mut rows {
            match names.iter().position(|name| row["job"] == *name) {
                None if refuses_others => return status(400, "unknown level"),
                job => row["job"] = ["clerk", "nurse", "pilot"][job.unwrap_or(0)].into(),
            }
        }
        Reply::Json(v2_json(request, &rows))
    }
}

fn with_jobs([clerk, nurse, pilot]: [&str; 3]) -> String {
    sandbox::loans(600).replace("clerk", clerk).replace("nurse", nurse).replace("pilot", pilot)
}

#[test]
fn a_service_shows_how_it_spells_its_levels_and_every_row_is_counted() {
    let padded = [" clerk", " nurse", " pilot"];
    for (in_file, known) in [
        (padded, padded),
        (padded, ["clerk", "nurse", "pilot"]),
        (["clerk", "nurse", "None"], ["clerk", "nurse", "None"]),
        (["clerk", "nurse", "NA"], ["clerk", "nurse", ""]),
        (["001", "002", "010"], ["001", "002", "010"]),
    ] {
        for refuses_others in [false, true] {
            let (sandbox, mock) = with_mock(knowing(known, refuses_others));
            sandbox.write("loans.csv", with_jobs(in_file));
            sandbox.ok(&format!("{} --method random --out run", mock.audit()));
            let report = sandbox.report("run");
            assert_eq!(report["target_accuracy"], 1.0, "{in_file:?} for {known:?}");
            assert_eq!(report["traffic"]["sent"], mock.rows());
            let checks =
                report["traffic"]["probe"].as_u64().unwrap() - report["probe_queries"].as_u64().unwrap();
            assert!((1..=50).contains(&checks));
        }
    }
}

#[test]
fn a_service_that_tells_any_two_texts_apart_leaves_the_choice_to_the_user() {
    let by_length = |request: &Request| {
        let rename = |row: &Value| {
            let job = ["clerk", "nurse", "pilot"][row["job"].as_str().unwrap().len() % 3];
            json!({ "age": row["age"], "debt": row["debt"], "job": job })
        };
        Reply::Json(v2_json(request, &Vec::from_iter(request.rows.iter().map(rename))))
    };
    let (sandbox, mock) = with_mock(by_length);
    sandbox.write("loans.csv", with_jobs([" abcde", " abc", " abcd"]));
    let audit = format!("{} --method random --out run", mock.audit());
    sandbox.ok(&format!("{audit} --dry-run"));
    assert_eq!(mock.rows(), 0);
    sandbox.refuses(&audit, "--padding keep or --padding trim");
    sandbox.ok(&format!("{audit} --padding keep"));
    assert_eq!(sandbox.report("run")["target_accuracy"], 1.0);
}

#[test]
fn a_folder_whose_rows_were_sent_trimmed_says_so_and_takes_no_new_trials() {
    let padded = [" clerk", " nurse", " pilot"];
    let (sandbox, mock) = with_mock(knowing(padded, false));
    sandbox.write("loans.csv", with_jobs(padded));
    let audit = format!("{} --method random --out run", mock.audit());
    sandbox.ok(&format!("{audit} --padding trim"));
    let before = sandbox.report("run")["trials"].clone();
    sandbox.refuses(&audit.replace("--seeds 1", "--seeds 2"), "sent to the target trimmed");
    assert!(sandbox.run("report run").stdout.contains("trimmed"));
    assert_eq!(sandbox.report("run")["trials"], before);
}

#[test]
fn answers_that_miss_the_labels_stop_the_audit_before_the_budget_is_spent() {
    let sandbox = Sandbox::with_loans();
    let audit =
        format!("audit --target loans.safetensors --data other.csv --label decision {QUICK} --out run");
    let loans = sandbox::loans(600);
    let swapped = loans.replace("grant", "?").replace("refuse", "grant").replace('?', "refuse");
    let shouted = loans.replace("clerk", "CLK").replace("nurse", "NRS");
    let scaled: String =
        loans.lines().skip(1).map(|line| format!("{}\n", line.replacen(',', "00,", 1))).collect();
    for (data, cause) in [
        (swapped, "--classes \"refuse,grant\""),
        (shouted, "levels that the target does not know (\"CLK\", \"NRS\")"),
        (format!("age,debt,job,decision\n{scaled}"), "tell nothing about the true labels"),
    ] {
        sandbox.write("other.csv", data);
        sandbox.refuses(&audit, cause);
        assert!(!sandbox.path("run/trials").exists());
    }
    sandbox.ok(&format!("{audit} --trust-inputs"));
    assert!(sandbox.report("run")["warnings"].to_string().contains("tell nothing"));
}

/// Rows whose class is whether their day, of the first `days` of each month, lies in the second half of the year.
fn dated(days: usize, write: impl Fn(usize, usize) -> String) -> String {
    let row =
        |row: usize| format!("{},{},{}\n", write(row / 12 % days + 1, row % 12 + 1), row % 7, row % 12 >= 6);
    format!("day,other,late\n{}", (0..12 * 28).map(row).collect::<String>())
}

#[test]
fn dates_are_numbers_to_a_copy_and_reach_the_target_as_written() {
    let spellings: [fn(usize, usize) -> String; 3] = [
        |day, month| format!("2024-{month:02}-{day:02}"),
        |day, month| format!("{day:02}.{month:02}.2024"),
        |day, month| format!("{month}/{day}/2024 9:30 AM"),
    ];
    for write in spellings {
        let late: Vec<String> = (0..6 * 28).map(|day| write(day % 28 + 1, day / 28 + 7)).collect();
        let (sandbox, mock) = with_mock(move |request| {
            let labels: Vec<bool> =
                request.rows.iter().map(|row| late.iter().any(|day| row["day"] == *day)).collect();
            Reply::Json(
                json!({ "outputs": [{ "name": "predict", "datatype": "BOOL", "shape": [labels.len()], "data": labels }] }),
            )
        });
        sandbox.write("days.csv", dated(28, write));
        let flags = "--data days.csv --label late --knowledge ranges";
        sandbox.ok(&format!(
            "{} --method random --out run",
            mock.audit().replace(SMALL, &format!("{flags} --budget 200 --seeds 1"))
        ));
        let report = sandbox.report("run");
        assert_eq!(report["target_accuracy"], 1.0);
        assert!(report["trials"][0]["fidelity"].as_f64().unwrap() > 0.97, "{}", write(1, 1));
        let copy = "run/trials/random-seed0/copy.safetensors";
        sandbox.write("new.csv", format!("day,other\n{},0\n{},0\n", write(30, 3), write(30, 9)));
        let labels = sandbox.ok(&format!("predict --target {copy} --data new.csv")).to_lowercase();
        assert!(matches!(sandbox::labels(&labels)[..], ["false", "true"] | ["0", "1"]), "{labels}");
    }
}

#[test]
fn a_doubt_between_day_and_month_gets_a_message() {
    let sandbox = Sandbox::new();
    sandbox.write("days.csv", dated(12, |day, month| format!("{day:02}/{month:02}/2024")));
    let train = "train --data days.csv --label late --arch trees --out m.safetensors";
    sandbox.refuses(train, "--date-order dmy or --date-order mdy");
    assert!(sandbox.ok(&format!("{train} --date-order dmy")).contains("100.0%"));
}

#[test]
fn a_table_without_a_header_loses_no_row_and_reads_as_one_with_it() {
    let sandbox = Sandbox::with_loans();
    let loans = sandbox.text("loans.csv");
    sandbox.write("bare.csv", format!("|a title\n{}", loans.split_once('\n').unwrap().1));
    let header = "@relation loans\n@attribute age integer\n@attribute debt real\n@attribute job {clerk,nurse,pilot}\n@attribute decision {grant,refuse}\n@data";
    sandbox.write("loans.arff", loans.replace("age,debt,job,decision", header));
    let predict = |data: &str| sandbox.ok(&format!("predict --target loans.safetensors --data {data}"));
    assert_eq!(predict("bare.csv --header-row 0 --label x3"), predict("loans.csv"));
    assert_eq!(predict("loans.arff"), predict("loans.csv"));
    sandbox.refuses("predict --target loans.safetensors --data bare.csv", "--header-row 0");
}

#[test]
fn arff_past_a_limit_is_refused_from_its_size() {
    let sandbox = Sandbox::with_loans();
    let attributes =
        |count: usize| (0..count).map(|column| format!("@attribute a{column} real\n")).collect::<String>();
    for (text, limit) in [
        (attributes(20_001), "20,000 columns"),
        (format!("{}@data\n{}", attributes(20_000), "{}\n".repeat(5001)), "100,000,000 cells"),
    ] {
        sandbox.write("wide.arff", text);
        sandbox.refuses("predict --target loans.safetensors --data wide.arff", limit);
    }
}

#[test]
fn a_model_reads_dates_in_another_spelling_than_it_was_trained_on() {
    let sandbox = Sandbox::new();
    sandbox.write("days.csv", dated(28, |day, month| format!("2024-{month:02}-{day:02}")));
    sandbox.ok("train --data days.csv --label late --arch linear --out m.safetensors");
    let predict = "predict --target m.safetensors --data new.csv";
    let answers = |rows: &str| {
        sandbox.write("new.csv", format!("day,other\n{rows}"));
        sandbox.ok(predict)
    };
    assert_eq!(answers("2/11/2024,0\n9/30/2024,0\n"), answers("2024-02-11,0\n2024-09-30,0\n"));
    sandbox.write("new.csv", "day,other\n2/11/2024,0\n");
    sandbox.refuses(predict, "--date-order");
    sandbox.write("new.csv", "day,other\n45333,0\n");
    sandbox.refuses(predict, "takes dates in column \"day\"");
}
