//! Watermarks in words and tables: what one changes, how sure a test would be, and what a test has found.

use std::fmt::{self, Formatter};

use super::figures::percentage_points;
use super::text_table::{TextTable, or_blank};
use super::titles;
use crate::analysis::{Findings, marks};
use crate::results::{Finding, Verification, WatermarkReport};
use crate::support::numbers::{grouped, percent, significant};
use crate::support::text::{counted, printable};
use crate::watermark::{Impact, LEVEL};

/// Of 1,000 queries, fewer than ten would then show the mark.
const FEW_CHANGED: f64 = 0.01;

/// An owner who tests a few dozen innocent models will meet a p above this sooner or later.
const STRONG: f64 = 0.001;

/// For each defence that leaves a mark, what it proves and costs.
pub fn sentences(findings: &Findings) -> Vec<String> {
    let report = findings.report;
    let mut sentences = Vec::new();
    for protection in &report.defences {
        let Some([found, copies]) = marks::found_under(findings, &protection.defence) else { continue };
        let mut sentence = format!(
            "The defence {} is there to prove copying: a test found its mark in {found} of {}, with p below {LEVEL}.",
            protection.defence.escape_debug(),
            counted(copies, "copy", "copies"),
        );
        if let Some(cost) = protection.cost.as_ref().filter(|_| report.tolerance.is_none()) {
            sentence += &format!(" It changes {} of honest callers' labels", percent(cost.labels_changed));
            let accuracies = report.target_accuracy.zip(cost.accuracy);
            sentence += &accuracies
                .map_or(".".into(), |(without, with)| format!(", and {}.", accuracy_change([without, with])));
        }
        if let Some(watermark) = report.watermarks.iter().find(|each| each.defence == protection.defence) {
            sentence +=
                &format!(" {} `mimetry protect` writes it for deployment.", columns_used(&watermark.impact));
        }
        sentences.push(sentence);
    }
    sentences
}

/// The p of each marked group's copies as the queries add up, and whose decisions each watermark changes.
pub fn tables(findings: &Findings) -> Vec<TextTable> {
    let mut rows = Vec::new();
    for group in findings.defended() {
        for evidence in marks::evidence(group) {
            rows.push(vec![
                titles::of_group(group),
                grouped(evidence.queries),
                small_p(evidence.median_p),
                format!("{} of {}", evidence.found, evidence.copies),
            ]);
        }
    }
    let legend = format!("A mark counts as found where p is below {LEVEL}.");
    let evidence =
        TextTable::new(&["the mark in copies by", "queries", "median p", "found in"], rows, &legend);
    let is_regressor = findings.report.tolerance.is_some();
    let impacts = findings.report.watermarks.iter().filter_map(|watermark| by_group(watermark, is_regressor));
    evidence.into_iter().chain(impacts).collect()
}

fn by_group(watermark: &WatermarkReport, is_regressor: bool) -> Option<TextTable> {
    let mut rows = Vec::new();
    for group in &watermark.impact.groups {
        let (changed, net) = if is_regressor {
            (significant(group.changed), significant(group.net))
        } else {
            let toward = |class: &String| format!("{} toward {}", percent(group.net), printable(class));
            (percent(group.changed), or_blank(group.toward.as_ref(), toward))
        };
        rows.push(vec![
            format!("{}: {}", printable(&group.column), printable(&group.level)),
            grouped(group.rows),
            changed,
            net,
        ]);
    }
    let (changed, mut legend) = if is_regressor {
        ("mean move", "On balance is the change in the mean number.".to_owned())
    } else {
        ("labels changed", "On balance is what one class gains, less what it loses.".to_owned())
    };
    legend +=
        " To keep the tilt off a column, pass it to --leave-out; other columns may still stand in for it.";
    if watermark.key_hash.is_none() {
        legend += " These are for the first seed's key, and each key has its own.";
    }
    let title = format!("{} by group", watermark.defence.escape_debug());
    TextTable::new(&[&title, "rows", changed, "on balance"], rows, &legend)
}

/// What `protect` prints.
pub fn protection_in_words(watermark: &WatermarkReport, is_regressor: bool) -> String {
    let impact = &watermark.impact;
    let (strength, rows) = (impact.strength, grouped(impact.rows));
    let mut text = if is_regressor {
        format!(
            "At a strength of {strength}, the numbers of {rows} rows move by {} on average",
            significant(impact.changed)
        )
    } else {
        format!(
            "At a strength of {strength}, the watermark changes the label of {} of {rows} rows",
            percent(impact.changed)
        )
    };
    text +=
        &impact.accuracy.map_or(".\n".into(), |accuracy| format!(", and {}.\n", accuracy_change(accuracy)));
    if !is_regressor && impact.changed < FEW_CHANGED {
        text += "That is so few that a copy made from labels may well lack the mark.\n";
    }
    text +=
        "To see how surely copies carry it, run `mimetry audit` with `--defence watermark` and this key.\n";
    text += &format!("{}\n\n", columns_used(impact));
    text.extend(by_group(watermark, is_regressor).map(|table| format!("{table}\n")));
    text + &format!(
        "Publish this hash of the key, with the date, before you serve the model:\n{}\n",
        watermark.key_hash.as_deref().unwrap_or_default()
    )
}

fn columns_used(impact: &Impact) -> String {
    let columns: Vec<String> = impact.columns.iter().map(|column| printable(column)).collect();
    format!("The tilt depends on {}.", columns.join(", "))
}

fn accuracy_change([without, with]: [f64; 2]) -> String {
    let points = format!("{:+.2}", 100.0 * (with - without));
    match percentage_points(with - without).as_str() {
        "0.0" => format!("leaves the accuracy at {}", percent(with)),
        _ => format!("takes the accuracy from {} to {} ({points} points)", percent(without), percent(with)),
    }
}

/// As in `0.23` or `3e-7`.
fn small_p(p: f64) -> String {
    if p >= 0.001 { format!("{p:.3}") } else { format!("{p:.0e}") }
}

impl fmt::Display for Verification {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let p = small_p(self.p);
        match self.finding {
            Finding::Found => {
                if self.p < STRONG {
                    writeln!(out, "The suspect carries the watermark: p = {p}.")?;
                } else {
                    writeln!(
                        out,
                        "The suspect may carry the watermark: p = {p}. That is too weak to accuse anyone on its own."
                    )?;
                }
                for mark in self.clients.iter().filter(|mark| mark.p < self.level) {
                    writeln!(
                        out,
                        "It has the mark of the client {:?}: p = {}.",
                        mark.client,
                        small_p(mark.p)
                    )?;
                }
                writeln!(
                    out,
                    "A model that owes nothing to the marked answers would fit this well with a chance of p at most, \
                     however it was made. So this is evidence that it learned from those answers, or from a model that did.\n\
                     It does not show who made it, or that they broke any rule. It convinces others only if the key's hash \
                     was published first, and they can repeat it on rows of their own."
                )?;
            }
            Finding::NotFound => writeln!(
                out,
                "The watermark was not found in the suspect: p = {p}, and it would take less than {}.\n\
                 That does not show that it is innocent. A copy may have lost the mark, if it is much simpler than the \
                 target or learned few marked answers. Or it may carry that of another key, or of a client who was not tested.",
                self.level
            )?,
            Finding::CannotTell => writeln!(
                out,
                "Mimetry cannot tell whether the suspect carries the watermark: {}.\nThis says nothing for or against it.",
                self.reason.as_deref().unwrap_or_default()
            )?,
        }
        if self.keys_tested > 1 {
            let clients = counted(self.keys_tested - 1, "client", "clients");
            writeln!(
                out,
                "The master key and {clients} were tested, so each p is multiplied by {}.",
                grouped(self.keys_tested)
            )?;
        }
        if self.keys_tested == 1 && self.finding == Finding::NotFound {
            writeln!(
                out,
                "No client's key was tested. If answers were marked for clients, put their list beside the key file, \
                 under its name with .clients added, or name them with --client."
            )?;
        }
        let [suspect, target] =
            [self.queries, self.target_queries].map(|count| counted(count, "query", "queries"));
        writeln!(
            out,
            "The suspect got {suspect}, and the target {target}.\nThe key's hash is {}",
            self.key_hash
        )
    }
}
