//! The tables that the terminal, the Markdown and the page share. Each is `None` where it would have no rows.

use super::figures::{
    distance, money, p_statement, p_value, percent_with_margin, percentage_points, r2, whole_number,
};
use super::text_table::{TextTable, or_blank};
use super::{titles, verdict};
use crate::analysis::comparisons::{self, Lead, Measure};
use crate::analysis::defences::{self, Helps};
use crate::analysis::{Findings, Group, explanations, is_noticeable, summaries};
use crate::method::Held;
use crate::results::{Effort, Point, Report};
use crate::support::numbers::{grouped, percent, significant};
use crate::support::text::{counted, printable};

/// Further clients are only in `report.json`.
const MOST_CLIENTS: usize = 20;

/// The fidelity and accuracy of each of `groups`.
pub fn methods<'a>(findings: &Findings, groups: impl Iterator<Item = Group<'a>>) -> Option<TextTable> {
    let mut rows = Vec::new();
    for group in groups {
        let copies = group.copy_count();
        let seeds = group.trials.len();
        rows.push(vec![
            titles::of_group(group),
            or_blank(group.first().told.held, held),
            if copies == seeds { copies.to_string() } else { format!("{copies} of {seeds}") },
            grouped(group.most_queries()),
            or_blank(group.summary.fidelity.as_ref(), percent_with_margin),
            or_blank(group.fidelity_range(), percent_range),
            or_blank(group.summary.fidelity_interval, percent_range),
            percent(findings.report.floor),
            or_blank(group.summary.accuracy.as_ref(), percent_with_margin),
            or_blank(group.r2(), r2),
            or_blank(group.recall(), percent),
            or_blank(group.precision(), percent),
        ]);
    }
    let mut legend = String::new();
    if let Some(focus) = &findings.report.focus {
        legend += &format!(
            "Recall and precision are for the class {:?}, against the target's answers. ",
            focus.class
        );
    }
    if findings.groups().any(|group| group.copy_count() > 1) {
        legend += "After ± stands the 95% interval over seeds. ";
    }
    legend += "\"Over inputs\" is the 95% interval from the choice of scoring inputs.";
    let header = [
        "method",
        "holds",
        "seeds",
        "queries",
        "fidelity",
        "lowest to highest",
        "over inputs",
        "floor",
        "accuracy",
        "r2",
        "recall",
        "precision",
    ];
    TextTable::new(&header, rows, &legend)
}

fn held(held: Held) -> String {
    match held {
        Held::Nothing => "nothing",
        Held::Unrelated => "unrelated data",
        Held::Task => "task data",
    }
    .into()
}

/// The clients of a log that hold the best copies.
pub fn clients(findings: &Findings) -> Option<TextTable> {
    let clients = &findings.report.clients;
    let mut rows = Vec::new();
    for client in clients.iter().take(MOST_CLIENTS) {
        rows.push(vec![
            printable(&client.client),
            grouped(client.queries),
            or_blank(client.fidelity, percent),
            verdict::a_copy(client.level).into(),
            or_blank(client.enough_queries, grouped),
            or_blank(client.since.as_ref(), |time| time.escape_debug().to_string()),
        ]);
    }
    let mut legend =
        "Each copy is made from one client's answers alone. Still fewer queries may have done.".to_owned();
    if clients.len() > MOST_CLIENTS {
        legend +=
            &format!(" The other {} clients are in report.json.", grouped(clients.len() - MOST_CLIENTS));
    }
    TextTable::new(
        &["client", "queries", "fidelity", "holds enough for", "from query", "since"],
        rows,
        &legend,
    )
}

/// The strongest undefended method against each other one on the same terms.
pub fn leads(findings: &Findings) -> Option<TextTable> {
    let best = findings.strongest_undefended()?;
    let show = |lead: Lead| {
        if is_noticeable(lead.difference) {
            format!("{} ({})", percentage_points(lead.difference), p_statement(lead.p_adjusted))
        } else {
            "no clear gain".into()
        }
    };
    let mut rows = Vec::new();
    for other in findings.undefended() {
        let fidelity = comparisons::lead(findings, best, other, Measure::Fidelity);
        let accuracy = comparisons::lead(findings, best, other, Measure::Accuracy);
        if fidelity.is_some() || accuracy.is_some() {
            rows.push(vec![titles::of_group(other), or_blank(fidelity, show), or_blank(accuracy, show)]);
        }
    }
    let best_leads = format!("{} leads", titles::of_group(best));
    let legend = "Leads are in points, and p is from Welch's t-test with Holm's correction.";
    TextTable::new(&[&best_leads, "in fidelity by", "in accuracy by"], rows, legend)
}

/// What each defence takes from a copier.
pub fn benefits(findings: &Findings) -> Option<TextTable> {
    let mut rows = Vec::new();
    for protection in &findings.report.defences {
        let undefended = findings.group(protection.against);
        let defended = findings.group(protection.strongest);
        let test = comparisons::between(findings, undefended, defended, Measure::Fidelity);
        let helps = match defences::helps(findings, protection) {
            Helps::TooEarly => "too early",
            Helps::ToProve => "to prove it",
            Helps::Yes => "yes",
            Helps::No => "no",
            Helps::NotClearly => "not clearly",
        };
        rows.push(vec![
            protection.defence.escape_debug().to_string(),
            helps.into(),
            percentage_points(protection.benefit.max(0.0)),
            or_blank(defended.summary.fidelity.as_ref(), percent_with_margin),
            percent(findings.report.floor),
            or_blank(test, |test| p_value(test.p_adjusted)),
            titles::of_method_and_variant(defended),
        ]);
    }
    let legend = "The best copy is the strongest of any method, on scores or on labels alone, and with or without knowing the defence. \
                  Points below the floor do not count. \
                  \"Yes\" takes p below 0.05, by Welch's test with Holm's correction. \
                  With one seed it takes intervals over inputs that lie apart.";
    TextTable::new(&["defence", "helps", "points taken", "best copy", "floor", "p", "made by"], rows, legend)
}

/// What each defence on scores does to honest callers.
pub fn costs_to_scores(findings: &Findings) -> Option<TextTable> {
    let mut rows = Vec::new();
    for protection in &findings.report.defences {
        let Some(cost) = &protection.cost else { continue };
        let distortion = if findings.report.tolerance.is_some() { significant } else { distance };
        let accuracies = findings.report.target_accuracy.zip(cost.accuracy);
        rows.push(vec![
            protection.defence.escape_debug().to_string(),
            percent(cost.labels_changed),
            or_blank(accuracies, |(without, with)| change([without, with], percent)),
            distortion(cost.distortion),
            distortion(cost.largest_distortion),
        ]);
    }
    if findings.report.tolerance.is_some() {
        let header = ["cost to honest callers", "beyond the tolerance", "accuracy", "distortion", "at most"];
        return TextTable::new(&header, rows, "Distortion is the mean distance from the true numbers.");
    }
    let header = ["cost to honest callers", "labels changed", "accuracy", "distortion", "at most"];
    TextTable::new(&header, rows, "Distortion is the mean L1 distance from the true scores, on a scale to 2.")
}

/// What each defence on explanations does to the counterfactuals.
pub fn costs_to_explanations(findings: &Findings) -> Option<TextTable> {
    let mut rows = Vec::new();
    for protection in &findings.report.defences {
        let Some(validity) = protection.validity else { continue };
        rows.push(vec![
            protection.defence.escape_debug().to_string(),
            change(validity, percent),
            or_blank(protection.proximity, |proximity| change(proximity, distance)),
        ]);
    }
    let legend = "Validity is the share of the counterfactuals due that a caller gets. \
                  Proximity is their distance from the query.";
    TextTable::new(&["cost to explanations", "validity", "proximity"], rows, legend)
}

/// The queries that it takes to reach a fidelity of 90, 95 and 99%.
pub fn queries_to_fidelity(findings: &Findings) -> Option<TextTable> {
    let mut rows = Vec::new();
    for group in main_groups(findings) {
        let mut row = vec![titles::of_group(group)];
        for effort in &group.summary.queries_to_fidelity {
            row.push(effort_cell(findings.report, effort, group));
        }
        rows.push(row);
    }
    let header = header_of_shares("queries to a fidelity of", &summaries::FIDELITIES);
    TextTable::new(
        &header,
        rows,
        "Each is the first point of a curve that gets there, so fewer queries may do.",
    )
}

/// The queries that it takes to reach the accuracies of `--reach`.
pub fn queries_to_accuracy(findings: &Findings) -> Option<TextTable> {
    let report = findings.report;
    if report.reach.is_empty() || report.target_accuracy.is_none() {
        return None;
    }
    let mut rows = Vec::new();
    for group in main_groups(findings) {
        let mut row = vec![titles::of_group(group)];
        for &accuracy in &report.reach {
            row.push(queries_cell(group, |point| point.accuracy >= Some(accuracy)));
        }
        rows.push(row);
    }
    TextTable::new(&header_of_shares("queries to an accuracy of", &report.reach), rows, "")
}

/// The quality of the counterfactuals that each undefended method got.
pub fn counterfactuals(findings: &Findings) -> Option<TextTable> {
    let mut rows = Vec::new();
    for group in findings.undefended().filter(|group| group.got_explanations()) {
        let quality = explanations::mean_quality(group);
        rows.push(vec![
            titles::of_group(group),
            or_blank(quality.validity, percent),
            or_blank(quality.proximity, distance),
            or_blank(quality.sparsity, percent),
            or_blank(quality.diversity, distance),
            or_blank(quality.training_rows, percent),
        ]);
    }
    let header = ["counterfactuals of", "validity", "proximity", "sparsity", "diversity", "training rows"];
    let legend = "Proximity and diversity are distances, and sparsity is the share of cells left unchanged.";
    TextTable::new(&header, rows, legend)
}

/// Whether the PRADA detector caught each undefended method.
pub fn alarms(findings: &Findings) -> Option<TextTable> {
    let prada = findings.report.prada.as_ref()?;
    let mut rows = Vec::new();
    for group in findings.undefended() {
        let Some(alarms) = group.alarms() else { continue };
        let caught = format!("{} of {}", alarms.seeds_caught, alarms.seeds_watched);
        let queries = match alarms.queries_to_alarm {
            Some(queries) => whole_number(queries),
            None => format!("none in {}", grouped(alarms.most_watched)),
        };
        rows.push(vec![titles::of_group(group), caught, queries]);
    }
    let legend = format!(
        "The detector raised a false alarm on {} of {} honest callers who made {} each. \
         Other honest rows set its threshold, {:.3}.",
        prada.false_alarms,
        prada.callers,
        counted(prada.watched, "query", "queries"),
        prada.threshold,
    );
    TextTable::new(&["PRADA against", "seeds caught", "queries to the alarm"], rows, &legend)
}

/// Each undefended group, and the strongest under each defence unless it repeats another.
fn main_groups<'a>(findings: &Findings<'a>) -> Vec<Group<'a>> {
    let mut groups: Vec<Group> = findings.undefended().collect();
    for protection in &findings.report.defences {
        let strongest = findings.group(protection.strongest);
        if !strongest.is_repeat() {
            groups.push(strongest);
        }
    }
    groups
}

fn header_of_shares(first_cell: &str, shares: &[f64]) -> Vec<String> {
    let mut header = vec![first_cell.to_owned()];
    header.extend(shares.iter().copied().map(percent));
    header
}

fn effort_cell(report: &Report, effort: &Effort, group: Group) -> String {
    if summaries::is_reached_by_guessing(report, effort) {
        return "guessing".into();
    }
    let queries = queries_cell(group, |point| point.fidelity >= effort.fidelity);
    match effort.price {
        Some(price) => format!("{queries}, costing {}", money(price)),
        None => queries,
    }
}

/// The mean, and the seeds' range. A curve's points lie far apart, so an interval would say nothing.
fn queries_cell(group: Group, is_enough: impl Fn(&Point) -> bool) -> String {
    let mut seeds = summaries::queries_of_seeds(group.trials, is_enough);
    seeds.sort();
    let (Some(&fewest), Some(&most)) = (seeds.first(), seeds.last()) else { return "not reached".into() };
    let mean = whole_number(seeds.iter().sum::<usize>() as f64 / seeds.len() as f64);
    if seeds.len() < group.trials.len() {
        format!("{mean} on {} of {} seeds", seeds.len(), group.trials.len())
    } else if fewest < most {
        format!("{mean} ({} to {})", grouped(fewest), grouped(most))
    } else {
        mean
    }
}

fn percent_range([low, high]: [f64; 2]) -> String {
    format!("{} to {}", percent(low), percent(high))
}

/// A figure without a defence, and then under it.
fn change([without, with]: [f64; 2], show: fn(f64) -> String) -> String {
    format!("{} → {}", show(without), show(with))
}
