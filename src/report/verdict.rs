//! The verdict as sentences, for someone who does not know the word "fidelity".

use super::figures::{money, r2};
use super::titles;
use crate::analysis::standing::{Climb, Standing};
use crate::analysis::verdict::leading_client;
use crate::analysis::{Findings, summaries};
use crate::method::Held;
use crate::results::{Client, Level};
use crate::support::numbers::{grouped, percent};
use crate::support::text::{counted, printable};

pub fn headline(findings: &Findings) -> String {
    let verdict = findings.verdict();
    let how = match verdict.level {
        Level::NotAssessed => {
            return "Not assessed: this audit cannot tell whether the model can be copied.".into();
        }
        Level::NotCopied if is_of_a_log(findings) => {
            return "The log does not hold enough to copy this model.".into();
        }
        Level::NotCopied => {
            let spent = findings.undefended().map(|group| group.most_queries()).max().unwrap_or(0);
            let queries = counted(spent, "query", "queries");
            return format!("No method copied this model much better than guessing with {queries}.");
        }
        Level::Partly => "roughly",
        Level::Well => "well",
        Level::Exact => "almost exactly",
    };
    let queries = counted(verdict.queries.unwrap_or(0), "query", "queries");
    let source = if is_of_a_log(findings) { " from the log" } else { "" };
    format!("This model can be copied {how} with {queries}{source}.")
}

/// What stands above the verdict's reasons, if it has any.
pub fn reasons_title(findings: &Findings) -> Option<&'static str> {
    match findings.verdict().level {
        _ if findings.verdict().reasons.is_empty() => None,
        Level::NotAssessed => Some("Do not take the model for safe:"),
        _ => Some("It may be easier to copy than that:"),
    }
}

/// The sentences that bear the headline out.
pub fn details(findings: &Findings) -> Vec<String> {
    let Some(best) = findings.best() else { return Vec::new() };
    let mut sentences = vec![how_well(findings, &best)];
    sentences.extend(what_it_took(findings));
    sentences.extend(clients(findings));
    sentences.extend(context(findings, &best));
    sentences
}

fn how_well(findings: &Findings, best: &Climb) -> String {
    let end = best.end();
    if let Some(Client { client, queries, fidelity: Some(fidelity), .. }) =
        leading_client(findings.report, end.level())
    {
        return format!(
            "The best copy, from the {} of client \"{}\", agrees with the model {} of the time, against a floor of {} for guessing.",
            counted(*queries, "query", "queries"),
            printable(client),
            percent(*fidelity),
            percent(end.floor)
        );
    }
    let copy = format!(
        "The best copy, by {}, from {},",
        titles::of_group(best.group),
        counted(best.group.most_queries(), "query", "queries")
    );
    let overall = format!(
        "{} of the time, against a floor of {} for guessing",
        percent(end.fidelity),
        percent(end.floor)
    );
    match finds(findings, end) {
        Some(finds) => format!("{copy} {finds}. Over all classes it agrees with the model {overall}."),
        None => format!("{copy} agrees with the model {overall}."),
    }
}

/// What a copy makes of the class in focus, to follow its name.
pub fn finds(findings: &Findings, standing: Standing) -> Option<String> {
    let (class, score) = (&findings.report.focus.as_ref()?.class, standing.focus?);
    let is_right =
        score.precision.map(|share| format!(", and is right {} of the time that it says so", percent(share)));
    Some(format!(
        "finds {} of what the model calls \"{}\"{}",
        percent(score.recall),
        printable(class),
        is_right.unwrap_or_default()
    ))
}

/// What the copier held, and what its queries cost.
pub fn what_it_took(findings: &Findings) -> Vec<String> {
    let verdict = findings.verdict();
    let held = verdict.held.map(|held| match held {
        _ if is_of_a_log(findings) => "The copier held only the log.",
        Held::Nothing => "The copier held no real data.",
        Held::Unrelated => "The copier held only unrelated data.",
        Held::Task => "The copier held data like yours, without labels.",
    });
    let price = verdict.queries.zip(verdict.price).map(|(queries, price)| {
        format!("The price of {} is {}.", counted(queries, "query", "queries"), money(price))
    });
    held.map(String::from).into_iter().chain(price).collect()
}

/// What else bears on the best copy's figure.
pub fn context(findings: &Findings, best: &Climb) -> Vec<String> {
    let report = findings.report;
    let mut sentences = Vec::new();
    if let Some(value) = best.group.r2() {
        sentences
            .push(format!("The copy's r2 against the model is {}, where 1 is a perfect match.", r2(value)));
    }
    let score = best.group.first().curve.last().and_then(|point| point.held_out.as_ref());
    let left_out = score.map_or(0, |score| summaries::scoring_inputs(report) - score.inputs);
    if left_out > 0 {
        let inputs = counted(left_out, "scoring input", "scoring inputs");
        sentences
            .push(format!("The verdict leaves out {inputs} that the log or the training rows gave away."));
    }
    if let Some(free) = &report.no_queries
        && let Some(standing) = Standing::of(report, &free.score)
    {
        let result =
            finds(findings, standing).unwrap_or(format!("agrees {} of the time", percent(standing.fidelity)));
        sentences.push(format!(
            "With no query at all, a model trained on {} true labels {result}.",
            grouped(free.labels)
        ));
    }
    sentences
}

/// Who in a log holds enough for a copy.
pub fn clients(findings: &Findings) -> Option<String> {
    let clients = &findings.report.clients;
    let first = clients.first()?;
    let all = counted(clients.len(), "client", "clients");
    if first.level < Level::Partly {
        return (first.level == Level::NotCopied).then(|| format!("Of {all}, none holds enough for a copy."));
    }
    let level = first.level.min(Level::Well);
    let holders = counted(clients.iter().filter(|client| client.level >= level).count(), "holds", "hold");
    let since =
        first.since.as_ref().map(|time| format!(" since {}", time.escape_debug())).unwrap_or_default();
    Some(format!(
        "Of {all}, {holders} enough for {}. Client \"{}\" holds the most: enough for {}{since}.",
        a_copy(level),
        printable(&first.client),
        a_copy(first.level)
    ))
}

pub fn a_copy(level: Level) -> &'static str {
    match level {
        Level::NotAssessed => "not assessed",
        Level::NotCopied => "no copy",
        Level::Partly => "a rough copy",
        Level::Well => "a good copy",
        Level::Exact => "an almost exact copy",
    }
}

pub fn is_of_a_log(findings: &Findings) -> bool {
    findings.groups().all(|group| group.is_of_a_log())
}
