//! Runs the real program in a fresh folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::Value;

pub struct Sandbox(tempfile::TempDir);

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `loans.csv`, and `loans.safetensors` trained on it.
    pub fn with_loans() -> Self {
        let sandbox = Self::new();
        sandbox.write("loans.csv", loans(1200));
        sandbox.ok("train --data loans.csv --label decision --arch mlp:16 --epochs 40 --set fit.rate=0.01 --out loans.safetensors");
        sandbox
    }

    /// With the image set `bars`, and `bars.safetensors` trained on it.
    pub fn with_bars() -> Self {
        let sandbox = Self::new();
        for (part, count, seed) in [("train", 900, 0), ("t10k", 300, 1)] {
            let (pixels, labels) = bars(count, seed);
            sandbox.write(&format!("bars/{part}-images-idx3-ubyte"), idx(&[count, 8, 8], &pixels));
            sandbox.write(&format!("bars/{part}-labels-idx1-ubyte"), idx(&[count], &labels));
        }
        sandbox.ok("train --data bars --arch mlp:16 --device cpu --out bars.safetensors");
        sandbox
    }

    /// Writes `count` images of noise with a bright band, whose place is the class, as IDX files.
    pub fn write_bands(&self, folder: &str, count: u32, side: u32) {
        let (mut rng, area) = (ChaCha8Rng::seed_from_u64(2), side * side);
        let is_bright = |at: u32| at % area * 3 / area == at / area % 3;
        let pixels: Vec<u8> =
            (0..count * area).map(|at| 100 * u8::from(is_bright(at)) + rng.random_range(0..150)).collect();
        let labels: Vec<u8> = (0..count).map(|image| (image % 3) as u8).collect();
        self.write(&format!("{folder}/images-idx3-ubyte"), idx(&[count, side, side], &pixels));
        self.write(&format!("{folder}/labels-idx1-ubyte"), idx(&[count], &labels));
    }

    /// Copies a tiny encoder with random weights to a folder of its name.
    pub fn write_encoder(&self, name: &str) {
        for file in fs::read_dir(fixture("../encoders").join(name)).unwrap().map(Result::unwrap) {
            self.write(&format!("{name}/{}", file.file_name().display()), fs::read(file.path()).unwrap());
        }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    /// Arguments are split at spaces, and `@name` is a file among the ONNX fixtures.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_mimetry"));
        // No test may reach a real hub, or the user's cache of it.
        command.current_dir(self.0.path()).env("HF_HUB_OFFLINE", "1").env("HF_HUB_CACHE", self.path("hub"));
        command.args(
            arguments.split_whitespace().map(|word| word.strip_prefix('@').map_or(word.into(), fixture)),
        );
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let run = self.run(arguments);
        assert_eq!(run.code, Some(0), "{arguments}\n{}", run.stderr);
        run.stdout
    }

    #[track_caller]
    pub fn refuses(&self, arguments: &str, cause: &str) {
        let run = self.run(arguments);
        assert!(
            run.code == Some(2) && run.stderr.contains(cause),
            "{arguments}\ngave {:?}: {}",
            run.code,
            run.stderr
        );
        assert_eq!(run.stdout, "");
    }

    /// A run folder's report, without the times.
    pub fn report(&self, folder: &str) -> Value {
        let mut report: Value = serde_json::from_slice(&self.read(&format!("{folder}/report.json"))).unwrap();
        for trial in report["trials"].as_array_mut().unwrap() {
            assert!(trial["seconds"].take().as_f64().unwrap() > 0.0);
        }
        report
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/onnx").join(name)
}

/// The rows of CSV without quotes, less the header.
pub fn rows(csv: &str) -> Vec<Vec<&str>> {
    csv.lines().skip(1).map(|line| line.split(',').collect()).collect()
}

pub fn labels(csv: &str) -> Vec<&str> {
    rows(csv).iter().map(|row| row[0]).collect()
}

pub fn agreement(a: &[&str], b: &[&str]) -> f64 {
    assert_eq!(a.len(), b.len());
    a.iter().zip(b).filter(|(a, b)| a == b).count() as f64 / a.len() as f64
}

/// The value of `key` in each trial.
pub fn each(report: &Value, key: &str) -> Vec<Value> {
    report["trials"].as_array().unwrap().iter().map(|trial| trial[key].clone()).collect()
}

/// Made-up applications, granted by a linear rule.
pub fn loans(count: usize) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let mut csv = String::from("age,debt,job,decision\n");
    for _ in 0..count {
        let (age, debt, job) = (rng.random_range(18..=70), rng.random_range(0..=100), rng.random_range(0..3));
        let decision = if 2 * age - debt + 20 * job > 70 { "grant" } else { "refuse" };
        csv += &format!(
            "{age},{},{},{decision}\n",
            f64::from(debt) / 100.0,
            ["clerk", "nurse", "pilot"][job as usize]
        );
    }
    csv
}

/// Noisy 8×8 images whose class is which of three bands is bright.
fn bars(count: u32, seed: u64) -> (Vec<u8>, Vec<u8>) {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let labels: Vec<u8> = (0..count).map(|index| (index % 3) as u8).collect();
    let pixels =
        labels.iter().flat_map(|&label| (0..64).map(move |at| if at / 22 == label { 120 } else { 0 }));
    (pixels.map(|pixel: u8| pixel + rng.random_range(0..130)).collect(), labels)
}

pub fn idx(sizes: &[u32], data: &[u8]) -> Vec<u8> {
    let header =
        [0, 0, 8, sizes.len() as u8].into_iter().chain(sizes.iter().flat_map(|size| size.to_be_bytes()));
    header.chain(data.iter().copied()).collect()
}
