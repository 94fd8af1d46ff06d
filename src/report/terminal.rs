//! The report as plain text.

use std::fmt::{self, Formatter};

use super::Report;
use crate::defence::NONE;
use crate::support::text;

impl fmt::Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        // A caller may have sorted or dropped trials, and the summaries must go with them.
        let mut report = self.clone();
        report.summarise();
        report.write(out)
    }
}

impl Report {
    fn write(&self, out: &mut Formatter<'_>) -> fmt::Result {
        self.verdict().iter().chain(&self.advice()).try_for_each(|sentence| writeln!(out, "{sentence}"))?;
        // A run of defended trials alone, as `--trial` makes, has nothing to set them against.
        let is_shown = |&at: &usize| self.summaries[at].defence == NONE || self.defences.is_empty();
        let sheets = [
            self.methods((0..self.summaries.len()).filter(is_shown)),
            self.benefits(),
            self.costs_to_scores(),
            self.costs_to_explanations(),
            self.leads(),
            self.efforts(),
            self.reaches(),
            self.counterfactuals(),
            self.alarms(),
        ];
        for sheet in sheets.into_iter().flatten() {
            write!(out, "\n{}", text::columns(&sheet.rows))?;
            sheet
                .legend
                .split_inclusive(". ")
                .try_for_each(|sentence| writeln!(out, "{}", sentence.trim_end()))?;
        }
        if !self.trials.is_empty() {
            writeln!(out, "\n{}", self.glossary().join("\n"))?;
        }
        self.traffic.iter().try_for_each(|traffic| writeln!(out, "{traffic}"))?;
        let notes = self.notes();
        if !notes.is_empty() {
            writeln!(out)?;
        }
        notes.iter().try_for_each(|note| writeln!(out, "Note: {note}."))
    }
}
