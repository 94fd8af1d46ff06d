//! A target's answers to all the data, as CSV.

use crate::data::{CsvWriter, Part};
use crate::settings::options::AuditOptions;
use crate::support::progress::Progress;
use crate::support::threads;
use crate::target::Target;
use crate::{Result, Settings};

const BATCH: usize = 2000;

pub fn predict(settings: &Settings) -> Result<String> {
    let options: AuditOptions = settings.read();
    let target = crate::plan::split::open_target(settings)?;
    let inputs = target.load(options.data()?, Part::Test, &settings.for_data())?.inputs;

    options.device.open_for_target()?;
    let progress = Progress::new("predicting", 1);
    let mut csv = None;
    for (index, batch) in inputs.chunks(BATCH).enumerate() {
        let answers = threads::with(options.threads(), || target.answer(&batch))?;
        let scored = if answers.scores.is_some() { &answers.classes[..] } else { &[] };
        let header = ["label".to_owned()].into_iter().chain(scored.iter().map(|class| format!("p_{class}")));
        let csv = csv.get_or_insert_with(|| CsvWriter::new(header));
        let mut scores = answers.scores.iter().flatten().map(f32::to_string);
        for (row, label) in answers.each_label().enumerate() {
            match label {
                Some(label) => {
                    csv.row([label.to_owned()].into_iter().chain(scores.by_ref().take(scored.len())))
                }
                None => {
                    tracing::warn!("row {}: the target refuses it", index * BATCH + row);
                    csv.row(vec![""; 1 + scored.len()]);
                }
            }
        }
        progress.set(0, ((index + 1) * BATCH) as f64 / inputs.len() as f64);
    }
    drop(progress);
    Ok(csv.expect("data has a row").finish())
}
