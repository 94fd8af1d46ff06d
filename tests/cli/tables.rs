//! The methods and copies for tables.

use serde_json::{Value, json};

use crate::audit::AUDIT;
use crate::sandbox::{Sandbox, agreement, each, fixture, labels, loans, rows};

fn fidelities(report: &Value) -> Vec<f64> {
    each(report, "fidelity").iter().map(|each| each.as_f64().unwrap()).collect()
}

/// Applications decided by thresholds, which no smooth model follows well, in three classes.
fn by_thresholds(count: usize) -> String {
    let decide = |row: Vec<&str>| {
        let (age, debt) = (row[0].parse::<u32>().unwrap(), row[1].parse::<f64>().unwrap());
        let decision = match (age, debt) {
            (30..40 | 50..60, ..0.7) => "grant",
            (_, 0.7..) if row[2] != "pilot" => "review",
            _ => "refuse",
        };
        format!("{},{decision}\n", row[..3].join(","))
    };
    "age,debt,job,decision\n".to_owned() + &rows(&loans(count)).into_iter().map(decide).collect::<String>()
}

#[test]
fn every_method_copies_at_every_level_of_knowledge() {
    let sandbox = Sandbox::with_loans();
    let methods = "active,active-counterfactual,counterfactual,dualcf,clamping,pool,random";
    let flags =
        "--sweep knowledge=rows,marginals,ranges --sweep dualcf.keep_queries=true,false --explainer nearest";
    sandbox.ok(&format!(
        "{AUDIT} --method {methods} {flags} --budget 101 --seeds 1 --set curve_points=0 --out run"
    ));
    let report = sandbox.report("run");
    assert_eq!(each(&report, "method").len(), 7 * 3 + 1);
    for trial in report["trials"].as_array().unwrap() {
        assert_eq!(trial["queries"], if trial["method"] == "pool" { 600 } else { 101 });
        assert!(trial["fidelity"].as_f64().unwrap() > 0.94, "{trial}");
    }
}

#[test]
fn chosen_queries_beat_random_ones_and_the_report_says_what_explanations_add() {
    let sandbox = Sandbox::with_loans();
    let summary = sandbox.ok(&format!("{AUDIT} --budget 60 --seeds 3 --out run"));
    let report = sandbox.report("run");
    let means: Vec<f64> =
        fidelities(&report).chunks(3).map(|seeds| seeds.iter().sum::<f64>() / 3.0).collect();
    let [active, active_counterfactual, counterfactual, random] = means[..] else { panic!("{report}") };
    assert!(
        active > 0.98 && 1.0 - active < (1.0 - random) / 2.0 && active_counterfactual > active - 0.005,
        "{means:?}"
    );
    let added = report["explanations_add"]["fidelity"].as_f64().unwrap();
    assert!((added - (active_counterfactual.max(counterfactual) - active)).abs() < 1e-12);
    assert!(
        summary.contains("the best copy with them reached") && summary.contains("proximity"),
        "{summary}"
    );
}

#[test]
fn auto_takes_the_family_of_the_target() {
    let sandbox = Sandbox::new();
    for (data, arch, expected) in [(by_thresholds(3000), "trees", "trees"), (loans(3000), "linear", "linear")]
    {
        sandbox.write("loans.csv", &data);
        sandbox.ok(&format!("train --data loans.csv --label decision --arch {arch} --out loans.safetensors"));
        let answers = sandbox.ok("predict --target loans.safetensors --data loans.csv");
        assert!(
            agreement(&labels(&answers), &rows(&data).iter().map(|row| row[3]).collect::<Vec<_>>()) > 0.99
        );

        sandbox.ok(&format!("{AUDIT} --method active --budget 300 --seeds 1 --out {arch}"));
        let report = sandbox.report(arch);
        assert!(each(&report, "copy")[0].as_str().unwrap().starts_with(expected), "{report}");
        let copied = sandbox
            .ok(&format!("predict --target {arch}/trials/active-seed0/copy.safetensors --data loans.csv"));
        assert!(agreement(&labels(&copied), &labels(&answers)) > 0.98, "{arch}");
    }
    sandbox.refuses(&format!("{AUDIT} --method clamping --copy trees --out run"), "trees cannot learn");
}

#[test]
fn an_unknown_architecture_is_chosen_on_the_answers() {
    let sandbox = Sandbox::new();
    sandbox.write("loans.csv", by_thresholds(1200));
    sandbox.ok("train --data loans.csv --label decision --arch trees --out loans.safetensors");
    let flags = "--method random --copy mlp:1/mlp:64,64/linear --set fit.rate=0.01 --set fit.l1=0 --budget 400 --seeds 1";
    sandbox.ok(&format!("{AUDIT} {flags} --set curve_points=0 --out run"));
    assert_eq!(each(&sandbox.report("run"), "copy"), ["mlp:64,64"]);
    sandbox.refuses(&format!("{AUDIT} --explainer gradient --out other"), "no gradient");
}

/// The largest gap between the scores of two models, class by class.
fn score_gap(sandbox: &Sandbox, one: &str, other: &str, data: &str) -> f64 {
    let [one, other] =
        [one, other].map(|model| sandbox.ok(&format!("predict --target {model} --data {data}")));
    assert_eq!(one.lines().next(), other.lines().next());
    let scores = |csv: &str| {
        Vec::from_iter(rows(csv).iter().flat_map(|row| &row[1..]).map(|score| score.parse::<f64>().unwrap()))
    };
    scores(&one).iter().zip(scores(&other)).map(|(one, other)| (one - other).abs()).fold(0.0, f64::max)
}

#[test]
fn equations_give_a_logistic_model_back_from_as_many_queries_as_it_has_inputs() {
    let sandbox = Sandbox::new();
    let with_gaps = loans(600).replace(",0.5,", ",,").replace(",0.6,", ",,");
    for (out, data, width) in
        [("two", loans(600), 5), ("three", by_thresholds(600), 5), ("gaps", with_gaps, 6)]
    {
        sandbox.write("loans.csv", data);
        sandbox.ok(
            "train --data loans.csv --label decision --arch linear --set fit.l2=5 --out loans.safetensors",
        );
        for budget in [width + 2, 1000] {
            let out = format!("{out}{budget}");
            sandbox.ok(&format!(
                "{AUDIT} --method equations --answers scores --budget {budget} --seeds 3 --out {out}"
            ));
            assert!(
                each(&sandbox.report(&out), "queries")
                    .iter()
                    .all(|spent| spent.as_u64().unwrap() <= width + 10)
            );
            for seed in 0..3 {
                let copy = format!("{out}/trials/equations-seed{seed}/copy.safetensors");
                let gap = score_gap(&sandbox, "loans.safetensors", &copy, "loans.csv");
                assert!(gap < 1e-4, "{out}, seed {seed}: {gap}");
            }
        }
    }
    sandbox.refuses(&format!("{AUDIT} --method equations --out run"), "equations needs scores");
}

#[test]
fn equations_say_when_the_target_is_not_linear() {
    let sandbox = Sandbox::new();
    let audit = "audit --target @xgboost.onnx --data @loans_coded.csv --method equations --answers scores";
    let summary = sandbox.ok(&format!("{audit} --budget 40 --seeds 1 --out run"));
    assert!(summary.contains("no linear model gives these answers"), "{summary}");
    assert_eq!(each(&sandbox.report("run"), "queries"), [40]);
    assert!(sandbox.ok(&format!("{audit} --budget 5 --seeds 1 --out short")).contains("no query to test"));
    assert!(
        sandbox
            .ok(&format!("{audit} --budget 4 --seeds 1 --out shorter"))
            .contains("than there are unknowns")
    );
}

#[test]
fn every_method_copes_with_missing_values_and_identifiers() {
    let sandbox = Sandbox::new();
    let spoil = |(at, row): (usize, &Vec<&str>)| match at % 5 {
        0 => format!("A-{at},{},NA,{},refuse\n", row[0], row[2]),
        1 => format!("A-{at},{},{},,{}\n", row[0], row[1], row[3]),
        _ => format!("A-{at},{}\n", row.join(",")),
    };
    let spoilt: String = rows(&loans(1200)).iter().enumerate().map(spoil).collect();
    sandbox.write("loans.csv", format!("id,age,debt,job,decision\n{spoilt}"));
    let trained =
        sandbox.run("train --data loans.csv --label decision --arch linear-tanh --out loans.safetensors");
    assert!(trained.stderr.contains("\"id\" holds identifiers"), "{}", trained.stderr);
    assert!(sandbox.read("loans.safetensors").len() < 4000);

    let methods = "active,active-counterfactual,counterfactual,dualcf,clamping,equations,pool,random";
    let flags = "--answers scores --sweep knowledge=rows,ranges --budget 200 --seeds 1 --set curve_points=0";
    sandbox.ok(&format!("{AUDIT} --method {methods} {flags} --out run"));
    let report = sandbox.report("run");
    assert!(
        report["floor"].as_f64().unwrap() < 0.75
            && fidelities(&report).iter().all(|&fidelity| fidelity > 0.88),
        "{report}"
    );

    sandbox.write("asked.csv", "age,debt,job\n70,,pilot\n30,0.9,\n");
    for explainer in ["gradient", "random", "genetic", "kdtree", "nearest"] {
        let explain =
            "explain --target loans.safetensors --data loans.csv --rows asked.csv --range debt=0..1";
        let found = sandbox.ok(&format!("{explain} --explainer {explainer}"));
        assert!(rows(&found).iter().all(|row| row[3].parse::<f64>().is_ok()), "{explainer}: {found}");
        assert!(labels(&found).contains(&"1"), "{explainer}: {found}");
    }
}

#[test]
fn a_missing_value_reaches_a_model_that_takes_it_and_is_named_by_one_that_does_not() {
    let sandbox = Sandbox::new();
    let clean = std::fs::read_to_string(fixture("loans_coded.csv")).unwrap();
    let with_first_cell = |cell: &str| {
        let lines = rows(&clean).into_iter().map(|row| format!("{cell},{}\n", row[1..].join(",")));
        sandbox
            .write("rows.csv", clean.lines().next().unwrap().to_owned() + "\n" + &lines.collect::<String>());
    };
    let predict = |cell: &str| {
        with_first_cell(cell);
        sandbox.ok("predict --target @xgboost.onnx --data rows.csv")
    };
    // XGBoost sends a missing value to the right where it met none in training.
    assert!(predict("") == predict("1000") && predict("") != predict("0"));
    with_first_cell("NA");
    sandbox.refuses("predict --target @torch_lone_logit.onnx --data rows.csv", "cannot take missing values");
}

#[test]
fn a_budget_beyond_the_possible_rows_is_still_met() {
    let sandbox = Sandbox::new();
    sandbox.write("loans.csv", "a,b,decision\n".to_owned() + &"x,x,no\nx,y,no\ny,x,no\ny,y,yes\n".repeat(10));
    sandbox.ok("train --data loans.csv --label decision --arch linear --out loans.safetensors");
    let summary = sandbox.ok(&format!("{AUDIT} --budget 50 --seeds 1 --out run"));
    assert!(summary.contains("the rest are made up"), "{summary}");
    let report = sandbox.report("run");
    assert_eq!((each(&report, "queries"), fidelities(&report)), (vec![json!(50); 4], vec![1.0; 4]));
}

#[test]
fn counterfactuals_never_lead_the_active_method_away_from_a_rare_class() {
    let sandbox = Sandbox::new();
    let decide = |row: Vec<&str>| format!("{},{}\n", row[..3].join(","), row[0] > "63" || row[1] == "0.01");
    sandbox.write(
        "loans.csv",
        "age,debt,job,decision\n".to_owned()
            + &rows(&loans(1200)).into_iter().map(decide).collect::<String>(),
    );
    sandbox.ok("train --data loans.csv --label decision --arch trees --out loans.safetensors");
    sandbox.ok(&format!(
        "{AUDIT} --method active,active-counterfactual --copy trees --budget 60 --seeds 6 --out run"
    ));
    let all = fidelities(&sandbox.report("run"));
    assert!(all[..6].iter().zip(&all[6..]).all(|(without, with)| *with > without - 0.01), "{all:?}");
}

#[test]
fn scoring_rows_that_come_back_as_counterfactuals_do_not_count_as_unseen() {
    let sandbox = Sandbox::with_loans();
    let flags = "--method counterfactual --explainer kdtree --k 100 --set sparsity=0 --train-data loans.csv --copy linear";
    sandbox.write("loans.csv", loans(150));
    let summary = sandbox.ok(&format!("{AUDIT} {flags} --budget 70 --seeds 1 --out run"));
    assert!(summary.contains("saw every scoring input"), "{summary}");
}
