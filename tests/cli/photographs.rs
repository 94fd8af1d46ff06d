//! Audits of photographs: `active`, and the other methods at a smaller size.

use std::fs;

use image::{Rgb, RgbImage};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};

use crate::sandbox::{Sandbox, agreement, each, labels};

const AUDIT: &str = "audit --target tints.safetensors --data tints --encoder dinov2 --set encoder_side=16";

/// Noise, tinted by its class.
fn write_tints(sandbox: &Sandbox, folder: &str, count: usize, side: u32, seed: u64) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    for number in 0..count {
        let tint =
            [0, 1, 2].map(|channel| rng.random_range(0..40) + if channel == number % 3 { 70 } else { 0 });
        let picture =
            RgbImage::from_fn(side, side, |_, _| Rgb(tint.map(|tint| tint + rng.random_range(0..140))));
        let path = sandbox.path(&format!("{folder}/{}/{number}.ppm", ["red", "green", "blue"][number % 3]));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        picture.save(path).unwrap();
    }
}

pub fn with_tints(side: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    write_tints(&sandbox, "tints", 120, side, 0);
    sandbox.write_encoder("dinov2");
    sandbox.ok("train --data tints --arch mlp:16 --epochs 30 --device cpu --out tints.safetensors");
    sandbox
}

fn json_file(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&sandbox.read(name)).unwrap()
}

#[test]
fn the_default_audit_of_large_photographs_has_active_and_works_small_otherwise() {
    let sandbox = with_tints(72);
    let summary =
        sandbox.ok(&format!("{AUDIT} --budget 40 --set collage.steps=2 --set curve_points=0 --out run"));
    let report = sandbox.report("run");
    assert_eq!(each(&report, "method"), ["active", "collage", "random"]);
    assert_eq!(
        Vec::from_iter(each(&report, "told").iter().map(|told| &told["held"])),
        ["task", "nothing", "nothing"]
    );
    assert!(summary.contains("task data") && summary.contains("public encoder dinov2"), "{summary}");
    let active = &report["trials"][0];
    assert_eq!((&report["scoring_queries"], &active["queries"]), (&json!(60), &json!(40)));
    assert!(
        active["fidelity"].as_f64().unwrap() > 0.9 && report["floor"].as_f64().unwrap() < 0.5,
        "{report}"
    );
    assert!(
        !sandbox.text("run/report.html").contains("data:image/png"),
        "the page shows the user's pictures"
    );

    assert_eq!(json_file(&sandbox, "run/trials/collage-seed0/trial.json")["settings"]["working_side"], 32);
    let predict = |target: &str| sandbox.ok(&format!("predict --data tints --target {target}"));
    let [own, exported] =
        ["safetensors", "onnx"].map(|kind| predict(&format!("run/trials/collage-seed0/copy.{kind}")));
    assert!(agreement(&labels(&own), &labels(&exported)) > 0.98);
}

#[test]
fn a_copy_reloads_with_its_own_encoder_and_no_other() {
    let sandbox = with_tints(32);
    sandbox.ok(&format!("{AUDIT} --method active --budget 30 --answers scores --out run"));
    let predict = "predict --data tints --target run/trials/active-seed0/copy.safetensors";
    let (of_copy, of_target) =
        (sandbox.ok(predict), sandbox.ok("predict --data tints --target tints.safetensors"));
    let scoring: Vec<usize> =
        serde_json::from_value(json_file(&sandbox, "run/split.json")["scoring"].clone()).unwrap();
    let [copy, target] =
        [&of_copy, &of_target].map(|csv| Vec::from_iter(scoring.iter().map(|&at| labels(csv)[at])));
    assert_eq!(sandbox.report("run")["trials"][0]["fidelity"], agreement(&copy, &target));

    fs::rename(sandbox.path("dinov2"), sandbox.path("moved")).unwrap();
    sandbox.write_encoder("vit");
    sandbox.refuses(predict, "is gone or has changed; pass --encoder");
    sandbox.refuses(&format!("{predict} --encoder vit"), "is gone or has changed");
    assert_eq!(sandbox.ok(&format!("{predict} --encoder moved")), of_copy);
    let again = AUDIT.replace("dinov2", "vit");
    sandbox.refuses(
        &format!("{again} --method active --budget 30 --answers scores --out run"),
        "encoder's weights have changed",
    );
}

#[test]
fn active_never_holds_a_scoring_picture_and_a_proxy_replaces_its_half() {
    let sandbox = with_tints(32);
    // The same pictures again, so that many are in both halves.
    write_tints(&sandbox, "tints/red/again", 120, 32, 0);
    let run = sandbox.run(&format!("{AUDIT} --method active --trust-inputs --out twice"));
    let trial = &sandbox.report("twice")["trials"][0];
    assert!(
        run.stderr.contains("holds no more pictures") && trial["queries"].as_u64().unwrap() < 60,
        "{}",
        run.stderr
    );
    assert_eq!(trial["fidelity"], trial["fidelity_unseen"]);

    write_tints(&sandbox, "other", 30, 40, 1);
    sandbox.ok(&format!("{AUDIT} --method active --trust-inputs --proxy other --out proxy"));
    let report = sandbox.report("proxy");
    assert_eq!(
        (&report["scoring_queries"], &report["trials"][0]["told"]["held"]),
        (&json!(240), &json!("unrelated"))
    );
    sandbox
        .refuses(&format!("{AUDIT} --method active --knowledge ranges --out none"), "give others as --proxy");
}

#[test]
fn seeds_and_resumes_share_the_embeddings_and_threads_change_nothing() {
    let sandbox = with_tints(32);
    let audit = format!("{AUDIT} --method active --budget 45 --set active.first=10");
    sandbox.ok(&format!("{audit} --threads 1 --out run"));
    let written = || {
        let files = fs::read_dir(sandbox.path("run/embeddings")).unwrap();
        Vec::from_iter(files.map(|file| file.unwrap().metadata().unwrap().modified().unwrap()))
    };
    let before = written();
    // What is left is a trial that was interrupted after its last answer.
    fs::remove_file(sandbox.path("run/trials/active-seed0/trial.json")).unwrap();
    sandbox.ok(&format!("{audit} --threads 1 --seeds 2 --out run"));
    assert_eq!((before.len(), written()), (2, before));
    sandbox.ok(&format!("{audit} --threads 4 --seeds 2 --out whole"));
    assert_eq!(sandbox.report("run"), sandbox.report("whole"));
}

#[test]
fn a_folder_that_scores_on_every_picture_keeps_its_trials_and_says_what_is_left_out() {
    let sandbox = with_tints(32);
    let audit = format!("{AUDIT} --budget 20 --set collage.steps=1 --set curve_points=0 --out run");
    sandbox.ok(&format!("{audit} --method random"));
    let before = sandbox.report("run")["trials"][0].clone();
    for has_split in [true, false] {
        if !has_split {
            fs::remove_file(sandbox.path("run/split.json")).unwrap();
        }
        assert!(sandbox.ok(&audit).contains("none is left for active"));
        assert_eq!(sandbox.report("run")["trials"][1], before);
    }
    sandbox.refuses(&format!("{audit} --method active"), "new --out");
}

#[test]
fn without_an_encoder_active_learns_pixels_and_says_so() {
    let sandbox = Sandbox::with_bars();
    let summary = sandbox.ok(
        "audit --target bars.safetensors --data bars --method active --encoder none --budget 60 --out run",
    );
    assert!(summary.contains("copies see only pixels"), "{summary}");
    assert!(sandbox.report("run")["trials"][0]["fidelity"].as_f64().unwrap() > 0.95);
}
