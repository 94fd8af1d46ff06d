//! Marking a target for deployment.

use std::path::Path;

use serde_json::{Value, json};

use crate::audit::open_target;
use crate::data::{self, Part};
use crate::defence::Defence;
use crate::error::refuse;
use crate::results::WatermarkReport;
use crate::settings::Config;
use crate::support::{files, threads};
use crate::target::{self, Loaded, OpenedTarget, Target};
use crate::watermark::{self, Answered, Design, Impact, Key, KeyFile, Tilt};
use crate::{Error, Result, report};

/// The owner's rows with the unmarked target's answers.
pub struct OwnRows {
    pub answered: Answered,
    /// The position of each in the data.
    pub positions: Vec<usize>,
    /// How many rows the target has been asked about.
    pub queries: usize,
}

impl OwnRows {
    pub fn ask(config: &Config, target: &OpenedTarget) -> Result<Self> {
        if target.is_marked() {
            refuse!("the target already has a watermark; give the unmarked model as --target");
        }
        let path = config.audit.data()?;
        let Loaded { mut data, mut queries } = target.load_counting(path, Part::Test, &config.data, true)?;
        data::find_structure(&mut data.inputs, path, &config.data)?;
        let (answered, positions) = Answered::ask(target, &data, &mut queries)?;
        Ok(Self { answered, positions, queries })
    }

    /// Reads the key file, or makes it for these rows. The client, if there is one, is put on its list.
    pub fn key(&mut self, config: &Config, target: &OpenedTarget) -> Result<Key> {
        let options = &config.watermark;
        let client = options.only_client()?;
        let file = KeyFile::new(options.required_key_file()?);
        let fit = || {
            Design::fit(
                &self.answered,
                target,
                config.target.threshold,
                &options.leave_out,
                &mut self.queries,
            )
        };
        let key = file.read_or_make(options, fit)?;
        key.design.check(&self.answered)?;
        key.design.check_threshold(&self.answered, config.target.threshold)?;
        client.map_or(Ok(()), |client| file.add_client(client))?;
        Ok(key)
    }
}

pub struct Protected {
    pub text: String,
    /// The watermark's report.
    pub json: Value,
    /// What the Python wrapper applies. It is as secret as a marked file.
    pub for_wrapper: Value,
}

/// Writes the marked file, unless the target is an object of the calling program.
pub fn protect(config: &Config) -> Result<Protected> {
    let defence = only_watermark(config)?;
    let strength = defence.watermark_strength();
    config.watermark.required_key_file()?;
    let target = open_target(config)?;
    let out = if config.live.target.is_none() { Some(checked_out(config, &target)?) } else { None };

    threads::with(config.run.threads(), || {
        let mut rows = OwnRows::ask(config, &target)?;
        watermark::check_suits(&rows.answered)?;
        let key = rows.key(config, &target)?;
        let answered = &rows.answered;
        let tilt = Tilt::new(&key.design, &key.secret, config.watermark.only_client()?);
        let threshold = own_threshold(config, &key.design, answered)?;
        if let Some(out) = out {
            write(config, &target, out, &tilt.with_threshold(threshold), strength, answered)?;
        }
        let impact = Impact::of(&tilt, strength, answered, &config.watermark.leave_out)?;
        let report = WatermarkReport { defence: defence.to_string(), key_hash: Some(key.hash), impact };
        let positions = key.design.positions_in(&answered.inputs)?;
        if let Some(given) = config.target.threshold.filter(|given| given.value() != threshold.unwrap_or(0.5))
        {
            tracing::warn!(
                "the marked model's label is chosen as before; apply the threshold {given} to its scores, as you do now"
            );
        }
        Ok(Protected {
            text: report::protection_in_words(&report, target.is_regressor()),
            json: json!(report),
            for_wrapper: json!({ "tilt": tilt.to_json(strength), "threshold": threshold, "positions": positions }),
        })
    })
}

fn only_watermark(config: &Config) -> Result<Defence> {
    match config.audit.defences()[..] {
        [] => Defence::parse("watermark").map_err(Error::Input),
        [defence] if defence.is_only_a_watermark() => Ok(defence.clone()),
        _ => {
            refuse!("`protect` writes a watermark and no other defence; give --defence watermark:S, or none")
        }
    }
}

fn checked_out<'a>(config: &'a Config, target: &OpenedTarget) -> Result<&'a Path> {
    if target.info().is_url() {
        refuse!(
            "`protect` needs the model's file; to mark a URL's answers, use `mimetry serve --defence watermark`"
        );
    }
    let is_onnx =
        |out: &&Path| out.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("onnx"));
    let Some(out) = config.run.out().ok().filter(is_onnx) else {
        refuse!("give --out, the marked .onnx file")
    };
    for (flag, path) in
        [("--target", config.audit.target()?), ("--key-file", config.watermark.required_key_file()?)]
    {
        if files::resolved(path) == files::resolved(out) {
            refuse!("--out and {flag} are one file, which `verify` will need as it is; choose another --out");
        }
    }
    files::check_writable(out)?;
    Ok(out)
}

/// Where the model's own label changes. `--threshold` is applied by whoever deploys it, and stays so.
fn own_threshold(config: &Config, design: &Design, answered: &Answered) -> Result<Option<f32>> {
    if config.target.threshold.is_none() {
        return Ok(design.threshold);
    }
    let own = open_target(&Config { target: without_threshold(config), ..config.clone() })?;
    Answered { answers: target::ask(&own, &answered.inputs)?, inputs: answered.inputs.clone(), truth: None }
        .own_threshold()
}

fn without_threshold(config: &Config) -> target::Options {
    target::Options { threshold: None, ..config.target.clone() }
}

fn write(
    config: &Config,
    target: &OpenedTarget,
    out: &Path,
    tilt: &Tilt,
    strength: Option<f64>,
    answered: &Answered,
) -> Result<()> {
    let options = without_threshold(config);
    let open = |path: &Path| OpenedTarget::named(path, &options, &Default::default(), None);
    let Some(model) = target.model() else {
        return watermark::write_marked(config.audit.target()?, out, tilt, strength, answered, open);
    };
    // A model of ours is exported first.
    let scratch = files::scratch_folder()?;
    let exported = scratch.path().join("exported.onnx");
    model.export(&exported, &target.signature(&answered.inputs)?, model.classes())?;
    watermark::write_marked(&exported, out, tilt, strength, answered, open)
}
