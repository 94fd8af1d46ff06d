//! A target's answers to all the data, as CSV.

use crate::Result;
use crate::audit::open_target;
use crate::data::{CsvWriter, Part};
use crate::settings::Config;
use crate::support::progress::Progress;
use crate::support::threads;
use crate::target::Target;

const BATCH: usize = 2000;

pub fn predict(config: &Config) -> Result<String> {
    let target = open_target(config)?;
    let inputs = target.load(config.audit.data()?, Part::Test, &config.data)?.inputs;

    config.run.device.open_for_target()?;
    let progress = Progress::new("predicting", 1);
    // The header waits for the first answers, which show the classes.
    let mut csv = None;
    let batch_size = inputs.batch_size(BATCH);
    for (index, batch) in inputs.chunks(batch_size).enumerate() {
        let answers = threads::with(config.run.threads(), || target.answer(&batch))?;
        let scored_classes = if answers.scores.is_some() { &answers.classes[..] } else { &[] };
        let csv = csv.get_or_insert_with(|| {
            let score_columns = scored_classes.iter().map(|class| format!("p_{class}"));
            let first = if target.is_regressor() { "number" } else { "label" };
            CsvWriter::new([first.to_owned()].into_iter().chain(score_columns))
        });
        let mut score_rows = answers.score_rows();
        for (row, label) in answers.each_text().enumerate() {
            let Some(label) = label else {
                tracing::warn!("row {}: the target refuses it", index * batch_size + row);
                csv.row(vec![""; 1 + scored_classes.len()]);
                continue;
            };
            let scores = score_rows.next().unwrap_or_default().iter().map(f32::to_string);
            csv.row([label.into_owned()].into_iter().chain(scores));
        }
        progress.set(0, ((index + 1) * batch_size) as f64 / inputs.len() as f64);
    }
    Ok(csv.expect("data has a row").finish())
}
