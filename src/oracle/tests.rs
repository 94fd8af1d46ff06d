use std::fs;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::data::{Table, Value};

/// Answers "low" below 10 and "high" from there, never "unused", and counts what it is asked.
#[derive(Default)]
struct Threshold(AtomicUsize);

impl Api for Threshold {
    fn respond(&self, inputs: &Inputs, _spent: usize) -> Result<Response> {
        let Inputs::Table(table) = inputs else { unreachable!() };
        self.0.fetch_add(table.len(), Ordering::Relaxed);
        let scores =
            table.column(0).flat_map(|x| if x < 10.0 { [0.0, 0.25, 0.75] } else { [0.0, 0.75, 0.25] });
        let answers = Answers::from_scores(["unused", "high", "low"], scores.collect())?;
        Ok(Response { answers, counterfactuals: None, state: Vec::new() })
    }

    fn restore(&self, _state: &[Vec<f32>]) {}
}

fn rows(values: &[f64]) -> Inputs {
    let rows: Vec<_> = values.iter().map(|&x| vec![Value::Number(x), Value::Level("same")]).collect();
    Inputs::Table(Table::new(&["x", "kind"], &rows).unwrap())
}

struct Fixture {
    target: Threshold,
    folder: tempfile::TempDir,
}

impl Fixture {
    fn new() -> Self {
        Self { target: Threshold::default(), folder: tempfile::tempdir().unwrap() }
    }

    fn ledger(&self) -> std::path::PathBuf {
        self.folder.path().join("ledger.bin")
    }

    fn oracle(&self, reveal: Reveal, budget: usize) -> Oracle<'_> {
        Oracle::open(&self.target, reveal, budget, &self.ledger()).unwrap()
    }

    /// Asks two batches, and returns how many rows reached the target.
    fn ask_both(&self) -> Result<usize> {
        let mut oracle = self.oracle(Reveal::Label, 3);
        assert_eq!(oracle.ask(rows(&[1.0, 20.0]))?.labels, [0, 1]);
        assert_eq!(oracle.ask(rows(&[30.0]))?.labels, [1]);
        Ok(self.target.0.swap(0, Ordering::Relaxed))
    }
}

#[test]
fn a_batch_past_the_budget_is_refused_whole() {
    let fixture = Fixture::new();
    let mut oracle = fixture.oracle(Reveal::Label, 3);
    oracle.ask(rows(&[1.0, 2.0])).unwrap();
    assert!(matches!(oracle.ask(rows(&[3.0, 4.0])), Err(Error::OverBudget { asked: 2, left: 1 })));
    oracle.ask(rows(&[3.0])).unwrap();
    assert!(oracle.ask(rows(&[4.0])).is_err());
    assert_eq!(fixture.target.0.load(Ordering::Relaxed), 3);
}

#[test]
fn labels_tell_neither_scores_nor_unseen_classes() {
    let fixture = Fixture::new();
    let mut oracle = fixture.oracle(Reveal::Label, 9);
    assert_eq!(oracle.ask(rows(&[1.0])).unwrap().scores, None);
    assert_eq!(oracle.classes(), ["low"]);
    assert_eq!(oracle.ask(rows(&[20.0, 2.0])).unwrap().labels, [1, 0]);
    assert_eq!(oracle.classes(), ["low", "high"]);
}

#[test]
fn scores_tell_every_class_at_once() {
    let fixture = Fixture::new();
    let mut oracle = fixture.oracle(Reveal::Scores, 9);
    let reply = oracle.ask(rows(&[1.0])).unwrap();
    assert_eq!((reply.labels, reply.scores), (vec![2], Some(vec![0.0, 0.25, 0.75])));
    assert_eq!(oracle.classes(), ["unused", "high", "low"]);
}

#[test]
fn a_rerun_that_asks_something_else_gets_what_was_paid_for() {
    let fixture = Fixture::new();
    fixture.oracle(Reveal::Label, 3).ask(rows(&[1.0, 20.0])).unwrap();
    let mut oracle = fixture.oracle(Reveal::Label, 3);
    assert_eq!(oracle.ask(rows(&[5.0])).unwrap().inputs, rows(&[1.0, 20.0]));
    assert_eq!((oracle.left(), fixture.target.0.load(Ordering::Relaxed)), (1, 2));
}

#[test]
fn a_ledger_cut_at_any_byte_loses_only_the_record_that_was_cut() {
    let fixture = Fixture::new();
    fixture.oracle(Reveal::Label, 3).ask(rows(&[1.0, 20.0])).unwrap();
    let first = fs::read(fixture.ledger()).unwrap().len();
    fixture.ask_both().unwrap();
    let whole = fs::read(fixture.ledger()).unwrap();
    for length in 12..=whole.len() {
        for padding in [0, 40] {
            let cut = [&whole[..length], &vec![0; padding]].concat();
            fs::write(fixture.ledger(), &cut).unwrap();
            let lost = |end: usize| usize::from(!cut.starts_with(&whole[..end]));
            assert_eq!(fixture.ask_both().unwrap(), 2 * lost(first) + lost(whole.len()), "cut at {length}");
            assert!(fs::read(fixture.ledger()).unwrap().starts_with(&whole));
        }
    }
}

#[test]
fn damage_before_the_last_record_is_reported_and_left_alone() {
    let fixture = Fixture::new();
    fixture.ask_both().unwrap();
    let whole = fs::read(fixture.ledger()).unwrap();
    for at in 12..60 {
        let mut damaged = whole.clone();
        damaged[at] ^= 0x10;
        fs::write(fixture.ledger(), &damaged).unwrap();
        assert!(fixture.ask_both().unwrap_err().to_string().contains("damaged after byte 12"));
        assert_eq!(fs::read(fixture.ledger()).unwrap(), damaged);
    }
}

#[test]
fn a_ledger_of_hashes_serves_the_same_questions_and_asks_others_again() {
    let fixture = Fixture::new();
    let ask = |second: f64| {
        let mut oracle = fixture.oracle(Reveal::Label, 4).keeping_inputs(false);
        let replies = [&[1.0, 2.0][..], &[second], &[3.0]].map(|values| oracle.ask(rows(values)).unwrap());
        assert_eq!((&replies[1].inputs, oracle.left()), (&rows(&[second]), 0));
        (replies[1].labels[0], fixture.target.0.swap(0, Ordering::Relaxed))
    };
    assert_eq!([20.0, 20.0, 5.0, 5.0].map(ask), [(1, 4), (1, 0), (0, 2), (0, 0)]);
}

#[test]
fn skipping_reaches_the_end_of_an_exchange_or_does_nothing() {
    let fixture = Fixture::new();
    fixture.ask_both().unwrap();
    for (to, reached, next) in [(2, true, &[30.0][..]), (1, false, &[1.0, 20.0]), (5, false, &[1.0, 20.0])] {
        let mut oracle = fixture.oracle(Reveal::Label, 9);
        assert_eq!(
            (oracle.skip_to(to).unwrap(), oracle.classes().len()),
            (reached, 2 * usize::from(reached))
        );
        assert_eq!(oracle.ask(rows(&[7.0])).unwrap().inputs, rows(next));
    }
}
