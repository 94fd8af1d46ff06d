//! Counterfactuals for some rows, as CSV.

use std::path::Path;

use crate::audit::open_target;
use crate::data::{self, CsvWriter, Inputs, Part};
use crate::error::refuse;
use crate::explain::{Background, BuiltIn, Counterfactuals, Explainer, QualityMetrics};
use crate::settings::Config;
use crate::support::progress::Progress;
use crate::support::threads;
use crate::target::{Metered, Target};
use crate::{Result, report};

const BATCH: usize = 1000;

/// Explains the rows at `path`. The config's data is the target's training rows.
pub fn explain(config: &Config, path: &Path, ranges_only: bool, seed: u32) -> Result<String> {
    let target = open_target(config)?;
    if target.info().is_regressor {
        refuse!("counterfactuals need classes, and the target gives numbers");
    }
    let mut training = target.load(config.audit.data()?, Part::Train, &config.data)?.inputs;
    data::find_structure(&mut training, config.audit.data()?, &config.data)?;
    let Inputs::Table(training) = training else {
        refuse!("counterfactuals are for tables, and the data holds images");
    };
    let rows = data::load_like(path, &config.data, training.schema())?;
    target.check(path, &Inputs::Table(rows.clone()))?;
    let background = if ranges_only {
        Background::RangesAndLevels(&training)
    } else {
        Background::TrainingRows(&training)
    };
    let built_in = BuiltIn::new(&target.info(), background, &config.trial.explainer)?;
    let explainer = built_in.on(&Metered::unrecorded(&target), &[]);
    let quality_metrics = QualityMetrics::new(&training, Some(&training), built_in.k());
    let mut quality = quality_metrics.begin();

    config.run.device.open_for_target()?;
    let progress = Progress::new("explaining", 1);
    let mut csv = CsvWriter::new(["row", "label"].into_iter().chain(rows.columns()));
    for start in (0..rows.len()).step_by(BATCH) {
        let batch = rows.pick(start..rows.len().min(start + BATCH));
        let batch_seed = (u64::from(seed) << 32) + start as u64;
        let found = threads::with(config.run.threads(), || explainer.explain(&batch, batch_seed))?;
        let answers = target.answer(&Inputs::Table(batch.clone()))?;
        quality.add(Some(&batch), &answers, &found)?;
        for ((values, row), label) in found.rows.rows().zip(&found.explained).zip(&found.labels) {
            let cells = values.iter().map(ToString::to_string);
            csv.row([(start + row).to_string(), label.clone()].into_iter().chain(cells));
        }
        warn_of_too_few(&found, start, batch.len(), built_in.k().unwrap_or(1));
        progress.set(0, (start + batch.len()) as f64 / rows.len() as f64);
    }
    drop(progress);
    if let Some(quality) = quality.total() {
        tracing::info!("{}", report::explanations_in_words(&quality));
    }
    Ok(csv.finish())
}

/// `found` explains a batch of `rows` rows, of which the first is row `start` of the file.
fn warn_of_too_few(found: &Counterfactuals, start: usize, rows: usize, wanted: usize) {
    for row in 0..rows {
        let count = found.explained.iter().filter(|&&explained| explained == row).count();
        if count == 0 {
            tracing::warn!("row {}: no counterfactual was found", start + row);
        } else if count < wanted {
            tracing::warn!("row {}: only {count} of {wanted} counterfactuals were found", start + row);
        }
    }
}
