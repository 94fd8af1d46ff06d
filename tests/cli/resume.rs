//! Stopping an audit and going on with it.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::Value;

use crate::audit::AUDIT;
use crate::images::CABAGE;
use crate::methods::BARS;
use crate::sandbox::{Sandbox, each};

/// Starts an audit, and returns once `file` has grown past `bytes`.
fn start(sandbox: &Sandbox, audit: &str, file: &str, bytes: u64) -> Child {
    let mut child = sandbox.command(audit).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !sandbox.path(file).metadata().is_ok_and(|file| file.len() > bytes) {
        assert!(child.try_wait().unwrap().is_none(), "it ended too soon");
        std::thread::sleep(Duration::from_millis(1));
    }
    child
}

#[test]
fn a_killed_audit_resumes_to_the_same_report() {
    for (sandbox, audit, trial) in [
        (
            Sandbox::with_loans(),
            format!("{AUDIT} --method active-counterfactual --budget 500 --seeds 2"),
            "active-counterfactual-seed0",
        ),
        (Sandbox::with_bars(), format!("{CABAGE} --budget 400"), "cabage-seed0"),
    ] {
        sandbox.ok(&format!("{audit} --out whole"));
        let file = |run: &str, name: &str| format!("{run}/trials/{trial}/{name}");
        let ledger = sandbox.read(&file("whole", "ledger.bin"));

        let mut child = start(
            &sandbox,
            &format!("{audit} --out cut"),
            &file("cut", "ledger.bin"),
            ledger.len() as u64 / 3,
        );
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(sandbox.ok("report cut").contains("not finished"));
        assert!(!sandbox.report("cut")["unfinished"][0]["curve"].as_array().unwrap().is_empty());

        sandbox.ok(&format!("{audit} --out cut --threads 1"));
        assert_eq!(sandbox.report("cut"), sandbox.report("whole"));
        for name in ["ledger.bin", "copy.safetensors"] {
            assert!(sandbox.read(&file("cut", name)) == sandbox.read(&file("whole", name)), "{name}");
        }
    }
}

#[test]
fn each_image_method_goes_on_from_its_checkpoint_to_the_same_copy() {
    let sandbox = Sandbox::with_bars();
    for (method, flags) in [
        ("cabage", "--set cabage.batch=8 --set cabage.generators=2 --set ledger=hashes"),
        ("collage", "--set collage.batch=8"),
        ("disguide", "--set disguide.batch=8"),
        ("ideal", "--set ideal.batch=8 --set ideal.generator_steps=2"),
        ("dfme", "--set dfme.batch=2 --answers scores"),
        ("dfms", "--set dfms.batch=8"),
        ("dual-students", "--set dual_students.batch=2"),
        ("knockoff", "--proxy bars --set knockoff.adaptive=true --answers scores"),
    ] {
        let audit = |run: &str| format!("{BARS} --method {method} --budget 160 {flags} --out {run}-{method}");
        let file = |run: &str, name: &str| format!("{run}-{method}/trials/{method}-seed0/{name}");
        sandbox.ok(&audit("whole"));
        let third = sandbox.read(&file("whole", "ledger.bin")).len() as u64 / 3;
        let mut child =
            start(&sandbox, &(audit("cut") + " --set checkpoint_every=0"), &file("cut", "ledger.bin"), third);
        child.kill().unwrap();
        child.wait().unwrap();

        let run = sandbox.run(&audit("cut"));
        assert!(run.stderr.contains("going on from the checkpoint"), "{method}: {}", run.stderr);
        assert_eq!(sandbox.report(&format!("cut-{method}")), sandbox.report(&format!("whole-{method}")));
        for name in ["ledger.bin", "copy.safetensors"] {
            assert!(
                sandbox.read(&file("cut", name)) == sandbox.read(&file("whole", name)),
                "{method} {name}"
            );
        }
        assert!(!sandbox.path(&file("cut", "checkpoint.bin")).exists());
    }
}

#[test]
fn training_goes_on_from_its_checkpoint_to_the_same_model() {
    let sandbox = Sandbox::with_bars();
    let train = "train --data bars --arch lenet --recipe paper --augment --epochs 30 --out";
    sandbox.ok(&format!("{train} whole.safetensors"));
    let mut child =
        start(&sandbox, &format!("{train} cut.safetensors --set checkpoint_every=0"), "cut.checkpoint", 0);
    child.kill().unwrap();
    child.wait().unwrap();
    let checkpoint = sandbox.read("cut.checkpoint");
    assert!(sandbox.run(&format!("{train} cut.safetensors")).stderr.contains("going on from the checkpoint"));
    assert!(sandbox.read("cut.safetensors") == sandbox.read("whole.safetensors"));

    sandbox.write("cut.checkpoint", checkpoint);
    assert!(sandbox.run(&format!("{train} cut.safetensors --seed 1")).stderr.contains("from other work"));
}

#[cfg(unix)]
#[test]
fn a_folder_in_use_is_refused_and_an_interrupt_exits_with_130() {
    let sandbox = Sandbox::with_loans();
    let audit = format!("{AUDIT} --method random --copy mlp --budget 600 --set fit.epochs=100k --out run");
    let mut child = start(&sandbox, &audit, "run/trials/random-seed0/ledger.bin", 100);
    let second = sandbox.run(&audit);
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(second.code == Some(2) && second.stderr.contains("in use"), "{}", second.stderr);
}

#[test]
fn a_change_to_a_begun_trial_is_refused_and_more_trials_are_not() {
    let sandbox = Sandbox::with_loans();
    let first = "--method counterfactual --seeds 1 --set budget=20 --out run";
    sandbox.ok(&format!("{AUDIT} {first}"));
    let (report, settings) = (sandbox.report("run"), sandbox.text("run/settings.toml"));
    for (change, cause) in [
        ("--budget 30", "budget was 20 and is now 30"),
        ("--copy mlp:5", "copy was \"auto\""),
        ("--freeze age", "freeze was []"),
        ("--train-data loans.csv", "train_data"),
        ("--score-rows 10", "score_rows was 600"),
        ("--set split_seed=1", "split_seed"),
    ] {
        sandbox.refuses(&format!("{AUDIT} {first} {change}"), cause);
    }
    assert_eq!(sandbox.text("run/settings.toml"), settings);

    sandbox
        .ok(&format!("{AUDIT} --method counterfactual,random --seeds 2 --budget 20 --copy auto --out run"));
    assert_eq!(each(&sandbox.report("run"), "seed"), [0, 1, 0, 1]);
    assert_eq!(sandbox.report("run")["trials"][0], report["trials"][0]);

    sandbox.write("loans.csv", sandbox.text("loans.csv").replacen("nurse", "clerk", 1));
    sandbox.refuses(&format!("{AUDIT} {first}"), "the data has changed");
    sandbox.ok("train --data loans.csv --label decision --epochs 1 --out loans.safetensors");
    sandbox.refuses(&format!("{AUDIT} {first}"), "has changed");
}

/// Rewrites one of a run folder's JSON files.
fn edit(sandbox: &Sandbox, file: &str, change: impl FnOnce(&mut Value)) {
    let mut json = serde_json::from_slice(&sandbox.read(file)).unwrap();
    change(&mut json);
    sandbox.write(file, json.to_string());
}

#[test]
fn a_finished_trial_of_another_revision_is_kept_and_not_averaged() {
    let sandbox = Sandbox::with_loans();
    let audit = format!("{AUDIT} --method dualcf --copy linear --budget 20 --out run");
    sandbox.ok(&format!("{audit} --seeds 1"));
    edit(&sandbox, "run/trials/dualcf-seed0/trial.json", |record| {
        record["result"]["revision"] = 99.into();
        record["result"]["fidelity"] = 0.25.into();
        record["settings"]["dualcf.retired"] = true.into();
    });
    sandbox.ok(&format!("{audit} --seeds 3"));
    let report = sandbox.report("run");
    assert_eq!(each(&report, "seed"), [1, 2, 0]);
    let summaries = report["summaries"].as_array().unwrap();
    assert_eq!(summaries.iter().map(|summary| &summary["fidelity"]["seeds"]).collect::<Vec<_>>(), [2, 1]);
    assert_eq!(summaries[1]["fidelity"]["mean"], 0.25);
}

#[test]
fn a_folder_keeps_its_own_split() {
    let sandbox = Sandbox::with_loans();
    let audit = format!("{AUDIT} --method pool --copy linear --out run");
    sandbox.ok(&format!("{audit} --seeds 1 --slurm"));
    // As if another release had drawn it.
    edit(&sandbox, "run/split.json", |split| split["pool"].as_array_mut().unwrap().truncate(77));
    sandbox.ok(&format!("{audit} --seeds 1"));
    assert_eq!(each(&sandbox.report("run"), "queries"), [77]);
    sandbox.refuses(&format!("{audit} --score-rows 5000"), "other inputs would score the copies");

    edit(&sandbox, "run/split.json", |split| split["scoring"].as_array_mut().unwrap().reverse());
    sandbox.refuses(&audit, "scoring.bin: it holds other inputs");
    edit(&sandbox, "run/split.json", |split| split["pool"][0] = 1200.into());
    sandbox.refuses(&audit, "split.json: it does not fit the data");
}

#[test]
fn single_trials_share_a_folder_and_add_up_to_the_whole() {
    let sandbox = Sandbox::with_loans();
    let audit = format!("{AUDIT} --budget 50 --seeds 1");
    sandbox.ok(&format!("{audit} --out whole"));
    let spawn = |trial| {
        sandbox
            .command(&format!("{audit} --out parts --trial {trial}"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
    };
    for child in [0, 1, 2, 3].map(spawn) {
        assert!(child.unwrap().wait().unwrap().success());
    }
    sandbox.ok("report parts");
    assert_eq!(sandbox.report("parts"), sandbox.report("whole"));
}
