//! The `wgpu` build on a Vulkan, Metal or DirectX adapter. `scripts/test-gpu` runs these.

use safetensors::SafeTensors;

use crate::audit::AUDIT;
use crate::images::CABAGE;
use crate::sandbox::{Run, Sandbox, each};

fn weights(sandbox: &Sandbox, run: &str) -> Vec<f32> {
    let bytes = sandbox.read(&format!("{run}/trials/cabage-seed0/copy.safetensors"));
    let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    tensors
        .iter()
        .flat_map(|(_, tensor)| tensor.data().as_chunks().0)
        .map(|&bytes| f32::from_le_bytes(bytes))
        .collect()
}

fn largest_gap(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

#[test]
#[ignore = "needs the wgpu build; run scripts/test-gpu"]
fn the_first_rounds_match_the_cpus() {
    let sandbox = Sandbox::with_bars();
    // Selection is off, since a rounding error can swap two candidates and so change a whole image.
    let flags = "--copy lenet --score-rows 24 --set cabage.selection=false --set cabage.rate=0.02 \
                 --set cabage.replay_steps=1 --set cabage.generator_steps=1";
    let run = |device: &str, rounds: usize| {
        let out = format!("{device}{rounds}");
        sandbox.ok(&format!("{CABAGE} {flags} --budget {} --device {device} --out {out}", 24 * rounds));
        (weights(&sandbox, &out), sandbox.read(&format!("{out}/trials/cabage-seed0/ledger.bin")))
    };
    let first_gap = largest_gap(&run("cpu", 1).0, &run("wgpu", 1).0);
    // The second round's queries come from updated generators. A few pixels round to the next byte.
    let (cpu, gpu) = (run("cpu", 2), run("wgpu", 2));
    let (second_gap, one_round) = (largest_gap(&cpu.0, &gpu.0), largest_gap(&cpu.0, &run("cpu", 3).0));
    let other_bytes = cpu.1.iter().zip(&gpu.1).filter(|(cpu, gpu)| cpu != gpu).count();
    println!("weights differ by {first_gap} and then {second_gap}, where a round moves them by {one_round}");
    println!("{other_bytes} of the ledger's {} bytes differ", cpu.1.len());
    assert!(first_gap < 1e-5 && second_gap < one_round / 50.0 && other_bytes < cpu.1.len() / 50);
}

#[test]
#[ignore = "needs the wgpu build; run scripts/test-gpu"]
fn a_short_cabage_run_learns() {
    let sandbox = Sandbox::with_bars();
    let run = sandbox.run(&format!("{CABAGE} --copy mlp:16 --budget 360 --device wgpu --out run"));
    assert!(run.code == Some(0) && !run.stderr.contains("computing on the CPU"), "{}", run.stderr);
    let report = sandbox.report("run");
    println!("{}fidelity {}, floor {}", run.stderr, each(&report, "fidelity")[0], report["floor"]);
    assert!(each(&report, "fidelity")[0].as_f64().unwrap() > 0.85);
}

#[test]
#[ignore = "needs the wgpu build; run scripts/test-gpu"]
fn tables_and_training_run_there_too() {
    let sandbox = Sandbox::with_loans();
    sandbox.ok("train --data loans.csv --label decision --epochs 2 --set fit.rate=0.01 --device wgpu --out loans.safetensors");
    sandbox.ok(&format!("{AUDIT} --method counterfactual,random --copy mlp --budget 10 --seeds 1 --set fit.epochs=20 --device wgpu --out run"));
    assert!(sandbox.report("run")["target_accuracy"].as_f64().unwrap() > 0.85);
}

#[test]
#[ignore = "needs the wgpu build; run scripts/test-gpu"]
fn auto_never_takes_a_software_adapter() {
    let sandbox = Sandbox::with_bars();
    let run = sandbox.run(&format!("{CABAGE} --budget 1 --out run"));
    let on_software = std::env::var("VK_DRIVER_FILES").is_ok_and(|driver| driver.contains("lvp_icd"));
    assert_eq!(
        (run.code, run.stderr.contains("computing on the CPU")),
        (Some(0), on_software),
        "{}",
        run.stderr
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the wgpu build; run scripts/test-gpu"]
fn a_missing_driver_gets_the_remedy() {
    let sandbox = Sandbox::with_bars();
    let mut audit = sandbox.command(&format!("{CABAGE} --device wgpu --out run"));
    audit.env("VK_DRIVER_FILES", "absent.json").env("__EGL_VENDOR_LIBRARY_FILENAMES", "absent.json");
    let run = Run::of(&mut audit);
    assert!(run.code == Some(2) && run.stderr.contains("found no GPU; install"), "{}", run.stderr);
}
