//! `report.html`: one file with no script, which loads nothing. Maud escapes all text.

mod canvas;
mod curves;
mod examples;
mod first_screen;
mod heat_map;
mod table;
mod trade_off;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{notes, tables};
use crate::analysis::Findings;
use crate::data::Inputs;

const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// What the page shows beside the figures.
pub struct PageExtras {
    /// The target's name, for the page's title.
    pub target: Option<String>,
    /// The audit's settings, as TOML.
    pub settings: String,
    /// What the audit was made with, as pairs of a name and a description.
    pub made_with: Vec<(String, String)>,
    /// Whether values from the user's data may be shown.
    pub shows_rows: bool,
    /// Some queries of the featured trial.
    pub queries: Option<ShownInputs>,
    /// Some scoring inputs on which its copy and the target disagree.
    pub disputes: Option<ShownInputs>,
}

/// Some inputs with the target's answers, and perhaps a copy's.
pub struct ShownInputs {
    pub inputs: Inputs,
    /// The target's answer to each.
    pub answers: Vec<String>,
    /// The copy's answer to each.
    pub guesses: Option<Vec<String>>,
}

pub fn page(findings: &Findings, extras: &PageExtras) -> String {
    let title = match &extras.target {
        Some(target) => format!("Mimetry audit of {target}"),
        None => "Mimetry audit".into(),
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(CONTENT_SECURITY_POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (first_screen::header(findings, &title))
                main {
                    @for warning in &findings.report.warnings { p.caution { "Note: " (warning) "." } }
                    (section("What to do", first_screen::list(&findings.report.advice)))
                    (section("What each client holds", table::markup(tables::clients(findings))))
                    (section("How the copy grows with the queries", methods(findings)))
                    (section("What each defence buys", defences(findings)))
                    (section("What a copy costs", queries_needed(findings)))
                    (section("Two settings together", heat_map::charts(findings)))
                    (section("Would a detector notice?", table::markup(tables::alarms(findings))))
                    (section("What explanations give", table::markup(tables::counterfactuals(findings))))
                    (section("Sample queries", examples::queries(findings, extras)))
                    (section("Where the copy disagrees", examples::disagreements(findings, extras)))
                    (section("How to read this", glossary_and_notes(findings)))
                    (section("To run it again", how_to_rerun(findings, extras)))
                }
            }
        }
    };
    page.into_string()
}

/// A section with no content is left out.
fn section(title: &str, content: Markup) -> Markup {
    html! { @if !content.0.is_empty() { section { h2 { (title) } (content) } } }
}

fn methods(findings: &Findings) -> Markup {
    html! {
        (curves::of_methods(findings))
        (table::markup(tables::methods(findings, findings.undefended())))
        (table::markup(tables::leads(findings)))
    }
}

fn defences(findings: &Findings) -> Markup {
    let defended_methods = tables::methods(findings, findings.defended());
    html! {
        @if !findings.report.defences.is_empty() {
            p { (super::defences::sentences(findings).join(" ")) }
            (table::markup(tables::benefits(findings)))
            (trade_off::charts(&findings.report.defences))
            (table::markup(tables::costs_to_scores(findings)))
            (table::markup(tables::costs_to_explanations(findings)))
            @for marks in super::watermark::tables(findings) { (table::markup(Some(marks))) }
            (curves::of_defences(findings))
        }
        @if defended_methods.is_some() {
            details { summary { "Every method under every defence" } (table::markup(defended_methods)) }
        }
    }
}

fn queries_needed(findings: &Findings) -> Markup {
    html! {
        (table::markup(tables::queries_to_fidelity(findings)))
        (table::markup(tables::queries_to_accuracy(findings)))
    }
}

fn glossary_and_notes(findings: &Findings) -> Markup {
    html! {
        ul {
            @for line in notes::glossary(findings.report) { li { (line) } }
            @if let Some(traffic) = &findings.report.traffic { li { (notes::traffic(traffic)) } }
            @for note in notes::all(findings) { li { "Note: " (note) "." } }
        }
    }
}

fn how_to_rerun(findings: &Findings, extras: &PageExtras) -> Markup {
    let trial_name = findings.featured().map_or("NAME", |trial| &trial.name);
    html! {
        p {
            "Save the settings below as " code { "settings.toml" } " beside the files that they name, and run "
            code { "mimetry audit --config settings.toml --out again" } ". To check a copy with other tools, take "
            code { "trials/" (trial_name) "/copy.onnx" } " from the run folder."
        }
        dl { @for (name, description) in &extras.made_with { dt { (name) } dd { (description) } } }
        pre { (extras.settings) }
    }
}
