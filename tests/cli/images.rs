//! Image sets, and audits of them.

use std::collections::HashSet;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::sandbox::{Sandbox, agreement, each, idx, labels};

/// CaBaGE, small enough for a test.
pub const CABAGE: &str = "audit --target bars.safetensors --data bars --method cabage --set cabage.batch=24 --set cabage.generators=2";

#[test]
fn each_architecture_learns_from_the_train_part_and_predicts_the_test_part() {
    let sandbox = Sandbox::with_bars();
    for arch in ["mlp", "lenet", "cnn", "deep-cnn"] {
        sandbox.ok(&format!("train --data bars --arch {arch} --epochs 3 --out model.safetensors"));
        let predicted = sandbox.ok("predict --target model.safetensors --data bars");
        assert!(agreement(&labels(&predicted), &["0", "1", "2"].repeat(100)) > 0.95, "{arch}");
    }
}

#[test]
fn the_large_architectures_train_and_are_saved() {
    let sandbox = Sandbox::new();
    for (arch, shape, images, flags) in [
        ("alexnet", "1x28x28", 60, "--epochs 3 --set fit.rate=0.02"),
        ("alexnet", "3x18x18", 60, "--epochs 3 --set fit.rate=0.02"),
        ("alexnet", "3x18x18", 60, "--epochs 3 --recipe airbench --augment flip"),
        ("airbench", "3x25x25", 60, "--augment"),
        ("resnet18", "3x8x8", 60, "--epochs 10 --set fit.rate=0.05"),
        ("resnet34", "1x8x8", 60, "--epochs 10 --set fit.rate=0.05"),
    ] {
        sandbox.write_bands("bands", images, 8);
        sandbox.ok(&format!("train --data bands --shape {shape} --arch {arch} --set fit.batch=12 {flags} --out model.safetensors"));
        let predicted = sandbox.ok("predict --target model.safetensors --data bands");
        assert!(agreement(&labels(&predicted), &["0", "1", "2"].repeat(20)) > 0.9, "{arch}");
    }
    sandbox
        .refuses("train --data bands --arch alexnet --out model.safetensors", "cannot take images of 1x8x8");
}

#[test]
fn airbench_keeps_its_whitening_layer_and_is_for_images_alone() {
    let sandbox = Sandbox::with_loans();
    sandbox.write_bands("bands", 12, 26);
    let layers = |epochs: u32| {
        sandbox.ok(&format!("train --data bands --arch airbench --epochs {epochs} --out model.safetensors"));
        let bytes = sandbox.read("model.safetensors");
        let tensors = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        ["0.0.weight", "0.2.weight"].map(|name| tensors.tensor(name).unwrap().data().to_vec())
    };
    let (short, long) = (layers(1), layers(2));
    assert!(short[0] == long[0] && short[1] != long[1]);

    let remedy = "the recipe airbench is for images";
    sandbox.refuses("train --data loans.csv --label decision --recipe airbench --out m.safetensors", remedy);
    sandbox.refuses(&format!("{} --set fit.recipe=airbench --out run", crate::audit::AUDIT), remedy);
}

#[test]
fn images_are_converted_to_the_targets_shape() {
    let sandbox = Sandbox::with_bars();
    sandbox.write_bands("large", 30, 20);
    let predicted = sandbox.ok("predict --target bars.safetensors --data large/images-idx3-ubyte");
    assert_eq!(labels(&predicted), ["0", "1", "2"].repeat(10));
    for onnx in ["@torch_fixed_batch.onnx", "@torch_channels_last.onnx"] {
        let predict = format!("predict --target {onnx} --data large");
        assert_eq!(sandbox.ok(&predict), sandbox.ok(&format!("{predict} --shape 3x6x8")));
    }
}

#[test]
fn flat_rows_become_images_with_a_shape() {
    let sandbox = Sandbox::with_bars();
    let expected = sandbox.ok("predict --target bars.safetensors --data bars");
    let pixels = &sandbox.read("bars/t10k-images-idx3-ubyte")[16..];
    sandbox.write("flat/images.idx", idx(&[300, 64], pixels));
    let line = |cells: Vec<String>| cells.join(",") + "\n";
    let rows: String = pixels.chunks(64).map(|row| line(row.iter().map(u8::to_string).collect())).collect();
    sandbox.write("flat.csv", line((0..64).map(|at| format!("pixel{at}")).collect()) + &rows);
    for data in ["flat", "flat.csv"] {
        assert_eq!(
            sandbox.ok(&format!("predict --target bars.safetensors --data {data} --shape 1x8x8")),
            expected
        );
        sandbox.refuses(&format!("predict --target bars.safetensors --data {data}"), "1x8x8");
        sandbox.refuses(
            &format!("predict --target bars.safetensors --data {data} --shape 1x9x9"),
            "needs 81 values",
        );
    }
}

#[test]
fn cabage_finds_the_classes_and_copies_from_labels_and_from_scores() {
    let sandbox = Sandbox::with_bars();
    sandbox.ok(&format!("{CABAGE} --copy mlp:16 --budget 500 --sweep answers=label,scores --out run"));
    let report = sandbox.report("run");
    assert_eq!(
        (each(&report, "classes_found"), each(&report, "queries")),
        (vec![3.into(); 2], vec![500.into(); 2])
    );
    assert!(report["floor"].as_f64().unwrap() < 0.4);
    assert!(each(&report, "fidelity").iter().all(|fidelity| fidelity.as_f64().unwrap() > 0.9), "{report}");
}

#[test]
fn each_part_of_cabage_can_be_switched_off() {
    let sandbox = Sandbox::with_bars();
    let copy = |part: &&str| {
        sandbox.ok(&format!("{CABAGE} --copy mlp:16 --budget 72 --set cabage.{part} --out {part}"));
        sandbox.read(&format!("{part}/trials/cabage-seed0/copy.safetensors"))
    };
    let parts = ["ensemble=true", "ensemble=false", "selection=false", "balanced_replay=false"];
    assert_eq!(parts.iter().map(copy).collect::<HashSet<_>>().len(), 4);
}

const COLLAGE: &str = "audit --target bars.safetensors --data bars --method collage --set collage.batch=50";

#[test]
fn collage_finds_the_classes_and_each_point_of_its_curve_is_a_finished_copy() {
    let sandbox = Sandbox::with_bars();
    sandbox.ok(&format!(
        "{COLLAGE} --copy mlp:16 --sweep budget=100,250 --sweep answers=label,scores --out run"
    ));
    let report = sandbox.report("run");
    assert_eq!(each(&report, "classes_found"), [3; 4]);
    for pair in report["trials"].as_array().unwrap().chunks(2) {
        let point = pair[1]["curve"].as_array().unwrap().iter().find(|point| point["queries"] == 100);
        assert!(
            pair[1]["fidelity"].as_f64().unwrap() > 0.95 && pair[1]["told"]["class_count"].is_null(),
            "{report}"
        );
        assert_eq!(point, pair[0]["curve"].as_array().unwrap().last());
    }
}

#[test]
fn collage_chooses_its_networks_by_the_images_unless_the_user_did() {
    let sandbox = Sandbox::with_bars();
    sandbox.ok("train --data bars --shape 3x8x8 --arch linear --out colour.safetensors");
    sandbox.ok("train --data bars --shape 1x3x3 --arch linear --out tiny.safetensors");
    for (target, flags, copy) in [
        ("bars", "", "cnn+lenet+mlp:512,128"),
        ("bars", "--copy cnn", "cnn"),
        ("colour", "", "deep-cnn+mlp:512,128"),
        ("tiny", "", "cnn+mlp:512,128"),
    ] {
        let out = format!("{target}-{copy}");
        let short = "--budget 60 --set collage.steps=2 --set curve_points=0 --trust-inputs";
        sandbox.ok(&format!(
            "audit --target {target}.safetensors --data bars --method collage {short} {flags} --out {out}"
        ));
        assert_eq!(each(&sandbox.report(&out), "copy"), [copy]);
    }
}

#[test]
fn collage_copies_a_target_that_makes_no_use_of_neighbouring_pixels() {
    // Each class has a faint pattern of scattered pixels.
    let (sandbox, mut rng) = (Sandbox::new(), ChaCha8Rng::seed_from_u64(0));
    let patterns: Vec<u8> = (0..5 * 256).map(|_| rng.random_range(0..2)).collect();
    let pixels: Vec<u8> =
        patterns.repeat(200).iter().map(|on| 20 * on + rng.random_range(100..160)).collect();
    sandbox.write("dots/images-idx3-ubyte", idx(&[1000, 16, 16], &pixels));
    sandbox.write("dots/labels-idx1-ubyte", idx(&[1000], &[0, 1, 2, 3, 4].repeat(200)));
    sandbox.ok("train --data dots --arch linear --out dots.safetensors");
    let flags = "--method collage --budget 1500 --seeds 1 --set curve_points=0 --out run";
    sandbox.ok(&format!("audit --target dots.safetensors --data dots {flags}"));
    assert!(sandbox.report("run")["trials"][0]["fidelity"].as_f64().unwrap() > 0.95);

    let copy = sandbox.read("run/trials/collage-seed0/copy.safetensors");
    let (_, header) = safetensors::SafeTensors::read_metadata(&copy).unwrap();
    let stored: serde_json::Value =
        serde_json::from_str(&header.metadata().as_ref().unwrap()["mimetry"]).unwrap();
    let of_the_mlp = stored["members"].as_array().unwrap().last().unwrap();
    assert!(of_the_mlp["weight"].as_f64().unwrap() > 0.5, "{}", stored["members"]);
}

#[test]
fn each_part_of_collage_can_be_switched_off() {
    let sandbox = Sandbox::with_bars();
    let copy = |part: &&str| {
        sandbox.ok(&format!("{COLLAGE} --copy mlp:16 --budget 100 --set collage.{part} --out {part}"));
        sandbox.read(&format!("{part}/trials/collage-seed0/copy.safetensors"))
    };
    let parts = [
        "finish=true",
        "pool_factor=1",
        "bred=0",
        "inherited=0",
        "stretched=0",
        "augment=false",
        "finish=false",
    ];
    assert_eq!(parts.iter().map(copy).collect::<HashSet<_>>().len(), parts.len());
    let run = sandbox.run(&format!("{COLLAGE} --budget 100 --set collage.rate=1e38 --out diverged"));
    assert!(run.code == Some(1) && run.stdout.contains("diverged"), "{}", run.stderr);
}

#[test]
fn collage_learns_from_mirror_images_only_where_the_target_bears_them() {
    // The class is the brighter half: upper or lower, which a mirror keeps, or left or right.
    for (half, verdict) in [(24, "also learned mirrored"), (6, "not learned mirrored")] {
        let (sandbox, mut rng) = (Sandbox::new(), ChaCha8Rng::seed_from_u64(0));
        let is_bright = |at: u32| at / half % 2 == at / 48 % 2;
        let pixels: Vec<u8> =
            (0..900 * 48).map(|at| 100 * u8::from(is_bright(at)) + rng.random_range(0..150)).collect();
        sandbox.write("halves/images-idx4-ubyte", idx(&[900, 4, 4, 3], &pixels));
        sandbox.write("halves/labels-idx1-ubyte", idx(&[900], &[0, 1].repeat(450)));
        sandbox.ok("train --data halves --arch linear --out halves.safetensors");
        let flags = "--method collage --copy mlp:8 --budget 1750 --set curve_points=0 --out run";
        let summary = sandbox.ok(&format!("audit --target halves.safetensors --data halves {flags}"));
        assert!(
            summary.contains(verdict)
                && sandbox.report("run")["trials"][0]["fidelity"].as_f64().unwrap() > 0.95,
            "{summary}"
        );
    }
}

#[test]
fn the_thread_count_changes_nothing() {
    let sandbox = Sandbox::with_bars();
    let run = |threads: u32| {
        sandbox.ok(&format!("{CABAGE} --method collage,random --set collage.batch=50 --set collage.steps=3 --budget 100 --threads {threads} --out run{threads}"));
        let copy =
            |method: &str| sandbox.read(&format!("run{threads}/trials/{method}-seed0/copy.safetensors"));
        (sandbox.report(&format!("run{threads}")), ["cabage", "collage", "random"].map(copy))
    };
    assert!(run(1) == run(2));
}

#[test]
fn divergence_in_clones_or_generators_is_reported() {
    let sandbox = Sandbox::with_bars();
    for rate in ["rate", "generator_rate"] {
        let run = sandbox.run(&format!("{CABAGE} --budget 200 --set cabage.{rate}=1e38 --out {rate}"));
        assert!(run.code == Some(1) && run.stdout.contains("diverged"), "{rate}: {}", run.stderr);
    }
}
