//! What Mimetry's own front ends need beyond the public API. Anything here may change in any release.

#![allow(missing_docs)]

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use crate::cli::main;
use crate::data::{self, Domain, Grid, InputKind, Part, RawData};
pub use crate::data::{ColumnType, InputSpec};
pub use crate::explain::Proposer;
pub use crate::onnx::runtime::prefer_python;
use crate::plan::Plan;
use crate::settings::options::AuditOptions;
pub use crate::support::cancel::CancelToken;
pub use crate::support::panics::will_be_caught as panic_will_be_caught;
pub use crate::support::threads::lock;
pub use crate::target::Custom;
use crate::target::{self, ScoreKind};
use crate::{Error, Report, Result, Settings, Table, Target};

/// The device that `--device name` gives an audit of images, for the benchmark.
pub fn device(name: &str) -> Result<burn::tensor::Device> {
    let options: AuditOptions = Settings::new().set("device", name)?.read();
    options.device.open(InputKind::Image)
}

/// Refuses a key that is no setting.
pub fn check_key(key: &str) -> Result<()> {
    crate::settings::keys::varies_by_trial(key.trim_start_matches("sweep.")).map(drop)
}

pub fn assign(settings: &mut Settings, key: &str, value: &serde_json::Value) -> Result<()> {
    settings.assign(key, value)
}

pub fn host(settings: &mut Settings, target: Custom) {
    settings.target = Some(target);
}

pub fn host_explainer(settings: &mut Settings, proposer: Arc<dyn Proposer>) {
    settings.proposer = Some(proposer);
}

/// Data in memory.
pub enum Held<'a> {
    /// The columns' names, and the rows as text.
    Table(Vec<String>, Vec<Vec<String>>),
    /// The sizes of an array of images, and its values.
    Bytes(Vec<usize>, Vec<u8>),
    /// Likewise, as the bytes of `f32`s.
    Floats(Vec<usize>, &'a [u8]),
}

/// Gives `held` to the setting `key`, in place of a file.
pub fn hold(settings: &mut Settings, key: &str, held: Held, labels: Option<Vec<String>>) -> Result<()> {
    let name = format!("<{key}>");
    let floats =
        |bytes: &[u8]| data::pixels(bytes.as_chunks().0.iter().map(|&each| f32::from_ne_bytes(each).into()));
    let found = match held {
        Held::Table(names, rows) => Grid::of(names, rows).map(|grid| RawData::Table(grid, labels)),
        Held::Bytes(sizes, bytes) => {
            data::images(&sizes, bytes).map(|images| RawData::Images(images, labels))
        }
        Held::Floats(sizes, bytes) => floats(bytes)
            .and_then(|bytes| data::images(&sizes, bytes))
            .map(|images| RawData::Images(images, labels)),
    };
    settings.in_memory.put(Path::new(&name), found.map_err(|cause| Error::in_file(Path::new(&name), cause))?);
    settings.assign(key, &name.into())
}

pub fn out(settings: &Settings) -> Option<PathBuf> {
    settings.read::<AuditOptions>().out().ok().cloned()
}

/// One input's scores as a probability for each class.
pub fn as_probabilities(scores: &[f32], are_logits: bool) -> Vec<f32> {
    target::probabilities(scores, if are_logits { ScoreKind::Logits } else { ScoreKind::Probabilities })
}

/// What `--dry-run` prints.
pub fn dry_run(settings: &Settings) -> Result<String> {
    Plan::new(settings).map(|plan| plan.to_string())
}

/// The report, and how it goes past `fail_above` if it does.
pub fn audit(settings: &Settings) -> Result<(Report, Option<String>)> {
    let plan = Plan::new(settings)?;
    let report = crate::audit::run(&plan)?;
    let excess = plan.excess(&report);
    Ok((report, excess))
}

/// Rebuilds a run folder's reports, as `mimetry report` does.
pub fn report(settings: &Settings) -> Result<Report> {
    let options: AuditOptions = settings.read();
    crate::audit::rebuild_report(options.out()?, &options)
}

/// The classes of a model of ours, and its probabilities for the data, row by row.
pub fn probabilities(settings: &Settings) -> Result<(Vec<String>, Vec<f32>)> {
    let (target, options) = (crate::plan::split::open_target(settings)?, settings.read::<AuditOptions>());
    let inputs = target.load(options.data()?, Part::Test, &settings.for_data())?.inputs;
    let answers = target.answer(&inputs)?;
    Ok((answers.classes, answers.scores.unwrap_or_default()))
}

/// A table's column as it is stored.
pub struct Column {
    pub name: String,
    /// Numbers, or positions in `levels`.
    pub values: Vec<f64>,
    pub levels: Option<Vec<String>>,
    /// Whether the data has nothing but whole numbers in it.
    pub is_whole: bool,
}

pub fn columns(table: &Table) -> Vec<Column> {
    let column = |(at, data::Column { name, domain }): (usize, &data::Column)| Column {
        name: name.clone(),
        values: table.column(at).collect(),
        levels: if let Domain::Categorical { levels } = domain { Some(levels.clone()) } else { None },
        is_whole: matches!(domain, Domain::Numeric { decimals: 0, missing: false, .. }),
    };
    table.schema().columns.iter().enumerate().map(column).collect()
}
