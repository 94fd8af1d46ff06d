//! The `wgpu` build on a Vulkan, Metal or DirectX adapter. `scripts/test-gpu` runs these.

use safetensors::SafeTensors;

use crate::audit::AUDIT;
use crate::images::CABAGE;
use crate::photographs::with_tints;
use crate::sandbox::{Run, Sandbox, each};

/// In the order of the trials: each method, with settings for about two rounds, and the rate of what it trains first.
/// Selection is off, since a rounding error can swap two candidates and so change a whole image.
const FIRST_STEPS: [(&str, &str, &str); 9] = [
    ("collage", "batch=32 steps=2 pool_factor=1 finish=false", "rate=0.002"),
    (
        "cabage",
        "batch=16 generators=2 generator_steps=1 replay_steps=2 selection=false rate=0.02",
        "generator_rate=0.002",
    ),
    ("disguide", "batch=16 rate=0.02", "generator_rate=0.002"),
    ("ideal", "batch=16 generator_steps=2", "generator_rate=0.002"),
    ("dfme", "batch=8 clone_steps=2 epsilon=0.1 rate=0.02", "generator_rate=0.002"),
    // At a higher rate its GAN is chaotic: two CPUs then differ as much as a CPU and a GPU do.
    ("dfms", "batch=8 rate=0.0001", "generator_rate=0.00002"),
    ("dual-students", "batch=8 clone_steps=2 rate=0.02", "generator_rate=0.002"),
    ("knockoff", "batch=16 epochs=2", "rate=0.002"),
    ("random", "", ""),
];

fn on_software() -> bool {
    std::env::var("VK_DRIVER_FILES").is_ok_and(|driver| driver.contains("lvp_icd"))
}

fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes)
}

/// The values of the copy's tensors whose names have this `ending`.
fn values(sandbox: &Sandbox, run: &str, method: &str, ending: &str) -> Vec<f32> {
    let bytes = sandbox.read(&format!("{run}/trials/{method}-seed0/copy.safetensors"));
    let mut tensors = SafeTensors::deserialize(&bytes).unwrap().tensors();
    tensors.retain(|(name, _)| name.ends_with(ending));
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    tensors.iter().flat_map(|(_, tensor)| floats(tensor.data())).collect()
}

fn largest_gap(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f32::max)
}

fn mean_gap(a: &[f32], b: &[f32]) -> f32 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).sum::<f32>() / a.len() as f32
}

/// The most waits and uploads in a round, of each trial.
fn transfers(stderr: &str) -> Vec<[usize; 2]> {
    let counts = |line: &str| {
        let (waits, uploads) = line.split_once("waits for the GPU: ")?.1.split_once(", of uploads: ")?;
        Some([waits, uploads].map(|count| count.parse().unwrap()))
    };
    stderr.lines().filter_map(counts).collect()
}

fn are_few(&[waits, uploads]: &[usize; 2]) -> bool {
    (1..=3).contains(&waits) && (1..=10).contains(&uploads)
}

#[test]
#[ignore = "needs the wgpu build; run scripts/test-gpu"]
fn cabages_first_rounds_match_the_cpus_in_every_value() {
    let sandbox = Sandbox::with_bars();
    // Selection is off, since a rounding error can swap two candidates and so change a whole image.
    let flags = "--copy lenet --score-rows 24 --set cabage.selection=false --set cabage.rate=0.02 \
                 --set cabage.replay_steps=1 --set cabage.generator_steps=1";
    let run = |device: &str, rounds: usize| {
        let out = format!("{device}{rounds}");
        sandbox.ok(&format!("{CABAGE} {flags} --budget {} --device {device} --out {out}", 24 * rounds));
        (values(&sandbox, &out, "cabage", ""), sandbox.read(&format!("{out}/trials/cabage-seed0/ledger.bin")))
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
fn each_methods_first_steps_match_the_cpus_with_few_transfers() {
    let sandbox = with_tints(8);
    sandbox.write_bands("other", 60, 8);
    let run = |out: &str, device: &str, trains: bool| {
        let mut audit =
            "audit --target tints.safetensors --data tints --proxy other --answers scores --copy lenet \
                         --budget 32 --seeds 1 --set curve_points=0"
                .to_owned();
        for (method, settings, rate) in FIRST_STEPS.into_iter().filter(|(method, ..)| *method != "random") {
            let rate =
                if trains { rate.to_owned() } else { format!("{}=0", rate.split_once('=').unwrap().0) };
            for setting in format!("{settings} {rate}").split(' ') {
                audit += &format!(" --set {}.{setting}", method.replace('-', "_"));
            }
        }
        let methods = FIRST_STEPS.map(|(method, ..)| method).join(",");
        let run = sandbox.run(&format!("{audit} --method {methods} --device {device} --out {out}"));
        assert_eq!(run.code, Some(0), "{}", run.stderr);
        transfers(&run.stderr)
    };
    assert!(run("cpu", "cpu", true).is_empty() && run("untrained", "cpu", false).is_empty());
    let transfers = run("gpu", "wgpu", true);

    let mut all_match = transfers.len() == FIRST_STEPS.len();
    for ((method, ..), transfers) in FIRST_STEPS.into_iter().zip(&transfers) {
        let [cpu, gpu] = ["cpu", "gpu"].map(|run| values(&sandbox, run, method, "weight"));
        let gap = mean_gap(&cpu, &gpu);
        let moved = mean_gap(&cpu, &values(&sandbox, "untrained", method, "weight"));
        println!(
            "{method}: weights differ by {gap:e}, where that training moves them by {moved:e}; waits and uploads {transfers:?}"
        );
        // `random` has no rate to turn off.
        let bound = if method == "random" { 1e-5 } else { moved / 10.0 };
        all_match &= gap < bound && are_few(transfers);
    }
    assert!(all_match);
}

#[test]
#[ignore = "needs the wgpu build; run scripts/test-gpu"]
fn an_encoder_gives_the_cpus_embeddings_and_active_the_same_copy() {
    let sandbox = with_tints(16);
    let embeddings = |device: &str| {
        let audit = "audit --target tints.safetensors --data tints --encoder dinov2 --set encoder_side=16";
        sandbox
            .ok(&format!("{audit} --method active --budget 20 --seeds 1 --device {device} --out {device}"));
        let files = sandbox.path(&format!("{device}/embeddings")).read_dir().unwrap();
        let mut paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
        paths.sort();
        let values = |bytes: Vec<u8>| Vec::from_iter(floats(&bytes[..bytes.len() - blake3::OUT_LEN]));
        Vec::from_iter(paths.iter().flat_map(|path| values(std::fs::read(path).unwrap())))
    };
    let gap = mean_gap(&embeddings("cpu"), &embeddings("wgpu"));
    println!("embeddings differ by {gap:e}");
    // No difference at all would mean that both ran on the CPU.
    assert!(gap > 0.0 && gap < 1e-5);
    assert_eq!(each(&sandbox.report("cpu"), "fidelity"), each(&sandbox.report("wgpu"), "fidelity"));
}

#[test]
#[ignore = "needs the wgpu build; run scripts/test-gpu"]
fn short_runs_with_selection_learn_with_few_transfers() {
    let sandbox = Sandbox::with_bars();
    let both = CABAGE
        .replace("--method cabage", "--method cabage,collage --set collage.steps=8 --set collage.batch=120");
    let run = sandbox.run(&format!("{both} --copy mlp:16 --budget 360 --seeds 1 --device wgpu --out run"));
    assert!(run.code == Some(0) && !run.stderr.contains("computing on the CPU"), "{}", run.stderr);
    let report = sandbox.report("run");
    let fidelities = each(&report, "fidelity");
    println!("{}fidelities {fidelities:?}, floor {}", run.stderr, report["floor"]);
    assert!(fidelities.iter().all(|fidelity| fidelity.as_f64().unwrap() > 0.85));
    assert_eq!(Vec::from_iter(transfers(&run.stderr).iter().map(are_few)), [true; 2]);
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
    assert_eq!(
        (run.code, run.stderr.contains("computing on the CPU")),
        (Some(0), on_software()),
        "{}",
        run.stderr
    );
}

#[test]
#[ignore = "needs the wgpu build; run scripts/test-gpu"]
fn a_full_gpu_is_a_clear_error_and_the_audit_resumes() {
    if !on_software() {
        return println!("skipped: how much fills a real card is not known");
    }
    let sandbox = Sandbox::new();
    sandbox.write_bands("large", 30, 64);
    sandbox.write_bands("other", 6000, 8);
    sandbox.ok("train --data large --arch mlp:16 --device cpu --out large.safetensors");
    // The first layer's output takes 3 GB, which is more than software Vulkan gives to one tensor.
    let audit = "audit --target large.safetensors --data large --method knockoff --proxy other --budget 6000 --seeds 1 \
                 --set knockoff.batch=6000 --set knockoff.epochs=1 --set curve_points=0 --out run";
    let full = sandbox.run(&format!("{audit} --device wgpu"));
    let said = |words| full.stderr.contains(words);
    assert!(
        full.code == Some(1) && said("the GPU ran out of memory") && said("the work so far is kept"),
        "{}",
        full.stderr
    );
    assert!(!said("panicked"), "{}", full.stderr);

    let ledger = || sandbox.read("run/trials/knockoff-seed0/ledger.bin");
    let paid_for = ledger();
    sandbox.ok(&format!("{audit} --device cpu"));
    assert!(ledger() == paid_for && each(&sandbox.report("run"), "queries") == [6000]);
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
