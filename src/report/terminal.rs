//! The report as plain text.

use std::fmt::{self, Formatter};

use super::text_table::TextTable;
use super::{advice, notes, tables, verdict, watermark};
use crate::analysis::{self, Findings};
use crate::results::Report;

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
    writeln!(out, "{}", verdict::headline(findings))?;
    if let Some(title) = verdict::reasons_title(findings) {
        write_list(out, title, &findings.verdict().reasons)?;
    }
    for sentence in verdict::details(findings) {
        writeln!(out, "{sentence}")?;
    }
    write_list(out, "\nWhat to do:", &advice::all(findings))?;
    for table in tables_to_show(findings) {
        write!(out, "\n{table}")?;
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

fn write_list(out: &mut Formatter<'_>, title: &str, items: &[String]) -> fmt::Result {
    writeln!(out, "{title}")?;
    items.iter().try_for_each(|item| writeln!(out, "- {item}"))
}

fn tables_to_show(findings: &Findings) -> Vec<TextTable> {
    // Defended trials with nothing to be set against, as `--trial` leaves them, are in no other table.
    let methods = if findings.report.defences.is_empty() {
        tables::methods(findings, findings.groups())
    } else {
        tables::methods(findings, findings.undefended())
    };
    let tables = [
        tables::clients(findings),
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
    tables.into_iter().flatten().chain(watermark::tables(findings)).collect()
}
