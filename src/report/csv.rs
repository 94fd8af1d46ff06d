//! `curves.csv`: one row for each point of each trial's curve.

use super::titles;
use crate::analysis::Findings;
use crate::data::CsvWriter;

pub fn curves(findings: &Findings) -> String {
    let report = findings.report;
    let mut csv =
        CsvWriter::new(["method", "defence", "variant", "seed", "queries", "fidelity", "accuracy", "floor"]);
    for trial in report.trials.iter().chain(&report.unfinished) {
        let variant = titles::variant_text(trial, findings.revision_to_show(trial));
        for point in &trial.curve {
            csv.row([
                trial.method.clone(),
                trial.defence.clone(),
                variant.clone(),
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
