//! Text for the terminal.

/// Lines the cells up: the first column to the left, and the rest to the right.
pub fn columns(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let rest = row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}"));
        format!("{:<1$}{2}\n", row[0], widths[0], rest.collect::<String>())
    };
    rows.iter().map(line).collect()
}

/// `1 trial`, `2,000 trials`.
pub fn counted(count: usize, one: &str, many: &str) -> String {
    format!("{} {}", super::numbers::grouped(count), if count == 1 { one } else { many })
}

/// A user's text as it is, but for the characters that would move a terminal's cursor or reorder a line.
pub fn printable(text: &str) -> String {
    let shown = |character: char| match character {
        '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => character.escape_unicode().to_string(),
        _ if character.is_control() => character.escape_debug().to_string(),
        _ => character.to_string(),
    };
    text.chars().map(shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_would_disturb_a_terminal_is_escaped() {
        assert_eq!(printable(r"नमस्ते DOM\bob's"), r"नमस्ते DOM\bob's");
        assert_eq!(printable("a\n\u{1b}[2J\u{202e}"), r"a\n\u{1b}[2J\u{202e}");
    }
}
