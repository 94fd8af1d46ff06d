//! A real audit on bundled public data. `assets/README.md` credits it.

use std::path::Path;

use crate::data::{self, InputKind, InputSpec, Part};
use crate::model::{self, CopyChoice};
use crate::settings::Settings;
use crate::support::access::Access;
use crate::support::{files, threads};
use crate::{Error, Result};

struct Demo {
    about: &'static str,
    files: &'static [(&'static str, &'static [u8])],
    /// What the target learns from, and what the audit uses, among the files.
    training: &'static str,
    held_out: &'static str,
    arch: &'static str,
    for_training: &'static [(&'static str, &'static str)],
    for_the_audit: &'static [(&'static str, &'static str)],
}

macro_rules! bundled {
    ($($name:literal),*) => { &[$(($name, include_bytes!(concat!("../../assets/", $name)))),*] };
}

const TABLE: Demo = Demo {
    about: "an income classifier, trained on the Adult census data, that explains its answers",
    files: bundled!("adult/train.csv.gz", "adult/test.csv.gz"),
    training: "adult/train.csv.gz",
    held_out: "adult/test.csv.gz",
    arch: "auto",
    for_training: &[("label", "income"), ("fit.epochs", "10")],
    for_the_audit: &[("label", "income"), ("seeds", "3"), ("defence", "no-explanations")],
};

const IMAGE: Demo = Demo {
    about: "a clothes classifier, trained on a sample of Fashion-MNIST, copied without any real image",
    files: bundled!(
        "fashion-mnist/train-images-idx3-ubyte.gz",
        "fashion-mnist/train-labels-idx1-ubyte.gz",
        "fashion-mnist/t10k-images-idx3-ubyte.gz",
        "fashion-mnist/t10k-labels-idx1-ubyte.gz"
    ),
    training: "fashion-mnist",
    held_out: "fashion-mnist",
    arch: "lenet",
    for_training: &[],
    for_the_audit: &[("copy", "lenet"), ("budget", "2500"), ("answers", "scores"), ("defence", "label")],
};

/// Unpacks the data into `out` and trains a target there. Returns `settings` set up to audit it.
pub fn demo(kind: InputKind, out: &Path, settings: Settings) -> Result<Settings> {
    let demo = match kind {
        InputKind::Table => TABLE,
        InputKind::Image => IMAGE,
    };
    tracing::info!("the target is {}", demo.about);
    let inputs = out.join("demo-inputs");
    for (name, bytes) in demo.files {
        files::write(&inputs.join(name), bytes, Access::Shared).map_err(Error::into_input)?;
    }

    let target = inputs.join(format!("{}.safetensors", kind.defaults().plural));
    if !target.exists() {
        let config = settings.clone().set_all(demo.for_training)?.resolve()?;
        let examples = data::load(&inputs.join(demo.training), Part::Train, &config.data, &InputSpec::All)?;
        let arch = CopyChoice::try_from(demo.arch.to_owned()).map_err(Error::Input)?;
        threads::with(config.run.threads(), || {
            model::train(&examples, Path::new("the demo's data"), &config.training(&arch, 0), &target)
        })?;
    }
    settings
        .set_all(demo.for_the_audit)?
        .set("target", target.display())?
        .set("data", inputs.join(demo.held_out).display())?
        .set("out", out.display())
}
