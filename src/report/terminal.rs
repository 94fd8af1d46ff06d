//! The report as plain text.

use std::fmt::{self, Formatter};

use super::text_table::TextTable;
use super::{advice, notes, tables, verdict};
use crate::analysis::{self, Findings};
use crate::results::Report;
use crate::support::text;

impl fmt::Display for Report {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        // A caller may have sorted or dropped trials, and the summaries must go with them.
        let mut report = self.clone();
        analysis::refresh(&mut report);
        write_report(out, &Findings::of(&report))
    }
}

fn write_report(out: &mut Formatter<'_>, findings: &Findings) -> fmt::Result {
    let report = findings.report;
    let verdict = verdict::in_words(findings);
    writeln!(out, "{}", verdict.headline)?;
    for sentence in verdict.details.iter().chain(&advice::sentences(findings)) {
        writeln!(out, "{sentence}")?;
    }
    for table in tables_to_show(findings) {
        writeln!(out)?;
        write_table(out, table)?;
    }
    if !report.trials.is_empty() {
        writeln!(out, "\n{}", notes::glossary(report).join("\n"))?;
    }
    if let Some(traffic) = &report.traffic {
        writeln!(out, "{}", notes::traffic(traffic))?;
    }
    let notes = notes::all(findings);
    if !notes.is_empty() {
        writeln!(out)?;
    }
    for note in notes {
        writeln!(out, "Note: {note}.")?;
    }
    Ok(())
}

fn tables_to_show(findings: &Findings) -> Vec<TextTable> {
    // Defended trials with nothing to be set against, as `--trial` leaves them, are in no other table.
    let methods = if findings.report.defences.is_empty() {
        tables::methods(findings, findings.groups())
    } else {
        tables::methods(findings, findings.undefended())
    };
    let tables = [
        methods,
        tables::benefits(findings),
        tables::costs_to_scores(findings),
        tables::costs_to_explanations(findings),
        tables::leads(findings),
        tables::queries_to_fidelity(findings),
        tables::queries_to_accuracy(findings),
        tables::counterfactuals(findings),
        tables::alarms(findings),
    ];
    tables.into_iter().flatten().collect()
}

/// The cells in columns, and then the legend with a line for each sentence.
fn write_table(out: &mut Formatter<'_>, table: TextTable) -> fmt::Result {
    let mut lines = vec![table.header];
    lines.extend(table.rows);
    write!(out, "{}", text::columns(&lines))?;
    for sentence in table.legend.split_inclusive(". ") {
        writeln!(out, "{}", sentence.trim_end())?;
    }
    Ok(())
}
