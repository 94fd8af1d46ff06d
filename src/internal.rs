//! What Mimetry's own front ends need beyond the public API. Anything here may change in any release.

#![allow(missing_docs)]

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::audit::{self, Audit};
pub use crate::cli::main;
use crate::data::for_pandas::{self, ColumnForPandas};
use crate::data::{self, Domain, Grid, Part, RawData, Table};
pub use crate::data::{ColumnType, InputSpec, Origin, ShapeSpec, TypedColumn};
pub use crate::explain::Proposer;
pub use crate::onnx::runtime::prefer_python;
use crate::results::Report;
use crate::run_dir::RunDir;
use crate::settings::{CustomExplainer, Settings, keys};
pub use crate::support::cancel::CancelToken;
pub use crate::support::panics::will_be_caught as panic_will_be_caught;
use crate::support::threads;
pub use crate::support::threads::lock;
use crate::target::{self, Answers, ScoreKind, Target};
pub use crate::target::{Custom, PythonModel};
use crate::watermark::{KeyFile, Tilt};
use crate::{Error, Result, commands};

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

/// Has the report say something of how the data was prepared.
pub fn add_note(settings: &mut Settings, note: String) {
    settings.live.notes.push(note);
}

/// Data that the calling program has in memory.
pub enum Data<'a> {
    Table {
        names: Vec<String>,
        columns: Vec<TypedColumn>,
        origin: Origin,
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
            Self::Table { names, columns, origin } => {
                RawData::Table(Grid::typed(origin, names, columns)?, labels)
            }
            Self::ByteImages { sizes, values } => RawData::Images(data::images(&sizes, values)?, labels),
            Self::FloatImages { sizes, values } => {
                let floats = values.as_chunks().0.iter().map(|&bytes| f32::from_ne_bytes(bytes).into());
                RawData::Images(data::float_images(&sizes, floats)?, labels)
            }
        })
    }
}

/// Refuses a table of this size, before anyone makes it.
pub fn check_table_size(rows: usize, columns: usize) -> Result<(), String> {
    data::check_size(rows, columns)
}

/// A table's file, with its header and its numbers worked out, for pandas to read.
pub struct FileCells {
    pub names: Vec<String>,
    pub columns: Vec<ColumnForPandas>,
    pub is_headless: bool,
}

/// `None` if `path` holds no table of named columns.
pub fn file_cells(
    settings: &Settings,
    path: &Path,
    mut expected_columns: Vec<String>,
) -> Result<Option<FileCells>> {
    let options = settings.resolve()?.data;
    expected_columns.extend(options.label.clone());
    let Some(grid) = options.grid(path, expected_columns)? else { return Ok(None) };
    let columns =
        for_pandas::columns(&grid, &options.dialect).map_err(|cause| Error::in_file(path, cause))?;
    Ok(Some(FileCells { names: grid.names().to_vec(), columns, is_headless: grid.is_headless() }))
}

/// Gives `data` to the setting `key`. `path` is the file that it was read from, if any.
pub fn set_data(
    settings: &mut Settings,
    key: &str,
    path: Option<String>,
    data: Data,
    labels: Option<Vec<String>>,
) -> Result<()> {
    let name = path.unwrap_or_else(|| format!("<{key}>"));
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
    Ok(Audit::dry_run(settings.resolve()?)?.to_string())
}

/// What `mimetry compare` prints, as text and as JSON. The `out` of `settings` is the new folder.
pub fn compare(settings: &Settings, old: &Path) -> Result<(String, String)> {
    let config = settings.resolve()?;
    let compared = audit::compare(&RunDir::new(old), &RunDir::new(config.run.out()?), &config.report)?;
    Ok((compared.text, compared.json.to_string()))
}

pub fn set_suspect(settings: &mut Settings, suspect: Custom) {
    settings.live.suspect = Some(suspect);
}

/// As `mimetry protect`. Gives its text, its JSON, and the JSON that a wrapper applies.
pub fn protect(settings: &Settings) -> Result<(String, String, String)> {
    let protected = commands::protect::protect(&settings.resolve()?)?;
    Ok((protected.text, protected.json.to_string(), protected.for_wrapper.to_string()))
}

/// The tilt of the one client of `settings` as JSON. The client is put on the key's list.
pub fn tilt_of_client(settings: &Settings, key_hash: &str, strength: f64) -> Result<String> {
    let options = settings.resolve()?.watermark;
    let file = KeyFile::new(options.required_key_file()?);
    let key = file.read()?;
    if key.hash != key_hash {
        return Err(Error::in_file(&file.0, "it is not the key that the model was protected with"));
    }
    let client = options.only_client()?;
    client.map_or(Ok(()), |client| file.add_client(client))?;
    Ok(Tilt::new(&key.design, &key.secret, client).to_json(Some(strength)).to_string())
}

/// What `mimetry verify` prints, as text and as JSON.
pub fn verify(settings: &Settings) -> Result<(String, String)> {
    let verification = commands::verify::verify(&settings.resolve()?)?;
    Ok((verification.to_string(), serde_json::json!(verification).to_string()))
}

/// Rebuilds a run folder's reports, as `mimetry report` does.
pub fn report(settings: &Settings) -> Result<Report> {
    let config = settings.resolve()?;
    audit::rebuild_report(&RunDir::new(config.run.out()?), &config.report)
}

/// The target's answers to the data.
pub fn answers(settings: &Settings) -> Result<Answers> {
    let config = settings.resolve()?;
    let target = audit::open_target(&config)?;
    let inputs = target.load(config.audit.data()?, Part::Test, &config.data)?.inputs;
    target.answer(&inputs)
}

/// What the ONNX file of the target, which is a copy, takes in place of the data's pictures or texts.
pub fn head_inputs(settings: &Settings) -> Result<Vec<(String, Vec<f32>)>> {
    let config = settings.resolve()?;
    let target = audit::open_target(&config)?;
    let inputs = target.load(config.audit.data()?, Part::Test, &config.data)?.inputs;
    target
        .model()
        .map_or(Ok(Vec::new()), |model| threads::with(config.run.threads(), || model.head_inputs(&inputs)))
}

/// A table as it is stored: `[rows, columns]` of numbers or of positions among a column's levels.
pub fn cells(table: &Table) -> &[f64] {
    table.cells()
}

/// Each column's name, with its levels unless it holds numbers.
pub fn columns(table: &Table) -> Vec<(String, Option<Vec<String>>)> {
    let column = |column: &data::Column| match &column.domain {
        Domain::Categorical { levels } => (column.name.clone(), Some(levels.clone())),
        Domain::Numeric { .. } => (column.name.clone(), None),
    };
    table.schema().columns.iter().map(column).collect()
}
