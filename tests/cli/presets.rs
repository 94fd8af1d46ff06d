//! `reproduce`, and the files in `presets/`.

use std::fs;

use crate::sandbox::{Sandbox, each};

#[test]
fn every_preset_resolves_and_gives_its_cost_without_data() {
    let sandbox = Sandbox::new();
    let names =
        (1..=8).map(|table| format!("table{table}")).chain((2..=6).map(|figure| format!("figure{figure}")));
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
    sandbox.refuses("reproduce table1 --data . --out run", "none of the folders \"mnist\"");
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
        let generators = if row.starts_with("figure6") { "--set cabage.generators=2" } else { "" };
        let replay = if row.starts_with("figure4") { "" } else { "--set cabage.replay_steps=1" };
        sandbox.ok(&format!("reproduce {row} {tiny} {generators} {replay}"));
        let report = sandbox.report(&format!("out/{row}"));
        assert!(each(&report, "queries") == [9] && each(&report, "accuracy")[0].is_number(), "{row}");
    }
    assert_eq!(fs::read_dir(sandbox.path("out/targets")).unwrap().count(), 5);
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
                .contains("cabage")
        );
    }
}
