//! Counterfactuals for some rows, as CSV.

use std::path::Path;

use crate::data::{self, CsvWriter, Inputs, Part};
use crate::error::refuse;
use crate::explain::{Background, BuiltIn, Explainer, QualityMetrics};
use crate::settings::options::AuditOptions;
use crate::support::progress::Progress;
use crate::support::threads;
use crate::target::{Metered, Target};
use crate::{Result, Settings, report};

const BATCH: usize = 1000;

pub fn explain(settings: &Settings, path: &Path, ranges_only: bool, seed: u32) -> Result<String> {
    let options: AuditOptions = settings.read();
    let target = crate::plan::split::open_target(settings)?;
    let Inputs::Table(training) = target.load(options.data()?, Part::Train, &settings.for_data())?.inputs
    else {
        refuse!("counterfactuals are for tables, and the data holds images");
    };
    let rows = data::load_like(path, &settings.for_data(), training.schema())?;
    target.check(path, &Inputs::Table(rows.clone()))?;
    let background = match ranges_only {
        true => Background::RangesAndLevels(&training),
        false => Background::TrainingRows(&training),
    };
    let built_in = BuiltIn::new(&target.info(), background, &settings.read())?;
    let (explainer, wanted) = (built_in.on(&Metered::unrecorded(&target), &[]), built_in.k().unwrap_or(1));
    let quality_metrics = QualityMetrics::new(&training, Some(&training), built_in.k());
    let mut tally = quality_metrics.tally();

    options.device.open_for_target()?;
    let progress = Progress::new("explaining", 1);
    let mut csv = CsvWriter::new(["row", "label"].into_iter().chain(rows.columns()));
    for start in (0..rows.len()).step_by(BATCH) {
        let batch = rows.pick(start..rows.len().min(start + BATCH));
        let found = threads::with(options.threads(), || {
            explainer.explain(&batch, (u64::from(seed) << 32) + start as u64)
        })?;
        tally.add(Some(&batch), &target.answer(&Inputs::Table(batch.clone()))?, &found)?;
        for ((values, row), label) in found.rows.rows().zip(&found.explained).zip(&found.labels) {
            csv.row(
                [(start + row).to_string(), label.clone()]
                    .into_iter()
                    .chain(values.iter().map(ToString::to_string)),
            );
        }
        for row in 0..batch.len() {
            match found.explained.iter().filter(|&&explained| explained == row).count() {
                0 => tracing::warn!("row {}: no counterfactual was found", start + row),
                count if count < wanted => {
                    tracing::warn!("row {}: only {count} of {wanted} counterfactuals were found", start + row)
                }
                _ => {}
            }
        }
        progress.set(0, (start + batch.len()) as f64 / rows.len() as f64);
    }
    drop(progress);
    tally.total().inspect(|quality| tracing::info!("{}", report::explanations_in_words(quality)));
    Ok(csv.finish())
}
