//! `report.html`: one file with no script, which loads nothing. Maud escapes all text.

mod canvas;
mod curves;
mod examples;
mod first_screen;
mod heat_map;
mod trade_off;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::Report;
use super::tables::Sheet;
use crate::data::Inputs;
use crate::defence::NONE;

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";

/// What the page shows beside the figures.
pub struct PageExtras {
    pub target: Option<String>,
    /// As TOML.
    pub settings: String,
    pub made_with: Vec<(String, String)>,
    /// Whether values from the user's data may be shown.
    pub shows_rows: bool,
    pub queries: Option<ShownInputs>,
    pub disputes: Option<ShownInputs>,
}

/// Some inputs with the target's answers, and perhaps a copy's.
pub struct ShownInputs {
    pub inputs: Inputs,
    pub answers: Vec<String>,
    pub guesses: Option<Vec<String>>,
}

pub fn html(report: &Report, exhibits: &PageExtras) -> String {
    let title = format!(
        "Mimetry audit{}",
        exhibits.target.as_ref().map_or(String::new(), |target| format!(" of {target}"))
    );
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { (title) }
                style { (PreEscaped(include_str!("style.css"))) }
            }
            body {
                (first_screen::header(report, &title))
                main {
                    (copies(report))
                    (defences(report))
                    (section("What a copy costs", sheets([report.efforts(), report.reaches()])))
                    (section("Two settings together", heat_map::figures(report)))
                    (section("Would a detector notice?", sheets([report.alarms()])))
                    (section("What explanations give", sheets([report.counterfactuals()])))
                    (section("Sample queries", examples::queries(report, exhibits)))
                    (section("Where the copy disagrees", examples::disagreements(report, exhibits)))
                    (appendix(report, exhibits))
                }
            }
        }
    };
    page.into_string()
}

fn copies(report: &Report) -> Markup {
    let content = html! {
        (curves::of_methods(report))
        (sheets([report.methods(report.under(NONE)), report.leads()]))
    };
    section("How the copy grows with the queries", content)
}

fn defences(report: &Report) -> Markup {
    let content = html! {
        @if !report.defences.is_empty() {
            p { (report.advice().join(" ")) }
            (sheets([report.benefits()]))
            (trade_off::figure(report))
            (sheets([report.costs_to_scores(), report.costs_to_explanations()]))
            (curves::of_defences(report))
        }
        @let defended = (0..report.summaries.len()).filter(|&at| report.summaries[at].defence != NONE);
        @if let Some(all) = report.methods(defended) {
            details { summary { "Every method under every defence" } (table(&all)) }
        }
    };
    section("What each defence buys", content)
}

fn appendix(report: &Report, exhibits: &PageExtras) -> Markup {
    let notes = html! {
        ul {
            @for line in report.glossary() { li { (line) } }
            @if let Some(traffic) = &report.traffic { li { (traffic) } }
            @for note in report.notes() { li { "Note: " (note) "." } }
        }
    };
    let rerun = html! {
        p {
            "Save the settings below as " code { "settings.toml" } " beside the files that they name, and run "
            code { "mimetry audit --config settings.toml --out again" } ". To check a copy with other tools, take "
            code { "trials/" (report.featured().map_or("NAME", |trial| &trial.name)) "/copy.onnx" } " from the run folder."
        }
        dl { @for (what, which) in &exhibits.made_with { dt { (what) } dd { (which) } } }
        pre { (exhibits.settings) }
    };
    html! { (section("How to read this", notes)) (section("To run it again", rerun)) }
}

/// Left out if it has no content.
fn section(title: &str, content: Markup) -> Markup {
    html! { @if !content.0.is_empty() { section { h2 { (title) } (content) } } }
}

fn sheets<const N: usize>(sheets: [Option<Sheet>; N]) -> Markup {
    html! { @for sheet in sheets.iter().flatten() { (table(sheet)) } }
}

/// On a narrow screen each row becomes a card, whose cells take their names from `data-name`.
fn table(Sheet { rows, legend }: &Sheet) -> Markup {
    let longest = |column: usize| rows[1..].iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    html! {
        table.wide[rows[0].len() > 3 || (0..rows[0].len()).map(longest).sum::<usize>() > 38] {
            thead { tr { @for name in &rows[0] { th.long[has_long_word(name)] scope="col" { (name) } } } }
            tbody {
                @for row in &rows[1..] {
                    tr {
                        th.long[has_long_word(&row[0])] scope="row" data-name=(rows[0][0]) { (row[0]) }
                        @for (name, cell) in rows[0].iter().zip(row).skip(1) {
                            td.long[has_long_word(cell)] data-name=(name) { (cell) }
                        }
                    }
                }
            }
        }
        @if !legend.is_empty() { p.legend { (legend) } }
    }
}

/// Such a word may break anywhere, or it would push its table off the page.
fn has_long_word(cell: &str) -> bool {
    cell.split([' ', '-']).any(|word| word.chars().count() > 20)
}
