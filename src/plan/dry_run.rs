//! What a plan would cost, in words.

use std::fmt;

use indicatif::{DecimalBytes, HumanDuration};

use super::{Plan, PlannedTrial};
use crate::report;
use crate::support::numbers::grouped;
use crate::support::text::{self, counted};

impl Plan {
    /// The most queries that this run sends for a trial.
    fn new_queries(&self, trial: &PlannedTrial) -> usize {
        // Run alone, a repeat may find its original undone, and must then ask for itself.
        let takes_over_a_result = trial.same_as.is_some() && self.only_trial.is_none();
        if takes_over_a_result { 0 } else { trial.setup.new_queries() }
    }

    /// Roughly the most bytes that the run takes.
    fn memory(&self) -> usize {
        let mut of_trials: Vec<usize> = self.chosen().iter().map(|trial| trial.setup.memory).collect();
        of_trials.sort_unstable();
        self.shared_memory + of_trials.iter().rev().take(self.most_at_once).sum::<usize>()
    }

    pub fn cost(&self) -> String {
        let queries = self.chosen().iter().map(|trial| self.new_queries(trial)).sum();
        format!(
            "{} with {} in all, and beside those {} to probe the target and {} to score the copies",
            counted(self.chosen().len(), "trial", "trials"),
            counted(queries, "query", "queries"),
            self.probe_size,
            grouped(self.scoring_size),
        )
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = ["method", "trial", "seed", "queries", "disk", "memory"];
        let mut rows = vec![header.map(String::from).to_vec()];
        for (position, trial) in self.chosen().iter().enumerate() {
            rows.push(vec![
                report::title(&trial.empty_result()),
                self.only_trial.unwrap_or(position).to_string(),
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
        writeln!(out, "Disk and memory are estimates for one trial.")?;
        let memory = DecimalBytes(self.memory() as u64);
        writeln!(out, "The whole run needs about {memory} of memory, beside what the target takes.")?;
        if let Some(time) = self.time_to_embed {
            writeln!(
                out,
                "The encoder will work for about {}, unless --out has its embeddings.",
                HumanDuration(time)
            )?;
        }
        writeln!(out, "Nothing was asked or written.")?;
        for warning in &self.warnings {
            writeln!(out, "Note: {warning}.")?;
        }
        Ok(())
    }
}
