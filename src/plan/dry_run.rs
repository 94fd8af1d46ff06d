//! What a plan would cost, in words.

use std::fmt;

use indicatif::DecimalBytes;

use super::Plan;
use crate::audit::trial::Trial;
use crate::support::numbers::grouped;
use crate::support::text::{self, counted};

impl Plan {
    /// The most queries that this run sends for a trial. Run alone, a repeat may find its original undone.
    fn new_queries(&self, trial: &Trial) -> usize {
        if trial.same_as.is_some() && self.options.trial.is_none() { 0 } else { trial.setup.new_queries() }
    }

    pub(crate) fn cost(&self) -> String {
        format!(
            "{} with {} in all, and beside those {} to probe the target and {} to score the copies",
            counted(self.chosen().len(), "trial", "trials"),
            counted(self.chosen().iter().map(|trial| self.new_queries(trial)).sum(), "query", "queries"),
            self.probe_size(),
            grouped(self.subject.scoring.inputs.len()),
        )
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut rows =
            vec![["method", "trial", "seed", "queries", "disk", "memory"].map(String::from).to_vec()];
        for (index, trial) in self.chosen().iter().enumerate() {
            rows.push(vec![
                crate::report::title(&trial.blank_report()),
                self.options.trial.unwrap_or(index).to_string(),
                trial.seed.to_string(),
                grouped(self.new_queries(trial)),
                DecimalBytes(trial.setup.disk() as u64).to_string(),
                DecimalBytes(trial.setup.memory as u64).to_string(),
            ]);
        }
        writeln!(out, "{}\nThat is {}.", text::columns(&rows), self.cost())?;
        if self.chosen().iter().any(|trial| self.new_queries(trial) < trial.setup.new_queries()) {
            writeln!(
                out,
                "A trial that would get the very answers of an earlier one takes its result, and asks nothing."
            )?;
        }
        writeln!(out, "Disk and memory are estimates for one trial. Nothing was asked or written.")?;
        self.warnings.iter().try_for_each(|warning| writeln!(out, "Note: {warning}."))
    }
}
