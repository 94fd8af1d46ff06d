//! `curves.csv`: one row for each point of each trial's curve.

use super::Report;
use crate::data::CsvWriter;

pub fn csv(report: &Report) -> String {
    let mut csv =
        CsvWriter::new(["method", "defence", "variant", "seed", "queries", "fidelity", "accuracy", "floor"]);
    for trial in report.trials.iter().chain(&report.unfinished) {
        for point in &trial.curve {
            csv.row([
                trial.method.clone(),
                trial.defence.clone(),
                trial.variant_text(),
                trial.seed.to_string(),
                point.queries.to_string(),
                point.fidelity.to_string(),
                point.accuracy.map(|accuracy| accuracy.to_string()).unwrap_or_default(),
                report.floor.to_string(),
            ]);
        }
    }
    csv.finish()
}
