//! Each parser of ours, fed with any bytes. `fuzz/` drives these, and a test replays `fuzz/cases/`.

use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use crate::data::{self, AnswerLog, InputSpec, Options, Part};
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
    let file = |name: &str, bytes: &[u8]| {
        fs::write(folder.path().join(name), bytes).expect("there is room");
        folder.path().join(name)
    };
    match parser {
        "idx" => {
            let (length, rest) = bytes.split_first().unwrap_or((&0, &[]));
            let (labels, images) = rest.split_at(rest.len().min((*length).into()));
            (!labels.is_empty()).then(|| file("t10k-labels-idx1-ubyte", labels));
            load(file("t10k-images-idx3-ubyte", images));
        }
        "cifar" => ["test_batch.bin", "test.bin"].into_iter().for_each(|name| load(file(name, bytes))),
        "table" => load(file("rows.csv", bytes)),
        "dice" => {
            drop(AnswerLog::read(&file("log.json", bytes), &Options::default(), LOANS.schema(), &["label"]))
        }
        "ledger" => {
            // Chance never finds a checksum, so the bytes are also given as the payload of a sound record.
            for ledger in [bytes, &[&b"MIMETRYL\x01\0\0\0"[..], &records::frame(bytes)].concat()] {
                let exchanges = LedgerReader::open(&file("ledger.bin", ledger))
                    .into_iter()
                    .flatten()
                    .map_while(Result::ok);
                exchanges
                    .for_each(|exchange| drop((exchange.to_bytes(), exchange.answered().inputs.hashes())));
            }
        }
        "defence" => Defence::parse(&String::from_utf8_lossy(bytes)).into_iter().for_each(defend),
        "reply" => crate::target::http::read_in_every_protocol(bytes, &LOANS),
        _ => panic!("there is no parser {parser}"),
    }
}

fn load(path: PathBuf) {
    drop(data::load(&path, Part::Test, &Options::default(), &InputSpec::All).map(|data| data.fingerprint()));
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
