//! The check that lets an audit fail a CI job.

use crate::defence::NONE;
use crate::results::Report;
use crate::settings::Config;
use crate::support::numbers::percent;
use crate::{analysis, report};

/// How the report goes past `fail_above`, if it does. Where there are defences, only they are judged.
pub fn excess(config: &Config, report: &Report) -> Option<String> {
    let limit = config.report.fail_above?.0;
    let mut judged: Vec<String> = config.audit.defences().iter().map(ToString::to_string).collect();
    if judged.is_empty() {
        judged.push(NONE.into());
    }
    let (trials, fidelity) =
        analysis::strongest(report, |defence| judged.iter().any(|each| each == defence))?;
    (fidelity > limit).then(|| {
        let title = report::title(&trials[0]);
        format!("{title} reached {} fidelity, above the limit of {}", percent(fidelity), percent(limit))
    })
}
