//! Making the target of a preset's row. All presets under one `--out` share these files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rand::seq::SliceRandom;

use super::Row;
use crate::data::{self, CsvWriter, Dataset, InputSpec, Inputs, Part};
use crate::model::{self, CopyChoice};
use crate::settings::Config;
use crate::support::access::Access;
use crate::support::{files, rng, threads};
use crate::{Error, Result};

/// The share of a table's rows that its target does not learn from.
const HELD_OUT: f64 = 0.33;
/// What a preset's settings call the target's training rows.
pub const TRAINING_ROWS: &str = "train.csv";

/// Where a row's data is.
pub struct DataPaths {
    /// What the target learns from.
    pub training: PathBuf,
    /// What the audit uses.
    pub held_out: PathBuf,
}

/// Writes a table's two parts, with the classes in the same shares.
pub fn split_table(row: &Row, table: &Path, config: &Config) -> Result<DataPaths> {
    let Dataset { inputs: Inputs::Table(rows), labels: Some(labels) } =
        data::load(table, Part::Train, &config.data, &InputSpec::All)?
    else {
        return Err(Error::in_file(table, format_args!("{} needs a table with labels", row.name)));
    };
    let header = || rows.columns().into_iter().chain(config.data.label.as_deref());
    let mut training = CsvWriter::new(header());
    let mut held_out = CsvWriter::new(header());
    for ((values, label), is_held_out) in rows.rows().zip(&labels).zip(choose_held_out(&labels)) {
        let csv = if is_held_out { &mut held_out } else { &mut training };
        csv.row(values.iter().map(ToString::to_string).chain([label.clone()]));
    }
    let save = |name: &str, csv: CsvWriter| -> Result<PathBuf> {
        let path = shared_path(config, row, name)?;
        files::write(&path, csv.finish().as_bytes(), Access::Private).map_err(Error::into_input)?;
        Ok(path)
    };
    Ok(DataPaths { training: save(TRAINING_ROWS, training)?, held_out: save("held-out.csv", held_out)? })
}

/// For each row, whether it is held out.
fn choose_held_out(labels: &[String]) -> Vec<bool> {
    let mut rows_by_class: BTreeMap<&String, Vec<usize>> = BTreeMap::new();
    for (row, label) in labels.iter().enumerate() {
        rows_by_class.entry(label).or_default().push(row);
    }
    let mut rng = rng::seeded(0, "preset split");
    let mut is_held_out = vec![false; labels.len()];
    for rows in rows_by_class.values_mut() {
        rows.shuffle(&mut rng);
        let count = (HELD_OUT * rows.len() as f64).round() as usize;
        for &row in &rows[..count] {
            is_held_out[row] = true;
        }
    }
    is_held_out
}

/// Trains the row's target on `data`, unless that was done before, and returns its path.
pub fn train_once(row: &Row, data: &Path, config: &Config) -> Result<PathBuf> {
    let path = shared_path(config, row, &format!("{}.safetensors", row.target))?;
    if path.exists() {
        tracing::info!("the target is {}, which is already trained", path.display());
        return Ok(path);
    }
    let arch = CopyChoice::try_from(row.target.to_owned()).map_err(Error::Input)?;
    let examples = data::load(data, Part::Train, &config.data, &InputSpec::All)?;
    threads::with(config.run.threads(), || model::train(&examples, data, &config.training(&arch, 0), &path))?;
    Ok(path)
}

fn shared_path(config: &Config, row: &Row, name: &str) -> Result<PathBuf> {
    let name = format!("{}-{name}", row.data.name.trim_end_matches(".csv"));
    Ok(config.run.out()?.join("targets").join(name.replace([':', ','], "-")))
}
