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
