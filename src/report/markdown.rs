//! `report.md`: a summary for a pull request.

use super::text_table::TextTable;
use super::{notes, tables, verdict, watermark};
use crate::analysis::Findings;
use crate::support::names;

/// A character that shows nothing, but keeps GitHub from finding a mention or a link.
const WORD_JOINER: &str = "&#8288;";

pub fn summary(findings: &Findings) -> String {
    let mut blocks = vec![
        format!("## {}", escape(&verdict::headline(findings))),
        verdict::reasons_title(findings).unwrap_or_default().into(),
        bullets(&findings.verdict().reasons),
        paragraph(&verdict::details(findings)),
        "### What to do".into(),
        bullets(&findings.report.advice),
    ];

    let tables = [
        tables::clients(findings),
        tables::methods(findings, findings.undefended()),
        tables::benefits(findings),
        tables::costs_to_scores(findings),
        tables::costs_to_explanations(findings),
        tables::queries_to_fidelity(findings),
        tables::alarms(findings),
    ];
    for table in tables.iter().flatten().chain(&watermark::tables(findings)) {
        blocks.push(pipe_table(table));
        blocks.push(escape(&table.legend));
    }

    let mut terms = vec![match findings.report.tolerance {
        Some(_) => "The target gives numbers.".into(),
        None => format!("The target's classes are {}.", names::list(&findings.report.classes)),
    }];
    terms.extend(notes::glossary(findings.report));
    blocks.push(paragraph(&terms));

    blocks.push(bullets(&Vec::from_iter(notes::all(findings).iter().map(|note| format!("Note: {note}.")))));

    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn bullets(items: &[String]) -> String {
    Vec::from_iter(items.iter().map(|item| format!("- {}", escape(item)))).join("\n")
}

fn paragraph(sentences: &[String]) -> String {
    escape(&sentences.join(" "))
}

/// The first column stands to the left, and the others to the right.
fn pipe_table(table: &TextTable) -> String {
    let alignment = format!("|---|{}", "--:|".repeat(table.header.len() - 1));
    let mut lines = vec![pipe_row(&table.header), alignment];
    lines.extend(table.rows.iter().map(|row| pipe_row(row)));
    lines.join("\n")
}

fn pipe_row(cells: &[String]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| escape(cell)).collect();
    format!("| {} |", cells.join(" | "))
}

/// Text that makes no markup, link or mention, on GitHub either.
fn escape(text: &str) -> String {
    let escape_one = |character: char| match character {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        // These would name a person or an issue.
        '@' | '#' => format!("{character}{WORD_JOINER}"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => format!("\\{character}"),
        _ if character.is_control() => " ".into(),
        _ => character.to_string(),
    };
    let escaped: String = text.chars().map(escape_one).collect();
    // A bare address would become a link.
    escaped.replace("://", &format!(":{WORD_JOINER}//")).replace("www.", &format!("www{WORD_JOINER}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_makes_no_markup() {
        assert_eq!(escape("<b>|[a](http://x) @me\n`"), "&lt;b&gt;\\|\\[a\\](http:&#8288;//x) @&#8288;me \\`");
    }
}
