//! `explain`, with each counterfactual checked by `predict`.

use std::collections::HashSet;

use crate::sandbox::{Sandbox, labels, loans, rows};

const EXPLAIN: &str = "explain --target loans.safetensors --data loans.csv --rows asked.csv";

const EXPLAINERS: [&str; 5] = ["gradient", "random", "genetic", "kdtree", "nearest"];

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::with_loans();
    sandbox.write("asked.csv", loans(20));
    sandbox
}

/// Runs `explain`, and checks that the target gives each counterfactual its stated label, not its row's.
#[track_caller]
fn explained(sandbox: &Sandbox, flags: &str) -> String {
    let found = sandbox.ok(&format!("{EXPLAIN} {flags}"));
    sandbox.write("found.csv", &found);
    let predict = |file: &str| sandbox.ok(&format!("predict --target loans.safetensors --data {file}"));
    let (before, after) = (predict("asked.csv"), predict("found.csv"));
    for (row, label) in rows(&found).iter().zip(labels(&after)) {
        assert_eq!(row[1], label);
        assert_ne!(row[1], labels(&before)[row[0].parse::<usize>().unwrap()]);
    }
    found
}

#[test]
fn each_row_gets_k_distinct_counterfactuals_at_the_datas_precision() {
    let sandbox = sandbox();
    let both_ways = EXPLAINERS
        .iter()
        .flat_map(|name| ["", " --ranges-only"].map(|more| format!("--explainer {name}{more}")));
    for flags in both_ways {
        if flags.contains("kdtree --ranges-only") {
            sandbox.refuses(&format!("{EXPLAIN} {flags}"), "needs the target's training rows");
            continue;
        }
        let found = explained(&sandbox, &format!("--k 3 {flags}"));
        assert_eq!(found.lines().next(), Some("row,label,age,debt,job"));
        let found = rows(&found);
        assert!(
            found.len() >= 57 && found.iter().collect::<HashSet<_>>().len() == found.len(),
            "{flags}: {}",
            found.len()
        );
        for row in found {
            assert!((18..=70).contains(&row[2].parse::<u32>().unwrap()));
            assert!((0.0..=1.0).contains(&row[3].parse::<f64>().unwrap()) && row[3].len() <= 4);
        }
    }
}

#[test]
fn frozen_columns_stay_and_ranges_hold() {
    let sandbox = sandbox();
    let asked = sandbox.text("asked.csv");
    for explainer in EXPLAINERS {
        let flags = format!(
            "--explainer {explainer} --k 2 --freeze age --range debt=0.2..0.9 --range job=clerk,pilot"
        );
        let found = explained(&sandbox, &flags);
        assert!(rows(&found).len() >= 10);
        for row in rows(&found) {
            assert_eq!(row[2], rows(&asked)[row[0].parse::<usize>().unwrap()][0]);
            assert!((0.2..=0.9).contains(&row[3].parse::<f64>().unwrap()) && row[4] != "nurse");
        }
    }
}

#[test]
fn proximity_draws_counterfactuals_in_and_diversity_drives_them_apart() {
    let sandbox = sandbox();
    let asked = sandbox.text("asked.csv");
    let from_their_rows = |weight: f64| -> f64 {
        let found = explained(&sandbox, &format!("--freeze job --set gradient.proximity={weight}"));
        rows(&found).iter().zip(rows(&asked)).map(|(found, row)| distance(&found[2..], &row)).sum()
    };
    assert!(from_their_rows(5.0) < 0.7 * from_their_rows(0.0));

    let from_each_other = |weight: f64| -> f64 {
        let found = explained(&sandbox, &format!("--freeze job --k 2 --set gradient.diversity={weight}"));
        let found = rows(&found);
        let pairs = found.windows(2).filter(|pair| pair[0][0] == pair[1][0]);
        pairs.map(|pair| distance(&pair[0][2..], &pair[1][2..])).sum()
    };
    assert!(from_each_other(5.0) > 2.0 * from_each_other(0.0));
}

#[test]
fn small_changes_are_undone_where_there_are_training_rows() {
    let sandbox = sandbox();
    let asked = sandbox.text("asked.csv");
    let change_in_age = |flags: &str| -> i32 {
        let found = explained(&sandbox, &format!("--explainer random --k 5 {flags}"));
        let age = |cell: &str| cell.parse::<i32>().unwrap();
        rows(&found).iter().map(|row| (age(row[2]) - age(rows(&asked)[age(row[0]) as usize][0])).abs()).sum()
    };
    assert!(change_in_age("--set sparsity=1") < change_in_age("--set sparsity=0"));
    assert_eq!(
        change_in_age("--set sparsity=1 --ranges-only"),
        change_in_age("--set sparsity=0 --ranges-only")
    );
}

#[test]
fn a_row_without_a_counterfactual_gets_a_warning_and_the_rest_go_on() {
    let sandbox = sandbox();
    sandbox.write("asked.csv", "age,debt,job\n18,1,clerk\n50,0.5,clerk\n");
    sandbox.write("loans.csv", sandbox.text("loans.csv") + "50,0.5,pilot,grant\n");
    for explainer in EXPLAINERS {
        let run = sandbox.run(&format!("{EXPLAIN} --freeze age,debt --explainer {explainer}"));
        assert_eq!((run.code, labels(&run.stdout)), (Some(0), vec!["1"]), "{explainer}");
        assert!(run.stderr.contains("row 0: no counterfactual"), "{}", run.stderr);
    }
}

#[test]
fn more_than_two_classes() {
    let sandbox = Sandbox::new();
    sandbox.write("loans.csv", std::fs::read(crate::sandbox::fixture("loans.csv")).unwrap());
    sandbox.write("asked.csv", sandbox.read("loans.csv"));
    sandbox.ok("train --data loans.csv --label decision --set fit.rate=0.01 --out loans.safetensors");
    for explainer in EXPLAINERS {
        assert_eq!(rows(&explained(&sandbox, &format!("--explainer {explainer}"))).len(), 60, "{explainer}");
    }
}

/// Without training rows, a number counts as a share of its range.
fn distance(a: &[&str], b: &[&str]) -> f64 {
    let gap = |at: usize| (a[at].parse::<f64>().unwrap() - b[at].parse::<f64>().unwrap()).abs();
    gap(0) / 52.0 + gap(1) + f64::from(a[2] != b[2])
}

#[test]
fn nearest_finds_what_trying_every_row_does() {
    let sandbox = sandbox();
    let every = (18..=70).flat_map(|age| {
        (0..=100).flat_map(move |debt| {
            ["clerk", "nurse", "pilot"].map(|job| format!("{age},{},{job}\n", f64::from(debt) / 100.0))
        })
    });
    let every = "age,debt,job\n".to_owned() + &every.collect::<String>();
    sandbox.write("every.csv", &every);
    let answers = sandbox.ok("predict --target loans.safetensors --data every.csv");
    let (every, answers, asked) = (rows(&every), labels(&answers), sandbox.text("asked.csv"));
    let found = explained(&sandbox, "--explainer nearest --ranges-only");
    assert_eq!(rows(&found).len(), 20);
    for (found, row) in rows(&found).iter().zip(rows(&asked)) {
        let valid = every.iter().zip(&answers).filter(|(_, answer)| **answer == found[1]);
        let least = valid.map(|(other, _)| distance(other, &row)).fold(f64::INFINITY, f64::min);
        assert!(distance(&found[2..], &row) <= least + 0.03, "{row:?} to {found:?}, and {least} would do");
    }
}

#[test]
fn kdtree_gives_training_rows_away_and_the_measures_say_so() {
    let sandbox = sandbox();
    let training = sandbox.text("loans.csv");
    for (explainer, expected) in [("kdtree", 40..=40), ("gradient", 0..=15)] {
        let run =
            sandbox.run(&format!("{EXPLAIN} --explainer {explainer} --k 2 --set sparsity=0 --freeze job"));
        let exact = rows(&run.stdout)
            .iter()
            .filter(|row| training.contains(&format!("\n{},", row[2..].join(","))))
            .count();
        assert!(
            expected.contains(&exact) && run.stderr.contains(&format!("exact training rows {exact}\n")),
            "{exact}: {}",
            run.stderr
        );
    }
}
