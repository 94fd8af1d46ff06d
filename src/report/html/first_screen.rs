//! Can this model be copied, how well, at what cost, and what helps?

use maud::{Markup, html};

use crate::defence::NONE;
use crate::report::figures::{money, most_queries, points, whole};
use crate::report::{Report, Trial};
use crate::support::numbers::{grouped, percent};
use crate::support::text::counted;

pub fn header(report: &Report, title: &str) -> Markup {
    let (verdict, best) =
        (report.verdict(), report.best_of(report.under(NONE)).filter(|_| report.classes.len() > 1));
    html! {
        header {
            p.subject { (title) }
            h1 { (verdict[0]) }
            @if report.missing() > 0 {
                p.caution {
                    strong { "Unfinished. " }
                    (grouped(report.trials.len())) " of " (counted(report.trials.len() + report.missing(), "trial", "trials"))
                    " ended, so these figures may change. Run the audit again to go on."
                }
            }
            @if let Some(best) = best {
                div.answers { (how_well(report, best)) (at_what_cost(report, best)) (what_helps(report)) }
            }
            p { (verdict[1..].join(" ")) " This is a lower bound on the risk: another method may copy better." }
            @for warning in &report.warnings { p.caution { "Note: " (warning) "." } }
        }
    }
}

fn answer(question: &str, figure: &str, detail: Markup) -> Markup {
    html! { div { h2 { (question) } p.figure { (figure) } (detail) } }
}

fn how_well(report: &Report, best: usize) -> Markup {
    let Some(fidelity) = &report.summaries[best].fidelity else { return html! {} };
    let width = |share: f64| format!("width:{:.1}%", 100.0 * share);
    let detail = html! {
        div.meter aria-hidden="true" { div.copy style=(width(fidelity.mean)) {} div.floor style=(width(report.floor)) {} }
        p {
            "of the copy's answers match the model's"
            @match fidelity.margin {
                Some(margin) => { " (±\u{a0}" (points(margin)) " over " (fidelity.seeds) " seeds)." },
                None => ", on one seed.",
            }
            " Guessing gets " (percent(report.floor)) "."
        }
    };
    answer("How well?", &percent(fidelity.mean), detail)
}

fn at_what_cost(report: &Report, best: usize) -> Markup {
    let trials = report.group(best);
    let (queries, efforts) = (most_queries(trials), &report.summaries[best].queries_to_fidelity);
    let reached = efforts.iter().rev().filter(|effort| effort.fidelity > report.floor).find_map(|effort| {
        let needed = effort
            .queries
            .as_ref()
            .filter(|needed| needed.seeds == trials.len() && needed.mean < queries as f64)?;
        Some((effort.fidelity, needed.mean))
    });
    let detail = html! {
        p {
            @if let Some(price) = report.price { "At " (price) " each they cost " (money(price * queries as f64)) ". " }
            @if let Some((fidelity, needed)) = reached { "For " (percent(fidelity)) ", " (whole(needed)) " were enough. " }
            "The method itself took " (duration(trials)) "."
        }
    };
    answer("At what cost?", &counted(queries, "query", "queries"), detail)
}

fn duration(trials: &[Trial]) -> String {
    let seconds = trials.iter().map(|trial| trial.seconds).fold(1.0, f64::max);
    indicatif::HumanDuration(std::time::Duration::try_from_secs_f64(seconds).unwrap_or_default()).to_string()
}

fn what_helps(report: &Report) -> Markup {
    let (figure, detail) = match report.best_defence() {
        Some(best) if best.is_clear => (best.defence.as_str(), report.protection_in_words(best)),
        Some(_) => ("Nothing for certain", report.advice().swap_remove(0)),
        None if report.missing() > 0 => {
            ("Too early to say", "Defences are judged once every trial has finished.".into())
        }
        None if report.summaries.iter().all(|summary| summary.defence == NONE) => {
            ("Not measured", "This audit tried no defence. Add one with --defence.".into())
        }
        None if report.defences.is_empty() => ("Not known", "No trial under a defence made a copy.".into()),
        None => ("None of those tried", report.advice().join(" ")),
    };
    answer("What helps?", figure, html! { p { (detail) } })
}
