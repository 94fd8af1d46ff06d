//! A table of text on the page.

use maud::{Markup, html};

use crate::report::text_table::TextTable;

/// What fits across a phone's screen.
const MOST_NARROW_COLUMNS: usize = 3;
const MOST_NARROW_CHARACTERS: usize = 38;
/// A longer word may break anywhere, or it would push its table off the page.
const LONGEST_UNBROKEN_WORD: usize = 20;

/// On a narrow screen each row of a wide table becomes a card, whose cells take their names from `data-name`.
pub fn markup(table: Option<TextTable>) -> Markup {
    let Some(table) = table else { return html! {} };
    let TextTable { header, rows, legend } = &table;
    html! {
        table.wide[is_wide(&table)] {
            thead { tr { @for name in header { th.long[has_long_word(name)] scope="col" { (name) } } } }
            tbody {
                @for row in rows {
                    tr {
                        th.long[has_long_word(&row[0])] scope="row" data-name=(header[0]) { (row[0]) }
                        @for (name, cell) in header.iter().zip(row).skip(1) {
                            td.long[has_long_word(cell)] data-name=(name) { (cell) }
                        }
                    }
                }
            }
        }
        @if !legend.is_empty() { p.legend { (legend) } }
    }
}

fn is_wide(table: &TextTable) -> bool {
    let columns = table.header.len();
    let longest_cell = |column: usize| table.rows.iter().map(|row| row[column].chars().count()).max();
    let characters: usize = (0..columns).filter_map(longest_cell).sum();
    columns > MOST_NARROW_COLUMNS || characters > MOST_NARROW_CHARACTERS
}

fn has_long_word(cell: &str) -> bool {
    cell.split([' ', '-']).any(|word| word.chars().count() > LONGEST_UNBROKEN_WORD)
}
