//! The top of the page: can this model be copied, how well, at what cost, and what helps?

use std::time::Duration;

use indicatif::HumanDuration;
use maud::{Markup, html};

use crate::analysis::verdict::{BestCopy, Verdict, verdict};
use crate::analysis::{Findings, defences, summaries};
use crate::report::advice;
use crate::report::figures::{money, percentage_points, whole_number};
use crate::report::verdict::in_words;
use crate::results::Report;
use crate::support::numbers::{grouped, percent};
use crate::support::text::counted;

pub fn header(findings: &Findings, title: &str) -> Markup {
    let report = findings.report;
    let verdict_text = in_words(findings);
    let ended = report.trials.len();
    html! {
        header {
            p.subject { (title) }
            h1 { (verdict_text.headline) }
            @if !findings.is_finished() {
                p.caution {
                    strong { "Unfinished. " }
                    (grouped(ended)) " of " (counted(ended + findings.trials_left(), "trial", "trials"))
                    " ended, so these figures may change. Run the audit again to go on."
                }
            }
            @if let Verdict::Measured(best) = verdict(findings) {
                div.answers { (how_well(report, &best)) (at_what_cost(report, &best)) (what_helps(findings)) }
            }
            p {
                (verdict_text.details.join(" "))
                " This is a lower bound on the risk: another method may copy better."
            }
            @for warning in &report.warnings { p.caution { "Note: " (warning) "." } }
        }
    }
}

/// A question, its short answer in large type, and the detail below that.
fn card(question: &str, answer: &str, detail: Markup) -> Markup {
    html! { div { h2 { (question) } p.figure { (answer) } (detail) } }
}

fn how_well(report: &Report, best: &BestCopy) -> Markup {
    let Some(fidelity) = &best.group.summary.fidelity else { return html! {} };
    let width = |share: f64| format!("width:{:.1}%", 100.0 * share);
    let detail = html! {
        div.meter aria-hidden="true" {
            div.copy style=(width(fidelity.mean)) {}
            div.floor style=(width(report.floor)) {}
        }
        p {
            "of the copy's answers match the model's"
            @match fidelity.margin {
                Some(margin) => { " (±\u{a0}" (percentage_points(margin)) " over " (fidelity.seeds) " seeds)." },
                None => ", on one seed.",
            }
            " Guessing gets " (percent(report.floor)) "."
        }
    };
    card("How well?", &percent(fidelity.mean), detail)
}

fn at_what_cost(report: &Report, best: &BestCopy) -> Markup {
    let detail = html! {
        p {
            @if let (Some(each), Some(total)) = (report.price, best.price) {
                "At " (each) " each they cost " (money(total)) ". "
            }
            @if let Some(early) = summaries::reached_early(report, best.group) {
                "For " (percent(early.fidelity)) ", " (whole_number(early.queries)) " were enough. "
            }
            "The method itself took " (duration(best.group.most_seconds())) "."
        }
    };
    card("At what cost?", &counted(best.queries, "query", "queries"), detail)
}

/// In words, and never less than a second.
fn duration(seconds: f64) -> String {
    let duration = Duration::try_from_secs_f64(seconds.max(1.0)).unwrap_or_default();
    HumanDuration(duration).to_string()
}

fn what_helps(findings: &Findings) -> Markup {
    let (answer, detail) = match defences::best(findings) {
        Some(best) if best.is_clear => (best.defence.as_str(), advice::benefit_and_cost(findings, best)),
        Some(best) => ("Nothing for certain", advice::best_defence(findings, best)),
        None if !findings.is_finished() => {
            ("Too early to say", "Defences are judged once every trial has finished.".into())
        }
        None if findings.defended().next().is_none() => {
            ("Not measured", "This audit tried no defence. Add one with --defence.".into())
        }
        None if findings.report.defences.is_empty() => {
            ("Not known", "No trial under a defence made a copy.".into())
        }
        None => ("None of those tried", advice::sentences(findings).join(" ")),
    };
    card("What helps?", answer, html! { p { (detail) } })
}
