//! `train` and `predict` on tables.

use std::io::Write;

use crate::sandbox::{Sandbox, agreement, labels, loans, rows};

#[test]
fn a_trained_model_gives_the_rule_back() {
    let sandbox = Sandbox::with_loans();
    let (data, predicted) =
        (sandbox.text("loans.csv"), sandbox.ok("predict --target loans.safetensors --data loans.csv"));
    assert_eq!(predicted.lines().next(), Some("label,p_grant,p_refuse"));
    assert!(agreement(&labels(&predicted), &rows(&data).iter().map(|row| row[3]).collect::<Vec<_>>()) > 0.96);
    for row in rows(&predicted) {
        let (grant, refuse): (f64, f64) = (row[1].parse().unwrap(), row[2].parse().unwrap());
        assert!((grant + refuse - 1.0).abs() < 1e-6 && (row[0] == "grant") == (grant >= refuse));
    }
}

#[test]
fn a_table_gives_the_same_model_however_it_was_saved() {
    let (sandbox, clean) = (Sandbox::new(), loans(80));
    let train = |content: &[u8], seed: u32| {
        sandbox.write("rows.csv", content);
        sandbox.ok(&format!(
            "train --data rows.csv --label decision --epochs 2 --seed {seed} --out model.safetensors"
        ));
        sandbox.read("model.safetensors")
    };
    let model = train(clean.as_bytes(), 0);
    assert_ne!(model, train(clean.as_bytes(), 1));

    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(clean.as_bytes()).unwrap();
    let unicode_text = format!("\u{feff}{}", clean.replace(',', "\t").replace('\n', "\r\n"));
    for saved in [
        gzip.finish().unwrap(),
        unicode_text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}Loans, by age;;;\n\n{}", clean.replace(',', ";").replace('.', ",")).into_bytes(),
    ] {
        assert!(train(&saved, 0) == model);
    }
}

#[test]
fn a_level_that_the_model_never_saw_gets_a_warning() {
    let sandbox = Sandbox::with_loans();
    sandbox.write("new.csv", "JOB,note,Debt,age\njudge,,0.5,30.0\n");
    let run = sandbox.run("predict --target loans.safetensors --data new.csv");
    assert_eq!((run.code, rows(&run.stdout).len()), (Some(0), 1));
    assert!(run.stderr.contains("never saw \"judge\""), "{}", run.stderr);
}

#[test]
fn a_class_that_looks_like_a_formula_stays_text() {
    let sandbox = Sandbox::with_loans();
    let predicted = sandbox.ok("predict --target loans.safetensors --data loans.csv --classes =1+1,-1");
    assert!(labels(&predicted).iter().all(|label| ["'=1+1", "-1"].contains(label)));
}
