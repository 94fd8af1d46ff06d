//! `reproduce`, and the files in `presets/`.

use std::fs;

use crate::sandbox::{Sandbox, each, loans, rows};

#[test]
fn every_preset_resolves_and_gives_its_cost_without_data() {
    let sandbox = Sandbox::new();
    let kinds = [("table", 1..=8), ("figure", 2..=6), ("s", 1..=5)];
    let names =
        kinds.into_iter().flat_map(|(kind, numbers)| numbers.map(move |number| format!("{kind}{number}")));
    for name in names {
        let run = sandbox.run(&format!("reproduce {name} --dry-run"));
        assert!(
            run.code == Some(0) && run.stdout.contains("memory") && run.stderr.is_empty(),
            "{name}: {}",
            run.stderr
        );
    }
    // Four columns, nine seeds and 100,000 queries.
    assert!(sandbox.ok("reproduce table4/svhn-vgg16 --dry-run").contains("36 trials with 3,600,000 queries"));
    assert!(sandbox.ok("reproduce").contains("tiny-resnet34"));
    sandbox.refuses("reproduce table9", "\"table8\"");
    sandbox.refuses("reproduce table5/mnist-mlp", "\"cifar10-alexnet\"");
    sandbox.refuses("reproduce table1 --data . --out run", "none of \"mnist\"");
}

#[test]
fn one_trial_of_each_preset_runs_on_made_up_images() {
    let sandbox = Sandbox::new();
    for set in ["mnist", "cifar10", "cifar100"] {
        sandbox.write_bands(&format!("sets/{set}"), 12, 8);
    }
    let tiny = "--data sets --out out --shape 3x18x18 --epochs 1 --seeds 1 --budget 9 --trial 0 --set cabage.batch=8 --set cabage.generator_steps=1";
    for row in [
        "table1/mnist-lenet",
        "table2/cifar100-scores",
        "table4/mnist-mlp",
        "table5/cifar10-alexnet",
        "table8/cifar100-alexnet",
        "figure4/mnist-mlp",
        "figure5/cifar100-labels",
        "figure6/cifar100-labels",
    ] {
        let few = "--set cabage.replay_steps=1 --set disguide.replay_steps=1 --set disguide.generators=2";
        sandbox.ok(&format!("reproduce {row} {tiny} {few} --set disguide.batch=8"));
        let report = sandbox.report(&format!("out/{row}"));
        assert!(each(&report, "queries") == [9] && each(&report, "accuracy")[0].is_number(), "{row}");
    }
    assert_eq!(fs::read_dir(sandbox.path("out/targets")).unwrap().count(), 5);
}

#[test]
fn each_ablation_varies_what_the_papers_does() {
    let sandbox = Sandbox::new();
    let plan = |row: &str| sandbox.ok(&format!("reproduce {row} --seeds 1 --dry-run"));
    let ablation = plan("table4/mnist-mlp");
    for arm in [
        "disguide (disguide.balanced_replay=false)",
        "disguide (disguide.balanced_replay=true)",
        "cabage (cabage.selection=false)",
        "cabage (cabage.selection=true)",
    ] {
        assert!(ablation.contains(arm), "{ablation}");
    }
    for (row, trials, arm) in [
        ("figure4/mnist-mlp", "10 trials", "disguide.balanced_replay=true disguide.replay_steps=24"),
        ("figure5/cifar100-labels", "5 trials", "disguide (disguide.generators=16)"),
        ("figure6/cifar100-labels", "4 trials", "disguide (disguide.generator_steps=8)"),
        ("table5/cifar10-alexnet", "3 trials", "disguide (disguide.generators=4)"),
    ] {
        let plan = plan(row);
        assert!(plan.contains(trials) && plan.contains(arm) && !plan.contains("cabage ("), "{plan}");
    }
}

#[test]
fn a_preset_is_a_settings_file_for_any_target() {
    let sandbox = Sandbox::with_bars();
    let files: Vec<_> =
        fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/presets/cabage")).unwrap().collect();
    assert_eq!(files.len(), 8);
    for file in files {
        sandbox.write("preset.toml", fs::read(file.unwrap().path()).unwrap());
        assert!(
            sandbox
                .ok("audit --target bars.safetensors --data bars --config preset.toml --dry-run")
                .contains("disguide")
        );
    }
}

#[test]
fn each_scenario_splits_its_table_and_crosses_its_conditions() {
    let sandbox = Sandbox::new();
    sandbox.write("sets/adult.csv", loans(300).replace("decision", "income"));
    let tiny = "--data sets --out out --seeds 1 --budget 10";
    for (scenario, trials) in [("s1", 8), ("s2", 8), ("s3", 8), ("s4", 16)] {
        sandbox.ok(&format!("reproduce {scenario}/adult {tiny}"));
        assert_eq!(each(&sandbox.report(&format!("out/{scenario}/adult")), "method").len(), trials);
    }
    let report = sandbox.report("out/s1/adult");
    assert_eq!(each(&report, "queries"), [10, 10, 10, 10, 50, 50, 10, 10]);
    let had_training_rows = |given: &serde_json::Value| given["training_rows"].is_number();
    assert_eq!(
        each(&report, "explanations")[..4].iter().map(had_training_rows).collect::<Vec<_>>(),
        [false, true, false, true]
    );

    let [training, held_out] =
        ["train", "held-out"].map(|part| sandbox.text(&format!("out/targets/adult-{part}.csv")));
    assert_eq!([rows(&training).len(), rows(&held_out).len()], [201, 99]);
    let granted = |csv: &str| csv.matches("grant").count() as f64 / rows(csv).len() as f64;
    assert!((granted(&training) - granted(&held_out)).abs() < 0.01);

    assert!(sandbox.ok("reproduce s5 --seeds 1 --dry-run").contains("124 trials"));
    sandbox.ok(&format!("reproduce s5 {tiny} --trial 1"));
    assert_eq!(each(&sandbox.report("out/s5/adult"), "variant")[0]["gradient.proximity"], 0.5);
}
