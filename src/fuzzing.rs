//! Each parser of ours, fed with any bytes. `fuzz/` drives these, and a test replays `fuzz/cases/`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::data::{self, AnswerLog, CallerColumns, InputSpec, Options, Part};
use crate::defence::{ColumnLimits, Defence, Guard};
use crate::oracle::LedgerReader;
use crate::support::records;
use crate::{Answers, Inputs, Table, Value};

static LOANS: LazyLock<Table> = LazyLock::new(|| {
    let rows = [(30.0, 0.5, "nurse"), (41.0, 0.25, "clerk")];
    let rows = rows.map(|(age, debt, job)| vec![Value::Number(age), Value::Number(debt), Value::Level(job)]);
    Table::new(&["age", "debt", "job"], &rows).expect("the rows are whole")
});

/// A refusal is as good as a result. Only a panic, a hang or a huge allocation is a fault.
pub fn feed(parser: &str, bytes: &[u8]) {
    let folder = tempfile::tempdir().expect("there is room");
    let folder = folder.path();
    match parser {
        "idx" => {
            // The first byte says how many of the others are the file of labels.
            let (&length, rest) = bytes.split_first().unwrap_or((&0, &[]));
            let (labels, images) = rest.split_at(rest.len().min(length.into()));
            if !labels.is_empty() {
                write(folder, "t10k-labels-idx1-ubyte", labels);
            }
            load_data(&write(folder, "t10k-images-idx3-ubyte", images));
        }
        "cifar" => {
            load_data(&write(folder, "test_batch.bin", bytes));
            load_data(&write(folder, "test.bin", bytes));
        }
        "table" => load_data(&write(folder, "rows.csv", bytes)),
        "arff" => load_data(&write(folder, "rows.arff", &[b"@relation a\n", bytes].concat())),
        "dice" => read_log(&write(folder, "log.json", bytes), CallerColumns::default()),
        "json_lines" => {
            let callers = CallerColumns { client: Some("client"), time: Some("time"), date_order: None };
            read_log(&write(folder, "log.jsonl", bytes), callers);
        }
        "ledger" => {
            read_ledger(&write(folder, "ledger.bin", bytes));
            // Chance never finds a checksum, so the bytes are also given as the payload of a sound record.
            let sound = [&b"MIMETRYL\x01\0\0\0"[..], &records::frame(bytes)].concat();
            read_ledger(&write(folder, "ledger.bin", &sound));
        }
        "defence" => {
            if let Ok(defence) = Defence::parse(&String::from_utf8_lossy(bytes)) {
                defend(defence);
            }
        }
        "reply" => crate::target::http::read_in_every_protocol(bytes, &LOANS),
        _ => panic!("there is no parser {parser}"),
    }
}

fn write(folder: &Path, name: &str, bytes: &[u8]) -> PathBuf {
    let path = folder.join(name);
    fs::write(&path, bytes).expect("there is room");
    path
}

fn load_data(path: &Path) {
    if let Ok(data) = data::load(path, Part::Test, &Options::default(), &InputSpec::All) {
        data.fingerprint();
    }
}

fn read_log(path: &Path, callers: CallerColumns) {
    drop(AnswerLog::read(path, &Options::default(), LOANS.schema(), &["label"], callers, false));
}

fn read_ledger(path: &Path) {
    let Ok(ledger) = LedgerReader::open(path) else { return };
    for exchange in ledger.map_while(Result::ok) {
        drop((exchange.to_bytes(), exchange.answered().inputs.hashes()));
    }
}

/// Whatever passes for a defence must give probabilities.
fn defend(defence: Defence) {
    let answers =
        Answers::from_scores(["a", "b", "c"], vec![1.0, 0.0, 0.0, 0.3, 0.3, 0.4]).expect("they are scores");
    if defence.check_classes(&answers.classes).is_ok() {
        let guard = Guard::new(defence, ColumnLimits::default(), 0);
        let filtered =
            guard.defend_scores(&Inputs::Table(LOANS.clone()), answers, 0).expect("it has scores").answers;
        assert!(filtered.score_rows().flatten().all(|score| (0.0..=1.001).contains(score)), "{filtered:?}");
    }
}

#[test]
fn no_kept_case_is_a_fault() {
    let list = |folder: PathBuf| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    for parser in list(concat!(env!("CARGO_MANIFEST_DIR"), "/fuzz/cases").into()) {
        for case in list(parser.clone()) {
            println!("{}", case.display());
            feed(parser.file_name().unwrap().to_str().unwrap(), &fs::read(case).unwrap());
        }
    }
}
