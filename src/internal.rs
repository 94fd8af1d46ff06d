//! What Mimetry's own front ends need beyond the public API. Anything here may change in any release.

#![allow(missing_docs)]

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::audit::{self, Audit};
pub use crate::cli::main;
use crate::data::{self, Domain, Grid, InputKind, Part, RawData, Table};
pub use crate::data::{ColumnType, InputSpec};
pub use crate::explain::Proposer;
pub use crate::onnx::runtime::prefer_python;
use crate::results::Report;
use crate::run_dir::RunDir;
use crate::settings::{CustomExplainer, Settings, keys};
pub use crate::support::cancel::CancelToken;
pub use crate::support::panics::will_be_caught as panic_will_be_caught;
pub use crate::support::threads::lock;
pub use crate::target::Custom;
use crate::target::{self, ScoreKind, Target};
use crate::{Error, Result};

/// The device that `--device name` gives an audit of images, for the benchmark.
pub fn device(name: &str) -> Result<burn::tensor::Device> {
    Settings::new().set("device", name)?.resolve()?.run.device.open(InputKind::Image)
}

/// Refuses a key that is no setting.
pub fn check_key(key: &str) -> Result<()> {
    keys::find(key.trim_start_matches("sweep.")).map(drop)
}

pub fn set_value(settings: &mut Settings, key: &str, value: &serde_json::Value) -> Result<()> {
    settings.given.set(key, value)
}

pub fn set_target(settings: &mut Settings, target: Custom) {
    settings.live.target = Some(target);
}

pub fn set_explainer(settings: &mut Settings, proposer: Arc<dyn Proposer>) {
    settings.live.explainer = Some(CustomExplainer::Python(proposer));
}

/// Data that the calling program has in memory.
pub enum Data<'a> {
    Table {
        names: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    /// `sizes` are those of the array's axes.
    ByteImages {
        sizes: Vec<usize>,
        values: Vec<u8>,
    },
    /// `values` are the bytes of `f32`s.
    FloatImages {
        sizes: Vec<usize>,
        values: &'a [u8],
    },
}

impl Data<'_> {
    fn with_labels(self, labels: Option<Vec<String>>) -> Result<RawData, String> {
        Ok(match self {
            Self::Table { names, rows } => RawData::Table(Grid::of(names, rows)?, labels),
            Self::ByteImages { sizes, values } => RawData::Images(data::images(&sizes, values)?, labels),
            Self::FloatImages { sizes, values } => {
                let floats = values.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes).into());
                RawData::Images(data::images(&sizes, data::pixels(floats)?)?, labels)
            }
        })
    }
}

/// Gives `data` to the setting `key`, in place of a file.
pub fn set_data(settings: &mut Settings, key: &str, data: Data, labels: Option<Vec<String>>) -> Result<()> {
    let name = format!("<{key}>");
    let data = data.with_labels(labels).map_err(|cause| Error::in_file(Path::new(&name), cause))?;
    settings.in_memory.put(Path::new(&name), data);
    settings.given.set(key, &name.into())
}

pub fn out(settings: &Settings) -> Result<Option<PathBuf>> {
    Ok(settings.resolve()?.run.out().ok().map(Path::to_owned))
}

/// One input's scores as a probability for each class.
pub fn as_probabilities(scores: &[f32], are_logits: bool) -> Vec<f32> {
    target::probabilities(scores, if are_logits { ScoreKind::Logits } else { ScoreKind::Probabilities })
}

/// What `--dry-run` prints.
pub fn dry_run(settings: &Settings) -> Result<String> {
    Ok(Audit::open(settings.resolve()?)?.plan.to_string())
}

/// The report, and how it goes past `fail_above` if it does.
pub fn audit(settings: &Settings) -> Result<(Report, Option<String>)> {
    let audit = Audit::open(settings.resolve()?)?;
    let report = audit.run()?;
    let excess = audit::excess(&audit.config, &report);
    Ok((report, excess))
}

/// Rebuilds a run folder's reports, as `mimetry report` does.
pub fn report(settings: &Settings) -> Result<Report> {
    let config = settings.resolve()?;
    audit::rebuild_report(&RunDir::new(config.run.out()?), &config.report)
}

/// The classes of a model of ours, and its probabilities for the data: `[inputs, classes]`.
pub fn probabilities(settings: &Settings) -> Result<(Vec<String>, Vec<f32>)> {
    let config = settings.resolve()?;
    let target = audit::open_target(&config)?;
    let inputs = target.load(config.audit.data()?, Part::Test, &config.data)?.inputs;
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
