//! `report.md`: a summary for a pull request.

use super::Report;
use super::tables::Sheet;
use crate::defence::NONE;
use crate::support::names;

pub fn summary(report: &Report) -> String {
    let (verdict, classes) = (report.verdict(), names::list(&report.classes));
    let sentences = |sentences: &[String]| plain(&sentences.join(" "));
    let mut blocks =
        vec![format!("## {}", plain(&verdict[0])), sentences(&verdict[1..]), sentences(&report.advice())];
    let sheets = [
        report.methods(report.under(NONE)),
        report.benefits(),
        report.costs_to_scores(),
        report.costs_to_explanations(),
        report.efforts(),
        report.alarms(),
    ];
    blocks.extend(sheets.iter().flatten().flat_map(|sheet| [table(sheet), plain(&sheet.legend)]));
    blocks
        .push(sentences(&[vec![format!("The target's classes are {classes}.")], report.glossary()].concat()));
    blocks.push(
        report.notes().iter().map(|note| format!("- Note: {}.", plain(note))).collect::<Vec<_>>().join("\n"),
    );
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn table(Sheet { rows, .. }: &Sheet) -> String {
    let line = |cells: &Vec<String>| {
        format!("| {} |", cells.iter().map(|cell| plain(cell)).collect::<Vec<_>>().join(" | "))
    };
    let rule = format!("|---|{}", "--:|".repeat(rows[0].len() - 1));
    [line(&rows[0]), rule].into_iter().chain(rows[1..].iter().map(line)).collect::<Vec<_>>().join("\n")
}

/// Text that makes no markup, link or mention, on GitHub either.
fn plain(text: &str) -> String {
    let escaped = |character: char| match character {
        '<' => "&lt;".into(),
        '>' => "&gt;".into(),
        '&' => "&amp;".into(),
        // A word joiner, which shows nothing, keeps these from naming a person or an issue.
        '@' | '#' => format!("{character}&#8288;"),
        '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => format!("\\{character}"),
        _ if character.is_control() => " ".into(),
        _ => character.to_string(),
    };
    text.chars().map(escaped).collect::<String>().replace("://", ":&#8288;//").replace("www.", "www&#8288;.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_makes_no_markup() {
        assert_eq!(plain("<b>|[a](http://x) @me\n`"), "&lt;b&gt;\\|\\[a\\](http:&#8288;//x) @&#8288;me \\`");
    }
}
