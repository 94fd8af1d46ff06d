//! The top of the page: am I exposed, how badly, and what do I do? It avoids the word "fidelity".

use maud::{Markup, html};

use crate::analysis::quotas::{Limit, quotas};
use crate::analysis::standing::Climb;
use crate::analysis::verdict::leading_client;
use crate::analysis::{self, Findings};
use crate::report::{advice, defences, verdict};
use crate::results::{Level, Protection};
use crate::support::numbers::{grouped, percent, significant};
use crate::support::text::counted;

pub fn header(findings: &Findings, title: &str) -> Markup {
    let report = findings.report;
    let level = findings.verdict().level;
    let ended = report.trials.len();
    let best = findings.best().filter(|_| level != Level::NotAssessed);
    html! {
        header class=(level.name()) {
            p.subject { (title) }
            h1 { (verdict::headline(findings)) }
            @if !findings.is_finished() {
                p.caution {
                    strong { "Unfinished. " }
                    (grouped(ended)) " of " (counted(ended + findings.trials_left(), "trial", "trials"))
                    " ended, so these figures may change. Run the audit again to go on."
                }
            }
            @if let Some(best) = &best {
                div.answers { (how_well(findings, best)) (at_what_cost(findings, best)) (what_helps(findings)) }
            }
            @if let Some(title) = verdict::reasons_title(findings) {
                div.caution { strong { (title) } (list(&findings.verdict().reasons)) }
            }
            @if let Some(best) = &best {
                @if let Some(clients) = verdict::clients(findings) { p { strong { (clients) } } }
                p {
                    (verdict::context(findings, best).join(" "))
                    " The verdict is a lower bound on the risk: another method may copy better."
                }
            }
        }
    }
}

/// What stands between backticks is a command, and is set as code.
pub fn list(items: &[String]) -> Markup {
    html! {
        ul {
            @for item in items {
                li {
                    @for (number, part) in item.split('`').enumerate() {
                        @if number % 2 == 1 { code { (part) } } @else { (part) }
                    }
                }
            }
        }
    }
}

/// A question, its short answer in large type, and the detail below that.
fn card(question: &str, answer: &str, detail: Markup) -> Markup {
    html! { div { h2 { (question) } p.figure { (answer) } (detail) } }
}

fn how_well(findings: &Findings, best: &Climb) -> Markup {
    let end = best.end();
    let width = |share: f64| format!("width:{:.1}%", 100.0 * share);
    let client = leading_client(findings.report, end.level());
    let finds = verdict::finds(findings, end).filter(|_| client.is_none());
    let fidelity = client.and_then(|client| client.fidelity).unwrap_or(end.fidelity);
    let (figure, floor) = if finds.is_some() { (end.share, 0.0) } else { (fidelity, end.floor) };
    let after =
        counted(client.map_or(best.group.most_queries(), |client| client.queries), "query", "queries");
    let detail = html! {
        div.meter aria-hidden="true" {
            div.copy style=(width(figure)) {}
            @if floor > 0.0 { div.floor style=(width(floor)) {} }
        }
        p {
            @if let Some(finds) = finds {
                "After " (after) ", the best copy " (finds) "."
            } @else {
                "of the best copy's answers "
                @match findings.report.tolerance {
                    Some(tolerance) => { "lie within " (significant(tolerance)) " of" },
                    None => "match",
                }
                " the model's, after " (after) ". Guessing gets " (percent(floor)) "."
            }
        }
    };
    card("How well?", &percent(figure), detail)
}

fn at_what_cost(findings: &Findings, best: &Climb) -> Markup {
    let verdict = findings.verdict();
    let queries = counted(verdict.queries.unwrap_or(best.group.most_queries()), "query", "queries");
    let detail = html! {
        p {
            @if verdict.queries.is_some() { "were enough for " (verdict::a_copy(verdict.level)) ". " }
            @else { "were not enough. " }
            (verdict::what_it_took(findings).join(" "))
        }
    };
    card("At what cost?", &queries, detail)
}

fn what_helps(findings: &Findings) -> Markup {
    let quotas = quotas(findings);
    // The quota against the copy that was made, or else against any copy.
    let quota = quotas.iter().find(|quota| quota.enough.is_some()).or(quotas.first());
    let lowers_the_level = |defence: &Protection| {
        let under_it = Climb::of(findings.report, findings.group(defence.strongest));
        under_it.is_some_and(|climb| climb.end().level() < findings.verdict().level)
    };
    let best_defence =
        analysis::defences::best(findings).filter(|best| best.is_clear && lowers_the_level(best));
    let (answer, detail) = if !findings.is_finished() {
        ("Too early to say".into(), "Defences are judged once every trial has finished.".into())
    } else if let Some(best) = best_defence {
        (best.defence.clone(), format!("This defence {}", defences::benefit_and_cost(findings, best)))
    } else if let Some(quota) = quota {
        let detail = advice::quota_in_words(findings, quota);
        match quota.limit {
            Limit::Held(limit) => (format!("A quota of {}", grouped(limit)), detail),
            Limit::AtMost(limit) => (format!("A quota of {} or less", grouped(limit)), detail),
            Limit::NoneFound => (
                "Trusted callers only".into(),
                detail + " Limit who may call the model, and log their queries.",
            ),
        }
    } else {
        ("Keep a quota".into(), "More queries may give a copy. Log them, and audit each new version.".into())
    };
    card("What helps?", &answer, html! { p { (detail) } })
}
