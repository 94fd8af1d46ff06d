//! A report as people read it: in the terminal, as Markdown, as CSV, as JUnit and as a page.
//!
//! This folder chooses words and draws. Every figure comes from `analysis`.

mod advice;
mod changes;
mod csv;
mod defences;
mod explanations;
mod figures;
mod html;
mod junit;
mod markdown;
mod notes;
mod tables;
mod terminal;
#[cfg(test)]
mod tests;
mod text_table;
mod titles;
mod verdict;
mod watermark;

pub use changes::{Compared, compare};
pub use explanations::explanations_in_words;
pub use html::{PageExtras, ShownInputs};
pub use titles::title;
pub use watermark::protection_in_words;

use crate::analysis::Findings;
use crate::results::Report;

/// The text of each report file.
pub struct Rendered {
    pub curves_csv: String,
    pub markdown: String,
    pub html: String,
    pub junit: String,
}

/// `report` must have been through `analysis::analyse`.
pub fn advice(report: &Report) -> Vec<String> {
    advice::all(&Findings::of(report))
}

/// Likewise.
pub fn headline(report: &Report) -> String {
    verdict::headline(&Findings::of(report))
}

/// Likewise, and it must have its advice and its gates.
pub fn render(report: &Report, extras: &PageExtras) -> Rendered {
    let findings = Findings::of(report);
    Rendered {
        curves_csv: csv::curves(&findings),
        markdown: markdown::summary(&findings),
        html: html::page(&findings, extras),
        junit: junit::suite(&findings),
    }
}
