//! The baselines for images.

use serde_json::json;

use crate::sandbox::{Sandbox, each};

pub const BARS: &str = "audit --target bars.safetensors --data bars --copy mlp:16";

#[test]
fn each_method_copies_far_above_the_floor_and_says_what_it_was_told() {
    let sandbox = Sandbox::with_bars();
    sandbox.write_bands("other", 700, 5);
    for (method, flags, class_count, proxy_images) in [
        ("disguide", "--set disguide.batch=24 --set disguide.rate=0.1", Some(3), None),
        ("ideal", "--set ideal.batch=30 --set ideal.generator_steps=5", Some(3), None),
        ("dfme", "--set dfme.batch=12 --answers scores", None, None),
        ("dfms", "--proxy other --set dfms.batch=16 --seeds 3", Some(3), Some(700)),
        ("dual-students", "--set dual_students.batch=12", Some(3), None),
        ("knockoff", "--proxy other --set knockoff.epochs=20", None, Some(700)),
        (
            "knockoff",
            "--proxy other --set knockoff.epochs=20 --set knockoff.adaptive=true --answers scores",
            None,
            Some(700),
        ),
    ] {
        let out = format!("{method}{}", flags.len());
        let summary = sandbox.ok(&format!("{BARS} --method {method} --budget 600 {flags} --out {out}"));
        let report = sandbox.report(&out);
        let (trial, fidelity) = (&report["trials"][0], &report["summaries"][0]["fidelity"]["mean"]);
        // DFMS shifts its images by up to half the side of these and keeps their labels, so its seeds lie far apart.
        let least = if method == "dfms" { 0.6 } else { 0.85 };
        assert!(
            fidelity.as_f64().unwrap() > least && trial["queries"] == 600,
            "{method}: {fidelity} {trial}"
        );
        let held = if json!(proxy_images).is_null() { "nothing" } else { "unrelated" };
        assert_eq!(
            trial["told"],
            json!({ "class_count": class_count, "proxy_images": proxy_images, "held": held })
        );
        assert_eq!(summary.contains("was told the number of classes, 3"), class_count.is_some());
    }
}

#[test]
fn a_method_says_what_it_lacks_before_anything_runs() {
    let sandbox = Sandbox::with_bars();
    sandbox.write("unlabelled/images.idx", sandbox.read("bars/train-images-idx3-ubyte"));
    for (flags, cause) in [
        ("--method cabage,dfme", "dfme needs scores"),
        ("--method cabage,knockoff", "give them as --proxy"),
        ("--proxy absent", "absent: no such file"),
        ("--proxy bars/t10k-images-idx3-ubyte", "these images score the copies"),
        ("--proxy bars --set knockoff.adaptive=true", "--answers scores"),
        ("--proxy unlabelled --set knockoff.adaptive=true --answers scores", "has no labels"),
    ] {
        sandbox.refuses(&format!("{BARS} {flags} --out run"), cause);
        assert!(!sandbox.path("run").exists(), "{flags}");
    }
}

#[test]
fn knockoff_gets_no_scoring_image_and_stops_when_the_proxy_runs_out() {
    let sandbox = Sandbox::with_bars();
    let [train, test] = ["train", "t10k"].map(|part| sandbox.read(&format!("bars/{part}-images-idx3-ubyte")));
    let pixels = [&train[16..][..40 * 64], &test[16..][..5 * 64]].concat();
    sandbox.write("mixed/images.idx", crate::sandbox::idx(&[45, 8, 8], &pixels));
    let audit = format!("{BARS} --proxy mixed --budget 50 --out run");
    let summary = sandbox.ok(&audit);
    assert!(summary.contains("shares 5 images") && summary.contains("stops after 40 queries"), "{summary}");
    let report = sandbox.report("run");
    assert_eq!(each(&report, "method"), ["collage", "knockoff", "random"]);
    assert_eq!(each(&report, "queries"), [50, 40, 50]);

    sandbox.write("mixed/images.idx", crate::sandbox::idx(&[40, 8, 8], &train[16 + 64..][..40 * 64]));
    sandbox.refuses(&audit, "the proxy images or texts have changed");
}

#[test]
fn dfme_warns_of_a_target_that_takes_only_bytes() {
    let sandbox = Sandbox::new();
    for (target, warns) in [("torch_channels_last", true), ("torch_fixed_batch", false)] {
        let flags = "--method dfme --answers scores --budget 30 --set dfme.batch=4";
        let summary =
            sandbox.ok(&format!("audit --target @{target}.onnx --data @colour {flags} --out {target}"));
        assert_eq!(summary.contains("takes only bytes"), warns);
    }
}

#[test]
fn the_report_gives_intervals_and_the_queries_to_an_accuracy() {
    let sandbox = Sandbox::with_bars();
    sandbox.write("two.toml", "[[variants]]\nbudget = 3\ncopy = 'mlp:2'\n[[variants]]\nbudget = 1000\n");
    let flags = "--method random --seeds 3 --set curve_points=4 --out run";
    let summary = sandbox.ok(&format!(
        "audit --target bars.safetensors --data bars --config two.toml --set copy=mlp:16 {flags}"
    ));
    assert!(summary.contains(" ± "), "{summary}");
    let report = sandbox.report("run");
    let weak: Vec<f64> =
        each(&report, "accuracy")[..3].iter().map(|accuracy| accuracy.as_f64().unwrap()).collect();
    let mean = weak.iter().sum::<f64>() / 3.0;
    let error = (weak.iter().map(|accuracy| (accuracy - mean).powi(2)).sum::<f64>() / 6.0).sqrt();
    let margin = report["summaries"][0]["accuracy"]["margin"].as_f64().unwrap();
    assert!(error > 0.0 && (margin / error - 4.3027).abs() < 1e-3);
    assert_eq!(report["comparisons"], serde_json::json!([]), "their budgets and copies differ");

    sandbox.ok("audit --config run/settings.toml --out run");
    assert_eq!(sandbox.report("run"), report);
    assert!(sandbox.ok("report run --reach 0.95").contains("not reached"));
    let needed = &sandbox.report("run")["summaries"][1]["queries_to_reach"][0];
    assert!(needed["seeds"] == 3 && needed["mean"].as_f64().unwrap() < 1000.0, "{needed}");
}
